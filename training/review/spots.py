"""Review items as they stand now for one user. Pages show these, and an answer names the one that it saw."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache, cached_property, partial

import shapely
from django.db import models
from shapely.geometry.base import BaseGeometry

from annotations.labels.answers import current_labels
from annotations.shapes.geometry import from_geojson
from annotations.shapes.models import Revision, ShapeKind
from coverslip.accounts.models import User
from coverslip.projects.models import Project, ShapeClass
from training.methods.sameness import RELATED, overlap
from training.review.models import Answer, ReviewItem
from training.review.proposals import DrawnShape, DrawnShapes, Proposal, accepted_classes, as_asked, open_proposals
from training.review.selection import is_reserved

WHOLLY_REVIEWED = 0.95  # of a place that was handed out; its holder may be marking it view by view
ALL_SETTLED = "The model's findings here are settled. Is anything missing?"


class SpotState(models.TextChoices):
    OPEN = "open", "It waits for your answer"
    ANSWERED = "answered", "You have answered it"
    SETTLED = "settled", "A shape, a label or a colleague has answered it"
    RESERVED = "reserved", "A colleague is working on it"


@dataclass
class Spot:
    item: ReviewItem
    state: SpotState
    reason: str
    proposals: list[Proposal]
    """What an answer is about. Only an open spot has any."""
    outcome: str = ""
    """What is stored there, in a few words. An open spot has none."""
    outcome_class_id: int | None = None
    last_edit_by_others: int = 0

    @property
    def seen(self) -> str:
        """Changes whenever the question does."""
        return f"{self._context}.{_digest(self.proposals)}"

    def is_unchanged(self, seen: str, answer: str) -> bool:
        """Her own outlines change the proposals, which matters only to an answer that is about those."""
        if answer in (Answer.ACCEPT, Answer.REJECT):
            return seen == self.seen
        return seen.partition(".")[0] == self._context

    @property
    def _context(self) -> str:
        return _digest([self.item.turns, self.last_edit_by_others])


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


class Spots:
    """Works out spots. It reads a slide's shapes once, so make a new one after storing any."""

    def __init__(self, project: Project, user: User) -> None:
        self._project = project
        self._user = user
        self._drawn_since: dict[tuple[int, int], DrawnShapes] = {}
        self._accepted_classes = cache(partial(accepted_classes, project))

    def of(self, item: ReviewItem) -> Spot:
        if item.answer and item.holder_id == self._user.pk:
            return self._closed(item, SpotState.ANSWERED)
        if item.answer or self.is_settled(item):
            return self._closed(item, SpotState.SETTLED)
        if item.holder_id != self._user.pk and is_reserved(item):
            return Spot(item, SpotState.RESERVED, item.reason, [], outcome="With a colleague")
        if item.kind in ReviewItem.SQUARES:
            return self._open_square(item)
        return Spot(item, SpotState.OPEN, item.reason, self._proposals(item))

    def is_settled(self, item: ReviewItem) -> bool:
        """Whether somebody has labelled the slide, drawn the finding or reviewed the place since it was chosen."""
        if item.kind == ReviewItem.Kind.SLIDE:
            return current_labels(item.slide).filter(created_at__gt=item.held_at or item.version.created_at).exists()
        area = from_geojson(item.geometry)
        if item.kind == ReviewItem.Kind.FINDING:
            return not self._proposals(item) or bool(self._shapes_on_finding(item, area))
        shapes = self._shapes_since(item.slide_id, item.edits).at(area)
        regions = [shape.geometry for shape in shapes if shape.kind == ShapeKind.REVIEWED]
        reviewed = area & shapely.union_all(regions)
        return bool(reviewed.area >= (WHOLLY_REVIEWED if item.held_at else RELATED) * area.area)

    def _open_square(self, item: ReviewItem) -> Spot:
        square = from_geojson(item.geometry)
        asked = self._proposals(item)
        proposals = []
        if asked:
            proposals = open_proposals(item, self._accepted_classes(item.kind), self._shapes_since(item.slide_id, 0))
        settled_since = asked and not proposals and self._shapes_since(item.slide_id, item.edits).at(square)
        edits = Revision.objects.annotations().filter(slide=item.slide, in_layer=False, sequence__gt=item.edits)
        edits_by_others = DrawnShapes(edits.exclude(editor=self._user)).at(square)
        last_edit = max((shape.sequence for shape in edits_by_others), default=0)
        reason = ALL_SETTLED if settled_since and item.kind == ReviewItem.Kind.PLACE else item.reason
        return Spot(item, SpotState.OPEN, reason, proposals, last_edit_by_others=last_edit)

    def _closed(self, item: ReviewItem, state: SpotState) -> Spot:
        spot = Spot(item, state, item.reason, [])
        if item.kind == ReviewItem.Kind.FINDING:
            self._describe_finding(spot)
        elif item.answer == Answer.SKIP:
            spot.outcome = "Skipped"
        elif item.kind == ReviewItem.Kind.TISSUE and item.answer == Answer.DRAWN:
            spot.outcome = "Only the strokes count"
        elif item.kind in ReviewItem.SQUARES:
            spot.outcome = (
                "Marked as fully annotated" if self.is_settled(item) else "No longer marked as fully annotated"
            )
        else:
            own_label = current_labels(item.slide).filter(author=self._user).values_list("answer", flat=True).first()
            label = own_label or item.slide.label
            spot.outcome = f"Labelled {label}" if label else "Not labelled"
        return spot

    def _describe_finding(self, spot: Spot) -> None:
        """The outcome is read from the shapes, which may have been changed since the answer."""
        item = spot.item
        shapes = self._shapes_on_finding(item, from_geojson(item.geometry))
        if not shapes:
            spot.outcome = "Skipped" if item.answer == Answer.SKIP else "No shape is stored"
            return
        shape = min(shapes, key=lambda shape: (shape.kind == ShapeKind.REVIEWED, shape.geometry.area))
        spot.outcome_class_id = shape.class_id
        if shape.kind == ShapeKind.REVIEWED:
            spot.outcome = "In a fully annotated region"
        elif shape.class_id is None:
            spot.outcome = "Rejected"
        elif any(proposal["class_id"] == shape.class_id for proposal in self._proposals(item)):
            spot.outcome = "Accepted"
        else:
            spot.outcome = self._classes[shape.class_id].name

    def _shapes_on_finding(self, item: ReviewItem, outline: BaseGeometry) -> list[DrawnShape]:
        shapes = self._shapes_since(item.slide_id, item.edits).at(outline)
        return [shape for shape in shapes if not outline.area or overlap(outline, shape.geometry)]

    def _shapes_since(self, slide_id: int, edits: int) -> DrawnShapes:
        key = (slide_id, edits)
        if key not in self._drawn_since:
            self._drawn_since[key] = DrawnShapes(Revision.objects.drawn().filter(slide=slide_id, sequence__gt=edits))
        return self._drawn_since[key]

    def _proposals(self, item: ReviewItem) -> list[Proposal]:
        return list(as_asked(item.proposals, self._accepted_classes(item.kind)))

    @cached_property
    def _classes(self) -> dict[int, ShapeClass]:
        return self._project.classes.in_bulk()
