"""Random changes of a training crop's position, angle and stain."""

import cv2
import numpy as np
from numpy.typing import NDArray

from coverslip.imaging.colour import RGB
from training.methods.arrays import Values

STAIN_STRENGTH = 0.25
STAIN_TINT = 0.12
LAMP = 0.06
LEVELS = np.arange(256)[:, None] / 255


def random_transform(
    centre: NDArray[np.float64], crop_px: int, rng: np.random.Generator, max_zoom: float | None = None
) -> Values:
    """The matrix from the crop's pixels to the patch's. It turns and, with `max_zoom`, mirrors and zooms."""
    angle = rng.uniform(0, 2 * np.pi)
    linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    if max_zoom:
        mirror = rng.choice([-1, 1])
        zoom = max_zoom ** rng.uniform(-1, 1)
        linear = linear * [mirror, 1] * zoom
    crop_centre = np.full(2, (crop_px - 1) / 2)
    return np.column_stack([linear, centre - linear @ crop_centre])


def warp(patch: Values, matrix: Values, side: int, interpolation: int) -> Values:
    """Past its edge, the patch is mirrored."""
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(patch, matrix, (side, side), flags=flags, borderMode=cv2.BORDER_REFLECT)


def restain(image: RGB, rng: np.random.Generator) -> RGB:
    """A power of the transmitted light scales optical density, which is what more or less stain does."""
    density = np.exp(rng.uniform(-STAIN_STRENGTH, STAIN_STRENGTH) + rng.uniform(-STAIN_TINT, STAIN_TINT, 3))
    lamp = 1 + rng.uniform(-LAMP, LAMP) + rng.uniform(-LAMP, LAMP, 3) / 2
    table = (255 * lamp * LEVELS**density).clip(0, 255).round().astype(np.uint8)
    return np.asarray(cv2.LUT(image, table[:, None, :]), np.uint8)
