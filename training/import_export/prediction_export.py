"""Exporting a version's findings on the project's own slides, as GeoJSON for QuPath, with a table of its calls."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from annotations.formats import geojson
from annotations.formats.records import AnnotationItem
from annotations.shapes.geometry import from_geojson
from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.jobs.batches import Batch
from coverslip.jobs.files import offer_download, output_folder
from coverslip.jobs.models import Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.slides.embargoes import hidden_slide_notes, slides_open_to
from coverslip.slides.models import HIDES_PREDICTIONS
from coverslip.slides.prediction_exposure import record_exposure
from coverslip.storage.files import OutputNames
from coverslip.tables.writer import save_table
from coverslip.wording import counted, listed
from training.import_export.jobs import EXPORT_PREDICTIONS, VersionExportArguments
from training.predictions.models import Prediction
from training.versions.models import ModelVersion

HEADER = ["file", "case", "call", "score", "count", "note", "model_version", "geojson"]
ABOUT_THE_CALL = ("call", "score", "count")  # the count is of targets


def start_prediction_export(*, version: ModelVersion, by: User | None, out: Path | None = None) -> Job:
    record_event(by, "exported predictions", version)
    arguments = VersionExportArguments(version=version.pk, out=str(out.absolute()) if out else None)
    title = f"Export the predictions of version {version.number}"
    return submit(EXPORT_PREDICTIONS, project=version.project, title=title, arguments=arguments, by=by)


def run_export_predictions(run: Run, arguments: VersionExportArguments) -> dict[str, Any]:
    version = ModelVersion.objects.get(pk=arguments["version"])
    by = run.job.created_by
    allowed = slides_open_to(by, version.project)
    shown = allowed.exclude(HIDES_PREDICTIONS)
    finished = version.predictions.filter(slide__in=shown).finished().select_related("slide__case")
    predictions = list(finished.defer("grounds", "named").order_by("slide__name", "slide"))
    if not predictions:
        raise CoverslipError(
            f"{version} has no finished prediction to show yet. Its jobs run while Coverslip is served."
        )
    if by:
        record_exposure(by, (prediction.slide_id for prediction in predictions))
    folder = output_folder(run.job)
    batch = Batch(run, len(predictions))
    exported = _write_files(version, predictions, folder, batch)

    batch.notes += hidden_slide_notes(by, version.project)
    if hidden_count := allowed.filter(HIDES_PREDICTIONS).count():
        left_out = counted(hidden_count, "test or calibration slide")
        batch.notes.append(f"{left_out} left out: they show no prediction until they are labelled.")
    waiting = list(shown.exclude(pk__in=finished.values("slide")).values_list("name", flat=True))
    if waiting:
        batch.notes.append(f"{counted(len(waiting), 'slide')} not predicted yet: {listed(waiting)}.")
    summary = f"Exported the predictions of version {version.number} on {counted(exported, 'slide')}."
    return batch.result(summary, version=version.number, slides=exported, **offer_download(run.job, "predictions"))


def _write_files(version: ModelVersion, predictions: list[Prediction], folder: Path, batch: Batch) -> int:
    """Write a GeoJSON file for each prediction, and the table of them all. Returns how many were written."""
    names = OutputNames(".predictions.geojson")
    rows = []
    for prediction in predictions:
        slide = prediction.slide
        with batch.item(slide.name, slide.pk):
            # Not STEM.geojson, which may be somebody's annotations.
            file_name = f"{names.stem_for(slide.name)}.predictions.geojson"
            geojson.write(folder / file_name, _findings(prediction), object_type="detection")
            rows.append(_table_row(version, prediction, file_name))
    header = [title for title in HEADER if version.project.makes_calls or title not in ABOUT_THE_CALL]
    table = [[row[HEADER.index(title)] for title in header] for row in rows]
    save_table(folder / "predictions.csv", header, table)
    return len(rows)


def _findings(prediction: Prediction) -> Iterator[AnnotationItem]:
    left, top = prediction.slide.bounds[:2]  # QuPath counts from the corner of the scanned area
    findings = prediction.findings.filter(faint=False)
    rows = findings.values_list("shape_class__name", "shape_class__colour", "score", "geometry")
    for name, colour, score, geometry in rows.iterator():
        item = AnnotationItem("outline", name, from_geojson(geometry), colour=colour, score=score)
        yield item.shifted(-left, -top).in_file(prediction.slide.file_grid)


def _table_row(version: ModelVersion, prediction: Prediction, file_name: str) -> list[Any]:
    slide = prediction.slide
    score = None
    count = None
    if not version.untrained:  # suggestions are no count
        score = prediction.score
        count = prediction.findings.filter(faint=False, shape_class__in=version.target_ids).count()
    return [slide.name, slide.case.name, prediction.call, score, count, prediction.reason, version.number, file_name]
