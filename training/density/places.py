"""Where a slide's objects and regions lie after people's corrections. Only findings near a shape are read whole."""

from collections.abc import Collection

import numpy as np

from training.density.grids import Values
from training.measurements.found_summary import found_summary
from training.measurements.geometry.batches import BATCH_SIZE, ObjectBatch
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
        batches = np.array_split(boxes, 1 + len(boxes) // BATCH_SIZE)
        is_near = counts & np.concatenate([self.corrections.may_change(batch) for batch in batches])
        middles = (boxes[:, :2] + boxes[:, 2:]).astype(np.float64) / 2
        points = [middles[counts & ~is_near & np.isin(found["class_ids"], list(class_ids))]]
        unsettled = self.corrections.unsettled(read_findings(found["ids"][is_near]))
        for objects in (*unsettled, self.corrections.drawn.objects):
            chosen = objects[objects.is_of(class_ids)]
            points.append(np.column_stack([chosen.x, chosen.y]))
        return np.concatenate(points)
