"""Batch inference on one file: its GeoJSON, its mask, and its row of the results."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from shapely.geometry.base import BaseGeometry

from annotations.formats import geojson
from annotations.formats.records import AnnotationItem
from annotations.import_export.marked_objects import MarkedObjects
from annotations.shapes.geometry import to_geojson
from coverslip.errors import CoverslipError
from coverslip.imaging.raster import write_mask
from coverslip.imaging.reader import SlideReader
from coverslip.jobs.batches import Batch
from coverslip.projects.models import ShapeClass
from training.methods.calls.rule import UNDETERMINED, CallRule
from training.methods.data import POSITIVE, SlideImage
from training.methods.inference.scan import Model, Scan, Summary
from training.methods.interface import Found
from training.predictions.batch_tables import ResultRow
from training.predictions.calls import current_call_rule
from training.versions.cards import load_version
from training.versions.models import ModelVersion


@dataclass(frozen=True)
class OpenedFile:
    """A file that is ready to be predicted. The paths of its outputs are `output_stem` with an ending."""

    path: Path
    reader: SlideReader
    image: SlideImage
    scratch: Path
    output_stem: Path


@dataclass(frozen=True)
class _ModelOutput:
    summary: Summary
    findings: Callable[[], Iterable[Found]]
    """Reads them afresh on each call, as a slide may have too many to keep in memory."""
    faint_spots: Sequence[Found] = ()


def refuse_to_replace_annotations(path: Path) -> None:
    if not path.exists():
        return
    with path.open("rb") as file:
        is_prediction = b'"faint_spots"' in file.read(100)
    if not is_prediction:
        raise CoverslipError(f"{path.name} is there already and is no prediction. Choose another output folder")


def predict_file(
    version: ModelVersion, file: OpenedFile, batch: Batch, *, marked: MarkedObjects | None, with_mask: bool
) -> ResultRow:
    """Write the file's findings, or the classes of its `marked` objects, and return its row of the results."""
    model = load_version(version)
    if model.mpp and not file.image.mpp:
        raise CoverslipError("its pixel size is unknown, and the model needs one. Give it as mpp, in micrometres")
    for note in (file.reader.note, file.reader.caveat):
        if note:
            batch.notes.append(f"{file.path.name}: {note}")

    rule = current_call_rule(version)
    marked_items: Sequence[AnnotationItem] = ()
    if marked:
        marked_items = marked.on(file.path, file.reader, batch.notes)
        output = _classify(model, file.image, marked_items)
        call, reason = _call_by_marked_objects(rule, output.summary)
    else:
        output = _scan(model, file, batch)
        image = file.image.seen_through(model.model_input)
        rule.inspect(output.summary, image, model.finder, lambda _: batch.report(1))
        call, reason = rule.call(output.summary)

    classes = _current_classes(version)
    _write_geojson(file, output, marked_items, classes)
    if with_mask:
        outlines = _mask_outlines(output.findings(), model.targets)
        write_mask(Path(f"{file.output_stem}.mask.png"), file.image.width, file.image.height, outlines)

    if rule.untrained:  # suggestions are no count
        return {"call": call, "score": None, "count": None, "note": reason}
    result = {"call": call, "score": output.summary.score, "count": output.summary.count, "note": reason}
    return result | _class_columns(output.summary, model.targets, classes)


def _scan(model: Model, file: OpenedFile, batch: Batch) -> _ModelOutput:
    scan = Scan(model, file.image, file.scratch)
    for done, _ in enumerate(scan.regions(scan.cells), 1):
        batch.report(done / len(scan.cells))
    summary, remaining = scan.finish()

    def findings() -> Iterator[Found]:
        inside_regions = itertools.chain.from_iterable(map(scan.region, scan.cells))
        for found in itertools.chain(inside_regions, remaining):
            if not found.faint:
                yield found

    faint_spots = [found for found in remaining if found.faint]
    return _ModelOutput(summary, findings, faint_spots)


def _classify(model: Model, image: SlideImage, items: Sequence[AnnotationItem]) -> _ModelOutput:
    """Classify marked objects. The score is the highest confidence in a target, as a box's area says nothing."""
    objection = model.mismatch(image)
    if objection:
        return _ModelOutput(Summary(objection=objection), lambda: [])
    unclassified = [Found("", item.geometry, 1.0) for item in items]
    classified = []
    for found in model.name(image, unclassified):
        score = 1.0 if found.sureness is None else found.sureness
        classified.append(replace(found, score=score, faint=False))
    summary = Summary()
    summary.add(classified, model.targets)
    summary.score = summary.evidence.confidence
    return _ModelOutput(summary, lambda: classified)


def _call_by_marked_objects(rule: CallRule, summary: Summary) -> tuple[str, str]:
    """Positive as soon as one of them is a target. Never negative, as the rest of the slide is not searched."""
    if summary.score is None or rule.untrained:
        return rule.call(summary)
    if summary.count:
        return POSITIVE, ""
    return UNDETERMINED, "None of the marked objects is a target, but the rest of the slide was not searched."


def _current_classes(version: ModelVersion) -> dict[str, ShapeClass]:
    """The project's classes, by the names that they had when the version was trained."""
    classes = version.project.classes.in_bulk()
    return {name: classes[class_id] for name, class_id in version.class_ids.items()}


def _write_geojson(
    file: OpenedFile, output: _ModelOutput, marked_items: Sequence[AnnotationItem], classes: dict[str, ShapeClass]
) -> None:
    left, top = file.reader.bounds[:2]  # QuPath counts from the corner of the scanned area

    def to_item(found: Found, marked_item: AnnotationItem | None = None) -> AnnotationItem:
        kind = "point" if found.geometry.geom_type == "Point" else "outline"
        item = replace(
            marked_item or AnnotationItem(kind, "", found.geometry), name=found.name, colour="", score=found.score
        )
        shape_class = classes.get(found.name)
        if shape_class:
            item = replace(item, name=shape_class.name, colour=shape_class.colour)
        return item.shifted(-left, -top).in_file(file.reader.file_grid)

    faint_spots = []
    for found in output.faint_spots:
        faint_spots.append({"score": found.score, "geometry": to_geojson(to_item(found).geometry)})
    items = map(to_item, output.findings(), marked_items or itertools.repeat(None))
    path = Path(f"{file.output_stem}.geojson")
    geojson.write(path, items, object_type="detection", stacked=file.reader.planes > 1, faint_spots=faint_spots)


def _mask_outlines(findings: Iterable[Found], targets: Sequence[str]) -> Iterator[tuple[BaseGeometry, int]]:
    """Each target's outline with its grey value: 255 for the first target class, 254 for the second, and so on."""
    grey_values = {name: 255 - index for index, name in enumerate(targets)}
    for found in findings:
        if found.name in grey_values and found.geometry.area:
            yield found.geometry, grey_values[found.name]


def _class_columns(summary: Summary, targets: Sequence[str], classes: dict[str, ShapeClass]) -> ResultRow:
    if summary.class_scores:
        return {f"score_{name}": score for name, score in summary.class_scores.items()}
    columns = {}
    for name in (*targets, *summary.counts):
        current_name = classes[name].name if name in classes else name
        columns[f"count_{current_name}"] = summary.counts[name]
    return columns
