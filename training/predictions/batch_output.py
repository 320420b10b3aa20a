"""Batch inference on one file: its GeoJSON, its mask, and its row of the results."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from annotations.formats import geojson
from annotations.formats.records import AnnotationItem
from annotations.import_export.marked_objects import MarkedObjects
from annotations.shapes.geometry import to_geojson
from coverslip.errors import CoverslipError
from coverslip.imaging.raster import write_mask
from coverslip.imaging.reader import SlideReader
from coverslip.jobs.batches import Batch
from coverslip.projects.models import ShapeClass
from training.measurements.classes import classes_of_version, tissue_of
from training.measurements.geometry.batches import Contents, ObjectBatch, in_batches
from training.measurements.geometry.figures import Figures, figures_of
from training.measurements.geometry.totals import Tally, whole_slide
from training.methods.calls.rule import UNDETERMINED, CallRule
from training.methods.data import POSITIVE, SlideImage
from training.methods.inference.model import Model
from training.methods.inference.scan import Scan
from training.methods.inference.summary import Summary
from training.methods.interface import Found
from training.predictions.batch_features import OutputLayer, output_layers, with_measurements
from training.predictions.batch_tables import FileResult, ResultRow
from training.predictions.calls import current_call_rule
from training.predictions.class_names import current_names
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
    marked_items: Sequence[AnnotationItem] = ()
    """The objects that were given, one for each finding."""


def refuse_to_replace_annotations(path: Path) -> None:
    if not path.exists():
        return
    with path.open("rb") as file:
        is_prediction = b'"faint_spots"' in file.read(100)
    if not is_prediction:
        raise CoverslipError(f"{path.name} is there already and is no prediction. Choose another output folder")


def predict_file(
    version: ModelVersion, file: OpenedFile, batch: Batch, *, marked: MarkedObjects | None, with_mask: bool
) -> FileResult:
    """Write the file's findings, or the classes of its `marked` objects, and return its row of the results."""
    model = load_version(version)
    if model.mpp and not file.image.mpp:
        raise CoverslipError("its pixel size is unknown, and the model needs one. Give it as mpp, in micrometres")
    for note in (file.reader.note, file.reader.caveat):
        if note:
            batch.notes.append(f"{file.path.name}: {note}")

    rule = current_call_rule(version)
    if marked:
        output = _classify(model, file.image, marked.on(file.path, file.reader, batch.notes))
        call, reason = _call_by_marked_objects(rule, output.summary)
    else:
        output = _scan(model, file, batch)
        image = file.image.seen_through(model.model_input)
        rule.inspect(output.summary, image, model.finder, lambda _: batch.report(1))
        call, reason = rule.call(output.summary)

    # Marked objects are not all that there is, and suggestions are no count.
    is_measured = not marked and not rule.untrained and output.summary.score is not None
    writer = _FindingWriter(version, file, output, has_calls=rule.asked, is_measured=is_measured)
    for layer in output_layers(version.card):
        writer.write_geojson(layer)
        if with_mask:
            writer.write_mask(layer)
    row = _result_row(version, rule, output.summary, model.targets)
    return FileResult({"call": call, **row, "note": reason}, writer.figures())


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
    return _ModelOutput(summary, lambda: classified, marked_items=items)


def _call_by_marked_objects(rule: CallRule, summary: Summary) -> tuple[str, str]:
    """Positive as soon as one of them is a target. Never negative, as the rest of the slide is not searched."""
    if summary.score is None or rule.untrained or not rule.asked:
        return rule.call(summary)
    if summary.count:
        return POSITIVE, ""
    return UNDETERMINED, "None of the marked objects is a target, but the rest of the slide was not searched."


