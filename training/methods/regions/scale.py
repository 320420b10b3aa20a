"""Choosing the working scale from what was drawn."""

import math
from collections.abc import Sequence

import numpy as np
import shapely

from training.methods.data import Example, Mark
from training.methods.regions.strokes import teaches

SHRINK_FACTORS = (1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0, 16.0, 24.0, 32.0, 48.0, 64.0)
FINEST_MPP = 1.0  # nuclei can be told apart, and anything finer only costs context
COARSEST_MPP = 8.0
COARSEST_SHRINK = 32.0  # without a pixel size
# The usual class is shrunk to about this width, as long as the thinnest keeps its own.
USUAL_WIDTH_PX = 16
THINNEST_WIDTH_PX = 5
SMALLEST_IMAGE_PX = 128
# Tissue is taken to be at least this wide, as a share of the length of a stroke through it.
WIDTH_OF_LENGTH = 0.5
SLIDES_MEASURED = 20  # for each class
MARKS_MEASURED = 40  # the largest of each class on a slide


def choose_shrink(examples: Sequence[Example], classes: Sequence[str], native_mpp: float | None) -> float:
    """Pixels of `native_mpp` to a working pixel."""
    finest = FINEST_MPP / native_mpp if native_mpp else 1.0
    coarsest = COARSEST_MPP / native_mpp if native_mpp else COARSEST_SHRINK
    wanted = 2 * finest  # points say nothing about sizes
    if widths := _class_widths(examples, classes, native_mpp):
        wanted = max(finest, min(float(np.median(widths)) / USUAL_WIDTH_PX, min(widths) / THINNEST_WIDTH_PX))
    sides = [min(example.image.width, example.image.height) * _to_native(example, native_mpp) for example in examples]
    largest = float(np.median(sides)) / SMALLEST_IMAGE_PX
    allowed = [factor for factor in SHRINK_FACTORS if factor <= largest] or [1.0]
    nearest = min(allowed, key=lambda factor: abs(math.log(factor / wanted)))
    return max(1.0, min(nearest, coarsest))


def _to_native(example: Example, native_mpp: float | None) -> float:
    return example.image.mpp / native_mpp if example.image.mpp and native_mpp else 1.0


def _class_widths(examples: Sequence[Example], classes: Sequence[str], native_mpp: float | None) -> list[float]:
    """How wide the tissue of each drawn class is, in pixels of `native_mpp`. Long shapes count for more."""
    class_widths = []
    for name in classes:
        drawn_on = [example for example in examples if example.has_marks_of([name])]
        widths = []
        lengths = []
        for example in drawn_on[:: 1 + len(drawn_on) // SLIDES_MEASURED]:
            marks = [mark for mark in example.marks if mark.name and teaches(mark.kind, mark.name)]
            own = [mark for mark in marks if mark.name == name and mark.geometry.length]
            own.sort(key=lambda mark: -mark.geometry.length)
            others = shapely.STRtree([mark.geometry for mark in marks if mark.name != name])
            for mark in own[:MARKS_MEASURED]:
                widths.append(_tissue_width(mark, others) * _to_native(example, native_mpp))
                lengths.append(mark.geometry.length)
        if widths:
            class_widths.append(float(np.average(widths, weights=lengths)))
    return class_widths


def _tissue_width(mark: Mark, others: shapely.STRtree) -> float:
    """An outline that borders on another class is as wide as its tissue. A stroke may be far thinner.

    Its length then says more, as far as the nearest shape of another class leaves room.
    """
    drawn_width = 2 * mark.geometry.area / mark.geometry.length
    length = 2 * float(shapely.minimum_bounding_radius(mark.geometry))
    _, distances = others.query_nearest(mark.geometry, return_distance=True, all_matches=False)
    room = distances.min(initial=math.inf)
    return float(max(1.0, drawn_width, min(WIDTH_OF_LENGTH * length, room)))
