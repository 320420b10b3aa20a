"""A slide's index: a bounded number of its places, each with a short vector for what it looks like."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from coverslip.imaging.display import display_for
from coverslip.slides.models import Slide
from coverslip.storage.checksums import CACHE_FOLDER
from coverslip.storage.files import remove_file
from training.assist.similar.levels import scale_at
from training.methods.arrays import Features, Values, load_sealed_arrays, save_arrays

WEIGHTS = "convnext_atto.d2_in1k"
FORMAT = 1  # raise it with any change to how the vectors are computed
DIMENSIONS = 128
MAX_PLACES = 32_768


@dataclass(frozen=True)
class SlideIndex:
    """`centres` are in level-0 pixels. A place's vector is its row of `codes` times its `step`."""

    centres: Values
    codes: Values
    steps: Values
    regions_done: int

    @classmethod
    def empty(cls) -> "SlideIndex":
        return cls(np.empty((0, 2), np.float32), np.empty((0, DIMENSIONS), np.int8), np.empty(0, np.float32), 0)

    def with_region(self, centres: Values, vectors: Features) -> "SlideIndex":
        steps = np.maximum(np.abs(vectors).max(axis=1), 1e-6) / 127
        codes = np.rint(vectors / steps[:, None]).astype(np.int8)
        return SlideIndex(
            np.concatenate([self.centres, centres], dtype=np.float32),
            np.concatenate([self.codes, codes]),
            np.concatenate([self.steps, steps], dtype=np.float32),
            self.regions_done + 1,
        )

    def products(self, weights: Values) -> Values:
        """Of each place's vector with the weights. Unlike `@`, einsum makes no copy of the codes as floats."""
        return np.einsum("ij,j->i", self.codes, weights) * self.steps

    def vectors(self, rows: Values | slice) -> Features:
        return self.codes[rows] * self.steps[rows, None]


class IndexFile:
    """Where a slide's index of one level is kept. Other windows, or another pixel size, need another file."""

    def __init__(self, slide: Slide, level: int) -> None:
        display = display_for(slide.channels, slide.project.windows) if slide.channels else ()
        inputs = repr((FORMAT, WEIGHTS, scale_at(slide, level), display))
        name = hashlib.sha256(inputs.encode()).hexdigest()[:16]
        self._folder = slide.folder / CACHE_FOLDER / "similar" / str(level)
        self._complete = self._folder / f"{name}.safetensors"
        self._partial = self._folder / f"{name}.partial.safetensors"

    @property
    def is_complete(self) -> bool:
        return self._complete.exists()

    def load(self) -> SlideIndex:
        """As much as there is. A damaged file is deleted, so that it is made again."""
        for path in (self._complete, self._partial):
            arrays = load_sealed_arrays(path)
            if arrays:
                return SlideIndex(arrays["centres"], arrays["codes"], arrays["steps"], int(arrays["regions_done"][0]))
            if path.exists() and not load_sealed_arrays(path):  # it may have been written just now
                remove_file(path)
        return SlideIndex.empty()

    def save(self, index: SlideIndex, *, complete: bool) -> None:
        path = self._complete if complete else self._partial
        save_arrays(path, vars(index) | {"regions_done": np.array([index.regions_done])})
        self._remove_all_but(path)

    def _remove_all_but(self, kept: Path) -> None:
        for path in self._folder.glob("[!.]*"):
            if path != kept:
                remove_file(path)
