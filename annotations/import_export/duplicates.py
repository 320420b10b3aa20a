"""Which incoming shapes a slide has, or once had: a second import must undo nobody's correction."""

import hashlib
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import scipy
import shapely
from django.db.models import Q
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from annotations.import_export.bulk_insert import pieces
from annotations.import_export.class_mapping import Incoming
from annotations.import_export.models import AnnotationImport
from annotations.shapes.models import GEOMETRY_TEXT, Revision
from coverslip.slides.models import Slide

# QuPath rounds to two decimals and ASAP to single precision, so a shape never comes back from them exactly.
SAME_WITHIN_PX = 0.05
AT_ONCE = 10_000


def new_among(incoming: Sequence[Incoming], slide: Slide, batch: AnnotationImport) -> list[Incoming]:
    """In their order, each once. What an undone import had brought is new again."""
    distinct = list(_distinct(incoming))
    standing = Revision.objects.shared().filter(slide=slide).exclude(batch__isnull=False, deleted=True)
    earlier = Revision.objects.filter(Q(shape__in=standing.values("shape")) | Q(batch=batch), slide=slide)
    earlier = earlier.filter(kind__in={each.kind for each in distinct})
    if not distinct or not (ids := list(earlier.values_list("id", flat=True))):
        return distinct

    forms = [(index, each.geometry) for index, each in enumerate(distinct)]
    forms += [(index, each.as_drawn) for index, each in enumerate(distinct) if each.as_drawn]
    owners, geometries = (np.array(column) for column in zip(*forms, strict=True))
    sorts: dict[Hashable, int] = {}
    own_sorts = [(distinct[index].kind, distinct[index].class_id, distinct[index].plane) for index in owners]
    tree, known = scipy.spatial.KDTree(_signatures(own_sorts, geometries, sorts)), np.zeros(len(distinct), np.bool_)
    for some in pieces(ids):
        rows = Revision.objects.filter(pk__in=some).annotate(text=GEOMETRY_TEXT)
        columns = list(rows.values_list("kind", "shape_class", "plane", "text"))
        stored = shapely.from_geojson([row[3] for row in columns])
        near = tree.query_ball_point(_signatures([row[:3] for row in columns], stored, sorts), SAME_WITHIN_PX, np.inf)
        old = np.repeat(np.arange(len(near)), [len(each) for each in near])
        new = np.array([index for each in near for index in each], int)
        known[owners[new[_same(stored[old], geometries[new])]]] = True
    return [each for each, is_known in zip(distinct, known, strict=True) if not is_known]


def _distinct(incoming: Sequence[Incoming]) -> Iterator[Incoming]:
    seen = set()
    for some in pieces(incoming, AT_ONCE):
        for each, wkb in zip(some, shapely.to_wkb(shapely.normalize([each.geometry for each in some])), strict=True):
            if (
                digest := hashlib.sha256(f"{each.kind} {each.class_id} {each.plane} ".encode() + wkb).digest()
            ) not in seen:
                seen.add(digest)
                yield each


def _signatures(
    sorts: Sequence[Hashable], geometries: NDArray[np.object_], numbers: dict[Hashable, int]
) -> NDArray[np.float64]:
    """Points that are close for shapes of one kind, class and plane with nearly the same box."""
    return np.column_stack([[numbers.setdefault(sort, len(numbers)) for sort in sorts], shapely.bounds(geometries)])


def _same(first: NDArray[np.object_], second: NDArray[np.object_]) -> NDArray[np.bool_]:
    same = shapely.equals_exact(first, second, SAME_WITHIN_PX)
    for index in np.flatnonzero(~same):
        same[index] = _differ_by_slivers(first[index], second[index])
    return same


def _differ_by_slivers(first: BaseGeometry, second: BaseGeometry) -> bool:
    if not first.area:
        return first.equals_exact(second.reverse(), SAME_WITHIN_PX)
    return (first ^ second).buffer(-SAME_WITHIN_PX).is_empty
