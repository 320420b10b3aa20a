"""What is known about each pixel of a slide. Whatever nobody marked is unknown."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely
from numpy.typing import NDArray

from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import rasterize
from training.methods.data import NEGATIVE, Dataset, Example, Mark

# A pixel's code. The classes follow from `FIRST_CLASS` on, in the order of `Dataset.classes`.
UNKNOWN = -1
BACKGROUND = 0
REJECTED = 1
FIRST_CLASS = 2
Codes = NDArray[np.int16]

# A point or a line says that a target is there but not how far it reaches.
LOCATOR_REACH_UM = 12.0
LOCATOR_REACH_PX = 40.0
# A shape is nested in another if this share of it lies inside, and it has at most this share of the other's area.
NESTED_OVERLAP = 0.9
NESTED_SIZE = 0.5


def code_names(data: Dataset) -> list[str]:
    """The name of each code, from `BACKGROUND` on."""
    return ["other reviewed tissue", "rejected findings", *data.classes]


def to_targets(codes: Codes, data: Dataset) -> Codes:
    """Reduce class codes to 0 for anything that is no target and 1, 2, ... for the targets. Unknown stays."""
    lookup = np.zeros(FIRST_CLASS + len(data.classes) + 1, np.int16)
    lookup[UNKNOWN] = UNKNOWN  # the last entry, which the index -1 reaches
    for code, name in enumerate(data.classes, FIRST_CLASS):
        if name in data.targets:
            lookup[code] = data.targets.index(name) + 1
    return lookup[codes]


def counts_as_negative(example: Example, targets: Sequence[str]) -> bool:
    """A negative label makes the whole slide background, unless somebody has marked a target on it."""
    return example.label == NEGATIVE and not example.has_marks_of(targets)


class Truth:
    """A slide's marks as a code for each pixel."""

    def __init__(self, example: Example, data: Dataset) -> None:
        self.example = example
        self._data = data
        self.negative = counts_as_negative(example, data.targets)
        relevant = [mark for mark in example.marks if mark.geometry.area or mark.name in data.targets]
        marks = map(self._as_area, relevant)
        # Painted in this order: reviewed regions under everything, then the smaller over the larger.
        self._marks = sorted(marks, key=lambda mark: (mark.kind != "reviewed", -mark.geometry.area))
        self._codes = np.array([self._code(mark) for mark in self._marks], np.int16)
        self._target_numbers = to_targets(self._codes, data)
        self._index = shapely.STRtree([mark.geometry for mark in self._marks])

    def codes(self, window: Window) -> Codes:
        """The code of each pixel of the window. It is unknown where two people's shapes contradict each other."""
        codes = np.full((window.height, window.width), BACKGROUND if self.negative else UNKNOWN, np.int16)
        owner = np.full(codes.shape, -1, np.int32)  # the index of the mark on top
        disputed = np.zeros(codes.shape, np.bool_)
        for index in np.sort(self._index.query(window.box)):
            area, inside = rasterize(self._marks[index].geometry, window)
            for below in np.unique(owner[area][inside]):
                if below >= 0 and self._disagree(below, index):
                    disputed[area] |= inside & (owner[area] == below)
            codes[area][inside] = self._codes[index]
            owner[area][inside] = index
        codes[disputed] = UNKNOWN
        return codes

    def cells(self, grid: Window, size: int, *, most_plain: int, seed: int) -> list[Window]:
        """Every square of the grid with a drawn shape, and a sample of those with nothing but background."""
        drawn: set[tuple[int, int]] = set()
        background: set[tuple[int, int]] = set()
        for mark, code in zip(self._marks, self._codes, strict=True):
            if mark.kind == "reviewed":
                background.update(_cells_touching(mark, grid, size))
            elif code != UNKNOWN:
                drawn.update(_cells_touching(mark, grid, size))
        if self.negative:
            background.update(grid.cells(size))
        plain = sorted(background - drawn)
        if len(plain) > most_plain:
            tissue = self.example.image.tissue()
            on_tissue = [cell for cell in plain if tissue.touches(grid.cell(*cell, size))] or plain[:1]
            image = self.example.image  # not the slide's id, which differs between installations
            np.random.default_rng([seed, image.width, image.height, len(on_tissue)]).shuffle(on_tissue)
            plain = on_tissue[:most_plain]
        return [grid.cell(*cell, size) for cell in sorted(drawn) + plain]

    def _as_area(self, mark: Mark) -> Mark:
        if mark.geometry.area:
            return mark
        mpp = self.example.image.mpp
        reach = LOCATOR_REACH_UM / mpp if mpp else LOCATOR_REACH_PX
        return replace(mark, geometry=mark.geometry.buffer(reach))

    def _code(self, mark: Mark) -> int:
        if mark.kind == "reviewed":
            return BACKGROUND
        tied_targets = {name if name in self._data.targets else None for name in mark.tied}
        if len(tied_targets) > 1:
            return UNKNOWN
        if mark.name is None:
            return REJECTED
        if mark.name in self._data.targets and mark.kind != "outline":
            return UNKNOWN
        return FIRST_CLASS + self._data.classes.index(mark.name)

    def _disagree(self, larger: int, smaller: int) -> bool:
        """Whether two people's overlapping marks contradict each other. One nested in the other does not."""
        below = self._marks[larger]
        above = self._marks[smaller]
        if below.kind == "reviewed" or below.author == above.author:
            return False
        target_numbers = {self._target_numbers[larger], self._target_numbers[smaller]}
        if UNKNOWN in target_numbers or len(target_numbers) == 1:
            return False
        area = above.geometry.area
        shared_area = below.geometry.intersection(above.geometry).area
        is_nested = shared_area >= NESTED_OVERLAP * area and area <= NESTED_SIZE * below.geometry.area
        return not is_nested


def _cells_touching(mark: Mark, grid: Window, size: int) -> list[tuple[int, int]]:
    within_bounds = grid.cells(size, mark.geometry.bounds)
    return [cell for cell in within_bounds if mark.geometry.intersects(grid.cell(*cell, size).box)]
