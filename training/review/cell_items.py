"""Review items for a model of cells: small squares, each around one cell that gives a reason to ask."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from django.db.models import QuerySet
from shapely.geometry.base import BaseGeometry

from annotations.shapes.geometry import from_geojson, to_geojson
from coverslip.imaging.coordinates import Bounds
from training.methods.inference.review_places import CONFIDENT
from training.methods.sameness import overlap
from training.predictions.models import Finding, Prediction
from training.review.cell_survey import BOX_COLUMNS, BestRows, CellSurvey, by_chance, lie_in
from training.review.models import ReviewItem
from training.review.proposals import proposal_of

MAX_SQUARES = 12
CANDIDATES = 24  # for each reason and class
CELLS_IN_A_SQUARE = 20
MIN_SIDE_PX = 48  # at the model's working scale, as is the next
MAX_SIDE_PX = 256
RARE_SHARE = 0.05
# The reasons whose worth does not follow from a score.
WORTH = {"differs": 0.9, "missed": 0.7, "rare": 0.6, "faint": 0.4, "unconfirmed": 0.1}
REASONS = {
    "there": "The model is unsure whether the {name} in the ring is there.",
    "type": "The model is unsure whether the one in the ring is {name} or another type.",
    "rare": "The model found {name} in the ring, which is rare on this slide.",
    "faint": "The model sees a faint hint of {name} in the ring, and does not propose it.",
    "unconfirmed": "The model found {name} in the ring, and nobody has checked it.",
    "contradicted": "The model found {name} in the ring, but the annotation has nothing there.",
    "missed": "The one in the ring is marked as {marked}, but the model sees nothing there.",
    "differs": "The one in the ring is marked as {marked}, but the model takes it for {name}.",
}


@dataclass(frozen=True)
class _Candidate:
    """A cell that is worth a square. The model gives it `class_id`, and people `marked_id`; 0 is none."""

    bounds: Bounds
    reason: str
    worth: float
    class_id: int
    marked_id: int = 0

    @property
    def centre(self) -> shapely.Point:
        x0, y0, x1, y1 = self.bounds
        return shapely.Point((x0 + x1) / 2, (y0 + y1) / 2)


def cell_items(prediction: Prediction, asked: Sequence[BaseGeometry]) -> Iterator[ReviewItem]:
    """The best squares, apart from those that have been `asked` about, with variety over reasons and types."""
    survey = CellSurvey(prediction)
    remaining = [*_found_candidates(survey, asked), *_marked_candidates(survey, asked)]
    taken = list(asked)
    reasons = Counter[str]()
    classes = Counter[int]()

    def worth_now(candidate: _Candidate) -> float:
        return candidate.worth / (1 + (reasons[candidate.reason] + classes[candidate.class_id]) / 2)

    while remaining and reasons.total() < MAX_SQUARES:
        best = max(remaining, key=worth_now)
        remaining.remove(best)
        square = _square_around(best, prediction)
        if any(overlap(square, other) for other in taken):
            continue
        yield _item(best, square, worth_now(best), prediction)
        taken.append(square)
        reasons[best.reason] += 1
        classes[best.class_id] += 1
        remaining = [candidate for candidate in remaining if not square.intersects(candidate.centre)]


def _found_candidates(survey: CellSurvey, asked: Sequence[BaseGeometry]) -> Iterator[_Candidate]:
    best = defaultdict[str, BestRows](lambda: BestRows(CANDIDATES))
    counts = Counter[int]()
    for batch in survey.batches():
        rows = batch.rows
        score = rows["score"]
        sureness = rows["type_sureness"]
        unasked = ~lie_in(rows, asked)
        proposed = ~rows["faint"] & unasked
        is_open = proposed & batch.is_open
        counts.update(rows["shape_class"][~rows["faint"]].tolist())
        best["there"].offer(rows, np.minimum(1, 2 * (1 - score)), is_open & (score < CONFIDENT))
        best["type"].offer(rows, np.minimum(1, 2 * (1 - sureness)), is_open & (sureness < CONFIDENT))
        best["contradicted"].offer(rows, score, proposed & batch.is_reviewed & ~batch.is_marked)
        best["faint"].offer(rows, score, rows["faint"] & unasked & batch.is_open)
        best["unconfirmed"].offer(rows, by_chance(rows), is_open)
    for key, rows_of_reason in best.items():
        for row, value in rows_of_reason:
            class_id = int(row["shape_class"])
            is_rare = counts[class_id] < RARE_SHARE * counts.total()
            reason = "rare" if key == "unconfirmed" and is_rare else key
            yield _Candidate(row[list(BOX_COLUMNS)].item(), reason, WORTH.get(reason, value), class_id)


def _marked_candidates(survey: CellSurvey, asked: Sequence[BaseGeometry]) -> Iterator[_Candidate]:
    """People's marks that the model disagrees with. Call it when the survey is through."""
    disagrees = survey.seen_as != survey.marked_as
    disagrees[shapely.STRtree(asked).query(survey.marks, "intersects")[0]] = False
    listed = Counter[tuple[int, int]]()
    for index in np.random.default_rng(0).permutation(np.flatnonzero(disagrees)):
        seen_as = int(survey.seen_as[index])
        marked_as = int(survey.marked_as[index])
        listed[seen_as, marked_as] += 1
        if listed[seen_as, marked_as] <= MAX_SQUARES:
            reason = "differs" if seen_as else "missed"
            yield _Candidate(survey.marks[index].bounds, reason, WORTH[reason], seen_as, marked_as)


