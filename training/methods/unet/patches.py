"""The annotated parts of slides, cut into patches at the working scale."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from coverslip.imaging.coordinates import Window
from coverslip.imaging.reader import RGB
from training.methods.data import Dataset, Example
from training.methods.truth import UNKNOWN, Codes, Truth, code_names
from training.methods.unet.recipes import Recipe

PLAIN_PATCHES_PER_SLIDE = 150
CACHE_BYTES = 2**30


class Patches:
    """`counts[patch, code]` is known up front; pixels are read when first asked for, and kept while there is room."""

    def __init__(
        self, examples: Sequence[Example], data: Dataset, recipe: Recipe, progress: Callable[[float], None]
    ) -> None:
        self._places: list[tuple[Truth, Window]] = []
        codes_in_all, counts = len(code_names(data)), []
        for done, example in enumerate(examples):
            truth, image = Truth(example, data), example.image
            grid = Window.covering(image.width, image.height, recipe.scale(image))
            for cell in truth.cells(grid, recipe.patch_px, most_plain=PLAIN_PATCHES_PER_SLIDE, seed=recipe.seed):
                progress(done / len(examples))
                window = _full_size(cell, grid, recipe.patch_px)
                codes = truth.codes(window)
                if (codes != UNKNOWN).any():
                    self._places.append((truth, window))
                    counts.append(np.bincount(codes[codes != UNKNOWN], minlength=codes_in_all))
        self.counts = np.array(counts, np.int64).reshape(-1, codes_in_all)
        self.load = lru_cache(CACHE_BYTES // (5 * recipe.patch_px**2))(self._load)

    def __len__(self) -> int:
        return len(self._places)

    def _load(self, index: int) -> tuple[RGB, Codes]:
        truth, window = self._places[index]
        return truth.example.image.reader.read(window), truth.codes(window)


def _full_size(cell: Window, grid: Window, size: int) -> Window:
    """Grow a sliver at the slide's right or lower edge back into the slide."""
    width, height = min(size, grid.width), min(size, grid.height)
    return cell.part(cell.width - width, cell.height - height, width, height)
