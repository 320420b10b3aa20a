"""Choosing the crops that the network is trained on."""

import math
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from training.methods.arrays import Mask
from training.methods.data import Dataset, Example
from training.methods.dense.patches import Patches
from training.methods.truth import BACKGROUND, FIRST_CLASS, REJECTED, Codes, to_targets
from training.methods.unet.augmentation import augment
from training.methods.unet.further import FurtherLabels
from training.methods.unet.recipes import Recipe

Weights = NDArray[np.float64]

PAPER_TARGET_SHARE = 0.025
PAPER_LARGE_CLASSES = 3
# How the balanced sampler divides its crops; a share with nothing to draw from goes to the others.
TARGET_SHARE = 0.35
LOOK_ALIKE_SHARE = 0.25
BACKGROUND_SHARE = 0.4
# This share of the crops goes back to where recent batches had the most false calls.
HARD_SHARE = 0.2
HARD_SPOTS = 64
# A continued round gives each new correction this share of its crops, up to a limit. The rest rehearse the old ones.
SHARE_OF_A_CORRECTION = 0.1
CORRECTIONS_SHARE = 0.35
# These keep the time for reading patches from growing with the project.
MOST_CORRECTIONS = 96
REHEARSED_PATCHES = 192


class CropPosition(NamedTuple):
    """A patch's index, and the crop's centre (x, y) in the patch's pixels."""

    patch: int
    centre: NDArray[np.float64]


class Correction(NamedTuple):
    """A patch's index, and the corners (x, y) of a change in the patch's pixels."""

    patch: int
    top_left: NDArray[np.float64]
    bottom_right: NDArray[np.float64]


class Batch(NamedTuple):
    """The crops' pixels, their target numbers and, if there are further classes, the numbers of those."""

    images: NDArray[np.uint8]
    targets: Codes
    further: Codes | None


def paper_weights(counts: NDArray[np.int64], is_target: Mask) -> Weights:
    """The chance of each patch: the three largest classes thinned, then targets raised to 2.5% of known pixels."""
    has_target = counts[:, is_target].sum(axis=1) > 0
    weights = _thin_large_classes(counts, is_target, has_target)
    surplus = counts[:, is_target].sum(axis=1) - PAPER_TARGET_SHARE * counts.sum(axis=1)
    # Repeating a patch that itself holds under 2.5% could never get there, so such patches go up only as a last resort.
    rich = surplus > 0
    if weights @ surplus < 0 and rich.any():
        shortfall = -(weights[~rich] @ surplus[~rich])
        weights[rich] *= shortfall / (weights[rich] @ surplus[rich])
    elif not rich.any() and has_target.any():
        weights[has_target] *= max(1.0, weights[~has_target].sum() / weights[has_target].sum())
    return weights / weights.sum()


def _thin_large_classes(counts: NDArray[np.int64], is_target: Mask, has_target: Mask) -> Weights:
    """A weight for each patch that makes the three largest classes as frequent as the fourth."""
    weights = np.ones(len(counts))
    totals = np.where(is_target, 0, counts.sum(axis=0))
    largest = np.argsort(-totals)[: np.count_nonzero(totals)]
    if len(largest) > PAPER_LARGE_CLASSES:
        for code in largest[:PAPER_LARGE_CLASSES]:
            dominated = (counts.argmax(axis=1) == code) & ~has_target
            weights[dominated] = totals[largest[PAPER_LARGE_CLASSES]] / totals[code]
    return weights


def _balanced_code_shares(counts: NDArray[np.int64], is_target: Mask) -> Weights:
    """The share of the crops that are centred on each code."""
    present = counts.sum(axis=0) > 0
    codes = np.arange(len(present))
    is_look_alike = ~is_target & ((codes == REJECTED) | (codes >= FIRST_CLASS))
    groups = ((is_target, TARGET_SHARE), (is_look_alike, LOOK_ALIKE_SHARE), (codes == BACKGROUND, BACKGROUND_SHARE))
    shares = np.zeros(len(codes))
    for in_group, group_share in groups:
        members = in_group & present
        shares[members] = group_share / max(1, members.sum())
    return shares / shares.sum()


