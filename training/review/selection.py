"""Choosing a slide's review items from whatever its prediction holds: a map, findings or class scores."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import cached_property

import shapely
from django.db.models import F, Q, QuerySet
from shapely.geometry.base import BaseGeometry

from annotations.shapes.geometry import from_geojson, to_geojson
from coverslip.imaging.raster import valid_polygons
from coverslip.projects.models import Split
from coverslip.recency import outdated, recent
from coverslip.slides.models import Slide
from training.methods.data import NEGATIVE, POSITIVE
from training.methods.inference.review_places import CONFIDENT, SIDE_PX, best_places
from training.methods.inference.summary import Summary
from training.methods.sameness import overlap
from training.methods.truth import counts_as_negative
from training.predictions.models import Finding, Prediction
from training.review.cell_items import cell_items
from training.review.models import ReviewItem
from training.review.proposals import Proposal, proposal_of
from training.review.subjects import Subject, previous_prediction, stored_map, subject_of
from training.review.tissue_items import tissue_items
from training.rounds.snapshots import current_example
from training.splits.assignment import VALIDATION_SHARE
from training.versions.cards import load_version

MAX_PLACES = 12
MAX_ITEMS_OF_A_KIND = 48
FINDINGS_CONSIDERED = 1000
SPECK_PX = 30  # of the map; smaller findings teach less
TOSS_UP_WORTH = 0.25  # of a slide whose label is a toss-up; members that contradict each other add up to 1
HOLD_TIMEOUT = timedelta(minutes=20)
REASONS = {
    "unsure": "The model is unsure here.",
    "changed": "The model has changed its mind here since version {before}.",
    "unconfirmed": "The model found {target} here, and nobody has checked it.",
    "contradicted": "The model is sure of {target} here, but the annotation says otherwise.",
    "negative": "The model is sure of {target} here, but the slide is labelled negative.",
    "missed": "This is outlined as {target}, but the model sees none.",
}


def reviewable_slides(slides: QuerySet[Slide]) -> QuerySet[Slide]:
    """Those of the slides that the queue may ask about: training slides, and those without a split.

    A fifth of the latter is left alone to become validation cases, and another where test cases are being reserved.
    """
    slides = slides.alias(bucket=F("case_id") % round(1 / VALIDATION_SHARE))
    left_alone = Q(bucket=0) | Q(bucket=1, project__reserves_test_cases=True)
    return slides.filter(Q(case__split=Split.TRAIN) | (Q(case__split="") & ~left_alone))


def unclaimed() -> Q:
    """Matches the unanswered items that nobody holds, or whose hold has run out."""
    return Q(answer="") & (Q(held_at=None) | outdated("held_at", HOLD_TIMEOUT))


def reserved() -> Q:
    """Matches the unanswered items that are one person's alone."""
    return Q(answer="", reserved=True) & recent("held_at", HOLD_TIMEOUT)


def is_reserved(item: ReviewItem) -> bool:
    return ReviewItem.objects.filter(reserved(), pk=item.pk).exists()


def replace_review_items(slide: Slide, items: Sequence[ReviewItem]) -> None:
    """Replace the slide's unclaimed review items. Call with the project locked."""
    slide.review_items.filter(unclaimed()).delete()
    ReviewItem.objects.bulk_create(items)


def choose_review_items(prediction: Prediction, summary: Summary) -> list[ReviewItem]:
    """Unsaved review items for the prediction's slide, ranked by worth within each kind."""
    slide = reviewable_slides(Slide.objects.filter(pk=prediction.slide_id)).first()
    if slide is None or summary.score is None:
        return []
    items = _choose(slide, prediction, summary)
    for item in items:
        item.slide = slide
        item.version = prediction.version
        item.edits = slide.edits
        item.reason = item.reason[:300]
    return items


def _choose(slide: Slide, prediction: Prediction, summary: Summary) -> list[ReviewItem]:
    if summary.class_scores:
        return _rank(_ItemChooser(slide, prediction).whole_slide(summary))
    subject = subject_of(prediction.version.card)
    if subject != Subject.TARGETS:
        claimed = slide.review_items.exclude(unclaimed()).filter(kind__in=ReviewItem.SQUARES)
        asked = [from_geojson(geometry) for geometry in claimed.values_list("geometry", flat=True)]
        squares = tissue_items if subject == Subject.REGIONS else cell_items
        return _rank(squares(prediction, asked))
    chooser = _ItemChooser(slide, prediction)
    items = _rank(chooser.findings())
    if summary.has_map:
        items += _rank(chooser.places())
    return items


def _rank(items: Iterator[ReviewItem]) -> list[ReviewItem]:
    best = sorted(items, key=lambda item: -item.worth)[:MAX_ITEMS_OF_A_KIND]
    for rank, item in enumerate(best):
        item.rank = rank
    return best


