"""How the U-Net's training crops are varied."""

import cv2
import numpy as np
from numpy.typing import NDArray

from coverslip.imaging.colour import RGB
from training.methods.dense.augmentation import random_transform, restain, warp
from training.methods.truth import Codes
from training.methods.unet.recipes import Recipe

MAX_ZOOM = 1.2
BLUR_CHANCE = 0.2
OVERSTAIN_CHANCE = 0.4
OVERSTAIN_DENSITY = 1.8
OVERSTAIN_CONTRAST = 4.0
SURROUNDINGS_PX = 21


def augment(
    image: RGB, codes: Codes, centre: NDArray[np.float64], recipe: Recipe, rng: np.random.Generator
) -> tuple[RGB, Codes]:
    """A rotated and recoloured crop around `centre`, with its labels."""
    if recipe.as_published:  # the paper neither mirrors nor zooms
        matrix = random_transform(centre, recipe.crop_px, rng)
    else:
        matrix = random_transform(centre, recipe.crop_px, rng, max_zoom=MAX_ZOOM)
    crop = warp(image, matrix, recipe.crop_px, cv2.INTER_LINEAR)
    labels = warp(codes, matrix, recipe.crop_px, cv2.INTER_NEAREST)
    if recipe.as_published:
        return restain(crop, rng), labels
    if rng.random() < BLUR_CHANCE:
        crop = cv2.GaussianBlur(crop, (0, 0), rng.uniform(0.4, 1.0))
    crop = restain(crop, rng)
    if rng.random() < OVERSTAIN_CHANCE:
        crop = _overstain(crop, rng)
    return crop, labels


def _overstain(image: RGB, rng: np.random.Generator) -> RGB:
    """Turns faint fibres into dark look-alikes, which early annotations lack, so that shape has to decide."""
    density = -np.log((image.astype(np.float32) + 1) / 256)
    local_mean = cv2.blur(density, (SURROUNDINGS_PX, SURROUNDINGS_PX))
    density_gain = rng.uniform(1, OVERSTAIN_DENSITY)
    contrast_gain = rng.uniform(1, OVERSTAIN_CONTRAST)
    overstained = local_mean * density_gain + (density - local_mean) * contrast_gain
    return np.asarray((256 * np.exp(-overstained) - 1).clip(0, 255), np.uint8)
