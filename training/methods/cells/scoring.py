"""Compares the findings on a slide with people's marks. Findings in unannotated areas are left out."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import shapely

from coverslip.imaging.coordinates import Window
from training.methods.arrays import Geometries, Mask, Values
from training.methods.cells.annotated import AnnotatedArea
from training.methods.cells.marks import UNTYPED, Form, SlideMarks, centres_of
from training.methods.cells.matching import match, tolerances
from training.methods.cells.sizes import Widths, measure_widths, pixel_ratio
from training.methods.data import Dataset
from training.methods.interface import Found, Predictor, Reporter
from training.methods.progress import stepping

# Slides are scored in squares of this many widths of a typical object, and in no more squares than these.
SQUARE_WIDTHS = 72
MARKED_SQUARES = 24
PLAIN_SQUARES = 8
SAME_OUTLINE_IOU = 0.5
MISSED = "missed"
FALSE = "false"
MISNAMED = "misnamed"


class Error(NamedTuple):
    """A missed mark, a false finding, or a finding with the wrong type. `width` is a typical object's."""

    kind: str
    marks: SlideMarks
    width: float
    mark: int | None = None
    found: Found | None = None


@dataclass
class SlideScore:
    """`confusion` has a row for the marks of each target, one for untyped marks, and one for no mark at all.

    It has a column for the findings of each target, and one for no finding. `counts` are of the marks and findings in
    the fully annotated area. `panoptic` is the summed IoU of matching outlines, and half the outlines of both sides.
    """

    name: str
    case: str
    confusion: list[list[int]]
    counts: list[int]
    panoptic: list[float]
    has_background: bool
    errors: list[Error] = field(default_factory=list)


def score_slides(predictor: Predictor, data: Dataset, report: Reporter) -> list[SlideScore]:
    """What counts as a match depends on the validation marks alone, so that all versions are measured alike."""
    slides = [SlideMarks(example, data) for example in data.validation]
    mpps = [example.image.mpp for example in data.validation if example.image.mpp]
    native_mpp = float(np.median(mpps)) if mpps else None
    widths = measure_widths(slides, native_mpp)
    if regions := [data.targets[number] for number in widths.regions]:
        slides = [SlideMarks(example, data, without=regions) for example in data.validation]
    scores = []
    for marks in stepping(slides, report):
        ratio = pixel_ratio(marks.example.image, native_mpp)
        scores.append(_SlideScorer(marks, data, widths, ratio).score(predictor))
    return scores


