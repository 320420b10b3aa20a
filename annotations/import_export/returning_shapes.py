"""Shapes that come in with a known id, and have been edited elsewhere. Each becomes a new revision of its original.

The id is the shape's own, from an export, or the one that it had in the file that brought it. What only one side has
changed is kept. Where people here have changed the same thing, their work stays and the file's edit is reported.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple
from uuid import UUID

from django.db.models import Exists, OuterRef
from shapely.geometry.base import BaseGeometry

from annotations.formats.records import ShapeReport
from annotations.import_export.bulk_insert import chunks
from annotations.import_export.duplicates import SAME_WITHIN_PX, differ_by_slivers
from annotations.import_export.models import ImportState
from annotations.import_export.shape_building import IncomingShape
from annotations.labels.models import Label
from annotations.shapes.geometry import from_stored, to_geojson
from annotations.shapes.models import GEOMETRY_TEXT, MEASUREMENT_KINDS, Revision, ShapeKind
from coverslip.slides.models import Slide

CHANGED_HERE = "left out, for having been changed or deleted here too. Export again, and edit that"
LABELLED_HERE = "left out, for having another class than people have given it here. Change that in the viewer"
CHANGED_TWICE = "left out, for being changed differently by another file of this import"
WAS_MEASUREMENT = "left out, for having left as a measurement and come back as an annotation, or the reverse"
CHANGED_AGAIN = "changed again, in place of the edit that an earlier import brought"


class _State(NamedTuple):
    """A stored revision."""

    pk: int
    shape_id: UUID
    version: int
    deleted: bool
    kind: str
    plane: int | None
    class_id: int | None
    tied: list[int | None] | None
    name: str
    import_state: str | None
    is_labelled: bool
    geometry: BaseGeometry


@dataclass(frozen=True)
class Change:
    """An unsaved revision, which holds only as long as the revision `replaces` is current."""

    replaces: int
    revision: Revision


@dataclass
class ReturningShapes:
    """`others` are no edits of a stored shape: they are new, or as they once were. `conflicts` are left out."""

    others: list[IncomingShape] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    conflicts: int = 0


def find_changes(
    incoming: Sequence[IncomingShape], slide: Slide, pending: Mapping[UUID, Change], report: ShapeReport
) -> ReturningShapes:
    """`pending` has the changes that earlier files of the same import make."""
    result = ReturningShapes()
    for shape, history in _with_histories(incoming, slide):
        outcome = _compare(shape, history, report) if history else None
        if isinstance(outcome, Change) and _differ(outcome, pending.get(outcome.revision.shape_id, outcome)):
            outcome = CHANGED_TWICE
        if outcome is None:
            result.others.append(shape)
        elif isinstance(outcome, Change):
            result.changes.append(outcome)
        else:
            result.conflicts += 1
            report.add(outcome, shape.geometry)
    return result


def _with_histories(incoming: Sequence[IncomingShape], slide: Slide) -> Iterator[tuple[IncomingShape, list[_State]]]:
    """Each shape with the revisions of its original, if it has one. An id that occurs twice identifies nothing."""
    id_counts = Counter(shape.id for shape in incoming if shape.id)
    originals = _originals(slide) if id_counts else {}
    for chunk in chunks(incoming):
        ids = [originals.get(shape.id) if shape.id and id_counts[shape.id] == 1 else None for shape in chunk]
        histories = _histories([shape_id for shape_id in ids if shape_id])
        for shape, shape_id in zip(chunk, ids, strict=True):
            yield shape, histories[shape_id] if shape_id else []


def _originals(slide: Slide) -> dict[UUID, UUID | None]:
    """The slide's shared shapes by their own ids and by their foreign ones, where those are unique.

    A shape that went with its undone import is none any more.
    """
    not_undone = Revision.objects.with_measurements().filter(slide=slide).exclude(batch__isnull=False, deleted=True)
    own: dict[UUID, UUID | None] = {}
    foreign: dict[UUID, UUID | None] = {}
    for shape_id, foreign_id in not_undone.values_list("shape", "shape__foreign_id"):
        own[shape_id] = shape_id
        if foreign_id:
            foreign[foreign_id] = None if foreign_id in foreign else shape_id
    return foreign | own


def _histories(shape_ids: list[UUID]) -> dict[UUID, list[_State]]:
    """The revisions of each shape, oldest first."""
    revisions = Revision.objects.filter(shape__in=shape_ids).order_by("version")
    is_labelled = Exists(Label.objects.filter(shape=OuterRef("shape")))
    columns = ("pk", "shape", "version", "deleted", "kind", "plane", "shape_class", "tied", "name", "batch__state")
    rows = list(revisions.values_list(GEOMETRY_TEXT, *columns, is_labelled))
    histories = defaultdict(list)
    for row, geometry in zip(rows, from_stored(row[0] for row in rows), strict=True):
        state = _State._make([*row[1:], geometry])
        histories[state.shape_id].append(state)
    return histories


def _compare(shape: IncomingShape, history: list[_State], report: ShapeReport) -> Change | str | None:
    """The change that the file makes, or why it cannot be made. None if the file has not edited the shape."""
    current = history[-1]
    if (shape.kind in MEASUREMENT_KINDS) != (current.kind in MEASUREMENT_KINDS):
        return WAS_MEASUREMENT
    versions = [state.version for state in history]
    if shape.version in versions and shape.id == current.shape_id:
        since_export = history[versions.index(shape.version) :]
        others = [state for state in since_export if state.import_state == ImportState.SAVED]
    else:  # it may have left in any of its states
        since_export = history
        others = [state for state in history if state.import_state != ImportState.UNDONE]
    exported = since_export[0]
    known = [exported, current, *others]
    has_new_form = not any(_has_form(shape, state) for state in known)
    has_new_class = not any(_has_class(shape, state) for state in known)
    if not has_new_form and not has_new_class:
        return None
    form_clashes = has_new_form and _was_changed_by_people(since_export, _has_form)
    class_clashes = has_new_class and _was_changed_by_people(since_export, _has_class)
    if current.deleted or form_clashes or class_clashes:
        return CHANGED_HERE
    if has_new_class and current.is_labelled:
        return LABELLED_HERE
    if (has_new_form and not _has_form(current, exported)) or (has_new_class and not _has_class(current, exported)):
        report.add(CHANGED_AGAIN, shape.geometry)
    form = shape if has_new_form else current
    return _change(current, form, shape.class_id if has_new_class else current.class_id)


def _was_changed_by_people(states: list[_State], agree: Callable[[_State, _State], bool]) -> bool:
    """Whether the last state disagrees with the first, and not through imports alone."""
    if agree(states[-1], states[0]):
        return False
    return any(later.import_state is None and not agree(later, earlier) for earlier, later in pairwise(states))


def _change(current: _State, form: IncomingShape | _State, class_id: int | None) -> Change:
    revision = Revision(
        shape_id=current.shape_id,
        version=current.version + 1,
        kind=form.kind,
        plane=form.plane,
        geometry=to_geojson(form.geometry),
        shape_class_id=None if form.kind == ShapeKind.REVIEWED else class_id,
        tied=current.tied,
        name=form.name,
    )
    return Change(current.pk, revision)


def _has_form(shape: IncomingShape | _State, state: _State) -> bool:
    """Whether it has the state's kind, plane, name and outline."""
    if (shape.kind, shape.plane, shape.name) != (state.kind, state.plane, state.name):
        return False
    as_drawn = shape.as_drawn if isinstance(shape, IncomingShape) else None
    for geometry in filter(None, [shape.geometry, as_drawn]):
        if geometry.equals_exact(state.geometry, SAME_WITHIN_PX) or differ_by_slivers(geometry, state.geometry):
            return True
    return False


def _has_class(shape: IncomingShape | _State, state: _State) -> bool:
    return shape.class_id == state.class_id


def _differ(first: Change, second: Change) -> bool:
    fields = ("kind", "plane", "name", "geometry", "shape_class_id")
    return any(getattr(first.revision, name) != getattr(second.revision, name) for name in fields)
