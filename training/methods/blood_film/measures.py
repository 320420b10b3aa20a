"""The paper's features of an object: its shape and, in each channel, its intensity, moments and texture."""

import cv2
import numpy as np
from numpy.typing import NDArray

from coverslip.imaging.reader import RGB
from training.methods.arrays import Mask
from training.methods.blood_film import texture

CHANNELS = ("red", "green", "blue")
QUANTILES, DISTANCES = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99), (1, 2)
SHAPE = ("area", "perimeter", "mean radius", "radius SD", "least radius", "greatest radius")
MOMENTS = ("major axis", "eccentricity", "orientation")
OF_A_CHANNEL = (
    "mean intensity",
    "intensity SD",
    *(f"intensity at {quantile:.0%}" for quantile in QUANTILES),
    *(f"weighted {name}" for name in MOMENTS),
    *(f"{name} at {distance} px" for distance in DISTANCES for name in texture.NAMES),
)
NAMES = (*SHAPE, *MOMENTS, *(f"{channel}: {name}" for channel in CHANNELS for name in OF_A_CHANNEL))


def shape(mask: Mask) -> list[float]:
    """The perimeter is the number of pixels on the outer edge, and radii run from their centre to each."""
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    edge = np.concatenate(contours)[:, 0]
    radii = np.hypot(*(edge - edge.mean(axis=0)).T)
    return [float(each) for each in (mask.sum(), len(edge), radii.mean(), radii.std(), radii.min(), radii.max())]


def moments(weights: NDArray[np.floating]) -> list[float]:
    """Of the ellipse with the same second moments. Its orientation runs from the x axis towards y."""
    found = cv2.moments(weights.astype(np.float32))
    xx, xy, yy = (found[name] / (found["m00"] or 1) for name in ("mu20", "mu11", "mu02"))
    minor, major = np.linalg.eigvalsh([[xx, xy], [xy, yy]]).clip(min=0)
    return [4 * major**0.5, (1 - minor / major) ** 0.5 if major else 0.0, float(np.arctan2(2 * xy, xx - yy) / 2)]


def measure(pixels: RGB, mask: Mask) -> NDArray[np.float32]:
    """In the order of `NAMES`. The mask must not be empty."""
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    pixels, mask = pixels[top : top + height, left : left + width], mask[top : top + height, left : left + width]
    values = [*shape(mask), *moments(mask.astype(np.float32))]
    for channel in pixels.transpose(2, 0, 1):
        inside = channel[mask] / 255
        values += [inside.mean(), inside.std(), *np.quantile(inside, QUANTILES), *moments(channel * mask / 255)]
        for distance in DISTANCES:
            values += texture.haralick(texture.cooccurrence(channel // (256 // texture.LEVELS), mask, distance))
    return np.array(values, np.float32)