class _SlideScorer:
    def __init__(self, marks: SlideMarks, data: Dataset, widths: Widths, ratio: float) -> None:
        self.marks = marks
        self.image = marks.example.image
        self.targets = list(data.targets)
        self.width = widths.typical * ratio
        self.annotated = AnnotatedArea(marks, self.width)
        self.side = math.ceil(SQUARE_WIDTHS * self.width)
        point_widths = np.array([widths.by_type.get(number, 0) for number in marks.types.tolist()])
        self.limits = tolerances(marks.geometries, ratio * np.maximum(point_widths, widths.typical))

    def score(self, predictor: Predictor) -> SlideScore:
        squares = self._squares()
        findings = []
        for square in squares:
            findings += self._find(predictor, square)
        geometries = np.array([found.geometry for found in findings], object)
        centres = centres_of(geometries)
        in_squares = np.array([square in squares for square in self._squares_of(self.marks.centres)], bool)
        scored = np.flatnonzero(in_squares)
        paired_marks, paired_findings = match(self.marks.centres[scored], self.limits[scored], centres)
        paired_marks = scored[paired_marks]
        is_false = self.annotated.covers(centres) | self._lie_on_marks(centres)
        is_false[paired_findings] = False

        pairs: list[tuple[int | None, Found | None]] = []
        pairs += [(mark, findings[index]) for mark, index in zip(paired_marks, paired_findings, strict=True)]
        pairs += [(mark, None) for mark in np.setdiff1d(scored, paired_marks)]
        pairs += [(None, findings[index]) for index in np.flatnonzero(is_false)]
        marked = self.annotated.covers(self.marks.centres[scored]).sum()
        counted = self.annotated.covers(self.marks.centres[paired_marks]).sum() + is_false.sum()
        has_background = bool(self.annotated.area.area)
        return SlideScore(
            name=self.marks.example.name,
            case=self.marks.example.case,
            confusion=self._confusion(pairs),
            counts=[int(marked), int(counted)] if has_background else [],
            panoptic=self._panoptic(scored, paired_marks, geometries[paired_findings], int(is_false.sum())),
            has_background=has_background,
            errors=self._errors(pairs),
        )

    def _squares_of(self, places_level0: Values) -> list[tuple[int, int]]:
        on_slide = places_level0.clip(0, (self.image.width - 1, self.image.height - 1))
        return [(column, row) for column, row in (on_slide // self.side).astype(int).tolist()]

    def _squares(self) -> list[tuple[int, int]]:
        """The squares with marks, and some that are only fully annotated. Of many, an even sample."""
        grid = self.image.grid()
        marked = set(self._squares_of(np.r_[self.marks.centres, centres_of(self.annotated.look_alikes)]))
        plain = []
        area = self.annotated.area
        if area.area:
            for square in grid.cells(self.side, area.bounds):
                if square not in marked and area.intersects(grid.cell(*square, self.side).box):
                    plain.append(square)
        return _sample(sorted(marked), MARKED_SQUARES) + _sample(plain, PLAIN_SQUARES)

    def _find(self, predictor: Predictor, square: tuple[int, int]) -> list[Found]:
        """The findings of today's classes in the annotated part of a square."""
        margin = max(self.width, self.limits.max(initial=0))
        box = self.image.grid().cell(*square, self.side).box
        shapes = np.array([self.annotated.area & box, *self.annotated.look_alikes, *self.marks.geometries], object)
        around = shapely.box(*shapely.total_bounds(shapes[shapely.intersects(shapes, box.buffer(margin))]))
        part = around.buffer(margin).envelope & box.buffer(margin).envelope & self.image.grid().box
        if not part.area:
            return []
        output = predictor.predict(self.image, _on_grid(part.bounds, predictor.scale(self.image)))
        findings = [found for found in output.findings if not found.faint and found.name in self.targets]
        centres = centres_of(np.array([found.geometry for found in findings], object))
        return [found for found, own in zip(findings, self._squares_of(centres), strict=True) if own == square]

    def _lie_on_marks(self, centres: Values) -> Mask:
        """A second finding in an outlined object is false, wherever that lies."""
        outlines = self.marks.geometries[self.marks.forms == Form.OUTLINE]
        indices, _ = shapely.STRtree(outlines).query(shapely.points(centres), "intersects")
        return np.isin(np.arange(len(centres)), indices)

    def _confusion(self, pairs: list[tuple[int | None, Found | None]]) -> list[list[int]]:
        count = len(self.targets)
        rows = np.where(self.marks.types == UNTYPED, count, self.marks.types)
        confusion = np.zeros((count + 2, count + 1), int)
        for mark, found in pairs:
            confusion[-1 if mark is None else rows[mark], self.targets.index(found.name) if found else -1] += 1
        return confusion.tolist()

    def _panoptic(self, scored: Values, paired: Values, findings: Geometries, false: int) -> list[float]:
        is_outline = self.marks.forms == Form.OUTLINE
        if not is_outline[scored].any():
            return [0.0, 0.0]
        outlines = self.marks.geometries[paired[is_outline[paired]]]
        found = findings[is_outline[paired]]
        shared = shapely.area(shapely.intersection(outlines, found))
        iou = shared / (shapely.area(outlines) + shapely.area(found) - shared)
        return [float(iou[iou > SAME_OUTLINE_IOU].sum()), float(is_outline[scored].sum() + len(found) + false) / 2]

    def _errors(self, pairs: list[tuple[int | None, Found | None]]) -> list[Error]:
        errors = []
        for mark, found in pairs:
            if mark is None or found is None:
                errors.append(Error(FALSE if found else MISSED, self.marks, self.width, mark, found))
            elif self.marks.types[mark] not in (UNTYPED, self.targets.index(found.name)):
                errors.append(Error(MISNAMED, self.marks, self.width, mark, found))
        return errors


def _on_grid(bounds: tuple[float, float, float, float], scale: float) -> Window:
    left, top = (math.floor(value / scale) for value in bounds[:2])
    right, bottom = (math.ceil(value / scale) for value in bounds[2:])
    return Window(left * scale, top * scale, right - left, bottom - top, scale)


def _sample(squares: list[tuple[int, int]], most: int) -> list[tuple[int, int]]:
    return squares[:: math.ceil(len(squares) / most) or 1]
