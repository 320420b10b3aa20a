"""The annotated parts of slides, cut into patches at the working scale.

A worker lives from one round to the next, so the cutting of unchanged slides and the pixels read are kept.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from coverslip.imaging.coordinates import Window
from coverslip.imaging.reader import RGB
from training.methods.data import Dataset, Example, SlideImage
from training.methods.interface import Reporter
from training.methods.progress import stepping
from training.methods.truth import UNKNOWN, Codes, Truth, code_names
from training.methods.unet.recipes import Recipe

PLAIN_PATCHES_PER_SLIDE = 150
KEPT_SLIDES, KEPT_PATCHES = 8192, 2048


@dataclass(frozen=True, eq=False)
class Patch:
    truth: Truth
    window: Window
    counts: NDArray[np.intp]


@dataclass(frozen=True)
class _Cutting:
    """Equal whenever the patches would be."""

    state: Hashable
    scale: float
    size: int
    seed: int
    example: Example = field(compare=False)
    data: Dataset = field(compare=False)


class Patches:
    """`counts[patch, code]` is known up front; pixels are read when first asked for."""

    def __init__(self, examples: Sequence[Example], data: Dataset, recipe: Recipe, report: Reporter) -> None:
        self._patches: list[Patch] = []
        self.of_example: dict[Example, range] = {}
        names = Dataset(data.classes, data.targets, train=())
        for example in stepping(examples, report, "Cutting patches"):
            state = example.state, tuple(data.classes), tuple(data.targets)
            own = _cut(_Cutting(state, recipe.scale(example.image), recipe.patch_px, recipe.seed, example, names))
            self.of_example[example] = range(len(self), len(self) + len(own))
            self._patches += own
        self.counts = np.array([each.counts for each in self._patches], np.int64).reshape(-1, len(code_names(data)))

    def __len__(self) -> int:
        return len(self._patches)

    def window(self, index: int) -> Window:
        return self._patches[index].window

    def load(self, index: int) -> tuple[RGB, Codes]:
        patch = self._patches[index]
        return _pixels(patch.truth.example.image, patch.window), _codes(patch.truth, patch.window)


@lru_cache(KEPT_SLIDES)
def _cut(cutting: _Cutting) -> list[Patch]:
    truth, image, patches = Truth(cutting.example, cutting.data), cutting.example.image, []
    grid = image.grid(cutting.scale)
    for cell in truth.cells(grid, cutting.size, most_plain=PLAIN_PATCHES_PER_SLIDE, seed=cutting.seed):
        window = _full_size(cell, grid, cutting.size)
        codes = _codes(truth, window)
        if (known := codes[codes != UNKNOWN]).size:
            patches.append(Patch(truth, window, np.bincount(known, minlength=len(code_names(cutting.data)))))
    return patches


@lru_cache(KEPT_PATCHES)
def _pixels(image: SlideImage, window: Window) -> RGB:
    return image.reader.read(window)


@lru_cache(KEPT_PATCHES)
def _codes(truth: Truth, window: Window) -> Codes:
    return truth.codes(window)


def _full_size(cell: Window, grid: Window, size: int) -> Window:
    """Grow a sliver at the slide's right or lower edge back into the slide."""
    width, height = min(size, grid.width), min(size, grid.height)
    return cell.part(cell.width - width, cell.height - height, width, height)
