"""Writing and deleting a prediction's findings in short transactions. A slide can have half a million."""

from collections.abc import Iterator, Sequence

import numpy as np
import shapely
from django.db.models import Count, Max, Min, Q

from annotations.import_export.bulk_insert import insert
from training.methods.interface import Found
from training.predictions.models import Finding, Prediction

ROWS_AT_ONCE = 5_000
VERTICES_AT_ONCE = 200_000


class FindingRows:
    """Findings as the database takes them. Make them before the transaction that stores them."""

    def __init__(self, prediction: Prediction, objects: Sequence[Found], region: int | None) -> None:
        self._template = Finding(prediction=prediction, region=region)
        self._objects = objects
        geometries = np.array([found.geometry for found in objects], object)
        self._geojson = shapely.to_geojson(geometries)
        self._boxes = shapely.bounds(geometries)

    def store(self) -> None:
        """Findings of a class that has been deleted are left out."""
        class_ids = self._template.prediction.version.class_ids
        indices = [index for index, found in enumerate(self._objects) if found.name in class_ids]
        kept = [self._objects[index] for index in indices]
        x0, y0, x1, y1 = self._boxes[indices].T.tolist()
        insert(
            self._template,
            shape_class=[class_ids[found.name] for found in kept],
            score=[float(found.score) for found in kept],
            faint=[bool(found.faint) for found in kept],
            sureness=[None if found.sureness is None else float(found.sureness) for found in kept],
            geometry=self._geojson[indices].tolist(),
            x0=x0,
            y0=y0,
            x1=x1,
            y1=y1,
        )


def in_batches(objects: Sequence[Found]) -> Iterator[list[Found]]:
    """As many at a time as one transaction should write."""
    batch: list[Found] = []
    vertices = 0
    for found in objects:
        batch.append(found)
        vertices += int(shapely.get_num_coordinates(found.geometry))
        if len(batch) == ROWS_AT_ONCE or vertices >= VERTICES_AT_ONCE:
            yield batch
            batch = []
            vertices = 0
    if batch:
        yield batch


def has_many_findings(prediction: Prediction) -> bool:
    """Whether deleting them all at once would keep people from saving."""
    return prediction.findings.order_by()[ROWS_AT_ONCE:].exists()


def deletion_steps(prediction: Prediction) -> Iterator[Q]:
    """Filters for all but the last few findings. Each takes whole regions, so that a job could resume after any."""
    by_region = prediction.findings.values("region").annotate(first=Min("pk"), last=Max("pk"), count=Count("pk"))
    regions = []
    count = 0
    for region in list(by_region.order_by("first")):
        if region["region"] is None:  # a job that resumes writes all of these again
            for first in range(region["first"], region["last"] + 1, ROWS_AT_ONCE):
                yield Q(region=None, pk__range=(first, first + ROWS_AT_ONCE - 1))
            continue
        regions.append(region)
        count += region["count"]
        if count >= ROWS_AT_ONCE:
            last = max(row["last"] for row in regions)
            yield Q(region__in=[row["region"] for row in regions], pk__range=(regions[0]["first"], last))
            regions = []
            count = 0
