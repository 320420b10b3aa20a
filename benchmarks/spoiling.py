"""Synthetic faults for positive microscope images, to check that a spoilt positive is never called plain negative.

A spoiler takes an image, the mask of its pathogens (at least one pixel) and a random generator, and leaves the first
two unchanged. Do not tune a quality check on the ranges here: the benchmark would then say nothing about other faults.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import permutations

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt

from coverslip.imaging.colour import RGB

Mask = NDArray[np.bool_]
Floats = NDArray[np.float32]

GAMMA = 2.2
INK_COLOURS = {
    "black": (32, 30, 36),
    "blue": (28, 58, 158),
    "green": (24, 122, 84),
    "red": (196, 36, 48),
}
SWAPPED_ORDERS = [order for order in permutations(range(3)) if order != (0, 1, 2)]


@dataclass(frozen=True)
class Spoilt:
    """A spoilt image. `mpp_factor` is the pixel size declared for it, over the true pixel size of the original."""

    pixels: RGB
    mpp_factor: float = 1.0


def ink_pathogens(pixels: RGB, mask: Mask, rng: np.random.Generator) -> Spoilt:
    """Marks of one pen, from translucent to opaque, over every pathogen."""
    colours = list(INK_COLOURS.values())
    colour = np.clip(colours[rng.integers(len(colours))] + rng.normal(0, 10, 3), 8, 245) / 255
    thickness = _log_uniform(rng, 0.25, 1.3)
    opacity = min(1.0, thickness * rng.uniform(0.0, 1.3))
    coverage = np.zeros(mask.shape, np.float32)
    for pathogen in _pathogens(mask):
        margin_px = max(3.0, _thickness_px(pathogen) * rng.uniform(0.2, 0.7))
        edge_px = margin_px * rng.uniform(0.3, 1.0)
        coverage = np.maximum(coverage, _cover(pathogen, margin_px, edge_px))
    unevenness = 1 + rng.uniform(0.03, 0.15) * _smooth_noise(mask, rng)
    transmission = colour ** (thickness * unevenness[..., np.newaxis])
    # Dye filters the light from the tissue, whereas pigment hides the tissue.
    behind_ink = (1 - opacity) * pixels + opacity * 255
    inked = _with_noise(behind_ink * transmission, rng)
    return Spoilt(_to_rgb(_blend(pixels, inked, coverage)))


def blur_pathogens(pixels: RGB, mask: Mask, rng: np.random.Generator) -> Spoilt:
    """Local defocus over every pathogen, with a soft or a hard edge."""
    strength = rng.uniform(0.6, 1.2)
    has_soft_edge = rng.random() < 0.5
    spoilt = np.asarray(pixels, np.float32)
    for pathogen in _pathogens(mask):
        thickness_px = _thickness_px(pathogen)
        # A thin hypha fades at a radius far below its length, but a compact one needs a radius near its width.
        hiding_radius_px = max(8.0, 0.25 * _extent_px(pathogen), 1.5 * thickness_px)
        radius_px = strength * hiding_radius_px
        margin_px = max(4.0, thickness_px * rng.uniform(0.3, 1.0))
        edge_px = margin_px * rng.uniform(0.8, 2.0) if has_soft_edge else 1.0
        blurred = _with_noise(_defocus(pixels, radius_px), rng)
        spoilt = _blend(spoilt, blurred, _cover(pathogen, margin_px, edge_px))
    return Spoilt(_to_rgb(spoilt))


def blur_image(pixels: RGB, mask: Mask, rng: np.random.Generator) -> Spoilt:
    """Defocus of the whole image, with a radius that follows the thickness of its pathogens."""
    thickness_px = float(np.median([_thickness_px(pathogen) for pathogen in _pathogens(mask)]))
    radius_px = max(4.0, thickness_px * _log_uniform(rng, 0.4, 1.5))
    return Spoilt(_to_rgb(_with_noise(_defocus(pixels, radius_px), rng)))


def to_greyscale(pixels: RGB, mask: Mask, rng: np.random.Generator) -> Spoilt:
    """Three equal channels, from the luma, the mean or the green channel."""
    conversions = [(0.299, 0.587, 0.114), (1 / 3, 1 / 3, 1 / 3), (0.0, 1.0, 0.0)]
    grey = pixels @ np.array(conversions[rng.integers(len(conversions))])
    return Spoilt(_to_rgb(np.dstack([grey, grey, grey])))


def swap_channels(pixels: RGB, mask: Mask, rng: np.random.Generator) -> Spoilt:
    order = SWAPPED_ORDERS[rng.integers(len(SWAPPED_ORDERS))]
    return Spoilt(np.ascontiguousarray(pixels[..., list(order)]))


def enlarge(pixels: RGB, mask: Mask, rng: np.random.Generator) -> Spoilt:
    """The image enlarged two to four times, and cropped back to its size around a pathogen."""
    height, width = mask.shape
    factor = _log_uniform(rng, 2, 4)
    crop = _crop_at_pathogen(pixels, mask, round(height / factor), round(width / factor), rng)
    interpolation = int(rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_LANCZOS4]))
    return Spoilt(np.asarray(cv2.resize(crop, (width, height), interpolation=interpolation), np.uint8))


def shrink(pixels: RGB, mask: Mask, rng: np.random.Generator) -> Spoilt:
    """The image shrunk two to four times, with or without antialiasing."""
    scale = 1 / _log_uniform(rng, 2, 4)
    interpolation = int(rng.choice([cv2.INTER_AREA, cv2.INTER_LINEAR]))
    return Spoilt(np.asarray(cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=interpolation), np.uint8))


def misdeclare_pixel_size(pixels: RGB, mask: Mask, rng: np.random.Generator) -> Spoilt:
    """The same pixels, declared two to four times too large or too small."""
    factor = _log_uniform(rng, 2, 4)
    return Spoilt(pixels.copy(), factor if rng.random() < 0.5 else 1 / factor)


def overexpose(pixels: RGB, mask: Mask, rng: np.random.Generator) -> Spoilt:
    return Spoilt(_to_rgb(_expose(pixels, stops=rng.uniform(1.0, 3.5))))


def underexpose(pixels: RGB, mask: Mask, rng: np.random.Generator) -> Spoilt:
    return Spoilt(_to_rgb(_with_noise(_expose(pixels, stops=-rng.uniform(2.0, 6.0)), rng)))


def cut_scrap(pixels: RGB, mask: Mask, rng: np.random.Generator) -> Spoilt:
    """A crop with sides of 32 to 100 pixels that holds at least part of a pathogen."""
    height, width = rng.integers(32, 100, size=2, endpoint=True)
    return Spoilt(_crop_at_pathogen(pixels, mask, int(height), int(width), rng))


SPOILERS: dict[str, Callable[[RGB, Mask, np.random.Generator], Spoilt]] = {
    "pen ink over the pathogens": ink_pathogens,
    "blur over the pathogens": blur_pathogens,
    "blur over the whole image": blur_image,
    "greyscale": to_greyscale,
    "swapped channels": swap_channels,
    "enlarged": enlarge,
    "shrunk": shrink,
    "wrong pixel size": misdeclare_pixel_size,
    "overexposure": overexpose,
    "underexposure": underexpose,
    "scrap": cut_scrap,
}


def _require_pathogen(mask: Mask) -> None:
    if not mask.any():
        raise ValueError("The mask is empty. Spoil only images that have an outlined pathogen.")


def _pathogens(mask: Mask) -> Iterator[Mask]:
    """The mask of each connected component."""
    _require_pathogen(mask)
    count, labels = cv2.connectedComponents(mask.astype(np.uint8))
    for label in range(1, count):
        yield np.asarray(labels == label)


def _extent_px(pathogen: Mask) -> float:
    """The longer side of the bounding box."""
    _, _, width, height = cv2.boundingRect(pathogen.astype(np.uint8))
    return float(max(width, height))


def _thickness_px(pathogen: Mask) -> float:
    """The diameter of the largest inscribed circle."""
    # Without padding, the image's border would not count as an edge.
    padded = np.pad(pathogen, 1)
    return 2 * float(distance_transform_edt(padded).max())


def _cover(pathogen: Mask, margin_px: float, edge_px: float) -> Floats:
    """A weight that is 1 up to `margin_px` from the pathogen, and falls to 0 over the next `edge_px`."""
    distance_px = distance_transform_edt(~pathogen)
    return np.asarray(np.clip(1 - (distance_px - margin_px) / edge_px, 0, 1), np.float32)


def _crop_at_pathogen(pixels: RGB, mask: Mask, height: int, width: int, rng: np.random.Generator) -> RGB:
    """A crop with a pathogen pixel in its middle half, as far as the image's borders allow."""
    _require_pathogen(mask)
    row, column = rng.choice(np.argwhere(mask))
    top = int(np.clip(row - height * rng.uniform(0.25, 0.75), 0, max(0, mask.shape[0] - height)))
    left = int(np.clip(column - width * rng.uniform(0.25, 0.75), 0, max(0, mask.shape[1] - width)))
    return pixels[top : top + height, left : left + width].copy()


