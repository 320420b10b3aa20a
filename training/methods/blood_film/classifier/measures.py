"""The paper's measures of an object: its shape and, in each channel, its intensity, moments and texture."""

import cv2
import numpy as np
from numpy.typing import NDArray

from coverslip.imaging.colour import RGB
from training.methods.arrays import Mask
from training.methods.blood_film.classifier import texture

CHANNELS = ("red", "green", "blue")
QUANTILES = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)
TEXTURE_DISTANCES = (1, 2)
SHAPE_NAMES = ("area", "perimeter", "mean radius", "radius SD", "least radius", "greatest radius")
MOMENT_NAMES = ("major axis", "eccentricity", "orientation")


def _measure_names() -> tuple[str, ...]:
    names = [*SHAPE_NAMES, *MOMENT_NAMES]
    for channel in CHANNELS:
        names += [f"{channel}: mean intensity", f"{channel}: intensity SD"]
        names += [f"{channel}: intensity at {quantile:.0%}" for quantile in QUANTILES]
        names += [f"{channel}: weighted {name}" for name in MOMENT_NAMES]
        for distance in TEXTURE_DISTANCES:
            names += [f"{channel}: {name} at {distance} px" for name in texture.NAMES]
    return tuple(names)


NAMES = _measure_names()


def channel_columns(channel: str) -> list[int]:
    """The columns of the shape's measures and of one channel's."""
    columns = []
    for column, name in enumerate(NAMES):
        if name in SHAPE_NAMES or name in MOMENT_NAMES or name.startswith(channel):
            columns.append(column)
    return columns


def shape(mask: Mask) -> list[float]:
    """The values of `SHAPE_NAMES`. The perimeter counts the outer edge's pixels, and radii run from their centre."""
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    edge = np.concatenate(contours)[:, 0]
    dx, dy = (edge - edge.mean(axis=0)).T
    radii = np.hypot(dx, dy)
    return np.array([mask.sum(), len(edge), radii.mean(), radii.std(), radii.min(), radii.max()], float).tolist()


def moments(weights: NDArray[np.floating]) -> list[float]:
    """The values of `MOMENT_NAMES` for the ellipse with the same second moments. Its angle runs from x towards y."""
    image_moments = cv2.moments(weights.astype(np.float32))
    mass = image_moments["m00"] or 1
    xx = image_moments["mu20"] / mass
    xy = image_moments["mu11"] / mass
    yy = image_moments["mu02"] / mass
    minor, major = np.linalg.eigvalsh([[xx, xy], [xy, yy]]).clip(min=0)
    eccentricity = (1 - minor / major) ** 0.5 if major else 0.0
    orientation = float(np.arctan2(2 * xy, xx - yy) / 2)
    return [4 * major**0.5, eccentricity, orientation]


def measure_object(pixels: RGB, mask: Mask) -> NDArray[np.float32]:
    """The values of `NAMES`. The mask must not be empty."""
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    box = np.s_[top : top + height, left : left + width]
    pixels = pixels[box]
    mask = mask[box]
    values = [*shape(mask), *moments(mask.astype(np.float32))]
    for channel in pixels.transpose(2, 0, 1):
        intensities = channel[mask] / 255
        values += [intensities.mean(), intensities.std(), *np.quantile(intensities, QUANTILES)]
        values += moments(channel * mask / 255)
        levels = channel // (256 // texture.LEVELS)
        for distance in TEXTURE_DISTANCES:
            values += texture.haralick(texture.cooccurrence(levels, mask, distance))
    return np.array(values, np.float32)
