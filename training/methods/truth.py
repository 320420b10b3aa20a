"""What is known about each pixel of a slide. Whatever nobody marked is unknown."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely
from numpy.typing import NDArray

from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import rasterize
from training.methods.data import NEGATIVE, Dataset, Example, Mark

UNKNOWN, BACKGROUND, REJECTED, FIRST_CLASS = -1, 0, 1, 2
Codes = NDArray[np.int16]

# A point or a line says that a target is there but not how far it reaches.
LOCATOR_REACH_UM, LOCATOR_REACH_PX = 12.0, 40.0
NESTED_OVERLAP, NESTED_SIZE = 0.9, 0.5


def code_names(data: Dataset) -> list[str]:
    return ["other reviewed tissue", "rejected findings", *data.classes]


def to_targets(codes: Codes, data: Dataset) -> Codes:
    """Reduce class codes to 0 for anything that is no target and 1, 2, ... for the targets. Unknown stays."""
    meanings = [data.targets.index(name) + 1 if name in data.targets else 0 for name in data.classes]
    return np.array([0] * FIRST_CLASS + meanings + [UNKNOWN], np.int16)[codes]


def counts_as_negative(example: Example, targets: Sequence[str]) -> bool:
    """A negative label makes the whole slide background, unless somebody has marked a target on it."""
    return example.label == NEGATIVE and not example.has_marks_of(targets)


class Truth:
    def __init__(self, example: Example, data: Dataset) -> None:
        self.example, self._data = example, data
        self.negative = counts_as_negative(example, data.targets)
        marks = [self._as_area(mark) for mark in example.marks if mark.geometry.area or mark.name in data.targets]
        # Painted in this order: reviewed regions under everything, then the smaller over the larger.
        self._marks = sorted(marks, key=lambda mark: (mark.kind != "reviewed", -mark.geometry.area))
        self._codes = np.array([self._code(mark) for mark in self._marks], np.int16)
        self._meanings = to_targets(self._codes, data)
        self._index = shapely.STRtree([mark.geometry for mark in self._marks])

    def codes(self, window: Window) -> Codes:
        codes = np.full((window.height, window.width), BACKGROUND if self.negative else UNKNOWN, np.int16)
        owner = np.full(codes.shape, -1, np.int32)
        disputed = np.zeros(codes.shape, np.bool_)
        for index in np.sort(self._index.query(window.box)):
            area, inside = rasterize(self._marks[index].geometry, window)
            for below in np.unique(owner[area][inside]):
                if below >= 0 and self._disagree(below, index):
                    disputed[area] |= inside & (owner[area] == below)
            codes[area][inside], owner[area][inside] = self._codes[index], index
        codes[disputed] = UNKNOWN
        return codes

    def cells(self, grid: Window, size: int, *, most_plain: int, seed: int) -> list[Window]:
        """Every square of the grid with a drawn shape, and a sample of those with nothing but background."""
        drawn, plain = set[tuple[int, int]](), set[tuple[int, int]]()
        for mark, code in zip(self._marks, self._codes, strict=True):
            if code != UNKNOWN:
                near = grid.cells(size, mark.geometry.bounds)
                met = (
                    (column, row) for column, row in near if mark.geometry.intersects(grid.cell(column, row, size).box)
                )
                (plain if mark.kind == "reviewed" else drawn).update(met)
        if self.negative:
            plain.update(grid.cells(size))
        candidates = sorted(plain - drawn)
        if len(candidates) > most_plain:
            tissue = self.example.image.tissue()
            on_tissue = [cell for cell in candidates if tissue.touches(grid.cell(*cell, size))] or candidates[:1]
            np.random.default_rng([seed, self.example.id]).shuffle(on_tissue)
            candidates = on_tissue[:most_plain]
        return [grid.cell(*cell, size) for cell in sorted(drawn) + candidates]

    def _as_area(self, mark: Mark) -> Mark:
        if mark.geometry.area:
            return mark
        mpp = self.example.image.mpp
        return replace(mark, geometry=mark.geometry.buffer(LOCATOR_REACH_UM / mpp if mpp else LOCATOR_REACH_PX))

    def _code(self, mark: Mark) -> int:
        if mark.kind == "reviewed":
            return BACKGROUND
        if len({name if name in self._data.targets else None for name in mark.tied}) > 1:
            return UNKNOWN
        if mark.name is None:
            return REJECTED
        if mark.name in self._data.targets and mark.kind != "outline":
            return UNKNOWN
        return FIRST_CLASS + self._data.classes.index(mark.name)

    def _disagree(self, larger: int, smaller: int) -> bool:
        below, above = self._marks[larger], self._marks[smaller]
        meanings = self._meanings[larger], self._meanings[smaller]
        if below.kind == "reviewed" or below.author == above.author or UNKNOWN in meanings or len(set(meanings)) == 1:
            return False
        size = above.geometry.area
        shared = below.geometry.intersection(above.geometry).area
        return not (shared >= NESTED_OVERLAP * size and size <= NESTED_SIZE * below.geometry.area)
