"""Changing shapes. Every change is one idempotent request that appends a revision."""

from collections.abc import Sequence
from types import EllipsisType
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import F
from shapely.geometry.base import BaseGeometry

from annotations.blind.models import AssignmentStage, Layer
from annotations.labels.opinions import record_opinion, take_consensus
from annotations.shapes.geometry import clean, from_geojson, to_geojson
from annotations.shapes.models import Origin, Revision, Shape, ShapeKind
from coverslip.accounts.models import User
from coverslip.audit.events import note
from coverslip.errors import CoverslipError
from coverslip.slides.models import Slide
from coverslip.wording import counted, listed


class StaleEdit(Exception):
    """The edit was made to a version that somebody has replaced since."""

    def __init__(self, current: Revision) -> None:
        self.current = current


def lock_slide(slide: Slide) -> int:
    """Keep other edits of the slide out until this transaction ends, and return its count of edits.

    Sequence numbers therefore commit in order, and a client that asks for "all after n" misses none.
    """
    edits = Slide.objects.select_for_update(no_key=True).filter(pk=slide.pk).values_list("edits", flat=True).first()
    if edits is None:
        raise CoverslipError("The slide has been erased.")
    return edits


def lock_layer(layer: Layer) -> int:
    """As `lock_slide`, for a blind layer. Closing takes the same lock, so no edit slips in behind the comparison."""
    row = Layer.objects.filter(pk=layer.pk)
    edits = row.select_for_update(no_key=True).values_list("edits", flat=True).get()
    if not row.filter(assigned__assignment__stage=AssignmentStage.OPEN).exists():
        raise CoverslipError("The assignment has been closed, so its outlines can no longer change.")
    return edits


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
    plane: int | EllipsisType | None = ...,
    request_id: UUID | None = None,
    deleted: bool = False,
    origin: str = Origin.DRAWN,
    model_version: int | None = None,
    layer: Layer | None = None,
) -> Revision:
    """Create (`base_version` 0), change, delete or restore a shape, among the shared ones or in a blind layer.

    A `plane` of None is all of them. Left out, the shape stays where it is.
    """
    if isinstance(plane, int) and plane >= slide.planes:
        raise CoverslipError(f"The slide has {counted(slide.planes, 'plane')}, and they count from 0.")
    stored = to_geojson(fit_to_slide(from_geojson(geometry), kind, slide))
    with transaction.atomic():
        edits = lock_slide(slide)
        if request_id and (done := Revision.objects.filter(request_id=request_id).first()):
            if (done.shape_id, done.slide_id, done.shape.layer) != (shape_id, slide.pk, layer):
                raise CoverslipError("This request id was used for another shape.")
            return done
        if layer:
            edits = lock_layer(layer)
            _check_assigned(layer, kind, class_id)
        if origin == Origin.CONSENSUS:  # a person's copy of a consensus shape is her own
            origin = Origin.DRAWN
        new = {"slide": slide, "layer": layer, "author": by, "origin": origin, "model_version": model_version}
        shape, _ = Shape.objects.get_or_create(id=shape_id, defaults=new)
        if shape.slide_id != slide.pk or shape.layer != layer:
            raise CoverslipError("This id is taken. Make a new one for each shape.")
        current = shape.revisions.filter(current=True).first()
        if current is None and base_version:
            raise CoverslipError("There is no such shape yet. Create it with a base_version of 0.")
        if current and current.version != base_version:
            raise StaleEdit(current)
        _check_class(slide, shape, kind, class_id, current)
        shape.revisions.filter(current=True).update(current=False)
        revision = Revision(
            shape=shape, version=base_version + 1, request_id=request_id, kind=kind, geometry=stored,
            shape_class_id=class_id, deleted=deleted, editor=by,
            plane=(current.plane if current else None) if plane is ... else plane,
        )  # fmt: skip
        if current and kind != ShapeKind.REVIEWED and shape.labels.exists():
            if class_id != current.shape_class_id:
                record_opinion(shape, revision.shape_class, by)
            take_consensus(revision)
        append_revisions(slide, [revision], edits, layer)
        note(by, "changed blind shapes" if layer else "changed shapes", slide)
    return revision


def append_revisions(slide: Slide, revisions: Sequence[Revision], edits: int, layer: Layer | None = None) -> None:
    """Store revisions in the transaction whose `lock_slide` or `lock_layer` returned `edits`."""
    for sequence, revision in enumerate(revisions, edits + 1):
        revision.slide, revision.sequence, revision.in_layer = slide, sequence, layer is not None
    Revision.objects.bulk_create(revisions, batch_size=500)
    counter = Layer.objects.filter(pk=layer.pk) if layer else Slide.objects.filter(pk=slide.pk)
    counter.update(edits=F("edits") + len(revisions))


def _check_assigned(layer: Layer, kind: str, class_id: int | None) -> None:
    classes = layer.assigned.assignment.classes.all()
    if kind != ShapeKind.OUTLINE or class_id not in [each.pk for each in classes]:
        raise CoverslipError(f"This assignment takes only outlines of {listed(each.name for each in classes)}.")


def _check_class(slide: Slide, shape: Shape, kind: str, class_id: int | None, current: Revision | None) -> None:
    if class_id is None:
        rejected = shape.origin == Origin.REJECTED or (current and current.kind == kind and not current.shape_class_id)
        if kind != ShapeKind.REVIEWED and not rejected:
            raise CoverslipError("The shape needs a class.")
    elif kind == ShapeKind.REVIEWED:
        raise CoverslipError("A reviewed region has no class.")
    elif not slide.project.classes.filter(pk=class_id).exists():
        raise CoverslipError("The shape's class is not in this project any more. Give it another.")