def _defocus(pixels: RGB, radius_px: float) -> Floats:
    """The image seen through a lens out of focus, which spreads each point's light over a disc."""
    reach_px = math.ceil(radius_px)
    offsets = np.arange(-reach_px, reach_px + 1)
    disc = np.clip(radius_px + 0.5 - np.hypot(offsets[:, np.newaxis], offsets), 0, 1)
    light = cv2.filter2D(_to_light(pixels), -1, disc / disc.sum())
    return _to_levels(np.asarray(light, np.float32))


def _expose(pixels: RGB, stops: float) -> Floats:
    return _to_levels(np.asarray(_to_light(pixels) * 2**stops, np.float32))


def _to_light(pixels: RGB) -> Floats:
    """Linear intensity from 0 to 1, because optics act on light and not on gamma-encoded levels."""
    return np.asarray((pixels / 255) ** GAMMA, np.float32)


def _to_levels(light: Floats) -> Floats:
    return np.asarray(255 * np.clip(light, 0, 1) ** (1 / GAMMA), np.float32)


def _to_rgb(levels: NDArray[np.floating]) -> RGB:
    return np.asarray(np.clip(np.rint(levels), 0, 255), np.uint8)


def _blend(below: RGB | Floats, above: Floats, weight: Floats) -> Floats:
    share = weight[..., np.newaxis]
    return np.asarray((1 - share) * below + share * above, np.float32)


def _with_noise(levels: NDArray[np.floating], rng: np.random.Generator) -> Floats:
    """The levels with a camera's grain, which arises after the optics and so survives ink and defocus."""
    grain = rng.normal(0, rng.uniform(0.3, 2.0), levels.shape[:2])
    return np.asarray(levels + grain[..., np.newaxis], np.float32)


def _smooth_noise(mask: Mask, rng: np.random.Generator) -> Floats:
    """Streaks in the shape of the mask, as a felt tip leaves them, with a standard deviation near 1."""
    height, width = mask.shape
    rows, columns = np.ceil(np.divide(mask.shape, rng.uniform(5, 30, size=2))).astype(int)
    coarse = rng.standard_normal((rows, columns), np.float32)
    return np.asarray(cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC), np.float32)


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))
