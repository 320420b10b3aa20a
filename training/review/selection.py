"""A slide's spots, from whatever its prediction holds: a map, findings or class scores."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import cached_property
from typing import Any

import shapely
from django.db.models import F, Q, QuerySet
from django.utils import timezone
from shapely.geometry.base import BaseGeometry

from annotations.shapes.geometry import from_geojson, to_geojson
from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import polygons_of
from coverslip.projects.models import Split
from coverslip.slides.models import Slide
from training.methods.data import NEGATIVE, POSITIVE
from training.methods.inference.maps import StoredMap
from training.methods.inference.review_places import CONFIDENT, SIDE_PX, best_places
from training.methods.inference.scan import Summary
from training.methods.sameness import overlap
from training.methods.truth import counts_as_negative
from training.predictions.models import Finding, Prediction
from training.review.models import ReviewItem
from training.rounds.snapshots import example_as_it_is
from training.splits.assignment import VALIDATION_SHARE
from training.versions.cards import load_version

PLACES, FINDINGS = 12, 48
FINDINGS_CONSIDERED = 1000
SPECK_PX = 30  # of the map; smaller findings teach less
DOUBT = 0.25  # what a toss-up about a whole slide is worth; members that contradict each other add up to 1
HELD_FOR = timedelta(minutes=20)
REASONS = {
    "unsure": "The model is unsure here.",
    "changed": "The model has changed its mind here since version {before}.",
    "unconfirmed": "The model found {target} here, and nobody has checked it.",
    "contradicted": "The model is sure of {target} here, but the annotation says otherwise.",
    "negative": "The model is sure of {target} here, but the slide is labelled negative.",
    "missed": "This is outlined as {target}, but the model sees none.",
}


def open_to_review(slides: QuerySet[Slide]) -> QuerySet[Slide]:
    """Training slides, and those without a split.

    A fifth of the latter is left alone to become validation cases, and another where test cases are being reserved.
    """
    spare = slides.alias(turn=F("case_id") % round(1 / VALIDATION_SHARE))
    left_alone = Q(turn=0) | Q(turn=1, project__reserves_test_cases=True)
    return spare.filter(Q(case__split=Split.TRAIN) | (Q(case__split="") & ~left_alone))


def unclaimed() -> Q:
    return Q(answer="") & (Q(held_at=None) | Q(held_at__lt=timezone.now() - HELD_FOR))


def replace_spots(slide: Slide, spots: Sequence[ReviewItem]) -> None:
    """Call with the project locked. What somebody holds or has answered stays."""
    slide.review_items.filter(unclaimed()).delete()
    ReviewItem.objects.bulk_create(spots)


def choose_spots(prediction: Prediction, summary: Summary) -> list[ReviewItem]:
    slide = open_to_review(Slide.objects.filter(pk=prediction.slide_id)).first()
    if slide is None or summary.score is None:
        return []
    chooser = _Chooser(slide, prediction)
    kinds = [chooser.whole_slide(summary)] if summary.class_scores else [chooser.findings()]
    if summary.has_map and not summary.class_scores:
        kinds.append(chooser.places())
    spots = []
    for found in kinds:
        for rank, spot in enumerate(sorted(found, key=lambda spot: -spot.worth)[:FINDINGS]):
            spot.slide, spot.version, spot.edits, spot.rank = slide, prediction.version, slide.edits, rank
            spots.append(spot)
    return spots


class _Chooser:
    def __init__(self, slide: Slide, prediction: Prediction) -> None:
        self.slide, self.prediction = slide, prediction
        card = prediction.version.card
        self.data = card.trained_method.calling_part.view(example_as_it_is(slide, card.classes)[1])
        self.example = self.data.train[0]
        self.negative = counts_as_negative(self.example, self.data.targets)
        self.marks = shapely.STRtree([mark.geometry for mark in self.example.marks])
        self.taken = list(slide.review_items.exclude(unclaimed()).values_list("kind", "geometry"))

    @cached_property
    def before(self) -> Prediction | None:
        earlier = self.slide.predictions.filter(version__number__lt=self.prediction.version.number).exclude(score=None)
        found = earlier.order_by("-version__number").first()
        alike = found and found.version.map_ids == self.prediction.version.map_ids
        return found if alike and found and found.folder.exists() else None

    def places(self) -> Iterator[ReviewItem]:
        def stored(prediction: Prediction) -> StoredMap:
            grid = Window.covering(self.slide.width, self.slide.height, prediction.scale)
            return StoredMap(prediction.folder, grid, len(self.data.targets))

        asked = [from_geojson(geometry) for kind, geometry in self.taken if kind == ReviewItem.Kind.PLACE]
        before = stored(self.before) if self.before else None
        for place in best_places(self.example, self.data, stored(self.prediction), before, asked, PLACES):
            x0, y0, x1, y1 = place.square.bounds
            near = self.prediction.findings.filter(faint=False, x0__lt=x1, x1__gt=x0, y0__lt=y1, y1__gt=y0)
            # A finding that reaches out of the square is proposed whole, as far as she will see it.
            seen = place.square.buffer(SIDE_PX / 2, join_style="mitre")
            outlines = [(each, from_geojson(each.geometry)) for each in near]
            proposals = [
                _proposal(each, part)
                for each, outline in outlines
                if outline.intersects(place.square)
                for part in polygons_of(outline & seen)
                if part.area >= 1
            ]
            yield self._spot(ReviewItem.Kind.PLACE, place.reason, place.worth, place.square, proposals)

    def findings(self) -> Iterator[ReviewItem]:
        asked = shapely.STRtree([from_geojson(geometry) for _, geometry in self.taken])
        order = "-score" if self.negative else "score"
        targets = self.prediction.findings.filter(faint=False, shape_class__in=self.prediction.version.target_ids)
        for finding in targets.order_by(order, "id")[:FINDINGS_CONSIDERED]:
            outline = from_geojson(finding.geometry)
            settled = len(self.marks.query(outline.representative_point(), "intersects"))
            if settled or any(overlap(outline, other) for other in asked.geometries[asked.query(outline)]):
                continue
            weakest = min(finding.score, finding.sureness or 1)
            sure = (finding.score if self.negative else weakest) >= CONFIDENT
            reason = "unsure" if not sure else "contradicted" if self.negative else "unconfirmed"
            size = min(1, outline.area / (SPECK_PX * self.prediction.scale**2)) if outline.area else 1
            worth = size * (finding.score if self.negative else 1.1 - weakest)
            yield self._spot(ReviewItem.Kind.FINDING, reason, worth, outline, [_proposal(finding, outline)])

    def whole_slide(self, summary: Summary) -> Iterator[ReviewItem]:
        """A model tends to repeat the labels that it learnt, so they are checked by one that was not told them."""
        label, predictor = self.slide.label, load_version(self.prediction.version).predictors[0]
        scores = dict((label and predictor.out_of_fold_scores(self.slide.pk)) or summary.class_scores)
        if POSITIVE in scores:
            scores.setdefault(NEGATIVE, 1 - scores[POSITIVE])
        likeliest = max(scores, key=scores.__getitem__)
        if any(kind == ReviewItem.Kind.SLIDE for kind, _ in self.taken) or label == likeliest:
            return
        verdict = f"the model gives {likeliest} {scores[likeliest]:.0%}"
        if label in scores:
            worth, reason = DOUBT + scores[likeliest] - scores[label], f"It is labelled {label}, but {verdict}."
        else:
            worth = (summary.uncertainty or 0) + DOUBT * min(1, 2 * (1 - scores[likeliest]))
            reason = f"{'Colleagues disagree' if label else 'It has no label'}, and {verdict}."
            if (summary.uncertainty or 0) >= DOUBT:
                reason += f" Its members disagree by {100 * (summary.uncertainty or 0):.0f} points."
        whole = shapely.box(0, 0, self.slide.width, self.slide.height)
        yield ReviewItem(kind=ReviewItem.Kind.SLIDE, reason=reason, worth=worth, geometry=to_geojson(whole))

    def _spot(
        self, kind: str, reason: str, worth: float, area: BaseGeometry, proposals: list[dict[str, Any]]
    ) -> ReviewItem:
        sentence = REASONS["negative" if reason == "contradicted" and self.negative else reason].format(
            target=" or ".join(self.data.targets), before=self.before and self.before.version.number
        )
        return ReviewItem(kind=kind, reason=sentence[:300], worth=worth, geometry=to_geojson(area), proposals=proposals)


def _proposal(finding: Finding, geometry: BaseGeometry) -> dict[str, Any]:
    return {"class_id": finding.shape_class_id, "score": finding.score, "geometry": to_geojson(geometry)}
