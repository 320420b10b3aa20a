"""Counts and areas on a square grid over a slide, and their sums within a radius. Lengths are level-0 pixels."""

import math
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import rasterize
from training.measurements.geometry.batches import ObjectBatch

Values = NDArray[np.float64]
MAX_SIDE = 1024
STEPS_IN_A_RADIUS = 6
MIN_STEPS_IN_A_RADIUS = 2
SAMPLES_IN_A_STEP = 4


@dataclass(frozen=True)
class Grid:
    """Squares with a side of `step`, from the corner of a slide of this size. The last ones reach beyond it."""

    width: float
    height: float
    step: float

    @classmethod
    def for_radius(cls, width: float, height: float, radius: float) -> "Grid":
        return cls(width, height, max(radius / STEPS_IN_A_RADIUS, max(width, height) / MAX_SIDE))

    @property
    def shape(self) -> tuple[int, int]:
        return math.ceil(self.height / self.step), math.ceil(self.width / self.step)

    def counts(self, points: Values, weights: Values | None = None) -> Values:
        """How many of the points, given as rows of x and y, lie in each square."""
        rows, columns = self.shape
        row = np.clip(points[:, 1] // self.step, 0, rows - 1).astype(np.intp)
        column = np.clip(points[:, 0] // self.step, 0, columns - 1).astype(np.intp)
        return np.bincount(row * columns + column, weights, rows * columns).astype(np.float64).reshape(self.shape)

    def areas(self, patches: ObjectBatch) -> Values:
        """The area that the patches cover in each square."""
        rows, columns = self.shape
        samples = SAMPLES_IN_A_STEP
        window = Window(0, 0, columns * samples, rows * samples, self.step / samples)
        is_small = patches.areas < self.step**2
        covered = np.zeros((rows * samples, columns * samples), np.bool_)
        for geometry in patches.geometries[~is_small]:
            part, inside = rasterize(geometry, window)
            covered[part] |= inside
        sampled = covered.reshape(rows, samples, columns, samples).sum(axis=(1, 3)) * (self.step / samples) ** 2
        small = patches[is_small]
        return sampled + self.counts(np.column_stack([small.x, small.y]), small.areas)

    def slide_areas(self) -> Values:
        """The area of each square that lies on the slide."""
        rows, columns = self.shape
        heights = np.minimum(self.step, self.height - np.arange(rows) * self.step)
        widths = np.minimum(self.step, self.width - np.arange(columns) * self.step)
        return np.outer(heights, widths)

    def sums_within(self, values: Values, radius: float) -> Values:
        """For the middle of each square, the sum of the values in a circle. A square on its rim counts in part."""
        reach = min(math.ceil(radius / self.step), max(self.shape))
        offsets = np.arange(-reach, reach + 1)
        distances = np.hypot(offsets[:, None], offsets[None, :])
        disc = np.clip(radius / self.step + 0.5 - distances, 0, 1)
        sums: Values = scipy.signal.fftconvolve(values, disc, mode="same")
        return np.maximum(sums, 0)

    def per_area(self, values: Values, radius: float) -> Values:
        """The sums over the area of their circles. What reaches beyond the slide is no part of a circle."""
        return self.sums_within(values, radius) / self.sums_within(self.slide_areas(), radius)

    def middles(self, flat_indices: NDArray[np.intp]) -> Values:
        """Rows of x and y."""
        rows, columns = np.unravel_index(flat_indices, self.shape)
        return (np.column_stack([columns, rows]) + 0.5) * self.step