class Sampler:
    """Draws batches of augmented crops, as published or balanced."""

    def __init__(self, patches: Patches, data: Dataset, recipe: Recipe, rng: np.random.Generator) -> None:
        self.patches = patches
        self.data = data
        self.recipe = recipe
        self.rng = rng
        self._further_labels = FurtherLabels(patches, data) if recipe.further else None
        self._paper_weights = paper_weights(patches.counts, patches.is_target_code)
        self._code_shares = _balanced_code_shares(patches.counts, patches.is_target_code)
        # The root keeps one crowded patch from outweighing the many with a single hypha.
        roots = np.sqrt(patches.counts)
        self._patch_chances = roots / roots.sum(axis=0).clip(min=1)  # (patch, code)
        self._corrections: list[Correction] = []
        if recipe.generation:
            self._corrections = self._find_corrections()
            self._patch_chances = self._rehearsal_chances()
        self._hard_spots: list[CropPosition] = []
        self._last_batch: list[CropPosition] = []

    def batch(self) -> Batch:
        self._last_batch = [self._draw_position() for _ in range(self.recipe.batch)]
        images = []
        labels = []
        for position in self._last_batch:
            pixels, codes = self.patches.load(position.patch)
            if self._further_labels:
                codes = np.dstack([codes, self._further_labels.of_patch(position.patch)])
            crop, crop_codes = augment(pixels, codes, position.centre, self.recipe, self.rng)
            images.append(crop)
            labels.append(crop_codes)
        layers = np.stack(labels)
        if self._further_labels:
            return Batch(np.stack(images), to_targets(layers[..., 0], self.data), layers[..., 1])
        return Batch(np.stack(images), to_targets(layers, self.data), None)

    def note_errors(self, wrong_pixels: NDArray[np.int64]) -> None:
        """Remember the last batch's crop with the most wrong pixels, to come back there."""
        if wrong_pixels.any():
            worst = self._last_batch[int(wrong_pixels.argmax())]
            self._hard_spots = [*self._hard_spots[-HARD_SPOTS:], worst]

    def _draw_position(self) -> CropPosition:
        if self.recipe.as_published:
            return self._draw_as_published()
        if self._hard_spots and self.rng.random() < HARD_SHARE:
            return self._hard_spots.pop(int(self.rng.integers(len(self._hard_spots))))
        corrections_share = min(CORRECTIONS_SHARE, SHARE_OF_A_CORRECTION * len(self._corrections))
        if self._corrections and self.rng.random() < corrections_share:
            return self._draw_on_correction()
        return self._draw_balanced()

    def _draw_as_published(self) -> CropPosition:
        patch = int(self.rng.choice(len(self.patches), p=self._paper_weights))
        window = self.patches.window(patch)
        middle = np.array([window.width, window.height]) / 2
        shift = self.rng.uniform(-0.5, 0.5, 2) * (self.recipe.patch_px - self.recipe.crop_px)
        return CropPosition(patch, middle + shift)

    def _draw_on_correction(self) -> CropPosition:
        correction = self._corrections[self.rng.integers(len(self._corrections))]
        point = self.rng.uniform(correction.top_left, correction.bottom_right)
        shift = self.rng.uniform(-0.25, 0.25, 2) * self.recipe.crop_px
        return CropPosition(correction.patch, point + shift)

    def _draw_balanced(self) -> CropPosition:
        """A code, then a patch that has it, then a place near one of its pixels."""
        code = self.rng.choice(len(self._code_shares), p=self._code_shares)
        patch = int(self.rng.choice(len(self.patches), p=self._patch_chances[:, code]))
        _, codes = self.patches.load(patch)
        pixel = int(self.rng.choice(np.flatnonzero(codes == code)))
        y, x = divmod(pixel, codes.shape[1])
        shift = self.rng.uniform(-0.35, 0.35, 2) * self.recipe.crop_px
        return CropPosition(patch, np.array([x, y]) + shift)

    def _find_corrections(self) -> list[Correction]:
        """A random sample of the changes since the version that this round continues from."""
        corrections = []
        for example, indices in self.patches.by_example.items():
            changes = self._distinct_changes(example)
            if changes and indices:
                corrections += self._locate_changes(changes, indices)
        chosen = self.rng.permutation(len(corrections))[:MOST_CORRECTIONS]
        return [corrections[index] for index in chosen]

    def _distinct_changes(self, example: Example) -> list[BaseGeometry]:
        """A reviewed square and the outlines in it are one change, or crowded squares would outweigh empty ones."""
        crop_area = (self.recipe.crop_px * self.recipe.scale(example.image)) ** 2
        changes = example.load_changes()
        small = shapely.STRtree([change for change in changes if change.area <= crop_area])

        def lies_in_another(change: BaseGeometry) -> bool:
            around = small.geometries[small.query(change.centroid, "within")]
            return any(other.area > change.area for other in around)

        return [change for change in changes if not lies_in_another(change)]

    def _locate_changes(self, changes: list[BaseGeometry], indices: range) -> list[Correction]:
        """Each change in one of the patches that it touches, chosen at random."""
        boxes = shapely.STRtree([self.patches.window(index).box for index in indices])
        pairs = self.rng.permutation(boxes.query(np.array(changes), "intersects").T)
        _, first_of_each_change = np.unique(pairs[:, 0], return_index=True)
        corrections = []
        for change, box in pairs[first_of_each_change]:
            window = self.patches.window(indices[box])
            bounds_level0 = changes[change].intersection(window.box.buffer(0.01)).bounds
            top_left, bottom_right = (np.reshape(bounds_level0, (2, 2)) - (window.x, window.y)) / window.scale
            corrections.append(Correction(indices[box], top_left, bottom_right))
        return corrections

    def _rehearsal_chances(self) -> Weights:
        """The chances (patch, code), limited to a sample of the patches that has every class."""
        chances = np.zeros_like(self._patch_chances)
        for code in np.flatnonzero(self._code_shares):
            code_chances = self._patch_chances[:, code]
            most_patches = math.ceil(REHEARSED_PATCHES * self._code_shares[code])
            if np.count_nonzero(code_chances) > most_patches:
                code_chances = self.rng.multinomial(most_patches, code_chances) / most_patches
            chances[:, code] = code_chances
        return chances