class _ItemChooser:
    """Makes the items about a prediction's targets, apart from those that somebody holds or has answered."""

    def __init__(self, slide: Slide, prediction: Prediction) -> None:
        self.slide = slide
        self.prediction = prediction
        card = prediction.version.card
        _, dataset = current_example(slide, card.classes)
        self.data = card.trained_method.calling_part.view(dataset)
        self.example = self.data.train[0]
        self.is_negative = counts_as_negative(self.example, self.data.targets)
        self.marks = shapely.STRtree([mark.geometry for mark in self.example.marks])
        self.claimed = list(slide.review_items.exclude(unclaimed()).values_list("kind", "geometry"))

    @cached_property
    def previous(self) -> Prediction | None:
        return previous_prediction(self.prediction, len(self.data.targets))

    @property
    def _target_findings(self) -> QuerySet[Finding]:
        return self.prediction.findings.filter(faint=False, shape_class__in=self.prediction.version.target_ids)

    def places(self) -> Iterator[ReviewItem]:
        asked = [from_geojson(geometry) for kind, geometry in self.claimed if kind == ReviewItem.Kind.PLACE]
        current_map = stored_map(self.prediction, len(self.data.targets))
        previous_map = stored_map(self.previous, len(self.data.targets)) if self.previous else None
        for place in best_places(self.example, self.data, current_map, previous_map, asked, MAX_PLACES):
            proposals = self._proposals_in(place.square)
            yield _item(ReviewItem.Kind.PLACE, self._sentence(place.reason), place.worth, place.square, proposals)

    def _proposals_in(self, square: BaseGeometry) -> list[Proposal]:
        """A finding that reaches out of the square is proposed whole, as far as the user will see it."""
        x0, y0, x1, y1 = square.bounds
        in_view = square.buffer(SIDE_PX / 2, join_style="mitre")
        proposals = []
        for finding in self._target_findings.filter(x0__lt=x1, x1__gt=x0, y0__lt=y1, y1__gt=y0):
            outline = from_geojson(finding.geometry)
            if not outline.intersects(square):
                continue
            for part in valid_polygons(outline & in_view):
                if part.area >= 1:
                    proposals.append(proposal_of(finding, part))
        return proposals

    def findings(self) -> Iterator[ReviewItem]:
        """The least confident findings or, on a negative slide, the most confident ones."""
        asked = shapely.STRtree([from_geojson(geometry) for _, geometry in self.claimed])
        order = "-score" if self.is_negative else "score"
        for finding in self._target_findings.order_by(order, "id")[:FINDINGS_CONSIDERED]:
            outline = from_geojson(finding.geometry)
            is_marked = len(self.marks.query(outline.representative_point(), "intersects")) > 0
            if is_marked:
                continue
            asked_nearby = asked.geometries[asked.query(outline)]
            if not any(overlap(outline, other) for other in asked_nearby):
                yield self._finding_item(finding, outline)

    def _finding_item(self, finding: Finding, outline: BaseGeometry) -> ReviewItem:
        if self.is_negative:
            confidence = finding.score
            worth = confidence
            reason = "contradicted"
        else:
            confidence = min(finding.score, finding.sureness or 1)
            worth = 1.1 - confidence
            reason = "unconfirmed"
        if confidence < CONFIDENT:
            reason = "unsure"
        if outline.area:
            worth *= min(1, outline.area / (SPECK_PX * self.prediction.scale**2))
        proposals = [proposal_of(finding, outline)]
        return _item(ReviewItem.Kind.FINDING, self._sentence(reason), worth, outline, proposals)

    def whole_slide(self, summary: Summary) -> Iterator[ReviewItem]:
        """One item for the slide's label, unless the model agrees with that or it has been asked for already."""
        label = self.slide.label
        scores = self._label_scores(summary)
        likeliest = max(scores, key=scores.__getitem__)
        is_asked = any(kind == ReviewItem.Kind.SLIDE for kind, _ in self.claimed)
        if is_asked or label == likeliest:
            return
        verdict = f"the model gives {likeliest} {scores[likeliest]:.0%}"
        if label in scores:
            worth = TOSS_UP_WORTH + scores[likeliest] - scores[label]
            sentence = f"It is labelled {label}, but {verdict}."
        else:
            disagreement = summary.uncertainty or 0
            worth = disagreement + TOSS_UP_WORTH * min(1, 2 * (1 - scores[likeliest]))
            situation = "Colleagues disagree" if label else "It has no label"
            sentence = f"{situation}, and {verdict}."
            if disagreement >= TOSS_UP_WORTH:
                sentence += f" Its members disagree by {100 * disagreement:.0f} points."
        whole_slide = shapely.box(0, 0, self.slide.width, self.slide.height)
        yield _item(ReviewItem.Kind.SLIDE, sentence, worth, whole_slide, [])

    def _label_scores(self, summary: Summary) -> dict[str, float]:
        """A model tends to repeat the labels that it learnt, so a labelled slide gets its out-of-fold scores."""
        predictor = load_version(self.prediction.version).finder
        out_of_fold = predictor.out_of_fold_scores(self.slide.pk) if self.slide.label else None
        scores = dict(out_of_fold or summary.class_scores)
        if POSITIVE in scores:
            scores.setdefault(NEGATIVE, 1 - scores[POSITIVE])
        return scores

    def _sentence(self, reason: str) -> str:
        """The words for a key of `REASONS`."""
        if reason == "contradicted" and self.is_negative:
            reason = "negative"
        previous_number = self.previous.version.number if self.previous else None
        target = self.data.provisional or " or ".join(self.data.targets)
        return REASONS[reason].format(target=target, before=previous_number)


def _item(kind: str, sentence: str, worth: float, area: BaseGeometry, proposals: list[Proposal]) -> ReviewItem:
    return ReviewItem(kind=kind, reason=sentence, worth=worth, geometry=to_geojson(area), proposals=proposals)
