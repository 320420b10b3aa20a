"""Compares a counter with people's marks, end to end: every marked target is found, or lost at some step."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import shapely

from coverslip.imaging.coordinates import Window
from training.methods.arrays import Values
from training.methods.data import Dataset, Example
from training.methods.focal_stack.labels import SlideLabels, agreed_type
from training.methods.focal_stack.pairing import Pairs, find_pairs, match_findings
from training.methods.focal_stack.predictor import CounterPredictor, ScoredCandidates
from training.methods.focal_stack.regions import REGION_PX, centred_in
from training.methods.interface import THRESHOLD
from training.methods.results import Guess

# The outcomes of a marked target, as a cross-validation stores them.
FOUND = "found"
LOST_AT_SEGMENTATION = "segmentation"
LOST_AT_FILTER = "filter"
LOST_AT_CLASSIFIER = "classifier"
MERGED = "merged"
MIN_FAIR_FIT = 0.35


class MarkOutcome(NamedTuple):
    """What became of a marked target. `predicted_type` is empty unless it was found."""

    x: float
    y: float
    true_type: str | None
    outcome: str
    predicted_type: str


class FalseFinding(NamedTuple):
    x: float
    y: float
    name: str
    score: float


@dataclass
class SlideScore:
    """The result on one slide. Findings in unannotated areas are left out.

    It is `complete` if the whole slide has been reviewed and scored.
    """

    id: int
    name: str
    case: str
    complete: bool
    has_background: bool
    marks: list[MarkOutcome] = field(default_factory=list)
    false: list[FalseFinding] = field(default_factory=list)

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> "SlideScore":
        marks = list(map(MarkOutcome._make, record["marks"]))
        false = list(map(FalseFinding._make, record["false"]))
        return replace(cls(**record), marks=marks, false=false)

    @property
    def hits(self) -> int:
        return sum(mark.outcome == FOUND for mark in self.marks)

    @property
    def missed(self) -> int:
        return len(self.marks) - self.hits

    @property
    def counted(self) -> int:
        return self.hits + len(self.false)


def score_slide(
    predictor: CounterPredictor, example: Example, data: Dataset, guesses: dict[str, Guess] | None = None
) -> SlideScore:
    """Scores the slide's annotated regions. If `guesses` is given, the class of each marked shape is added to it."""
    labels = SlideLabels(example, data)
    grid = predictor.grid(example.image)
    regions = labels.regions(grid, REGION_PX)
    complete = labels.is_complete() and len(regions) == len(list(grid.cells(REGION_PX)))
    has_background = bool(labels.others or labels.reviewed.area)
    score = SlideScore(example.id, example.name, example.case, complete, has_background)
    for region in regions:
        candidates = predictor.score_region(example.image, region)
        extended = _extend_past_slide_edges(region, grid)
        marks, false = _score_candidates(predictor, candidates, labels, extended, data)
        score.marks += marks
        score.false += false
        if guesses is not None:
            guesses.update(_guess_marked_shapes(predictor, candidates, labels, extended))
    return score


def _extend_past_slide_edges(region: Window, grid: Window) -> Window:
    """A mark on the slide's very edge, or just off it, belongs to the region there."""
    x0, y0, x1, y1 = region.bounds
    _, _, slide_x1, slide_y1 = grid.bounds
    left = REGION_PX if x0 <= 0 else 0
    top = REGION_PX if y0 <= 0 else 0
    right = REGION_PX if x1 >= slide_x1 - 1e-6 else 0
    bottom = REGION_PX if y1 >= slide_y1 - 1e-6 else 0
    return region.part(-left, -top, left + region.width + right, top + region.height + bottom)


def _guess_marked_shapes(
    predictor: CounterPredictor, candidates: ScoredCandidates, labels: SlideLabels, region: Window
) -> dict[str, Guess]:
    guesses = {}
    for marks, shapes in ((labels.targets, labels.target_shapes), (labels.others, labels.other_shapes)):
        indices = np.flatnonzero(centred_in(shapes, region))
        if not len(indices):
            continue
        for index, guess in zip(indices, predictor.guess_classes(candidates, shapes[indices]), strict=True):
            guesses[f"shape-{marks[index].id}"] = guess
    return guesses


def _score_candidates(
    predictor: CounterPredictor, candidates: ScoredCandidates, labels: SlideLabels, region: Window, data: Dataset
) -> tuple[list[MarkOutcome], list[FalseFinding]]:
    counted = candidates.kept[candidates.scores[candidates.kept] >= THRESHOLD]
    findings = predictor.findings(candidates, counted)
    outlines = candidates.outlines[counted]
    shapes = labels.target_shapes
    matched = match_findings(shapes, outlines)
    in_region = np.flatnonzero(centred_in(shapes, region)).tolist()

    missed = [index for index in in_region if index not in matched]
    pairs = find_pairs(shapes[missed], candidates.outlines)
    causes = {}
    for position, index in enumerate(missed):
        causes[index] = _cause_of_miss(candidates, pairs.where(pairs.mark == position), counted)
    marks = []
    centres = shapely.get_coordinates(shapely.centroid(shapes[in_region])).tolist()
    for index, (x, y) in zip(in_region, centres, strict=True):
        predicted_type = findings[matched[index]].name if index in matched else ""
        true_type = agreed_type(labels.targets[index], data)
        marks.append(MarkOutcome(x, y, true_type, causes.get(index, FOUND), predicted_type))

    is_false = labels.covers(outlines) & centred_in(outlines, region)
    is_false[list(matched.values())] = False
    false = []
    for index in np.flatnonzero(is_false).tolist():
        found = findings[index]
        centre = found.geometry.centroid
        false.append(FalseFinding(centre.x, centre.y, found.name, found.score))
    return marks, false


def _cause_of_miss(candidates: ScoredCandidates, pairs: Pairs, counted: Values) -> str:
    """The last step that any fair outline of a missed target reached. `pairs` are those of that target."""
    fair = pairs.outline[pairs.fit >= MIN_FAIR_FIT]
    passed = candidates.passed[fair]
    overlaps_a_finding = np.isin(pairs.outline, counted).any()
    was_suppressed = (passed & (candidates.scores[fair] >= THRESHOLD)).any()
    if overlaps_a_finding or was_suppressed:
        return MERGED
    if not len(fair):
        return LOST_AT_SEGMENTATION
    return LOST_AT_CLASSIFIER if passed.any() else LOST_AT_FILTER
