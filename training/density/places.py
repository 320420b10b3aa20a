"""Where a slide's objects and regions lie, after people's corrections.

Reading the outlines of half a million findings takes too long to follow an edit. So their boxes are cached beside the
slide, and only the findings near people's shapes are read whole.
"""

from collections.abc import Collection

import numpy as np
import shapely

from training.density.grids import Grid, Values
from training.measurements.found_summary import found_summary
from training.measurements.geometry.batches import ObjectBatch
from training.measurements.geometry.corrections import Corrections
from training.measurements.measurer import Measurer, Subject
from training.measurements.slide_objects import (
    as_marks,
    counted_findings,
    finding_batches,
    live_shapes,
    overruled_ids,
    read_findings,
)
from training.methods.arrays import Mask
from training.methods.sameness import SLIP_PX


class Places:
    def __init__(self, measurer: Measurer, subject: Subject) -> None:
        self._subject = subject
        self._marks = as_marks(live_shapes(subject.slide.pk))
        self._overruled_ids = list(overruled_ids(subject.slide, measurer.rule))
        self.corrections = Corrections(self._marks, measurer.rule, measurer.region_ids)

    @property
    def is_corrected(self) -> bool:
        return bool(self._marks or self._overruled_ids)

    def patches(self, class_ids: Collection[int]) -> ObjectBatch:
        """The areas of these classes."""
        findings = counted_findings(self._subject.prediction_id, without=self._overruled_ids)
        contents = self.corrections.apply(finding_batches(findings.filter(shape_class__in=class_ids)))
        return ObjectBatch.joined(part.patches[part.patches.is_of(class_ids)] for part in contents)

    def points(self, class_ids: Collection[int]) -> Values:
        """Rows of x and y, one for each object of these classes."""
        found = found_summary(self._subject.slide, self._subject.prediction_id)
        boxes = found["boxes"]
        counts = ~np.isin(found["class_ids"], self._overruled_ids)
        # Of every class, because a drawn point settles only the nearest found one.
        is_near = counts & self._is_near_a_shape(boxes)
        middles = (boxes[:, :2] + boxes[:, 2:]).astype(np.float64) / 2
        untouched = middles[counts & ~is_near & np.isin(found["class_ids"], list(class_ids))]
        is_reviewed = shapely.intersects_xy(self.corrections.reviewed.geometry, untouched)
        points = [untouched[~is_reviewed]]
        unsettled = self.corrections.unsettled(read_findings(found["ids"][is_near]))
        for objects in (*unsettled, self.corrections.drawn.objects):
            chosen = objects[objects.is_of(class_ids)]
            points.append(np.column_stack([chosen.x, chosen.y]))
        return np.concatenate(points)

    def _is_near_a_shape(self, boxes: Values) -> Mask:
        """Whether each box reaches a square of a coarse grid that a shape reaches too."""
        slide = self._subject.slide
        grid = Grid.for_radius(slide.width, slide.height, SLIP_PX)
        geometries = [mark.geometry for mark in self._marks if mark.kind != "reviewed"]
        if not geometries:
            return np.zeros(len(boxes), np.bool_)
        reach = np.array([-1, -1, 1, 1]) * (SLIP_PX + 1)  # one more, as the cached boxes have single precision
        is_reached = np.zeros(grid.shape, np.bool_)
        for left, top, right, bottom in grid.spans(shapely.bounds(geometries) + reach).tolist():
            is_reached[top:bottom, left:right] = True
        sums = np.pad(is_reached.cumsum(0).cumsum(1), ((1, 0), (1, 0)))
        left, top, right, bottom = grid.spans(boxes).T
        return np.asarray(sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left] > 0)
