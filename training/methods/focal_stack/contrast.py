"""How far each pixel of a stack stands out from its background, with the planes' vote already taken."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Grey = NDArray[np.uint8]
Image = NDArray[Any]
MEDIAN_PX = 15
QUIETER_HALF = 0.325  # the mean of the smaller half of |x|, for standard normal x
LEAST_NOISE, NOISE_SPAN = 0.5, 4  # grey levels, and pixels


@dataclass(frozen=True)
class Contrast:
    """In grey levels. `planes` are signed; `dark` and `bright` are what at least two planes reach; so is `either`."""

    planes: list[Image]
    dark: Image
    bright: Image
    either: Image
    noise: float


def contrast_of(planes: Grey, smallest_px: float, largest_px: float) -> Contrast:
    signed, sigma = [], min(2.0, max(0.9, smallest_px / 14))
    for plane in planes:
        smooth = cv2.GaussianBlur(plane, (2 * math.ceil(2 * sigma) + 1,) * 2, sigma)
        signed.append(cv2.subtract(smooth, _background(smooth, largest_px), dtype=cv2.CV_16S))
    dark, bright = (voted(np.clip(sign * plane, 0, 255).astype(np.uint8) for plane in signed) for sign in (-1, 1))
    # Under oblique light a cell has a bright half and a dark half, with a seam between them.
    seam = cv2.getStructuringElement(cv2.MORPH_RECT, (2 * max(1, round(smallest_px / 8)) + 1,) * 2)
    either = cv2.morphologyEx(np.maximum(dark, bright), cv2.MORPH_CLOSE, seam)
    return Contrast(signed, dark, bright, either, float(np.median([noise_of(plane) for plane in signed])))


def voted(planes: Iterable[Image]) -> Image:
    """The second highest value of each pixel: above a threshold where two planes are. Under three, the highest."""
    rest = iter(planes)
    highest = next(rest)
    second, count = np.zeros_like(highest), 1
    for plane in rest:
        second, highest, count = np.maximum(second, np.minimum(highest, plane)), np.maximum(highest, plane), count + 1
    return second if count >= 3 else highest


def noise_of(image: Image) -> float:
    """From the quieter half of the steps between nearby pixels, so that neither cells nor uneven light count."""
    stride = max(1, math.isqrt(image.size // 10_000))
    steps = image[::stride, NOISE_SPAN::stride].astype(float) - image[::stride, :-NOISE_SPAN:stride]
    quiet = np.sort(np.abs(steps), axis=None)[: 1 + steps.size // 2]
    return max(LEAST_NOISE, float(quiet.sum()) / max(1, quiet.size) / QUIETER_HALF / math.sqrt(2))


def background_step(largest_px: float) -> int:
    return int(2 ** max(0, round(math.log2(4 * largest_px / MEDIAN_PX))))


def shrunk(image: Image, step: int) -> Image:
    if step == 1:
        return image
    height, width = image.shape
    whole = cv2.copyMakeBorder(image, 0, -height % step, 0, -width % step, cv2.BORDER_REPLICATE)
    return cv2.resize(whole, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)


def _background(plane: Image, largest_px: float) -> Image:
    """The median over about four of the largest cells."""
    step = background_step(min(largest_px, max(plane.shape) / 5))
    whole = cv2.copyMakeBorder(plane, 0, -plane.shape[0] % step, 0, -plane.shape[1] % step, cv2.BORDER_REPLICATE)
    small = np.ascontiguousarray(whole[step // 2 :: step, step // 2 :: step])  # averaging would mix the cells in
    first = cv2.medianBlur(small, MEDIAN_PX)
    # A median flattens the lamp's bright middle; that of what is left over puts most of it back.
    rest = cv2.medianBlur(cv2.addWeighted(small, 1, first, -1, 128), MEDIAN_PX)
    coarse = cv2.addWeighted(first, 1, rest, 1, -128)
    return cv2.resize(coarse, None, fx=step, fy=step)[: plane.shape[0], : plane.shape[1]]
