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
MATCH, SAME_CENTRE = 0.8, np.ones((5, 5), np.uint8)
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
def _template(radius: int) -> Image:
    """1 on the disc and -1 in the corners of its square."""
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    return np.where(np.hypot(x, y) <= radius + 0.5, 1, -1).astype(np.float32)


def circles(plain: Image) -> list[tuple[int, int]]:
    """Centres at which a disc matches."""
    signs, depth = np.sign(plain), cv2.distanceTransform((plain > 0).view(np.uint8), cv2.DIST_L2, 5)
    deep, matches = depth[RADIUS_PX:-RADIUS_PX, RADIUS_PX:-RADIUS_PX] > LARGEST_BUD * RADIUS_PX, []
    for size in (round(share * RADIUS_PX) for share in TEMPLATE_RADII):
        disc, spare = _template(size), RADIUS_PX - size
        inside = signs[spare : signs.shape[0] - spare, spare : signs.shape[1] - spare]
        same = (1 + cv2.matchTemplate(inside, disc, cv2.TM_CCORR) / disc.size) / 2
        ys, xs = (deep & (same > MATCH) & (same >= cv2.dilate(same, SAME_CENTRE))).nonzero()
        matches += [(*match, size) for match in zip(same[ys, xs].tolist(), xs.tolist(), ys.tolist(), strict=True)]
    kept: list[tuple[int, int, int]] = []
    for _, x, y, size in sorted(matches, reverse=True):
        # A small disc also matches along the inside of a larger circle's rim, farther off than five pixels.
        if all(math.hypot(x - other[0], y - other[1]) > other[2] for other in kept):
            kept.append((x, y, size))
    return [(x, y) for x, y, _ in kept]


def _edge(plain: Image) -> Image:
    """The longest line between inside and outside, as complex numbers."""
    inner = plain[RADIUS_PX - 1 : 1 - RADIUS_PX, RADIUS_PX - 1 : 1 - RADIUS_PX]
    y, x = np.indices(inner.shape, float) + (RADIUS_PX - 1)
    # `contour_generator` takes longer to check its arguments than this takes to trace.
    tracer = contourpy.SerialContourGenerator(
        x, y, inner.astype(float), np.zeros(inner.shape, bool), corner_mask=True, quad_as_tri=False,
        line_type=contourpy.LineType.Separate, fill_type=contourpy.FillType.OuterOffset,
        z_interp=contourpy.ZInterp.Linear,
    )  # fmt: skip
    return max([np.zeros(1), *(np.asarray(line).view(complex)[:, 0] for line in tracer.lines(0))], key=len)


def concavities(plain: Image) -> list[tuple[float, float]]:
    """The deepest point of each run in which the chord from three points back to three ahead lies outside."""
    closed = _edge(plain)
    along = np.abs(np.diff(closed, prepend=closed[:1])).cumsum()
    count = round(along[-1])
    if count <= 4 * CHORD_POINTS:
        return []
    index = np.arange(count)
    points: Image = np.interp(index * (along[-1] / count), along, closed)
    # On so short a chord, one stray pixel is as deep as the neck between two cells.
    damping = np.exp(-2 * (np.pi * EDGE_SMOOTHING_PX * np.fft.fftfreq(count)) ** 2)
    points = np.fft.ifft(np.fft.fft(points) * damping)
    behind, following, ahead = (points.take(index + step, mode="wrap") for step in (-CHORD_POINTS, 1, CHORD_POINTS))
    turning = np.sign((np.conj(points) * following).imag.sum())
    depth = turning * (np.conj(ahead - behind) * (points - behind)).imag / np.maximum(np.abs(ahead - behind), 1e-6)
    order = (index + depth.argmin()) % count
    depth, points = depth[order], points[order]
    runs, deep = (depth <= 0).cumsum(), np.flatnonzero(depth > LEAST_DEPTH_PX)
    deepest = {runs[at]: points[at] for at in deep[depth[deep].argsort()]}
    return [(point.real, point.imag) for point in deepest.values()]
