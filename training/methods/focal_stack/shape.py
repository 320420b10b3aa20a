"""The ten features of one object's mask, with its circles and concavity points."""

import math
from functools import cache

import contourpy
import cv2
import numpy as np
from numpy.typing import NDArray

from training.methods.focal_stack.contrast import Image

NAMES = (
    "Area", "Perimeter", "Major axis", "Minor axis", "Eccentricity", "Filled area", "Box area", "Circularity",
    "Circles", "Concavity points",
)  # fmt: skip
CIRCLES, CONCAVITIES = 8, 9
POWERS = np.array([2, 1, 1, 1, 0, 2, 2, 0, 0, 0])
"""Of a length, for each feature."""

# The published distances in pixels are for cells of about this radius, and grow and shrink with the cell.
RADIUS_PX = 15
MATCH, SAME_CENTRE_PX = 0.8, 5
TEMPLATE_RADII, LARGEST_BUD = (0.8, 0.9, 1.0), 0.64  # of the largest inscribed circle
MASK_SMOOTHING_PX, MOST_ZOOM = 1.3, 5
CHORD_POINTS, LEAST_DEPTH_PX, EDGE_SMOOTHING_PX = 3, 0.24, 2.6


def ten_features(mask: Image) -> NDArray[np.float64]:
    """Of the largest piece of a mask of 0 and 1; all zero if it is empty."""
    count, pieces, stats, _ = cv2.connectedComponentsWithStats(mask)
    if count < 2:
        return np.zeros(len(NAMES))
    largest = 1 + int(stats[1:, cv2.CC_STAT_AREA].argmax())
    left, top, width, height, area = stats[largest].tolist()
    piece = (pieces[top : top + height, left : left + width] == largest).view(np.uint8)
    piece = cv2.copyMakeBorder(piece, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    contour = cv2.findContours(piece, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0][0]
    filled = cv2.drawContours(piece.copy(), [contour], -1, (1,), cv2.FILLED)
    moments = cv2.moments(piece, binaryImage=True)
    mean = (moments["mu20"] + moments["mu02"]) / (2 * area) + 1 / 12
    difference = math.hypot(moments["mu20"] - moments["mu02"], 2 * moments["mu11"]) / (2 * area)
    major, minor = 4 * math.sqrt(mean + difference), 4 * math.sqrt(mean - difference)
    perimeter, filled_area = max(1.0, cv2.arcLength(contour, closed=True)), cv2.countNonZero(filled)
    plain = _plain(filled)
    return np.array([
        area, perimeter, major, minor, math.sqrt(1 - (minor / major) ** 2), filled_area, width * height,
        4 * math.pi * filled_area / perimeter**2, len(circles(plain)), len(concavities(plain)),
    ])  # fmt: skip


def _plain(filled: Image) -> Image:
    """From -1 outside to 1 inside, at the published size, with a margin, and with the edge's stray pixels gone."""
    zoom = min(MOST_ZOOM, RADIUS_PX / float(cv2.distanceTransform(filled, cv2.DIST_L2, 5).max()))
    signs: Image = filled.astype(np.float32) * 2 - 1
    signs = cv2.resize(signs, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)
    signs = cv2.copyMakeBorder(signs, *(RADIUS_PX,) * 4, cv2.BORDER_CONSTANT, value=(-1,))
    return cv2.GaussianBlur(signs, (0, 0), MASK_SMOOTHING_PX)


@cache
def _disc(radius: int) -> Image:
    """1 on the disc and -1 in the corners of its square."""
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    return np.where(np.hypot(x, y) <= radius + 0.5, 1, -1).astype(np.float32)


def circles(plain: Image) -> list[tuple[int, int]]:
    """Centres at which a disc matches."""
    signs, depth = np.sign(plain), cv2.distanceTransform((plain > 0).view(np.uint8), cv2.DIST_L2, 5)
    matches = []
    for size in (round(share * RADIUS_PX) for share in TEMPLATE_RADII):
        disc, spare = _disc(size), RADIUS_PX - size
        inside = signs[spare : signs.shape[0] - spare, spare : signs.shape[1] - spare]
        same = (1 + cv2.matchTemplate(inside, disc, cv2.TM_CCORR) / disc.size) / 2
        peaks = same >= cv2.dilate(same, np.ones((SAME_CENTRE_PX,) * 2, np.uint8))
        peaks &= (same > MATCH) & (depth[RADIUS_PX:-RADIUS_PX, RADIUS_PX:-RADIUS_PX] > LARGEST_BUD * RADIUS_PX)
        matches += [(float(same[y, x]), x, y, size) for y, x in np.argwhere(peaks).tolist()]
    kept: list[tuple[int, int, int]] = []
    for _, x, y, size in sorted(matches, reverse=True):
        # A small disc also matches along the inside of a larger circle's rim, farther off than five pixels.
        if all(math.hypot(x - other[0], y - other[1]) > other[2] for other in kept):
            kept.append((x, y, size))
    return [(x, y) for x, y, _ in kept]


def concavities(plain: Image) -> list[tuple[float, float]]:
    """The deepest point of each run in which the chord from three points back to three ahead lies outside."""
    lines = [np.asarray(line) @ (1, 1j) for line in contourpy.contour_generator(z=plain).lines(0)]
    closed: Image = max([np.zeros(1), *lines], key=len)
    along = np.r_[0, np.cumsum(np.abs(np.diff(closed)))]
    count = round(along[-1])
    if count <= 4 * CHORD_POINTS:
        return []
    points: Image = np.interp(np.linspace(0, along[-1], count, endpoint=False), along, closed)
    # On so short a chord, one stray pixel is as deep as the neck between two cells.
    damping = np.exp(-2 * (np.pi * EDGE_SMOOTHING_PX * np.fft.fftfreq(count)) ** 2)
    points = np.fft.ifft(np.fft.fft(points) * damping)
    behind, ahead = np.roll(points, CHORD_POINTS), np.roll(points, -CHORD_POINTS)
    turning = np.sign((np.conj(points) * np.roll(points, -1)).imag.sum())
    depth = turning * (np.conj(ahead - behind) * (points - behind)).imag / np.maximum(np.abs(ahead - behind), 1e-6)
    order = np.roll(np.arange(count), -int(depth.argmin()))
    runs = np.split(order, np.flatnonzero(np.diff(depth[order] > 0)) + 1)
    deepest = (run[depth[run].argmax()] for run in runs)
    return [(points[at].real, points[at].imag) for at in deepest if depth[at] > LEAST_DEPTH_PX]
