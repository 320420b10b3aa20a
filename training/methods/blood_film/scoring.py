"""A finder against the outlines of held-out fields: the raw counts that its report is made of."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coverslip.imaging.coordinates import Window, resample
from training.methods.arrays import Mask, Plane
from training.methods.blood_film import froc
from training.methods.blood_film.pixel_features import WORKING_CELL_PX
from training.methods.blood_film.predictor import Finder, two_step_otsu
from training.methods.data import Dataset, Example
from training.methods.interface import THRESHOLD, Reporter
from training.methods.progress import stepping
from training.methods.segmenter import Error
from training.methods.truth import FIRST_CLASS, UNKNOWN, Truth, to_targets

FIELD_PX, PLAIN_FIELDS_PER_SLIDE = 4096, 4
DICE_THRESHOLDS = (*np.arange(0.1, 0.91, 0.1).round(1).tolist(), 0.95, 0.98, 1.0)
Record = dict[str, Any]


@dataclass
class Field:
    """A camera field, or a square of a scan. Sweeps and objects are counted on a coarser grid than pixels."""

    example: Example
    truth: Truth
    data: Dataset
    window: Window
    cell_px: float
    errors: list[Error] = field(default_factory=list)

    def __post_init__(self) -> None:
        scale = max(1.0, self.cell_px / WORKING_CELL_PX)
        width, height = (max(1, int(length / scale)) for length in (self.window.width, self.window.height))
        self.coarse = Window(self.window.x, self.window.y, width, height, scale)
        self.sides, self.coarse_sides = self._sides(self.window), self._sides(self.coarse)

    def _sides(self, window: Window) -> tuple[Mask, Mask]:
        """The parasite's pixels, and all that are known. White cells and debris are the stage forest's business."""
        codes = self.truth.codes(window)
        front = to_targets(codes, self.data) > 0
        return front, front | ((codes != UNKNOWN) & (codes < FIRST_CLASS))

    def _run(self, finder: Finder) -> tuple[Plane, Window, Mask]:
        scale = finder.scale(self.example.image)
        width, height = (math.ceil(length / scale) for length in (self.window.width, self.window.height))
        grid = Window(self.window.x, self.window.y, width, height, scale)
        raw, size = np.empty((height, width), np.float32), finder.region_px or max(width, height)
        for column, row in grid.cells(size):  # the features of all pixels at once would take gigabytes
            part = finder.probabilities(self.example.image, grid.cell(column, row, size))
            raw[row * size : (row + 1) * size, column * size : (column + 1) * size] = part
        return raw, grid, resample(finder.as_map(raw, self.cell_px / scale), grid, self.window) > THRESHOLD

    def overlap(self, finder: Finder) -> list[int]:
        return _overlap(self._run(finder)[2], *self.sides)

    def record(self, finder: Finder) -> Record:
        (raw, grid, called), objects = self._run(finder), froc.TrueObjects(*self.coarse_sides)
        coarse, coarse_cell = resample(raw, grid, self.coarse), self.cell_px / self.coarse.scale
        otsu = two_step_otsu(np.ascontiguousarray(self.example.image.reader.read(self.window)[..., 1]), self.cell_px)
        own, of_otsu = (
            objects.match(resample(each.astype(np.float32), self.window, self.coarse) > 0.5) for each in (called, otsu)
        )
        self._note(own)
        swept = (objects.match(finder.mask(coarse, coarse_cell, threshold)) for threshold in finder.sweep)
        (front, known), area = self.sides, self.coarse.width * self.coarse.height
        return {
            "case": self.example.case,
            "images": float(known.mean()),
            "pixels": [int(front.sum()), int(known.sum() - front.sum())],
            "overlap": _overlap(called, front, known),
            "votes": _overlap(resample(raw, grid, self.window) > THRESHOLD, front, known),
            "otsu": _overlap(otsu, front, known),
            "by_threshold": [
                _overlap(finder.mask(coarse, coarse_cell, each), *self.coarse_sides) for each in DICE_THRESHOLDS
            ],
            "objects": len(objects.rows),
            "chance": froc.chance_of_a_hit(objects.rows[:, 0].max(initial=0), area),
            "hits": [own.found, len(own.false)],
            "otsu_hits": [of_otsu.found, len(of_otsu.false)],
            "swept_hits": [[each.found, len(each.false)] for each in swept],
        }

    def _note(self, matching: froc.Matching) -> None:
        name, scale = self.data.targets[0], self.coarse.scale
        for missed, rows in ((True, matching.missed), (False, matching.false)):
            caption = f"Missed {name}" if missed else f"Took this for {name}"
            for area, x, y in rows.tolist():
                place = self.window.x + x * scale, self.window.y + y * scale
                self.errors.append(Error(int(area), missed, caption, self.example, *place))


def _overlap(called: Mask, front: Mask, known: NDArray[np.bool_]) -> list[int]:
    """Pixels rightly called, called, and outlined."""
    return [int(np.count_nonzero(each)) for each in (called & front, called & known, front)]


def fields_of(data: Dataset, finder: Finder, report: Reporter) -> Iterator[Field]:
    for example in stepping(data.validation, report):
        truth, whole = Truth(example, data), example.image.grid()
        cell_px = finder.cell_px(example.image)
        size = round(FIELD_PX * min(1, cell_px / WORKING_CELL_PX))  # finders enlarge smaller cells
        for window in truth.cells(whole, size, most_plain=PLAIN_FIELDS_PER_SLIDE, seed=0):
            yield Field(example, truth, data, window, cell_px)
