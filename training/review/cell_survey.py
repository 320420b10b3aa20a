"""One pass over a prediction's cells, comparing them with people's marks. Memory does not grow with the cells."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import shapely
from django.db.models import Q, Value
from django.db.models.functions import Coalesce
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from annotations.shapes.geometry import from_stored
from annotations.shapes.models import GEOMETRY_TEXT, OBJECT_KINDS, Revision, ShapeKind
from training.methods.arrays import Geometries, Mask
from training.predictions.models import Prediction
from training.review.cell_marks import CellMarks

BATCH_SIZE = 20_000
BOX_COLUMNS = ("x0", "y0", "x1", "y1")
ROW = np.dtype(
    [("id", np.int64), ("shape_class", np.int64), ("faint", np.bool_)]
    + [(name, np.float64) for name in ("score", "type_sureness", *BOX_COLUMNS)]
)
Rows = NDArray[Any]
"""Findings without their outlines, as an array of `ROW`."""


@dataclass(frozen=True)
class CellBatch:
    """Which of the `rows` somebody has marked, and which lie in a fully annotated region."""

    rows: Rows
    is_marked: Mask
    is_reviewed: Mask

    @property
    def is_open(self) -> Mask:
        return ~self.is_marked & ~self.is_reviewed


class CellSurvey:
    """After all `batches`, `seen_as` has the model's class for each of the `marks`: 0 where it has found nothing."""

    def __init__(self, prediction: Prediction) -> None:
        self._prediction = prediction
        live = Revision.objects.live().filter(slide=prediction.slide_id)
        learnt = Q(shape_class__in=prediction.slide.project.classes.learnt()) | Q(shape_class=None)
        marks = list(live.filter(learnt, kind__in=OBJECT_KINDS).values_list(GEOMETRY_TEXT, "shape_class"))
        self.marks = from_stored(text for text, _ in marks)
        self.marked_as = np.array([class_id or 0 for _, class_id in marks], np.int64)
        self.seen_as = np.zeros(len(marks), np.int64)
        self._cell_marks = CellMarks(list(self.marks), prediction.slide)
        regions = live.filter(kind=ShapeKind.REVIEWED).values_list(GEOMETRY_TEXT, flat=True)
        self._regions = list(from_stored(regions))

    def batches(self) -> Iterator[CellBatch]:
        findings = self._prediction.findings.annotate(type_sureness=Coalesce("sureness", Value(1.0))).order_by()
        stream = findings.values_list(*ROW.names or ()).iterator(BATCH_SIZE)
        while batch := list(islice(stream, BATCH_SIZE)):
            rows = np.array(batch, ROW)
            yield CellBatch(rows, self._match_marks(rows), lie_in(rows, self._regions))

    def _match_marks(self, rows: Rows) -> Mask:
        is_marked = np.zeros(len(rows), np.bool_)
        if not len(self.marks):
            return is_marked
        cells, marks = self._cell_marks.pairs(_extents(rows))
        is_marked[cells] = True
        for cell, mark in zip(rows[cells], marks, strict=True):
            is_first_or_agrees = not self.seen_as[mark] or cell["shape_class"] == self.marked_as[mark]
            if is_first_or_agrees and not cell["faint"]:
                self.seen_as[mark] = cell["shape_class"]
        return is_marked


def lie_in(rows: Rows, areas: Sequence[BaseGeometry]) -> Mask:
    """Whether each row has its centre in one of the areas."""
    inside = np.zeros(len(rows), np.bool_)
    if areas:
        centres = shapely.points((rows["x0"] + rows["x1"]) / 2, (rows["y0"] + rows["y1"]) / 2)
        inside[shapely.STRtree(centres).query(areas, "intersects")[1]] = True
    return inside


def _extents(rows: Rows) -> Geometries:
    """The box of each row, or its point."""
    has_area = (rows["x1"] > rows["x0"]) & (rows["y1"] > rows["y0"])
    extents = np.empty(len(rows), object)
    boxes = rows[has_area]
    extents[has_area] = shapely.box(boxes["x0"], boxes["y0"], boxes["x1"], boxes["y1"])
    extents[~has_area] = shapely.points(rows["x0"][~has_area], rows["y0"][~has_area])
    return extents


def by_chance(rows: Rows) -> NDArray[np.float64]:
    """A number from 0 to 1 for each row, unrelated to its scores and to the numbers of its neighbours.

    It is a hash of its corner and not of its id, so that the same findings give the same choice in every database.
    """
    wave = np.sin(rows["x0"] * np.exp(1) + rows["y0"] * np.sqrt(2) + 1)
    return np.asarray(wave * 1e6 % 1)  # the late digits of a sine show no pattern


class BestRows:
    """Of all the rows that it is offered, the `most` of each class that have the highest values."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._rows = defaultdict[int, Rows](lambda: np.empty(0, ROW))
        self._values = defaultdict[int, NDArray[np.float64]](lambda: np.empty(0))

    def offer(self, rows: Rows, values: NDArray[np.float64], wanted: Mask) -> None:
        for class_id in np.unique(rows["shape_class"][wanted]).tolist():
            of_class = wanted & (rows["shape_class"] == class_id)
            all_rows = np.concatenate([self._rows[class_id], rows[of_class]])
            all_values = np.concatenate([self._values[class_id], values[of_class]])
            best = np.argsort(-all_values, kind="stable")[: self._most]
            self._rows[class_id] = all_rows[best]
            self._values[class_id] = all_values[best]

    def __iter__(self) -> Iterator[tuple[Any, float]]:
        """Each row with its value."""
        for class_id, rows in self._rows.items():
            yield from zip(rows, self._values[class_id].tolist(), strict=True)
