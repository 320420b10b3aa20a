"""Which crops the network sees."""

import math

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from training.methods.data import Dataset, Example
from training.methods.truth import BACKGROUND, FIRST_CLASS, REJECTED, Codes, to_targets
from training.methods.unet.augmentation import augment
from training.methods.unet.patches import Patches
from training.methods.unet.recipes import Recipe

Weights = NDArray[np.float64]

PAPER_TARGET_SHARE = 0.025
PAPER_LARGE_CLASSES = 3
# How the balanced sampler divides its crops; a share with nothing to draw from goes to the others.
TARGET_SHARE, LOOK_ALIKE_SHARE, BACKGROUND_SHARE, HARD_SHARE = 0.35, 0.25, 0.4, 0.2
HARD_SPOTS = 64
# A continued round gives each new correction this share of its crops, up to a limit. The rest rehearse the old ones.
SHARE_OF_A_CORRECTION, CORRECTIONS_SHARE = 0.1, 0.35
# So that the time for reading patches does not grow with the project.
CORRECTIONS, REHEARSED_PATCHES = 96, 192


def paper_weights(counts: NDArray[np.int64], is_target: NDArray[np.bool_]) -> Weights:
    """The chance of each patch: the three largest classes thinned, then targets raised to 2.5% of known pixels."""
    weights = np.ones(len(counts))
    with_target = counts[:, is_target].any(axis=1)
    totals = np.where(is_target, 0, counts.sum(axis=0))
    largest = np.argsort(-totals)[: np.count_nonzero(totals)]
    if len(largest) > PAPER_LARGE_CLASSES:
        for code in largest[:PAPER_LARGE_CLASSES]:
            dominated = (counts.argmax(axis=1) == code) & ~with_target
            weights[dominated] = totals[largest[PAPER_LARGE_CLASSES]] / totals[code]

    surplus = counts[:, is_target].sum(axis=1) - PAPER_TARGET_SHARE * counts.sum(axis=1)
    # Repeating a patch that itself holds under 2.5% could never get there, so such patches go up only as a last resort.
    rich = surplus > 0
    if weights @ surplus < 0 and rich.any():
        weights[rich] *= -(weights[~rich] @ surplus[~rich]) / (weights[rich] @ surplus[rich])
    elif not rich.any() and with_target.any():
        weights[with_target] *= max(1.0, weights[~with_target].sum() / weights[with_target].sum())
    return weights / weights.sum()


class Sampler:
    def __init__(self, patches: Patches, data: Dataset, recipe: Recipe, rng: np.random.Generator) -> None:
        self.patches, self.data, self.recipe, self.rng = patches, data, recipe, rng
        counts = patches.counts
        is_target = to_targets(np.arange(counts.shape[1], dtype=np.int16), data) > 0
        self._paper_weights = paper_weights(counts, is_target)
        # The root keeps one crowded patch from outweighing the many with a single hypha.
        self._by_code = np.sqrt(counts) / np.sqrt(counts).sum(axis=0).clip(min=1)
        present = counts.sum(axis=0) > 0
        codes = np.arange(len(present))
        look_alike = ~is_target & ((codes == REJECTED) | (codes >= FIRST_CLASS))
        groups = ((is_target, TARGET_SHARE), (look_alike, LOOK_ALIKE_SHARE), (codes == BACKGROUND, BACKGROUND_SHARE))
        shares = np.sum(
            [(group & present) * share / max(1, (group & present).sum()) for group, share in groups], axis=0
        )
        self._code_shares = shares / shares.sum()
        self._corrections = self._find_corrections() if recipe.generation else []
        if recipe.generation:
            self._by_code = self._rehearsed()
        self._hard: list[tuple[int, Weights]] = []
        self._last: list[tuple[int, Weights]] = []

    def batch(self) -> tuple[NDArray[np.uint8], Codes]:
        self._last = [self._place() for _ in range(self.recipe.batch)]
        crops = [augment(*self.patches.load(patch), centre, self.recipe, self.rng) for patch, centre in self._last]
        return np.stack([image for image, _ in crops]), to_targets(np.stack([codes for _, codes in crops]), self.data)

    def note_errors(self, wrong_pixels: NDArray[np.int64]) -> None:
        """Remember where the last batch went most wrong, to come back there."""
        if wrong_pixels.any():
            self._hard = [*self._hard[-HARD_SPOTS:], self._last[int(wrong_pixels.argmax())]]

    def _find_corrections(self) -> list[tuple[int, Weights]]:
        """Patches where something has changed, each with the corners of the change in its own pixels."""
        found = []
        for example, indices in self.patches.of_example.items():
            if (changes := self._places_of(example)) and indices:
                boxes = shapely.STRtree([self.patches.window(index).box for index in indices])
                pairs = self.rng.permutation(boxes.query(np.array(changes), "intersects").T)
                for change, place in pairs[np.unique(pairs[:, 0], return_index=True)[1]]:
                    window = self.patches.window(indices[place])
                    corners = np.reshape(changes[change].intersection(window.box.buffer(0.01)).bounds, (2, 2))
                    found.append((indices[place], (corners - (window.x, window.y)) / window.scale))
        return [found[index] for index in self.rng.permutation(len(found))[:CORRECTIONS]]

    def _places_of(self, example: Example) -> list[BaseGeometry]:
        """A reviewed square and the outlines in it are one correction, or crowded squares would outweigh empty ones."""
        crop_area = (self.recipe.crop_px * self.recipe.scale(example.image)) ** 2
        changes = example.load_changes()
        small = shapely.STRtree([each for each in changes if each.area <= crop_area])
        return [
            each
            for each in changes
            if not any(other.area > each.area for other in small.geometries[small.query(each.centroid, "within")])
        ]

    def _rehearsed(self) -> Weights:
        """The chances of the patches, kept to a sample of them that has every class."""
        chances = np.zeros_like(self._by_code)
        for code in np.flatnonzero(self._code_shares):
            full, count = self._by_code[:, code], math.ceil(REHEARSED_PATCHES * self._code_shares[code])
            chances[:, code] = full if np.count_nonzero(full) <= count else self.rng.multinomial(count, full) / count
        return chances

    def _place(self) -> tuple[int, Weights]:
        rng = self.rng
        if self.recipe.sampling == "paper":
            patch = int(rng.choice(len(self.patches), p=self._paper_weights))
            size = np.array(self.patches.load(patch)[1].shape[::-1])
            return patch, size / 2 + rng.uniform(-0.5, 0.5, 2) * (self.recipe.patch_px - self.recipe.crop_px)
        if self._hard and rng.random() < HARD_SHARE:
            return self._hard.pop(int(rng.integers(len(self._hard))))
        if self._corrections and rng.random() < min(CORRECTIONS_SHARE, SHARE_OF_A_CORRECTION * len(self._corrections)):
            patch, (low, high) = self._corrections[rng.integers(len(self._corrections))]
            return patch, rng.uniform(low, high) + rng.uniform(-0.25, 0.25, 2) * self.recipe.crop_px
        code = rng.choice(len(self._code_shares), p=self._code_shares)
        patch = int(rng.choice(len(self.patches), p=self._by_code[:, code]))
        codes = self.patches.load(patch)[1]
        y, x = divmod(int(rng.choice(np.flatnonzero(codes == code))), codes.shape[1])
        return patch, np.array([x, y]) + rng.uniform(-0.35, 0.35, 2) * self.recipe.crop_px