class _FindingWriter:
    """Writes a file's findings, and adds them up as they pass."""

    def __init__(
        self, version: ModelVersion, file: OpenedFile, output: _ModelOutput, *, has_calls: bool, is_measured: bool
    ) -> None:
        self._file = file
        self._output = output
        self._has_calls = has_calls
        self._ids = {record.name: record.id for record in version.card.classes}
        self._classes_by_id: dict[int, ShapeClass] = version.project.classes.in_bulk()
        self._classes = classes_of_version(version)
        self._region_names = version.card.regions
        self._region_ids = version.region_ids
        self._tally = None
        if is_measured:
            tissue = tissue_of(file.image, version.card.trained_method)
            self._tally = Tally(whole_slide(file.reader.bounds), self._classes, tissue)

    def figures(self) -> Figures:
        """After all layers have been written."""
        if not self._tally:
            return Figures()
        return figures_of(self._tally.totals(), self._classes, self._file.image.mpp, is_judged=True)

    def write_geojson(self, layer: OutputLayer) -> None:
        faint_spots = []
        for found in self._output.faint_spots if self._has_calls and not layer.ending else ():
            geometry = self._for_qupath(AnnotationItem("outline", found.name, found.geometry)).geometry
            faint_spots.append({"score": found.score, "geometry": to_geojson(geometry)})
        file = self._file
        items = with_measurements(self._items(layer), file.image.mpp, self._region_names, has_calls=self._has_calls)
        path = Path(f"{file.output_stem}{layer.ending}.geojson")
        refuse_to_replace_annotations(path)
        features = map(self._for_qupath, items)
        geojson.write(path, features, object_type="detection", stacked=file.reader.planes > 1, faint_spots=faint_spots)

    def write_mask(self, layer: OutputLayer) -> None:
        values = layer.grey_values
        painted = (found for found in self._output.findings() if found.name in values and found.geometry.area)
        outlines = ((found.geometry, values[found.name]) for found in painted)
        file = self._file
        write_mask(Path(f"{file.output_stem}{layer.ending}.mask.png"), file.image.width, file.image.height, outlines)

    def _items(self, layer: OutputLayer) -> Iterator[AnnotationItem]:
        """Marked objects all stay in the first layer, in their order."""
        marked_items = self._output.marked_items
        if marked_items:
            for found, item in zip(self._output.findings(), () if layer.ending else marked_items, strict=False):
                yield replace(item, name=found.name, colour="", score=found.score)
            return
        for batch in in_batches(found for found in self._output.findings() if found.name in layer.names):
            if self._tally:
                findings = ObjectBatch.of(
                    [found.geometry for found in batch], [self._ids[found.name] for found in batch]
                )
                self._tally.add(Contents.as_found(findings, self._region_ids))
            for found in batch:
                kind = "point" if found.geometry.geom_type == "Point" else "outline"
                yield AnnotationItem(kind, found.name, found.geometry, score=found.score)

    def _for_qupath(self, item: AnnotationItem) -> AnnotationItem:
        """With today's name and colour of its class. QuPath counts from the corner of the scanned area."""
        shape_class = self._classes_by_id.get(self._ids.get(item.name, 0))
        if shape_class:
            item = replace(item, name=shape_class.name, colour=shape_class.colour)
        left, top = self._file.reader.bounds[:2]
        return item.shifted(-left, -top).in_file(self._file.reader.file_grid)


def _result_row(version: ModelVersion, rule: CallRule, summary: Summary, targets: Sequence[str]) -> ResultRow:
    """The score and the counts. Without calls there is no score, and `count` is of all objects."""
    row: ResultRow = {"score": None, "count": None} if rule.asked else {"count": None}
    if rule.untrained or (summary.score is None and not rule.asked):
        return row
    card = version.card
    counted_names = [name for name in (targets if rule.asked else card.learnt) if name not in card.regions]
    if rule.asked:
        row = {"score": summary.score, "count": summary.count}
    elif counted_names:
        row["count"] = sum(summary.counts[name] for name in counted_names)
    if summary.class_scores:
        return row | {f"score_{name}": score for name, score in summary.class_scores.items()}
    names = current_names(version)
    for name in (*counted_names, *summary.counts):
        if name not in card.regions:
            row[f"count_{names.get(name, name)}"] = summary.counts[name]
    return row
