"""The paper's ten features of one object's mask, with its circles and concavity points."""

import math
from functools import cache

import contourpy
import cv2
import numpy as np
from numpy.typing import NDArray

from training.methods.focal_stack.contrast import Image

NAMES = (
    "Area",
    "Perimeter",
    "Major axis",
    "Minor axis",
    "Eccentricity",
    "Filled area",
    "Box area",
    "Circularity",
    "Circles",
    "Concavity points",
)
FILLED_AREA = NAMES.index("Filled area")
CIRCLES = NAMES.index("Circles")
CONCAVITIES = NAMES.index("Concavity points")
LENGTH_POWERS = np.array([2, 1, 1, 1, 0, 2, 2, 0, 0, 0])
"""The power of the magnification by which each feature grows."""

# The published distances in pixels are for cells of about this radius, so every mask is zoomed to it.
RADIUS_PX = 15
MAX_ZOOM = 5
MASK_SMOOTHING_PX = 1.3
MIN_TEMPLATE_MATCH = 0.8
SAME_CENTRE_KERNEL = np.ones((5, 5), np.uint8)
# Both are shares of the radius of the largest inscribed circle.
TEMPLATE_RADII = (0.8, 0.9, 1.0)
MAX_BUD_RADIUS = 0.64
CHORD_POINTS = 3
MIN_CONCAVITY_DEPTH_PX = 0.24
EDGE_SMOOTHING_PX = 2.6


