"""One outside file's findings and mask, and its row of the results."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from annotations.formats import geojson
from annotations.formats.items import Item
from annotations.import_export.marked_objects import MarkedObjects
from annotations.shapes.geometry import to_geojson
from coverslip.errors import CoverslipError
from coverslip.imaging.raster import write_mask
from coverslip.imaging.reader import SlideReader
from coverslip.jobs.batches import Batch
from coverslip.slides.manifest import Row
from training.methods.calls.rule import UNDETERMINED, CallRule
from training.methods.data import POSITIVE, SlideImage
from training.methods.inference.scan import Model, Scan, Summary
from training.methods.interface import Found
from training.predictions.calls import call_rule_of
from training.versions.cards import load_version
from training.versions.models import ModelVersion

Findings = Callable[[], Iterable[Found]]


def refuse_to_replace_annotations(path: Path) -> None:
    if path.exists():
        with path.open("rb") as file:
            if b'"faint_spots"' not in file.read(100):
                raise CoverslipError(f"{path.name} is there already and is no prediction. Choose another output folder")


def _scan(model: Model, slide: SlideImage, scratch: Path, batch: Batch) -> tuple[Summary, Findings, list[Found]]:
    """The summary, the findings and the faint spots."""
    scan = Scan(model, slide, scratch)
    for done, _ in enumerate(scan.regions(scan.cells), 1):
        batch.report(done / len(scan.cells))
    summary, rest = scan.finish()

    def findings() -> Iterator[Found]:
        inside_regions = itertools.chain.from_iterable(map(scan.region, scan.cells))
        return (found for found in itertools.chain(inside_regions, rest) if not found.faint)

    return summary, findings, [found for found in rest if found.faint]


def _classify(model: Model, slide: SlideImage, items: Sequence[Item]) -> tuple[Summary, Findings, list[Found]]:
    """The score is the sureness of the surest target: the area of a box or point says nothing about the slide."""
    if objection := model.mismatch(slide):
        return Summary(objection=objection), list, []
    named = model.name(slide, [Found("", item.geometry, 1.0) for item in items])
    objects = [replace(each, score=1.0 if each.sureness is None else each.sureness, faint=False) for each in named]
    summary = Summary()
    summary.add(objects, model.targets)
    summary.score = summary.evidence.confidence
    return summary, lambda: objects, []


def _call_by_marked(rule: CallRule, summary: Summary) -> tuple[str, str]:
    """Positive as soon as one of them is a target. Never negative, as the rest of the slide is not searched."""
    if summary.score is None or rule.untrained:
        return rule.call(summary)
    if summary.count:
        return POSITIVE, ""
    return UNDETERMINED, "None of the marked objects is a target, but the rest of the slide was not searched."


def predict_file(
    version: ModelVersion, file: Path, reader: SlideReader, facts: Row, marked: MarkedObjects | None, scratch: Path,
    stem: Path, options: dict[str, Any], batch: Batch,
) -> dict[str, Any]:  # fmt: skip
    """`facts` has the pixel size and the stain that were settled for this file."""
    model = load_version(version)
    slide = SlideImage(reader.path, reader.width, reader.height, facts.mpp, facts.stain, options["cell_px"])
    if model.mpp and not slide.mpp:
        raise CoverslipError("its pixel size is unknown, and the model needs one. Give it as mpp, in micrometres")
    batch.notes += [f"{file.name}: {note}" for note in (reader.note, reader.caveat) if note]
    rule = call_rule_of(version)
    given: Sequence[Item] = ()
    if marked:
        given = marked.on(file, reader, batch.notes)
        summary, findings, faint = _classify(model, slide, given)
        call, reason = _call_by_marked(rule, summary)
    else:
        summary, findings, faint = _scan(model, slide, scratch, batch)
        rule.inspect(summary, slide, model.predictors[0], lambda _: batch.report(1))
        call, reason = rule.call(summary)

    classes = version.project.classes.in_bulk()
    today = {name: classes[pk].name for name, pk in version.class_ids.items()}
    colours = {name: classes[pk].colour for name, pk in version.class_ids.items()}
    x, y = reader.bounds[:2]  # QuPath counts from the corner of the scanned area

    def item(found: Found, marked_as: Item | None = None) -> Item:
        blank = marked_as or Item("point" if found.geometry.geom_type == "Point" else "outline", "", found.geometry)
        name = today.get(found.name, found.name)
        return replace(blank, name=name, colour=colours.get(found.name, ""), score=found.score).shifted(-x, -y)

    spots = [{"score": found.score, "geometry": to_geojson(item(found).geometry)} for found in faint]
    items = map(item, findings(), given or itertools.repeat(None))
    geojson.write(Path(f"{stem}.geojson"), items, object_type="detection", stacked=reader.planes > 1, faint_spots=spots)
    if options["masks"]:
        values = {name: 255 - index for index, name in enumerate(model.targets)}
        painted = (
            (found.geometry, values[found.name]) for found in findings() if found.name in values and found.geometry.area
        )
        write_mask(Path(f"{stem}.mask.png"), slide.width, slide.height, painted)

    if rule.untrained:  # suggestions are no count
        return {"call": call, "score": None, "count": None, "note": reason}
    row = {"call": call, "score": summary.score, "count": summary.count, "note": reason}
    if summary.class_scores:
        return row | {f"score_{name}": score for name, score in summary.class_scores.items()}
    return row | {f"count_{today.get(name, name)}": summary.counts[name] for name in (*model.targets, *summary.counts)}
