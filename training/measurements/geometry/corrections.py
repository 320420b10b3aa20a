"""The one rule by which people's shapes correct a model's findings, for counts and areas alike."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from training.measurements.geometry.areas import Scope, carved, without_overlaps
from training.measurements.geometry.batches import DISPUTED, UNDECIDED, Contents, ObjectBatch
from training.methods.arrays import Mask
from training.methods.data import Mark
from training.methods.sameness import LARGEST_AROUND, SAME_OBJECT, SLIP_PX, once_each

REJECTED = -2  # in place of a class id, for a shape that says that there is no object
POINT_AREA_PX = np.pi * SLIP_PX**2  # what a found point is taken to cover, to tell its outline from a whole region
LARGEST_RETYPING = 5  # an outline of an unlearnt class with more times an object's area lies around it
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class CountingRule:
    """What a project's classes mean for counting. `totalled` are the targets or, without any, all learnt classes.

    `unlearnt` are the classes that people have chosen to keep from the model, such as an area of tumour.
    """

    targets: Collection[Any] = ()
    provisional: Any = ""
    totalled: Collection[int] = ()
    unlearnt: Collection[int] = ()


def distinct_marks(marks: Iterable[Mark], rule: CountingRule) -> list[Mark]:
    """One mark for each object, however many people have drawn it. The ids of classes stand in for their names."""
    classed = []
    for mark in marks:
        # In a tie between a class and "no object", the shape itself may carry either.
        name = mark.name or next(filter(None, mark.tied), None)
        if mark.kind != "reviewed" and name:
            classed.append(mark if mark.name else replace(mark, name=name))
    return once_each(classed, rule.targets, rule.provisional)


def counted_as(class_or_tie: Any, rule: CountingRule) -> int:
    """The class id under which an object counts, or else `UNDECIDED`, `DISPUTED` or `REJECTED`."""
    if not isinstance(class_or_tie, list | tuple):
        return class_or_tie or REJECTED
    return UNDECIDED if set(class_or_tie).issubset(rule.totalled) else DISPUTED


class Corrections:
    """A slide's outlines, boxes, points and fully annotated regions, each a `Mark` whose name is a class id.

    `region_ids` are the classes that have an area and no count.
    """

    def __init__(self, marks: Sequence[Mark], rule: CountingRule, region_ids: Collection[int] = ()) -> None:
        self._rule = rule
        self._region_ids = region_ids
        self._marks = [mark for mark in marks if mark.kind != "reviewed"]
        self._shapes = self._as_batch(self._marks)
        self._points = self._shapes[self._shapes.areas == 0]
        self._outlines = self._shapes[self._shapes.areas > 0]
        largest_ratios = np.where(self._outlines.is_of(rule.unlearnt), LARGEST_RETYPING, LARGEST_AROUND)
        self._smallest_meant = self._outlines.areas / largest_ratios
        """For each outline, the area of the smallest found object that it can stand for."""
        self.reviewed = Scope(shapely.union_all([mark.geometry for mark in marks if mark.kind == "reviewed"]))

    def _as_batch(self, marks: Sequence[Mark]) -> ObjectBatch:
        class_ids = [counted_as(mark.tied or mark.name, self._rule) for mark in marks]
        return ObjectBatch.of([mark.geometry for mark in marks], class_ids, by_people=True)

    @cached_property
    def drawn(self) -> Contents:
        """What people have drawn: each object once, and each place once for a class."""
        distinct = self._as_batch(distinct_marks(self._marks, self._rule))
        objects = distinct[~distinct.is_of(self._region_ids)]
        regions = self._outlines[self._outlines.is_of(self._region_ids)]
        patches = [
            without_overlaps(objects[objects.areas > 0], across_classes=False),
            without_overlaps(regions, across_classes=True),
        ]
        return Contents(objects, ObjectBatch.joined(patches))

    def apply(self, findings: Iterable[ObjectBatch]) -> Iterator[Contents]:
        """What is left of the findings, and then what people have drawn."""
        near_points = []
        for batch in findings:
            is_near = self._is_near_a_point(batch)
            near_points.append(batch[is_near])
            yield self._left_of(batch[~is_near])
        held_back = ObjectBatch.joined(near_points)
        yield self._left_of(held_back)
        yield self._drawn_with_outlines_of(held_back)

    def unsettled(self, findings: Iterable[ObjectBatch]) -> Iterator[ObjectBatch]:
        """The found objects that still count. They are those of `apply`, without the work on areas."""
        near_points = []
        for batch in findings:
            is_near = self._is_near_a_point(batch)
            near_points.append(batch[is_near])
            others = batch[~is_near]
            yield others[self._is_open(others)]
        held_back = ObjectBatch.joined(near_points)
        yield held_back[self._is_open(held_back)]

    def may_change(self, boxes: NDArray[Any]) -> Mask:
        """For rows of x0, y0, x1 and y1, whether any shape may bear on a finding with that box."""
        reach = np.array([-1, -1, 1, 1]) * (SLIP_PX + 1)  # one more, for boxes in single precision
        around = np.asarray(shapely.box(*(boxes + reach).T))
        is_near = shapely.intersects(self.reviewed.geometry, around)
        is_near[self._shapes.tree.query(around)[0]] = True
        return is_near

    def _is_near_a_point(self, findings: ObjectBatch) -> Mask:
        """These are judged together at the end, as a drawn point settles only the nearest found one."""
        near, _ = self._points.tree.query(findings.geometries, "dwithin", SLIP_PX)
        return _marked(findings, near) & ~findings.is_of(self._region_ids)

    def _left_of(self, findings: ObjectBatch) -> Contents:
        if not self._marks and self.reviewed.geometry.is_empty:
            return Contents.as_found(findings, self._region_ids)
        is_region = findings.is_of(self._region_ids)
        objects = findings[~is_region]
        is_open = self._is_open(objects)
        # A small stroke on a large finding replaces it in the count, but takes from its area only what it covers.
        is_overdrawn = ~is_open & ~self.reviewed.holds(objects) & ~_marked(objects, self._under_points(objects)[0])
        overdrawn = objects[is_overdrawn & (objects.areas > 0)]
        remainders = self._uncovered(overdrawn)
        patches = [
            self._uncovered(objects[is_open & (objects.areas > 0)]),
            remainders[remainders.areas > (1 - SAME_OBJECT) * overdrawn.areas],
            self._uncovered(findings[is_region & (findings.areas > 0)]),
        ]
        return Contents(objects[is_open], ObjectBatch.joined(patches))

    def _is_open(self, objects: ObjectBatch) -> Mask:
        """Whether nobody has decided about each: by a fully annotated region, or by a shape of the same object."""
        settled = [self._under_outlines(objects), self._under_points(objects)[0], self._beside_points(objects)]
        return ~self.reviewed.holds(objects) & ~_marked(objects, np.concatenate(settled))

    def _under_outlines(self, objects: ObjectBatch) -> Indices:
        drawn, found = objects.tree.query(self._outlines.geometries, "intersects")
        drawn_areas = self._outlines.areas[drawn]
        found_areas = objects.areas[found]
        drawn_ids = self._outlines.class_ids[drawn]
        is_point = found_areas == 0
        is_meant = is_point & ((drawn_ids == objects.class_ids[found]) | (drawn_ids == REJECTED))
        is_alike = self._smallest_meant[drawn] <= np.where(is_point, POINT_AREA_PX, found_areas)
        pairs = np.flatnonzero(is_alike | is_meant)
        shared = shapely.intersection(self._outlines.geometries[drawn[pairs]], objects.geometries[found[pairs]])
        is_same = shapely.area(shared) >= SAME_OBJECT * np.minimum(drawn_areas, found_areas)[pairs]
        return found[pairs[is_same]]

    def _under_points(self, objects: ObjectBatch) -> NDArray[np.intp]:
        """Two rows: the indices of found outlines, and of the drawn points on them."""
        pairs = self._points.tree.query(objects.geometries, "intersects")
        return pairs[:, objects.areas[pairs[0]] > 0]

    def _beside_points(self, objects: ObjectBatch) -> Indices:
        """The found points that are the nearest to a drawn one, within the slip of a click."""
        found_points = np.flatnonzero(objects.areas == 0)
        if not len(found_points) or not len(self._points):
            return found_points[:0]
        tree = shapely.STRtree(objects.geometries[found_points])
        _, nearest = tree.query_nearest(self._points.geometries, max_distance=SLIP_PX, all_matches=False)
        return found_points[nearest]

    def _uncovered(self, patches: ObjectBatch) -> ObjectBatch:
        """Without the places that people have decided. An outline of a whole structure around one leaves it alone."""
        drawn, found = patches.tree.query(self._outlines.geometries, "intersects")
        is_alike = self._smallest_meant[drawn] <= patches.areas[found]
        is_same_class = self._outlines.class_ids[drawn] == patches.class_ids[found]
        is_repainted = (
            patches.is_of(self._region_ids)[found] & self._outlines.is_of([*self._region_ids, REJECTED])[drawn]
        )
        covers = is_alike | is_same_class | is_repainted
        reviewed, in_reviewed = patches.tree.query(self.reviewed.pieces, "intersects")
        cutters = np.concatenate([self._outlines.geometries[drawn[covers]], self.reviewed.pieces[reviewed]])
        return carved(patches, np.concatenate([found[covers], in_reviewed]), cutters)

    def _drawn_with_outlines_of(self, findings: ObjectBatch) -> Contents:
        """A point that is alone on a found outline gives that object its class, and keeps its size."""
        objects = self.drawn.objects
        points = np.flatnonzero(objects.areas == 0)
        outlines = findings[findings.areas > 0]
        under, on_top = shapely.STRtree(objects.geometries[points]).query(outlines.geometries, "intersects")
        is_alone = (np.bincount(under)[under] == 1) & (np.bincount(on_top)[on_top] == 1)
        outlined = points[on_top[is_alone]]
        geometries = objects.geometries.copy()
        geometries[outlined] = outlines.geometries[under[is_alone]]
        objects = objects.reshaped(geometries)
        return Contents(objects, ObjectBatch.joined([self.drawn.patches, objects[outlined]]))


def _marked(batch: ObjectBatch, indices: Indices) -> Mask:
    mask = np.zeros(len(batch), np.bool_)
    mask[indices] = True
    return mask