def ten_features(mask: Image) -> NDArray[np.float64]:
    """The values of `NAMES` for the largest piece of a mask of 0 and 1. All are zero if the mask is empty."""
    count, pieces, stats, _ = cv2.connectedComponentsWithStats(mask)
    if count < 2:
        return np.zeros(len(NAMES))
    largest = 1 + int(stats[1:, cv2.CC_STAT_AREA].argmax())
    left, top, width, height, area = stats[largest].tolist()
    piece = (pieces[top : top + height, left : left + width] == largest).view(np.uint8)
    piece = cv2.copyMakeBorder(piece, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    contours, _ = cv2.findContours(piece, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    filled = cv2.drawContours(piece.copy(), [contours[0]], -1, (1,), cv2.FILLED)
    perimeter = max(1.0, cv2.arcLength(contours[0], closed=True))
    major, minor = _ellipse_axes(piece, area)
    eccentricity = math.sqrt(1 - (minor / major) ** 2)
    filled_area = cv2.countNonZero(filled)
    circularity = 4 * math.pi * filled_area / perimeter**2
    signed = _normalise_mask(filled)
    circles = _count_circles(signed)
    concavities = _count_concavities(signed)
    return np.array(
        [area, perimeter, major, minor, eccentricity, filled_area, width * height, circularity, circles, concavities]
    )


def _ellipse_axes(mask: Image, area: int) -> tuple[float, float]:
    """The major and the minor axis of the ellipse with the same second moments."""
    moments = cv2.moments(mask, binaryImage=True)
    mean = (moments["mu20"] + moments["mu02"]) / (2 * area) + 1 / 12
    difference = math.hypot(moments["mu20"] - moments["mu02"], 2 * moments["mu11"]) / (2 * area)
    return 4 * math.sqrt(mean + difference), 4 * math.sqrt(mean - difference)


def _normalise_mask(filled: Image) -> Image:
    """The mask from -1 outside to 1 inside: at the published size, with a margin of `RADIUS_PX`, and smoothed."""
    inscribed_radius = float(cv2.distanceTransform(filled, cv2.DIST_L2, 5).max())
    zoom = min(MAX_ZOOM, RADIUS_PX / inscribed_radius)
    interpolation = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
    signed: Image = filled.astype(np.float32) * 2 - 1
    signed = cv2.resize(signed, None, fx=zoom, fy=zoom, interpolation=interpolation)
    signed = cv2.copyMakeBorder(signed, RADIUS_PX, RADIUS_PX, RADIUS_PX, RADIUS_PX, cv2.BORDER_CONSTANT, value=(-1,))
    return cv2.GaussianBlur(signed, (0, 0), MASK_SMOOTHING_PX)


@cache
def _disc_template(radius: int) -> Image:
    """1 on the disc and -1 in the corners of its square."""
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    return np.where(np.hypot(x, y) <= radius + 0.5, 1, -1).astype(np.float32)


def _template_matches(signed: Image) -> list[tuple[float, int, int, int]]:
    """The share of matching pixels, x, y and the radius, wherever a disc fits best locally."""
    signs = np.sign(signed)
    depth = cv2.distanceTransform((signed > 0).view(np.uint8), cv2.DIST_L2, 5)
    too_deep_for_a_bud = depth[RADIUS_PX:-RADIUS_PX, RADIUS_PX:-RADIUS_PX] > MAX_BUD_RADIUS * RADIUS_PX
    height, width = signs.shape
    matches = []
    for share in TEMPLATE_RADII:
        radius = round(share * RADIUS_PX)
        template = _disc_template(radius)
        spare = RADIUS_PX - radius
        correlation = cv2.matchTemplate(signs[spare : height - spare, spare : width - spare], template, cv2.TM_CCORR)
        agreement = (1 + correlation / template.size) / 2
        is_peak = agreement >= cv2.dilate(agreement, SAME_CENTRE_KERNEL)
        ys, xs = (too_deep_for_a_bud & (agreement > MIN_TEMPLATE_MATCH) & is_peak).nonzero()
        for score, x, y in zip(agreement[ys, xs].tolist(), xs.tolist(), ys.tolist(), strict=True):
            matches.append((score, x, y, radius))
    return matches


def _count_circles(signed: Image) -> int:
    circles: list[tuple[int, int, int]] = []
    for _, x, y, radius in sorted(_template_matches(signed), reverse=True):
        # A small disc also matches along the inside of a larger circle's rim, farther off than five pixels.
        if all(math.hypot(x - kept_x, y - kept_y) > kept_radius for kept_x, kept_y, kept_radius in circles):
            circles.append((x, y, radius))
    return len(circles)


def _trace_edge(signed: Image) -> Image:
    """The longest line between inside and outside, as complex numbers."""
    inner = signed[RADIUS_PX - 1 : 1 - RADIUS_PX, RADIUS_PX - 1 : 1 - RADIUS_PX]
    y, x = np.indices(inner.shape, float) + (RADIUS_PX - 1)
    # `contour_generator` takes longer to check its arguments than this takes to trace.
    tracer = contourpy.SerialContourGenerator(
        x,
        y,
        inner.astype(float),
        np.zeros(inner.shape, bool),
        corner_mask=True,
        quad_as_tri=False,
        line_type=contourpy.LineType.Separate,
        fill_type=contourpy.FillType.OuterOffset,
        z_interp=contourpy.ZInterp.Linear,
    )
    lines = [np.asarray(line).view(complex)[:, 0] for line in tracer.lines(0)]
    return max([np.zeros(1), *lines], key=len)


def _count_concavities(signed: Image) -> int:
    """The number of runs of edge points whose chord, from three points back to three ahead, lies well outside."""
    edge = _trace_edge(signed)
    distance = np.abs(np.diff(edge, prepend=edge[:1])).cumsum()
    count = round(distance[-1])
    if count <= 4 * CHORD_POINTS:
        return 0
    points: Image = np.interp(np.arange(count) * (distance[-1] / count), distance, edge)
    # On so short a chord, one stray pixel is as deep as the neck between two cells.
    damping = np.exp(-2 * (np.pi * EDGE_SMOOTHING_PX * np.fft.fftfreq(count)) ** 2)
    depths = _depths_below_chords(np.fft.ifft(np.fft.fft(points) * damping))
    # Start at the most convex point, so that no run wraps around the end.
    depths = np.roll(depths, -depths.argmin())
    run_numbers = (depths <= 0).cumsum()
    return len(set(run_numbers[depths > MIN_CONCAVITY_DEPTH_PX].tolist()))


def _depths_below_chords(points: Image) -> Image:
    """How far each point of a closed edge lies inside its chord. It is negative where the edge is convex."""
    index = np.arange(len(points))
    behind = points.take(index - CHORD_POINTS, mode="wrap")
    following = points.take(index + 1, mode="wrap")
    chords = points.take(index + CHORD_POINTS, mode="wrap") - behind
    orientation = np.sign((np.conj(points) * following).imag.sum())
    return orientation * (np.conj(chords) * (points - behind)).imag / np.maximum(np.abs(chords), 1e-6)
