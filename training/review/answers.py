"""Answers to review items, which become ordinary shapes and labels."""

import uuid
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import shapely
from django.db import transaction
from django.utils import timezone
from shapely.geometry.base import BaseGeometry

from annotations.labels.answers import label_slide
from annotations.shapes.editing import save_shape
from annotations.shapes.geometry import from_geojson, to_geojson
from annotations.shapes.models import Origin, Revision, ShapeKind
from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.imaging.raster import valid_polygons
from coverslip.projects.access import lock_project
from coverslip.projects.models import Project
from training.methods.truth import NESTED_SIZE
from training.review.handout import assign_to_training, visible_review_items
from training.review.models import Answer, ReviewItem

RIM_PX = 3  # what is left of a proposal is dropped unless it is thicker than twice this


ALLOWED_ANSWERS = {
    ReviewItem.Kind.PLACE: {Answer.ACCEPT, Answer.REJECT, Answer.DRAWN},
    ReviewItem.Kind.FINDING: {Answer.ACCEPT, Answer.REJECT},
    ReviewItem.Kind.SLIDE: {Answer.LABEL},
}


class _DrawnShape(NamedTuple):
    geometry: BaseGeometry
    kind: str
    is_target: bool | None


@transaction.atomic
def answer_review_items(
    *, project: Project, spots: Sequence[int], answer: str, by: User, class_id: int | None = None, label: str = ""
) -> None:
    """Give one answer to the review items with the ids `spots`: to all of them, or to none.

    Giving the same answer twice changes nothing. `class_id` says what the proposals really are.
    """
    lock_project(project)
    items = list(visible_review_items(project, by).filter(pk__in=spots, holder=by).order_by("slide"))
    if len(items) < len(set(spots)):
        raise CoverslipError("This is not in your hands any more: it lay unanswered too long, or has left the queue.")
    for item in items:
        if answer == Answer.UNDO:
            _undo(item, by)
        elif not item.answer:
            _apply_answer(item, answer, by, class_id, label)
        elif item.answer != answer:
            raise CoverslipError("This has been answered differently already. Undo that first.")
        item.save(update_fields=["answer", "shapes", "held_at"])


def _apply_answer(item: ReviewItem, answer: str, by: User, class_id: int | None, label: str) -> None:
    item.answer = answer
    if answer == Answer.SKIP:
        return
    allowed = ALLOWED_ANSWERS[ReviewItem.Kind(item.kind)]
    if answer not in allowed or (answer == Answer.LABEL and not label):
        raise CoverslipError(f"A {item.kind} takes the answer {' or '.join(sorted(allowed))}.")
    assign_to_training(item)
    if answer == Answer.LABEL:
        label_slide(slide=item.slide, answer=label, by=by)
    elif answer != Answer.DRAWN:
        _save_proposals(item, by, class_id, accepting=answer == Answer.ACCEPT)
    if item.kind == ReviewItem.Kind.PLACE:
        _add_shape(item, by, kind=ShapeKind.REVIEWED, geometry=item.geometry)


def _save_proposals(item: ReviewItem, by: User, chosen_class_id: int | None, *, accepting: bool) -> None:
    """Store the proposals as shapes: of the chosen class, or else of the proposed one if they are accepted."""
    target_ids = set(item.slide.project.classes.filter(is_target=True).values_list("id", flat=True))
    for proposal in list(_undrawn_proposals(item, accepting)):
        class_id = chosen_class_id or None
        if accepting and class_id is None:
            class_id = proposal["class_id"]
        _add_shape(
            item,
            by,
            kind=ShapeKind.POINT if proposal["geometry"]["type"] == "Point" else ShapeKind.OUTLINE,
            geometry=proposal["geometry"],
            class_id=class_id,
            origin=Origin.ACCEPTED if class_id in target_ids else Origin.REJECTED,
            model_version=item.version.number,
        )


def _undrawn_proposals(item: ReviewItem, accepting: bool) -> Iterator[dict[str, Any]]:
    """The proposals less what has been drawn there, as one key must never overrule a shape. Thin rims are dropped."""
    revisions = Revision.objects.live().filter(slide=item.slide).exclude(kind=ShapeKind.REVIEWED)
    shapes = []
    for geometry, kind, is_target in revisions.values_list("geometry", "kind", "shape_class__is_target"):
        shapes.append(_DrawnShape(from_geojson(geometry), kind, is_target))
    tree = shapely.STRtree([shape.geometry for shape in shapes])
    for proposal in item.proposals:
        outline = from_geojson(proposal["geometry"])
        covering = []
        for index in tree.query(outline, "intersects"):
            shape = shapes[index]
            if shape.geometry.area and not (accepting and _may_contain_target(shape, outline)):
                covering.append(shape.geometry)
        if not covering:
            yield proposal
            continue
        for part in valid_polygons(outline.difference(shapely.union_all(covering))):
            if not part.buffer(-RIM_PX).is_empty:
                yield proposal | {"geometry": to_geojson(part)}


def _may_contain_target(shape: _DrawnShape, outline: BaseGeometry) -> bool:
    """A target may lie inside its own box, or inside a much larger shape of another class."""
    if shape.is_target:
        return shape.kind != ShapeKind.OUTLINE
    return outline.area <= NESTED_SIZE * shape.geometry.area


def _add_shape(item: ReviewItem, by: User, **fields: Any) -> None:
    revision = save_shape(slide=item.slide, shape_id=uuid.uuid4(), base_version=0, by=by, **fields)
    item.shapes.append(str(revision.shape_id))


def _undo(item: ReviewItem, by: User) -> None:
    """Delete the answer's shapes, unless somebody has edited them since, and put the user's earlier label back."""
    for revision in Revision.objects.live().filter(shape__in=item.shapes, version=1):
        save_shape(
            slide=item.slide,
            shape_id=revision.shape_id,
            base_version=1,
            kind=revision.kind,
            geometry=revision.geometry,
            class_id=revision.shape_class_id,
            by=by,
            deleted=True,
        )
    if item.answer == Answer.LABEL:
        earlier_labels = item.slide.labels.filter(shape=None, author=by, current=False).order_by("-id")
        earlier_answer = earlier_labels.values_list("answer", flat=True).first()
        label_slide(slide=item.slide, answer=earlier_answer or "", by=by)
    item.answer = ""
    item.shapes = []
    item.held_at = timezone.now()
