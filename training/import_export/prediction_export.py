"""A version's findings on the project's own slides, as GeoJSON for QuPath."""

from pathlib import Path
from typing import Any

from annotations.formats import geojson
from annotations.formats.items import Item
from annotations.shapes.geometry import from_geojson
from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.jobs.batches import Batch
from coverslip.jobs.models import Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.jobs.transfer import offer_download, output_folder
from coverslip.slides.embargoes import notes_on_hidden, slides_open_to
from coverslip.slides.exposure import note_exposure
from coverslip.slides.models import HIDES_PREDICTIONS
from coverslip.storage.files import OutputNames
from coverslip.tables.writer import save_table
from coverslip.wording import counted, listed
from training.import_export.jobs import EXPORT_PREDICTIONS, VersionExportArguments
from training.predictions.models import Prediction
from training.versions.models import ModelVersion

HEADER = ["file", "case", "call", "score", "count", "note", "model_version", "geojson"]


def start_prediction_export(*, version: ModelVersion, by: User | None, out: Path | None = None) -> Job:
    record(by, "exported predictions", version)
    arguments = VersionExportArguments(version=version.pk, out=str(out.absolute()) if out else None)
    title = f"Export the predictions of version {version.number}"
    return submit(EXPORT_PREDICTIONS, project=version.project, title=title, arguments=arguments, by=by)


def run_export_predictions(run: Run, arguments: VersionExportArguments) -> dict[str, Any]:
    version, by = ModelVersion.objects.get(pk=arguments["version"]), run.job.created_by
    allowed = slides_open_to(by, version.project)
    shown = allowed.exclude(HIDES_PREDICTIONS)
    finished = version.predictions.filter(slide__in=shown).exclude(call="").select_related("slide__case")
    predictions = list(finished.defer("grounds", "named").order_by("slide__name", "slide"))
    if not predictions:
        raise CoverslipError(
            f"{version} has no finished prediction to show yet. Its jobs run while Coverslip is served."
        )
    if by:
        note_exposure(by, (each.slide_id for each in predictions))
    folder, batch, names, rows = output_folder(run.job), Batch(run, len(predictions)), OutputNames(), []
    for each in predictions:
        with batch.item(each.slide.name, each.slide_id):
            # Not STEM.geojson, which may be somebody's annotations.
            _write(each, folder / (name := f"{names.stem_for(each.slide.name)}.predictions.geojson"))
            count = each.findings.filter(faint=False, shape_class__in=version.target_ids).count()
            figures = (None, None) if version.untrained else (each.score, count)  # suggestions are no count
            rows.append([each.slide.name, each.slide.case.name, each.call, *figures, each.reason, version.number, name])
    save_table(folder / "predictions.csv", HEADER, rows)
    batch.notes += notes_on_hidden(by, version.project)
    if tests := allowed.filter(HIDES_PREDICTIONS).count():
        left_out = counted(tests, "test or calibration slide")
        batch.notes.append(f"{left_out} left out: they show no prediction until they are labelled.")
    if waiting := list(shown.exclude(pk__in=finished.values("slide")).values_list("name", flat=True)):
        batch.notes.append(f"{counted(len(waiting), 'slide')} not predicted yet: {listed(waiting)}.")
    summary = f"Exported the predictions of version {version.number} on {counted(len(rows), 'slide')}."
    return batch.result(summary, version=version.number, slides=len(rows), **offer_download(run.job, "predictions"))


def _write(prediction: Prediction, path: Path) -> None:
    x, y = prediction.slide.bounds[:2]  # QuPath counts from the corner of the scanned area
    rows = prediction.findings.filter(faint=False).values_list(
        "shape_class__name", "shape_class__colour", "score", "geometry"
    )
    items = (
        Item("outline", name, from_geojson(geometry), colour=colour, score=score).shifted(-x, -y)
        for name, colour, score, geometry in rows.iterator()
    )
    geojson.write(path, items, object_type="detection")