def _square_around(candidate: _Candidate, prediction: Prediction) -> shapely.Polygon:
    """It is as large as it takes to hold about `CELLS_IN_A_SQUARE`, within limits, and lies on the slide."""
    centre = np.array(candidate.centre.coords[0])
    x0, y0, x1, y1 = candidate.bounds
    shortest = max(MIN_SIDE_PX * prediction.scale, 1.5 * (x1 - x0), 1.5 * (y1 - y0))
    longest = max(MAX_SIDE_PX * prediction.scale, shortest)
    slide_size = np.array([prediction.slide.width, prediction.slide.height])

    def square(side: float) -> Bounds:
        corner = np.minimum(centre - side / 2, slide_size - side).clip(min=0).round()
        return (*corner.tolist(), *np.minimum(corner + round(side), slide_size).tolist())

    boxes = np.array(_findings_in(prediction, square(longest)).values_list(*BOX_COLUMNS)).reshape(-1, 4)

    def misfit(bounds: Bounds) -> int:
        meets = (boxes[:, :2] <= bounds[2:]).all(axis=1) & (boxes[:, 2:] >= bounds[:2]).all(axis=1)
        return abs(int(meets.sum()) - CELLS_IN_A_SQUARE)

    return shapely.box(*min(map(square, np.geomspace(longest, shortest, 24)), key=misfit))


def _findings_in(prediction: Prediction, bounds: Bounds) -> QuerySet[Finding]:
    """The findings whose boxes meet the bounds. The limit to the left keeps the query to a strip of the slide."""
    x0, y0, x1, y1 = bounds
    leftmost = x0 - 2 * MAX_SIDE_PX * prediction.scale
    # Faint ones are excluded, as a filter would make SQLite read every finding through the index for counting.
    findings = prediction.findings.exclude(faint=True).order_by()
    return findings.filter(x0__range=(leftmost, x1), x1__gte=x0, y0__lte=y1, y1__gte=y0)


def _item(candidate: _Candidate, square: shapely.Polygon, worth: float, prediction: Prediction) -> ReviewItem:
    """A cell that reaches into the square is proposed whole. Left out, that part of it would be taught as no cell."""
    proposals = []
    for finding in sorted(_findings_in(prediction, square.bounds), key=lambda finding: (finding.y0, finding.x0)):
        outline = from_geojson(finding.geometry)
        if outline.intersects(square):
            proposals.append(proposal_of(finding, outline))
    names = dict(prediction.slide.project.classes.values_list("pk", "name"))
    marked = names.get(candidate.marked_id, "not an object")
    x0, y0, x1, y1 = candidate.bounds
    return ReviewItem(
        kind=ReviewItem.Kind.CELLS,
        reason=REASONS[candidate.reason].format(name=names.get(candidate.class_id), marked=marked),
        worth=worth,
        geometry=to_geojson(square),
        focus=to_geojson(shapely.box(x0, y0, x1, y1) if x1 > x0 and y1 > y0 else candidate.centre),
        proposals=proposals,
    )
