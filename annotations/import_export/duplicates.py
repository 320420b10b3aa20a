"""Finding the incoming shapes that a slide has or once had, so that a second import undoes nobody's correction."""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, starmap
from typing import NamedTuple
from uuid import UUID

import numpy as np
import scipy
import shapely
from django.db.models import Q
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from annotations.import_export.bulk_insert import chunks
from annotations.import_export.models import AnnotationImport
from annotations.import_export.shape_building import IncomingShape
from annotations.shapes.models import GEOMETRY_TEXT, Revision
from coverslip.slides.models import Slide

# QuPath rounds to two decimals and ASAP to single precision, so a shape never comes back from them exactly.
SAME_WITHIN_PX = 0.05
SHAPES_HASHED_AT_ONCE = 10_000


@dataclass
class SortedShapes:
    """Incoming shapes, sorted by whether their slide has them."""

    new: list[IncomingShape] = field(default_factory=list)
    # The ids of the stored shapes, from other imports, that came in again.
    imported_before: set[UUID] = field(default_factory=set)
    # For each shape that the slide has only under another class, that class. None stands for a rejected finding.
    other_classes: list[int | None] = field(default_factory=list)


class _Stored(NamedTuple):
    kind: str
    plane: int | None
    text: str
    class_id: int | None
    shape_id: UUID
    batch_id: int | None


def sort_shapes(incoming: Sequence[IncomingShape], slide: Slide, batch: AnnotationImport) -> SortedShapes:
    """The new shapes keep their order, and each is there once. Those of an undone import are new again."""
    distinct = list(_distinct(incoming))
    result = SortedShapes()
    known: set[int] = set()
    lookalikes: dict[int, list[UUID]] = defaultdict(list)
    for position, stored in _matches(distinct, slide, batch):
        if stored.class_id != distinct[position].class_id:
            lookalikes[position].append(stored.shape_id)
            continue
        known.add(position)
        if stored.batch_id not in (None, batch.pk):
            result.imported_before.add(stored.shape_id)
    live_classes = _live_classes(list(chain.from_iterable(lookalikes.values())))
    for position, shape in enumerate(distinct):
        if position in known:
            continue
        classes = [live_classes[shape_id] for shape_id in lookalikes.get(position, ()) if shape_id in live_classes]
        if classes:
            result.other_classes.append(classes[0])
        else:
            result.new.append(shape)
    return result


def _matches(shapes: Sequence[IncomingShape], slide: Slide, batch: AnnotationImport) -> Iterator[tuple[int, _Stored]]:
    """Each position of a shape with each stored revision of the same form, whatever their classes."""
    revision_ids = _earlier_revision_ids(slide, batch, {shape.kind for shape in shapes})
    if not revision_ids:
        return
    index = _ShapeIndex(shapes)
    for ids in chunks(revision_ids):
        revisions = Revision.objects.filter(pk__in=ids).annotate(text=GEOMETRY_TEXT)
        rows = list(starmap(_Stored, revisions.values_list("kind", "plane", "text", "shape_class", "shape", "batch")))
        groups = [(row.kind, row.plane) for row in rows]
        geometries = shapely.from_geojson([row.text for row in rows])
        for position, row_index in index.find_matches(groups, geometries):
            yield position, rows[row_index]


def _live_classes(shape_ids: Sequence[UUID]) -> dict[UUID, int | None]:
    """The class of each of these shapes that is on its slide now."""
    classes: dict[UUID, int | None] = {}
    for ids in chunks(shape_ids):
        classes.update(Revision.objects.live().filter(shape__in=ids).values_list("shape", "shape_class"))
    return classes


def _earlier_revision_ids(slide: Slide, batch: AnnotationImport, kinds: set[str]) -> list[int]:
    """All revisions of the slide's shapes, except of those that an undo deleted, and what this import has written."""
    not_undone = Revision.objects.with_measurements().filter(slide=slide).exclude(batch__isnull=False, deleted=True)
    earlier = Revision.objects.filter(Q(shape__in=not_undone.values("shape")) | Q(batch=batch), slide=slide)
    return list(earlier.filter(kind__in=kinds).values_list("id", flat=True))


def _distinct(shapes: Sequence[IncomingShape]) -> Iterator[IncomingShape]:
    seen = set()
    for chunk in chunks(shapes, SHAPES_HASHED_AT_ONCE):
        normalized = shapely.normalize([shape.geometry for shape in chunk])
        for shape, wkb in zip(chunk, shapely.to_wkb(normalized), strict=True):
            digest = hashlib.sha256(f"{shape.kind} {shape.class_id} {shape.plane} ".encode() + wkb).digest()
            if digest not in seen:
                seen.add(digest)
                yield shape


class _ShapeIndex:
    """A k-d tree of incoming shapes. Shapes only match within a group, which is a kind and a plane.

    A shape from which something was cut out is in it twice: as it is, and as it was drawn.
    """

    def __init__(self, shapes: Sequence[IncomingShape]) -> None:
        positions = list(range(len(shapes)))
        geometries = [shape.geometry for shape in shapes]
        groups = [(shape.kind, shape.plane) for shape in shapes]
        for position, shape in enumerate(shapes):
            if shape.as_drawn:
                positions.append(position)
                geometries.append(shape.as_drawn)
                groups.append(groups[position])
        self._positions = np.array(positions)
        self._geometries = np.array(geometries)
        self._group_numbers: dict[Hashable, int] = {}
        self._tree = scipy.spatial.KDTree(self._points(groups, self._geometries))

    def find_matches(self, groups: Sequence[Hashable], stored: NDArray[np.object_]) -> Iterator[tuple[int, int]]:
        """The pairs that are the same: the position of an incoming shape, and that of a stored one."""
        neighbours = self._tree.query_ball_point(self._points(groups, stored), SAME_WITHIN_PX, np.inf)
        stored_indices = np.repeat(np.arange(len(neighbours)), list(map(len, neighbours)))
        own_indices = np.fromiter(chain.from_iterable(neighbours), int)
        same = _are_same(stored[stored_indices], self._geometries[own_indices])
        return zip(self._positions[own_indices[same]].tolist(), stored_indices[same].tolist(), strict=True)

    def _points(self, groups: Sequence[Hashable], geometries: NDArray[np.object_]) -> NDArray[np.float64]:
        """Points that are close for shapes of one group with nearly the same bounding box."""
        numbers = self._group_numbers
        group_column = [numbers.setdefault(group, len(numbers)) for group in groups]
        return np.column_stack([group_column, shapely.bounds(geometries)])


def _are_same(first: NDArray[np.object_], second: NDArray[np.object_]) -> NDArray[np.bool_]:
    same = shapely.equals_exact(first, second, SAME_WITHIN_PX)
    for index in np.flatnonzero(~same):
        same[index] = differ_by_slivers(first[index], second[index])
    return same


def differ_by_slivers(first: BaseGeometry, second: BaseGeometry) -> bool:
    if not first.area:
        return first.equals_exact(second.reverse(), SAME_WITHIN_PX)
    return first.symmetric_difference(second).buffer(-SAME_WITHIN_PX).is_empty
