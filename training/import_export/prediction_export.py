"""Exporting a version's findings on the project's own slides, as GeoJSON for QuPath, with a table of its calls."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.db.models import QuerySet

from annotations.formats import geojson
from annotations.formats.records import AnnotationItem
from annotations.shapes.geometry import from_stored
from annotations.shapes.models import GEOMETRY_TEXT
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
from training.measurements.geometry.batches import in_batches
from training.predictions.batch_features import OutputLayer, output_layers, with_measurements
from training.predictions.calls import current_call_rule
from training.predictions.models import Finding, Prediction
from training.versions.models import ModelVersion

HEADER = ["file", "case", "call", "score", "count", "note", "model_version", "geojson"]
ABOUT_THE_CALL = ("call", "score", "count")  # the count is of targets
ENDING = ".predictions.geojson"  # STEM.geojson may be somebody's annotations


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
    """Write GeoJSON for each prediction, and the table of them all. Returns how many were written."""
    layers = output_layers(version.card)
    names = OutputNames(f"{layers[-1].ending}{ENDING}")
    has_calls = current_call_rule(version).asked
    header = [column for column in HEADER if has_calls or column not in ABOUT_THE_CALL]
    rows = []
    for prediction in predictions:
        slide = prediction.slide
        with batch.item(slide.name, slide.pk):
            stem = names.stem_for(slide.name)
            for layer in layers:
                features = _features(version, prediction, layer, has_calls)
                geojson.write(folder / f"{stem}{layer.ending}{ENDING}", features, object_type="detection")
            row = _table_row(version, prediction) | {"geojson": f"{stem}{ENDING}"}
            rows.append([row[column] for column in header])
    save_table(folder / "predictions.csv", header, rows)
    return len(rows)


def _features(
    version: ModelVersion, prediction: Prediction, layer: OutputLayer, has_calls: bool
) -> Iterator[AnnotationItem]:
    slide = prediction.slide
    class_ids = [record.id for record in version.card.classes if record.name in layer.names]
    findings = prediction.findings.filter(faint=False, shape_class__in=class_ids)
    region_names = set(version.project.classes.filter(pk__in=version.region_ids).values_list("name", flat=True))
    left, top = slide.bounds[:2]  # QuPath counts from the corner of the scanned area
    for item in with_measurements(_items(findings), slide.mpp, region_names, has_calls=has_calls):
        yield item.shifted(-left, -top).in_file(slide.file_grid)


def _items(findings: QuerySet[Finding]) -> Iterator[AnnotationItem]:
    rows = findings.values_list(GEOMETRY_TEXT, "shape_class__name", "shape_class__colour", "score")
    for batch in in_batches(rows.iterator()):
        geometries = from_stored(row[0] for row in batch)
        for geometry, (_, name, colour, score) in zip(geometries, batch, strict=True):
            yield AnnotationItem("outline", name, geometry, colour=colour, score=score)


def _table_row(version: ModelVersion, prediction: Prediction) -> dict[str, Any]:
    slide = prediction.slide
    row: dict[str, Any] = {"file": slide.name, "case": slide.case.name, "call": prediction.call}
    row |= {"score": None, "count": None, "note": prediction.reason, "model_version": version.number}
    if not version.untrained:  # suggestions are no count
        row["score"] = prediction.score
        row["count"] = prediction.findings.filter(faint=False, shape_class__in=version.target_ids).count()
    return row
