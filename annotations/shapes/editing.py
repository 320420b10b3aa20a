"""Changing shapes. Every change is one idempotent request that appends a revision."""

from collections.abc import Sequence
from enum import StrEnum
from types import EllipsisType
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import F
from shapely.geometry.base import BaseGeometry

from annotations.approval.feedback import follow_edit
from annotations.approval.rules import require_may_change, require_settled_inside, set_approval
from annotations.blind.models import AssignmentStage, Layer
from annotations.labels.opinions import apply_consensus, record_opinion
from annotations.shapes.geometry import clean_geometry, from_geojson, to_geojson
from annotations.shapes.models import MEASUREMENT_KINDS, OBJECT_KINDS, Origin, Revision, Shape, ShapeKind
from annotations.shapes.repeats import repeated_by
from coverslip.accounts.models import User
from coverslip.audit.events import record_activity
from coverslip.errors import CoverslipError
from coverslip.slides.models import Slide
from coverslip.wording import counted, listed


class Opinion(StrEnum):
    """What an edit's class is meant as, on a shape that people have labelled."""

    GIVEN = "given"
    UNDONE = "undone"


class StaleEdit(Exception):
    """The edit was made without knowing `current`: a later version of its shape, or another shape that it repeats."""

    def __init__(self, message: str, current: Revision) -> None:
        super().__init__(message)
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
    """The geometry, checked, repaired and cut to the slide."""
    return clean_geometry(
        geometry, kind, width=slide.width, height=slide.height, max_vertices=settings.MAX_SHAPE_VERTICES
    )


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
    name: str = "",
    request_id: UUID | None = None,
    deleted: bool = False,
    origin: str = Origin.DRAWN,
    model_version: int | None = None,
    layer: Layer | None = None,
    known_sequence: int | None = None,
    opinion: str = "",
) -> Revision:
    """Create (`base_version` 0), change, delete or restore a shape, among the shared ones or in a blind layer.

    A `plane` of None is all of them. Left out, the shape stays where it is.
    """
    _check_plane(slide, plane)
    revision = Revision(
        version=base_version + 1,
        request_id=request_id,
        kind=kind,
        geometry=to_geojson(fit_to_slide(from_geojson(geometry), kind, slide)),
        shape_class_id=class_id,
        name=name,
        deleted=deleted,
        editor=by,
    )
    with transaction.atomic():
        edits = lock_slide(slide)
        if stored := _already_stored(request_id, shape_id, slide, layer):
            return stored
        if layer:
            edits = lock_layer(layer)
            _check_assignment_allows(layer, revision)
        revision.shape = _get_or_create_shape(shape_id, slide, layer, by, origin, model_version)
        previous = _edited_revision(revision.shape, base_version, by)
        if previous and deleted and opinion == Opinion.UNDONE and _is_labelled_since(previous, by):
            return previous
        _check_measurement(revision, previous)
        check_class(slide, revision, previous)
        if known_sequence is not None and layer is None:
            _refuse_repeat(revision, previous, known_sequence)
        if layer is None:
            set_approval(revision, previous, by)
            require_settled_inside(revision, previous)
        revision.plane = _resolve_plane(plane, previous)
        revision.shape.revisions.filter(current=True).update(current=False)
        _reconcile_with_opinions(revision, previous, opinion)
        append_revisions(slide, [revision], edits, layer)
        follow_edit(revision, previous, by)
        record_activity(by, "changed blind shapes" if layer else "changed shapes", slide)
    return revision


def append_revisions(slide: Slide, revisions: Sequence[Revision], edits: int, layer: Layer | None = None) -> None:
    """Store revisions in the transaction whose `lock_slide` or `lock_layer` returned `edits`."""
    for sequence, revision in enumerate(revisions, edits + 1):
        revision.slide = slide
        revision.sequence = sequence
        revision.in_layer = layer is not None
    Revision.objects.bulk_create(revisions, batch_size=500)
    counter = Layer.objects.filter(pk=layer.pk) if layer else Slide.objects.filter(pk=slide.pk)
    counter.update(edits=F("edits") + len(revisions))


def _already_stored(request_id: UUID | None, shape_id: UUID, slide: Slide, layer: Layer | None) -> Revision | None:
    """The revision that this request stored when it was sent before, if it was."""
    if not request_id:
        return None
    revision = Revision.objects.filter(request_id=request_id).first()
    if revision is None:
        return None
    if (revision.shape_id, revision.slide_id, revision.shape.layer) != (shape_id, slide.pk, layer):
        raise CoverslipError("This request id was used for another shape.")
    return revision


def _get_or_create_shape(
    shape_id: UUID, slide: Slide, layer: Layer | None, author: User, origin: str, model_version: int | None
) -> Shape:
    if origin == Origin.CONSENSUS:  # a person's copy of a consensus shape is her own
        origin = Origin.DRAWN
    defaults = {"slide": slide, "layer": layer, "author": author, "origin": origin, "model_version": model_version}
    shape, _ = Shape.objects.get_or_create(id=shape_id, defaults=defaults)
    if shape.slide_id != slide.pk or shape.layer != layer:
        raise CoverslipError("This id is taken. Make a new one for each shape.")
    return shape


