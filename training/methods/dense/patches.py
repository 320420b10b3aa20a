"""The annotated parts of slides, cut into patches at the working scale.

A worker lives from one round to the next, so it caches the patches of unchanged slides and their pixels.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from coverslip.imaging.colour import RGB
from coverslip.imaging.coordinates import Window
from training.methods.arrays import Mask
from training.methods.data import Dataset, Example, SlideImage
from training.methods.dense.recipe import NetworkRecipe
from training.methods.interface import Reporter
from training.methods.progress import stepping
from training.methods.truth import UNKNOWN, Codes, Truth, code_names, to_targets

PLAIN_PATCHES_PER_SLIDE = 150
CACHED_SLIDES = 8192
CACHED_PATCHES = 2048


@dataclass(frozen=True, eq=False)
class Patch:
    """`counts` has the number of its pixels with each code."""

    truth: Truth
    window: Window
    counts: NDArray[np.intp]


@dataclass(frozen=True)
class _CutKey:
    """The arguments for cutting one slide. Two are equal whenever their patches would be."""

    state: Hashable
    scale: float
    size: int
    seed: int
    example: Example = field(compare=False)
    data: Dataset = field(compare=False)


class Patches:
    """The patches of some slides. `counts[patch, code]` is known up front; pixels are read when first asked for."""

    def __init__(self, examples: Sequence[Example], data: Dataset, recipe: NetworkRecipe, report: Reporter) -> None:
        self._patches: list[Patch] = []
        self.by_example: dict[Example, range] = {}
        classes_only = Dataset(data.classes, data.targets, train=())  # so that the cache keeps no other slide alive
        for example in stepping(examples, report, "Cutting patches"):
            state = (example.state, tuple(data.classes), tuple(data.targets))
            key = _CutKey(state, recipe.scale(example.image), recipe.patch_px, recipe.seed, example, classes_only)
            first_index = len(self._patches)
            self._patches += _cut_slide(key)
            self.by_example[example] = range(first_index, len(self._patches))
        code_count = len(code_names(data))
        self.counts = np.array([patch.counts for patch in self._patches], np.int64).reshape(-1, code_count)
        self.is_target_code: Mask = to_targets(np.arange(code_count, dtype=np.int16), data) > 0

    def __len__(self) -> int:
        return len(self._patches)

    def target_pixels(self) -> NDArray[np.int64]:
        """For each patch, how many of its pixels belong to a target."""
        return self.counts[:, self.is_target_code].sum(axis=1)

    def window(self, index: int) -> Window:
        return self._patches[index].window

    def load(self, index: int) -> tuple[RGB, Codes]:
        patch = self._patches[index]
        return _read_pixels(patch.truth.example.image, patch.window), _read_codes(patch.truth, patch.window)


@lru_cache(CACHED_SLIDES)
def _cut_slide(key: _CutKey) -> list[Patch]:
    """The slide's patches that have any known pixel."""
    truth = Truth(key.example, key.data)
    grid = key.example.image.grid(key.scale)
    patches = []
    for cell in truth.cells(grid, key.size, most_plain=PLAIN_PATCHES_PER_SLIDE, seed=key.seed):
        window = _grow_to_full_size(cell, grid, key.size)
        codes = _read_codes(truth, window)
        known_codes = codes[codes != UNKNOWN]
        if known_codes.size:
            counts = np.bincount(known_codes, minlength=len(code_names(key.data)))
            patches.append(Patch(truth, window, counts))
    return patches


@lru_cache(CACHED_PATCHES)
def _read_pixels(image: SlideImage, window: Window) -> RGB:
    return image.reader.read(window)


@lru_cache(CACHED_PATCHES)
def _read_codes(truth: Truth, window: Window) -> Codes:
    return truth.codes(window)


def _grow_to_full_size(cell: Window, grid: Window, size: int) -> Window:
    """Grow a sliver at the slide's right or lower edge back into the slide."""
    width = min(size, grid.width)
    height = min(size, grid.height)
    return cell.part(cell.width - width, cell.height - height, width, height)
