"""Changing shapes. Every change is one idempotent request that appends a revision."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import F
from shapely.geometry.base import BaseGeometry

from annotations.geometry import clean, from_geojson, to_geojson
from annotations.models import Kind, Origin, Revision, Shape
from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.slides.models import Slide


class StaleEdit(Exception):
    """The edit was made to a version that somebody has replaced since."""

    def __init__(self, current: Revision) -> None:
        self.current = current


def lock_slide(slide: Slide) -> int:
    """Keep other edits of the slide out until this transaction ends, and return its count of edits.

    Sequence numbers therefore commit in order, and a client that asks for "all after n" misses none.
    """
    return Slide.objects.select_for_update(no_key=True).values_list("edits", flat=True).get(pk=slide.pk)


def fit_to_slide(geometry: BaseGeometry, kind: str, slide: Slide) -> BaseGeometry:
    return clean(geometry, kind, width=slide.width, height=slide.height, max_vertices=settings.MAX_SHAPE_VERTICES)


def save_shape(
    *,
    slide: Slide,
    shape_id: UUID,
    base_version: int,
    kind: str,
    geometry: Any,
    by: User,
    class_id: int | None = None,
    request_id: UUID | None = None,
    deleted: bool = False,
    origin: str = Origin.DRAWN,
    model_version: int | None = None,
) -> Revision:
    """Create (`base_version` 0), change, delete or restore a shape."""
    stored = to_geojson(fit_to_slide(from_geojson(geometry), kind, slide))
    with transaction.atomic():
        edits = lock_slide(slide)
        if request_id and (done := Revision.objects.filter(request_id=request_id).first()):
            if (done.shape_id, done.slide_id) != (shape_id, slide.pk):
                raise CoverslipError("This request id was used for another shape.")
            return done
        new = {"slide": slide, "author": by, "origin": origin, "model_version": model_version}
        shape, _ = Shape.objects.get_or_create(id=shape_id, defaults=new)
        if shape.slide_id != slide.pk or shape.layer_id is not None:
            raise CoverslipError("This id is taken. Make a new one for each shape.")
        current = shape.revisions.filter(current=True).first()
        if current is None and base_version:
            raise CoverslipError("There is no such shape yet. Create it with a base_version of 0.")
        if current and current.version != base_version:
            raise StaleEdit(current)
        _check_class(slide, shape, kind, class_id)
        shape.revisions.filter(current=True).update(current=False)
        revision = Revision(
            shape=shape, version=base_version + 1, request_id=request_id, kind=kind, geometry=stored,
            shape_class_id=class_id, deleted=deleted, editor=by,
        )  # fmt: skip
        append_revisions(slide, [revision], edits)
    return revision


def append_revisions(slide: Slide, revisions: Sequence[Revision], edits: int) -> None:
    """Store revisions in the transaction whose `lock_slide` returned `edits`."""
    for sequence, revision in enumerate(revisions, edits + 1):
        revision.slide, revision.sequence = slide, sequence
    Revision.objects.bulk_create(revisions, batch_size=500)
    Slide.objects.filter(pk=slide.pk).update(edits=F("edits") + len(revisions))


def _check_class(slide: Slide, shape: Shape, kind: str, class_id: int | None) -> None:
    if class_id is None:
        if kind != Kind.REVIEWED and shape.origin != Origin.REJECTED:
            raise CoverslipError("The shape needs a class.")
    elif kind == Kind.REVIEWED:
        raise CoverslipError("A reviewed region has no class.")
    elif not slide.project.classes.filter(pk=class_id).exists():
        raise CoverslipError("The shape's class is not in this project any more. Give it another.")
