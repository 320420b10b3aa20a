"""Shift, rotation and colour changes."""

import cv2
import numpy as np
from numpy.typing import NDArray

from coverslip.imaging.reader import RGB
from training.methods.truth import Codes
from training.methods.unet.recipes import Recipe

MAX_ZOOM = 1.2
STAIN_STRENGTH, STAIN_TINT, LAMP = 0.25, 0.12, 0.06
BLUR_CHANCE = 0.2
OVERSTAIN_CHANCE, OVERSTAIN_DENSITY, OVERSTAIN_CONTRAST, SURROUNDINGS_PX = 0.4, 1.8, 4.0, 21
LEVELS = np.arange(256)[:, None] / 255


def augment(
    image: RGB, codes: Codes, centre: NDArray[np.float64], recipe: Recipe, rng: np.random.Generator
) -> tuple[RGB, Codes]:
    """A turned crop around `centre`. Past the patch's edge, picture and labels are mirrored together."""
    published = recipe.sampling == "paper"
    angle = rng.uniform(0, 2 * np.pi)
    linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    if not published:
        linear = linear * [rng.choice([-1, 1]), 1] * MAX_ZOOM ** rng.uniform(-1, 1)
    matrix = np.column_stack([linear, centre - linear @ np.full(2, (recipe.crop_px - 1) / 2)])
    size, inverse = (recipe.crop_px, recipe.crop_px), cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(image, matrix, size, flags=cv2.INTER_LINEAR | inverse, borderMode=cv2.BORDER_REFLECT)
    labels = cv2.warpAffine(codes, matrix, size, flags=cv2.INTER_NEAREST | inverse, borderMode=cv2.BORDER_REFLECT)
    if not published and rng.random() < BLUR_CHANCE:
        crop = cv2.GaussianBlur(crop, (0, 0), rng.uniform(0.4, 1.0))
    crop = _restain(np.asarray(crop, np.uint8), rng)
    if not published and rng.random() < OVERSTAIN_CHANCE:
        crop = _overstain(crop, rng)
    return crop, np.asarray(labels, np.int16)


def _restain(image: RGB, rng: np.random.Generator) -> RGB:
    """A power of the transmitted light scales optical density, which is what more or less stain does."""
    density = np.exp(rng.uniform(-STAIN_STRENGTH, STAIN_STRENGTH) + rng.uniform(-STAIN_TINT, STAIN_TINT, 3))
    lamp = 1 + rng.uniform(-LAMP, LAMP) + rng.uniform(-LAMP, LAMP, 3) / 2
    table = (255 * lamp * LEVELS**density).clip(0, 255).round().astype(np.uint8)
    return np.asarray(cv2.LUT(image, table[:, None, :]), np.uint8)


def _overstain(image: RGB, rng: np.random.Generator) -> RGB:
    """Turns faint fibres into dark look-alikes, which early annotations lack, so that shape has to decide."""
    density = -np.log((image.astype(np.float32) + 1) / 256)
    around = cv2.blur(density, (SURROUNDINGS_PX, SURROUNDINGS_PX))
    density = around * rng.uniform(1, OVERSTAIN_DENSITY) + (density - around) * rng.uniform(1, OVERSTAIN_CONTRAST)
    return np.asarray((256 * np.exp(-density) - 1).clip(0, 255), np.uint8)
