"""Random changes of a training crop's position, angle and colour."""

import cv2
import numpy as np
from numpy.typing import NDArray

from coverslip.imaging.colour import RGB
from training.methods.arrays import Values
from training.methods.truth import Codes
from training.methods.unet.recipes import Recipe

MAX_ZOOM = 1.2
STAIN_STRENGTH = 0.25
STAIN_TINT = 0.12
LAMP = 0.06
BLUR_CHANCE = 0.2
OVERSTAIN_CHANCE = 0.4
OVERSTAIN_DENSITY = 1.8
OVERSTAIN_CONTRAST = 4.0
SURROUNDINGS_PX = 21
LEVELS = np.arange(256)[:, None] / 255


def augment(
    image: RGB, codes: Codes, centre: NDArray[np.float64], recipe: Recipe, rng: np.random.Generator
) -> tuple[RGB, Codes]:
    """A rotated and recoloured crop around `centre`, with its labels."""
    matrix = _random_transform(centre, recipe, rng)
    crop = _warp(image, matrix, recipe.crop_px, cv2.INTER_LINEAR)
    labels = _warp(codes, matrix, recipe.crop_px, cv2.INTER_NEAREST)
    if recipe.as_published:
        return _restain(crop, rng), labels
    if rng.random() < BLUR_CHANCE:
        crop = cv2.GaussianBlur(crop, (0, 0), rng.uniform(0.4, 1.0))
    crop = _restain(crop, rng)
    if rng.random() < OVERSTAIN_CHANCE:
        crop = _overstain(crop, rng)
    return crop, labels


def _random_transform(centre: NDArray[np.float64], recipe: Recipe, rng: np.random.Generator) -> Values:
    """The affine matrix from the crop's pixels to the patch's. The paper neither mirrors nor zooms."""
    angle = rng.uniform(0, 2 * np.pi)
    linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    if not recipe.as_published:
        mirror = rng.choice([-1, 1])
        zoom = MAX_ZOOM ** rng.uniform(-1, 1)
        linear = linear * [mirror, 1] * zoom
    crop_centre = np.full(2, (recipe.crop_px - 1) / 2)
    return np.column_stack([linear, centre - linear @ crop_centre])


def _warp(patch: Values, matrix: Values, side: int, interpolation: int) -> Values:
    """Past its edge, the patch is mirrored."""
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(patch, matrix, (side, side), flags=flags, borderMode=cv2.BORDER_REFLECT)


def _restain(image: RGB, rng: np.random.Generator) -> RGB:
    """A power of the transmitted light scales optical density, which is what more or less stain does."""
    density = np.exp(rng.uniform(-STAIN_STRENGTH, STAIN_STRENGTH) + rng.uniform(-STAIN_TINT, STAIN_TINT, 3))
    lamp = 1 + rng.uniform(-LAMP, LAMP) + rng.uniform(-LAMP, LAMP, 3) / 2
    table = (255 * lamp * LEVELS**density).clip(0, 255).round().astype(np.uint8)
    return np.asarray(cv2.LUT(image, table[:, None, :]), np.uint8)


def _overstain(image: RGB, rng: np.random.Generator) -> RGB:
    """Turns faint fibres into dark look-alikes, which early annotations lack, so that shape has to decide."""
    density = -np.log((image.astype(np.float32) + 1) / 256)
    local_mean = cv2.blur(density, (SURROUNDINGS_PX, SURROUNDINGS_PX))
    density_gain = rng.uniform(1, OVERSTAIN_DENSITY)
    contrast_gain = rng.uniform(1, OVERSTAIN_CONTRAST)
    overstained = local_mean * density_gain + (density - local_mean) * contrast_gain
    return np.asarray((256 * np.exp(-overstained) - 1).clip(0, 255), np.uint8)