def _edited_revision(shape: Shape, base_version: int, by: User) -> Revision | None:
    """The shape's current revision, or None for a new shape. Raises unless the edit was based on it."""
    current = shape.revisions.filter(current=True).first()
    if current is None and base_version:
        raise CoverslipError("There is no such shape yet. Create it with a base_version of 0.")
    if current and not current.in_layer:
        require_may_change(current, by)
    if current and current.version != base_version:
        raise StaleEdit("The shape has been changed in the meantime.", current)
    return current


def _is_labelled_since(current: Revision, user: User) -> bool:
    """By a colleague, whose label an undo must not take away. One that agrees leaves no revision to conflict with."""
    return current.shape.labels.filter(current=True, created_at__gte=current.created_at).exclude(author=user).exists()


def _refuse_repeat(revision: Revision, previous: Revision | None, known_sequence: int) -> None:
    comes_into_being = not revision.deleted and (previous is None or previous.deleted)
    repeated = repeated_by(revision, known_sequence) if comes_into_being else None
    if repeated and revision.kind == ShapeKind.REVIEWED:
        raise StaleEdit("The region has been marked as fully annotated in the meantime.", repeated)
    if repeated:
        raise StaleEdit("The finding has been settled in the meantime.", repeated)


def _resolve_plane(plane: int | EllipsisType | None, previous: Revision | None) -> int | None:
    if plane is not ...:
        return plane
    return previous.plane if previous else None


def _reconcile_with_opinions(revision: Revision, previous: Revision | None, opinion: str) -> None:
    """On a shape that people have labelled, a new class is only the editor's opinion, and the consensus decides."""
    if previous is None or revision.kind == ShapeKind.REVIEWED or not revision.shape.labels.exists():
        return
    if opinion == Opinion.UNDONE and not revision.deleted:
        # The class that undoing returns to may have been the others' consensus, and never her own answer.
        was_her_answer = revision.shape.labels.filter(author=revision.editor, shape_class=revision.shape_class)
        withdrawn = not was_her_answer.exclude(answer="").exists()
        record_opinion(revision.shape, revision.shape_class, revision.editor, withdrawn=withdrawn)
    elif opinion == Opinion.GIVEN or revision.shape_class_id != previous.shape_class_id:
        record_opinion(revision.shape, revision.shape_class, revision.editor)
    apply_consensus(revision)


def _check_plane(slide: Slide, plane: int | EllipsisType | None) -> None:
    if isinstance(plane, int) and plane >= slide.planes:
        raise CoverslipError(f"The slide has {counted(slide.planes, 'plane')}, and they count from 0.")


def _check_assignment_allows(layer: Layer, revision: Revision) -> None:
    assignment = layer.assigned.assignment
    class_names = dict(assignment.classes.values_list("pk", "name"))
    kinds = OBJECT_KINDS if assignment.matches_objects else [ShapeKind.OUTLINE]
    if revision.kind not in kinds or revision.shape_class_id not in class_names:
        marks = "points, boxes and outlines" if assignment.matches_objects else "outlines"
        raise CoverslipError(f"This assignment takes only {marks} of {listed(class_names.values())}.")


def _check_measurement(revision: Revision, previous: Revision | None) -> None:
    is_measurement = revision.kind in MEASUREMENT_KINDS
    if previous and is_measurement != (previous.kind in MEASUREMENT_KINDS):
        raise CoverslipError("A measurement cannot become an annotation, or the reverse. Make a new shape.")
    if is_measurement and revision.shape_class_id is not None:
        raise CoverslipError("A distance or measuring region has no class. Give it a name instead.")
    if is_measurement and (revision.shape.model_version or revision.shape.origin in (Origin.ACCEPTED, Origin.REJECTED)):
        raise CoverslipError("A distance or measuring region is no finding of a model.")
    if revision.name and not is_measurement:
        raise CoverslipError("Only a distance or a measuring region has a name.")


def check_class(slide: Slide, revision: Revision, previous: Revision | None) -> None:
    if revision.shape_class_id is None:
        if _needs_class(revision, previous):
            raise CoverslipError("The shape needs a class.")
    elif revision.kind == ShapeKind.REVIEWED:
        raise CoverslipError("A fully annotated region has no class.")
    elif not slide.project.classes.filter(pk=revision.shape_class_id).exists():
        raise CoverslipError("The shape's class is not in this project any more. Give it another.")


def _needs_class(revision: Revision, previous: Revision | None) -> bool:
    """All shapes do, except reviewed regions, measurements, rejected findings, and those labelled as no object."""
    if revision.kind in (ShapeKind.REVIEWED, *MEASUREMENT_KINDS) or revision.shape.origin == Origin.REJECTED:
        return False
    had_no_class = previous is not None and previous.kind == revision.kind and not previous.shape_class_id
    return not had_no_class
