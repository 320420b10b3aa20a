"""A counter against people's marks, end to end: every marked target is found, or lost at some step."""

from dataclasses import dataclass, field

import numpy as np
import shapely

from coverslip.imaging.coordinates import Window
from training.methods.arrays import Values
from training.methods.data import Dataset, Example
from training.methods.focal_stack.labels import Known, type_of
from training.methods.focal_stack.pairing import Pairs, matches, pair_up, within
from training.methods.focal_stack.predictor import REGION_PX, Counter, Sifted
from training.methods.interface import THRESHOLD
from training.methods.results import Guess

FOUND, SEGMENTATION, FILTER, CLASSIFIER, MERGED = "found", "segmentation", "filter", "classifier", "merged"
FAIR_FIT = 0.35


@dataclass
class Score:
    """One slide, as plain JSON. `marks` have x, y, type, fate and the type found; `false` have x, y, class, score.

    Findings where nobody has looked are in neither. It is `complete` if it has been reviewed, and scored, all over.
    """

    id: int
    name: str
    case: str
    complete: bool
    has_background: bool
    marks: list[tuple[float, float, str | None, str, str]] = field(default_factory=list)
    false: list[tuple[float, float, str, float]] = field(default_factory=list)

    @property
    def hits(self) -> int:
        return sum(fate == FOUND for _, _, _, fate, _ in self.marks)


def score_slide(counter: Counter, example: Example, data: Dataset, guesses: dict[str, Guess] | None = None) -> Score:
    """Adds what it takes each marked object for to `guesses`."""
    known, grid = Known(example, data), counter.grid(example.image)
    regions = known.regions(grid, REGION_PX)
    complete = known.is_complete() and len(regions) == len(list(grid.cells(REGION_PX)))
    score = Score(example.id, example.name, example.case, complete, bool(known.others or known.reviewed.area))
    for region in regions:
        sifted, reach = counter.around(example.image, region), _reaching_out(region, grid)
        _score_region(score, counter, sifted, known, reach, data)
        for marks, shapes in ((known.targets, known.target_shapes), (known.others, known.other_shapes)):
            if guesses is not None and len(own := np.flatnonzero(within(shapes, reach))):
                opinions = zip(own, counter.opinions(sifted, shapes[own]), strict=True)
                guesses |= {f"shape-{marks[index].id}": Guess(*opinion) for index, opinion in opinions}
    return score


def _reaching_out(region: Window, grid: Window) -> Window:
    """A mark on the slide's very edge, or just off it, belongs to the region there."""
    before = [REGION_PX * (edge <= 0) for edge in region.bounds[:2]]
    after = [REGION_PX * (edge >= end - 1e-6) for edge, end in zip(region.bounds[2:], grid.bounds[2:], strict=True)]
    return region.part(
        -before[0], -before[1], region.width + before[0] + after[0], region.height + before[1] + after[1]
    )


def _score_region(score: Score, counter: Counter, sifted: Sifted, known: Known, region: Window, data: Dataset) -> None:
    counted = sifted.kept[sifted.scores[sifted.kept] >= THRESHOLD]
    findings, outlines, shapes = counter.findings(sifted, counted), sifted.outlines[counted], known.target_shapes
    matched = matches(shapes, outlines)
    own = np.flatnonzero(within(shapes, region)).tolist()
    missed = [index for index in own if index not in matched]
    near = pair_up(shapes[missed], sifted.outlines)
    fates = {index: _fate(sifted, near.where(near.mark == at), counted) for at, index in enumerate(missed)}
    for index, (x, y) in zip(own, shapely.get_coordinates(shapely.centroid(shapes[own])).tolist(), strict=True):
        said = findings[matched[index]].name if index in matched else ""
        score.marks.append((x, y, type_of(known.targets[index], data), fates.get(index, FOUND), said))
    wrong = known.covers(outlines) & within(outlines, region)
    wrong[[*matched.values()]] = False
    for found in (findings[index] for index in np.flatnonzero(wrong)):
        score.false.append((found.geometry.centroid.x, found.geometry.centroid.y, found.name, found.score))


def _fate(sifted: Sifted, near: Pairs, counted: Values) -> str:
    """The last step that any fair outline of a missed target reached."""
    fair = near.outline[near.fit >= FAIR_FIT]
    if np.isin(near.outline, counted).any() or (sifted.passed[fair] & (sifted.scores[fair] >= THRESHOLD)).any():
        return MERGED
    return SEGMENTATION if not len(fair) else CLASSIFIER if sifted.passed[fair].any() else FILTER
