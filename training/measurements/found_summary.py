"""The class, box and area of each finding, cached beside the slide, so that an edit rereads few outlines."""

import numpy as np
import shapely

from annotations.shapes.geometry import from_stored
from annotations.shapes.models import GEOMETRY_TEXT
from coverslip.slides.models import Slide
from training.measurements.geometry.batches import BATCH_SIZE
from training.measurements.slide_objects import counted_findings
from training.methods.arrays import Arrays
from training.methods.caching import remembered
from training.predictions.models import Finding
from training.rounds.snapshots import to_slide_image


def found_summary(slide: Slide, prediction_id: int | None) -> Arrays:
    """`ids`, `class_ids`, `areas` and `boxes` of the findings that are not faint: 40 bytes for each."""
    if prediction_id is None:
        return _read(None)
    source = f"{prediction_id} {slide.predicted}".encode()
    return remembered(to_slide_image(slide), "found-summary", lambda: _read(prediction_id), source=source)


def _read(prediction_id: int | None) -> Arrays:
    ids = np.sort(np.fromiter(counted_findings(prediction_id).values_list("pk", flat=True).iterator(), np.int64))
    class_ids = np.zeros(len(ids), np.int64)
    areas = np.zeros(len(ids))
    boxes = np.zeros((len(ids), 4), np.float32)
    for start in range(0, len(ids), BATCH_SIZE):
        batch = Finding.objects.filter(pk__in=ids[start : start + BATCH_SIZE].tolist()).order_by()
        rows = list(batch.values_list("pk", "shape_class", GEOMETRY_TEXT))
        places = np.searchsorted(ids, [row[0] for row in rows])
        geometries = from_stored(row[2] for row in rows)
        class_ids[places] = [row[1] for row in rows]
        areas[places] = shapely.area(geometries)
        boxes[places] = shapely.bounds(geometries)
    return {"ids": ids, "class_ids": class_ids, "areas": areas, "boxes": boxes}
