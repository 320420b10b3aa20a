"""Measures the diameter of the red cells in a mask."""

import math

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

from training.methods.arrays import Mask

MIN_CELLS = 4
MIN_CELL_PX = 6
MIN_ROUNDNESS = 0.62  # a contour's area over that of its enclosing circle
SAME_SIZE_RATIO = 1.2


def red_cell_diameter(cells: Mask) -> float:
    """In the mask's pixels: of the single round cells or, failing those, of the circles that fit into clumps.

    Returns 0 if there are too few cells.
    """
    solid = cv2.morphologyEx(cells.astype(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
    contours, hierarchy = cv2.findContours(solid, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    single_cells = []
    for index, contour in enumerate(contours):
        is_hole = hierarchy[0][index][3] >= 0
        if is_hole and _is_convex(contour):
            # A cell's pale centre is convex; a gap between touching cells is not.
            cv2.fillPoly(solid, [contour], [1])
        elif not is_hole and _is_round_cell(contour):
            # A contour runs through the centres of the edge pixels, so it is one pixel too narrow.
            single_cells.append(2 * math.sqrt(cv2.contourArea(contour) / math.pi) + 1)
    return _most_common_diameter(np.array(single_cells)) or _most_common_diameter(_inscribed_diameters(solid))


def _is_convex(contour: MatLike) -> bool:
    hull_area = cv2.contourArea(cv2.convexHull(contour))
    return cv2.contourArea(contour) >= 0.85 * hull_area - 8


def _is_round_cell(contour: MatLike) -> bool:
    _, radius = cv2.minEnclosingCircle(contour)
    return cv2.contourArea(contour) >= max(MIN_CELL_PX**2, MIN_ROUNDNESS * math.pi * radius**2)


def _inscribed_diameters(solid: MatLike) -> NDArray[np.float64]:
    """The diameter of the inscribed circle at each peak of the distance transform."""
    depth = cv2.distanceTransform(np.pad(solid, 1), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    side = 2 * int(np.median(depth[depth > 0])) + 1 if solid.any() else 1
    local_maximum = cv2.dilate(depth, np.ones((side, side), np.uint8))
    peaks = (depth == local_maximum) & (depth > MIN_CELL_PX / 2)
    _, plateaus = cv2.connectedComponents(peaks.astype(np.uint8))
    _, first_pixels = np.unique(plateaus[peaks], return_index=True)
    return 2 * depth[peaks][first_pixels].astype(float)


def _most_common_diameter(diameters: NDArray[np.float64]) -> float:
    """The median of the largest group of similar diameters, or 0 if no group is large enough."""
    diameters = np.sort(diameters)
    starts = np.searchsorted(diameters, diameters * (1 / SAME_SIZE_RATIO))
    ends = np.searchsorted(diameters, diameters * SAME_SIZE_RATIO)
    group_sizes = ends - starts
    # Larger objects weigh more, or platelets and dust would win.
    support = np.where(group_sizes >= MIN_CELLS, group_sizes * diameters, 0)
    if not support.any():
        return 0.0
    best = support.argmax()
    return float(np.median(diameters[starts[best] : ends[best]]))
