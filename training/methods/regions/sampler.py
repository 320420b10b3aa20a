"""Choosing the crops that the network is trained on."""

from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from coverslip.imaging.raster import rasterize
from training.methods.data import Dataset
from training.methods.dense.patches import Patches
from training.methods.regions.augmentation import Crop, blank_crop, cut_crop, join, vary_look
from training.methods.regions.recipes import Recipe
from training.methods.truth import BACKGROUND, UNKNOWN, Codes, to_targets

# The background gets at most this share of the crops, however much glass there is.
BACKGROUND_SHARE = 0.15
SHIFT = 0.3  # of a crop's side, from the pixel that it was drawn for
# A crop of which less than this share is known has only strokes, and may be joined with another.
SPARSE_SHARE = 0.5
JOIN_CHANCE = 0.6
BLANK_CHANCE = 0.08
# A continued round gives each new correction this share of its crops, up to a limit. The rest rehearse the old ones.
SHARE_OF_A_CORRECTION = 0.15
CORRECTIONS_SHARE = 0.4
MOST_CORRECTIONS = 64


class Spot(NamedTuple):
    """A patch's index, and the flat indices of some of its pixels."""

    patch: int
    pixels: NDArray[np.intp]


class Sampler:
    """Draws batches of varied crops. With `invents_glass`, some are partly blank, for slides that show no glass."""

    def __init__(
        self, patches: Patches, data: Dataset, recipe: Recipe, rng: np.random.Generator, *, invents_glass: bool
    ) -> None:
        self.patches = patches
        self.data = data
        self.recipe = recipe
        self.rng = rng
        self.invents_glass = invents_glass
        self._code_shares = code_shares(patches.counts)
        # The root keeps one large outline from outweighing many short strokes.
        roots = np.sqrt(patches.counts)
        self._patch_chances = roots / roots.sum(axis=0).clip(min=1)  # (patch, code)
        self._corrections = self._find_corrections() if recipe.generation else []

    def batch(self) -> Crop:
        """The crops' pixels, and their class numbers."""
        images = []
        labels = []
        for _ in range(self.recipe.batch):
            pixels, codes = self._mixed_crop()
            images.append(vary_look(pixels, self.recipe.variation, self.rng))
            labels.append(codes)
        return np.stack(images), to_targets(np.stack(labels), self.data)

    def _mixed_crop(self) -> Crop:
        crop = self._crop()
        if self.invents_glass and self.rng.random() < BLANK_CHANCE:
            return join(crop, blank_crop(self.recipe.crop_px, self.rng), self.rng)
        if _is_sparse(crop[1]) and self.rng.random() < JOIN_CHANCE:
            return join(crop, self._crop(), self.rng)
        return crop

    def _crop(self) -> Crop:
        spot = self._draw_spot()
        pixels, codes = self.patches.load(spot.patch)
        y, x = divmod(int(self.rng.choice(spot.pixels)), codes.shape[1])
        shift = self.rng.uniform(-SHIFT, SHIFT, 2) * self.recipe.crop_px
        return cut_crop(pixels, codes, np.array([x, y]) + shift, self.recipe, self.rng)

    def _draw_spot(self) -> Spot:
        if self.rng.random() < min(CORRECTIONS_SHARE, SHARE_OF_A_CORRECTION * len(self._corrections)):
            return self._corrections[self.rng.integers(len(self._corrections))]
        code = self.rng.choice(len(self._code_shares), p=self._code_shares)
        patch = int(self.rng.choice(len(self.patches), p=self._patch_chances[:, code]))
        _, codes = self.patches.load(patch)
        return Spot(patch, np.flatnonzero(codes == code))

    def _find_corrections(self) -> list[Spot]:
        """The known pixels under a random sample of the changes since the version that this round continues from."""
        touching: list[tuple[BaseGeometry, NDArray[np.intp]]] = []
        for example, indices in self.patches.by_example.items():
            boxes = shapely.STRtree([self.patches.window(index).box for index in indices])
            for change in example.load_changes():
                touched = indices.start + boxes.query(change, "intersects")
                if len(touched):
                    touching.append((change, touched))
        spots = []
        for index in self.rng.permutation(len(touching))[:MOST_CORRECTIONS]:
            change, touched = touching[index]
            spots.append(self._known_under(change, int(self.rng.choice(touched))))
        return [spot for spot in spots if len(spot.pixels)]

    def _known_under(self, change: BaseGeometry, patch: int) -> Spot:
        window = self.patches.window(patch)
        _, codes = self.patches.load(patch)
        under = np.zeros(codes.shape, np.bool_)
        area, inside = rasterize(change.buffer(window.scale), window)
        under[area] = inside
        return Spot(patch, np.flatnonzero(under & (codes != UNKNOWN)))


def code_shares(counts: NDArray[np.int64]) -> NDArray[np.float64]:
    """The share of the crops that are drawn for each code. By the root of its area, a rare class is seen often."""
    weights = np.sqrt(counts.sum(axis=0))
    others = weights.sum() - weights[BACKGROUND]
    weights[BACKGROUND] = min(weights[BACKGROUND], others * BACKGROUND_SHARE / (1 - BACKGROUND_SHARE))
    return np.asarray(weights / weights.sum())


def _is_sparse(codes: Codes) -> bool:
    return bool((codes != UNKNOWN).mean() < SPARSE_SHARE)
