"""How far each pixel of a stack differs from its background, fused over the planes."""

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
MIN_NOISE = 0.5  # grey levels
NOISE_SPAN_PX = 4


@dataclass(frozen=True)
class Contrast:
    """In grey levels. `planes` are signed. `dark`, `bright` and `either` are what at least two planes reach."""

    planes: list[Image]
    dark: Image
    bright: Image
    either: Image
    noise: float


def measure_contrast(planes: Grey, smallest_px: float, largest_px: float) -> Contrast:
    """The contrast of a stack whose cells have diameters in this range."""
    sigma = min(2.0, max(0.9, smallest_px / 14))
    kernel_px = 2 * math.ceil(2 * sigma) + 1
    signed = []
    for plane in planes:
        smooth = cv2.GaussianBlur(plane, (kernel_px, kernel_px), sigma)
        signed.append(cv2.subtract(smooth, _background(smooth, largest_px), dtype=cv2.CV_16S))
    dark = vote_planes(_positive_part(-plane) for plane in signed)
    bright = vote_planes(_positive_part(plane) for plane in signed)
    # Under oblique light a cell has a bright half and a dark half, with a seam between them.
    seam_px = 2 * max(1, round(smallest_px / 8)) + 1
    seam = cv2.getStructuringElement(cv2.MORPH_RECT, (seam_px, seam_px))
    either = cv2.morphologyEx(np.maximum(dark, bright), cv2.MORPH_CLOSE, seam)
    noise = float(np.median([estimate_noise(plane) for plane in signed]))
    return Contrast(signed, dark, bright, either, noise)


def _positive_part(plane: Image) -> Grey:
    return np.clip(plane, 0, 255).astype(np.uint8)


def vote_planes(planes: Iterable[Image]) -> Image:
    """Each pixel's second highest value, so that two planes must agree. Of one or two planes, the highest."""
    remaining = iter(planes)
    highest = next(remaining)
    second = np.zeros_like(highest)
    count = 1
    for plane in remaining:
        second = np.maximum(second, np.minimum(highest, plane))
        highest = np.maximum(highest, plane)
        count += 1
    return second if count >= 3 else highest


def estimate_noise(image: Image) -> float:
    """The noise's standard deviation, from the smaller half of the steps between nearby pixels.

    Neither cells nor uneven light count in that half.
    """
    stride = max(1, math.isqrt(image.size // 10_000))
    steps = image[::stride, NOISE_SPAN_PX::stride].astype(float) - image[::stride, :-NOISE_SPAN_PX:stride]
    quiet = np.sort(np.abs(steps), axis=None)[: 1 + steps.size // 2]
    mean_step = float(quiet.sum()) / max(1, quiet.size)
    return max(MIN_NOISE, mean_step / QUIETER_HALF / math.sqrt(2))


def background_step(largest_px: float) -> int:
    """The power of two by which a plane is subsampled to estimate its background."""
    return int(2 ** max(0, round(math.log2(4 * largest_px / MEDIAN_PX))))


def downsample(image: Image, step: int) -> Image:
    if step == 1:
        return image
    return cv2.resize(_pad_to_multiple(image, step), None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)


def _pad_to_multiple(image: Image, step: int) -> Image:
    height, width = image.shape
    return cv2.copyMakeBorder(image, 0, -height % step, 0, -width % step, cv2.BORDER_REPLICATE)


def _background(plane: Image, largest_px: float) -> Image:
    """The median over about four of the largest cells."""
    height, width = plane.shape
    step = background_step(min(largest_px, max(height, width) / 5))
    padded = _pad_to_multiple(plane, step)
    small = np.ascontiguousarray(padded[step // 2 :: step, step // 2 :: step])  # averaging would mix the cells in
    median = cv2.medianBlur(small, MEDIAN_PX)
    # A median flattens the lamp's bright middle. The median of the residual, offset by 128, puts most of it back.
    residual = cv2.medianBlur(cv2.addWeighted(small, 1, median, -1, 128), MEDIAN_PX)
    background = cv2.addWeighted(median, 1, residual, 1, -128)
    return cv2.resize(background, None, fx=step, fy=step)[:height, :width]
