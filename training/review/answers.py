"""Answers to spots, which become ordinary shapes and labels."""

import uuid
from collections.abc import Iterator, Sequence
from typing import Any

import shapely
from django.db import models, transaction
from django.utils import timezone

from annotations.labels.answers import label_slide
from annotations.shapes.editing import save_shape
from annotations.shapes.geometry import from_geojson, to_geojson
from annotations.shapes.models import Origin, Revision, ShapeKind
from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.imaging.raster import polygons_of
from coverslip.projects.access import lock
from coverslip.projects.models import Project
from training.methods.truth import NESTED_SIZE
from training.review.handout import assign_to_training, spots_for
from training.review.models import ReviewItem

RIM_PX = 3


class Answer(models.TextChoices):
    ACCEPT = "accept", "The proposals are right, and a place holds no other target"
    REJECT = "reject", "The proposals are wrong, and a place holds no target that is not outlined"
    DRAWN = "drawn", "Every target in the place is outlined"
    LABEL = "label", "The slide has this label"
    SKIP = "skip", "Do not ask again"
    UNDO = "undo", "Take the answer back"


FITTING = {
    ReviewItem.Kind.PLACE: {Answer.ACCEPT, Answer.REJECT, Answer.DRAWN},
    ReviewItem.Kind.FINDING: {Answer.ACCEPT, Answer.REJECT},
    ReviewItem.Kind.SLIDE: {Answer.LABEL},
}


@transaction.atomic
def answer_spots(
    *, project: Project, spots: Sequence[int], answer: str, by: User, class_id: int | None = None, label: str = ""
) -> None:
    """All or none; giving the same answer twice changes nothing. `class_id` says what the proposals really are."""
    lock(project)
    held = list(spots_for(project, by).filter(pk__in=spots, holder=by).order_by("slide"))
    if len(held) < len(set(spots)):
        raise CoverslipError("This is not in your hands any more: it lay unanswered too long, or has left the queue.")
    for spot in held:
        if answer == Answer.UNDO:
            _undo(spot, by)
        elif not spot.answer:
            _answer(spot, answer, by, class_id, label)
        elif spot.answer != answer:
            raise CoverslipError("This has been answered differently already. Undo that first.")
        spot.save(update_fields=["answer", "shapes", "held_at"])


def _answer(spot: ReviewItem, answer: str, by: User, class_id: int | None, label: str) -> None:
    spot.answer = answer
    if answer == Answer.SKIP:
        return
    if answer not in FITTING[ReviewItem.Kind(spot.kind)] or (answer == Answer.LABEL and not label):
        raise CoverslipError(
            f"A {spot.kind} takes the answer {' or '.join(sorted(FITTING[ReviewItem.Kind(spot.kind)]))}."
        )
    assign_to_training(spot)
    if answer == Answer.LABEL:
        label_slide(slide=spot.slide, answer=label, by=by)
    elif answer != Answer.DRAWN:
        targets = set(spot.slide.project.classes.filter(is_target=True).values_list("id", flat=True))
        for proposal in list(_unsettled(spot, answer == Answer.ACCEPT)):
            own = class_id or (proposal["class_id"] if answer == Answer.ACCEPT else None)
            kind = ShapeKind.POINT if proposal["geometry"]["type"] == "Point" else ShapeKind.OUTLINE
            origin = Origin.ACCEPTED if own in targets else Origin.REJECTED
            _add(
                spot,
                by,
                kind=kind,
                geometry=proposal["geometry"],
                class_id=own,
                origin=origin,
                model_version=spot.version.number,
            )
    if spot.kind == ReviewItem.Kind.PLACE:
        _add(spot, by, kind=ShapeKind.REVIEWED, geometry=spot.geometry)


def _unsettled(spot: ReviewItem, accepting: bool) -> Iterator[dict[str, Any]]:
    """The proposals less what has been drawn there, as one key must never overrule a shape. Mere rims are dropped."""
    shapes = Revision.objects.live().filter(slide=spot.slide).exclude(kind=ShapeKind.REVIEWED)
    rows = list(shapes.values_list("geometry", "kind", "shape_class__is_target"))
    drawn = shapely.STRtree([from_geojson(row[0]) for row in rows])
    for proposal in spot.proposals:
        whole, settled = from_geojson(proposal["geometry"]), []
        for index in drawn.query(whole, "intersects"):
            shape, (_, kind, is_target) = drawn.geometries[index], rows[index]
            # A target may lie inside a much larger shape of another class, or inside its own box.
            nests = kind != ShapeKind.OUTLINE if is_target else whole.area <= NESTED_SIZE * shape.area
            if shape.area and not (accepting and nests):
                settled.append(shape)
        if not settled:
            yield proposal
            continue
        for part in polygons_of(whole.difference(shapely.union_all(settled))):
            if not part.buffer(-RIM_PX).is_empty:
                yield proposal | {"geometry": to_geojson(part)}


def _add(spot: ReviewItem, by: User, **shape: Any) -> None:
    spot.shapes.append(
        str(save_shape(slide=spot.slide, shape_id=uuid.uuid4(), base_version=0, by=by, **shape).shape_id)
    )


def _undo(spot: ReviewItem, by: User) -> None:
    """Shapes that somebody has edited since are left as they are."""
    for each in Revision.objects.live().filter(shape__in=spot.shapes, version=1):
        state = {"kind": each.kind, "geometry": each.geometry, "class_id": each.shape_class_id}
        save_shape(slide=spot.slide, shape_id=each.shape_id, base_version=1, by=by, deleted=True, **state)
    if spot.answer == Answer.LABEL:
        own = spot.slide.labels.filter(shape=None, author=by, current=False).order_by("-id")
        label_slide(slide=spot.slide, answer=own.values_list("answer", flat=True).first() or "", by=by)
    spot.answer, spot.shapes, spot.held_at = "", [], timezone.now()
