"""Many outlines as one array (outline, point, xy), so that thousands are measured at once.

Pixel centres have whole coordinates.
"""

from collections.abc import Sequence

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import valid_polygons
from training.methods.arrays import Geometries, Values
from training.methods.focal_stack.contrast import Image

POINTS = 40
ROWS_AT_ONCE = 4096
Outlines = NDArray[np.float32]


def from_contours(contours: Sequence[Image]) -> Outlines:
    """OpenCV's contours, evenly resampled, all turning the same way, and moved out to the pixels' edges."""
    if not contours:
        return np.zeros((0, POINTS, 2), np.float32)
    outlines = _resample(contours)
    is_reversed = areas(outlines) < 0
    outlines = np.where(is_reversed[:, None, None], outlines[:, ::-1], outlines)
    smooth = (np.roll(outlines, 1, axis=1) + 2 * outlines + np.roll(outlines, -1, axis=1)) / 4
    return (smooth + normals(smooth) / 2).astype(np.float32)


def _resample(contours: Sequence[Image]) -> Values:
    """`POINTS` evenly spaced points on each contour. All are joined into one path, to interpolate once."""
    lengths = np.array([len(contour) for contour in contours])
    ends = np.cumsum(lengths)
    points = np.concatenate(contours).reshape(-1, 2).astype(float)
    path = np.insert(points, ends, points[ends - lengths], axis=0)  # each contour returns to its first point
    dx, dy = np.diff(path, axis=0).T
    distance = np.r_[0, np.cumsum(np.hypot(dx, dy) + 1e-6)]
    last = ends + np.arange(len(lengths))
    stops = np.linspace(distance[last - lengths], distance[last], POINTS, endpoint=False, axis=1)
    x = np.interp(stops, distance, path[:, 0])
    y = np.interp(stops, distance, path[:, 1])
    return np.stack([x, y], axis=2)


def _cross_products(outlines: Values) -> Values:
    """The terms of the shoelace formula."""
    points = outlines - outlines[:, :1]
    following = np.roll(points, -1, axis=1)
    return points[..., 0] * following[..., 1] - points[..., 1] * following[..., 0]


def areas(outlines: Values) -> Values:
    return _cross_products(outlines).sum(axis=1) / 2


def equivalent_diameters(area: Values) -> Values:
    """The diameters of the circles with these areas."""
    return 2 * np.sqrt(np.maximum(area, 1e-3) / np.pi)


def diameters(outlines: Values) -> Values:
    return equivalent_diameters(areas(outlines))


def centroids(outlines: Values) -> Values:
    crosses = _cross_products(outlines)
    points = outlines - outlines[:, :1]
    moments = ((points + np.roll(points, -1, axis=1)) * crosses[..., None]).sum(axis=1)
    return outlines[:, 0] + moments / np.maximum(3 * crosses.sum(axis=1, keepdims=True), 1e-3)


def normals(outlines: Values) -> Values:
    """The outward unit vector at each point."""
    tangents = np.roll(outlines, -2, axis=1) - np.roll(outlines, 2, axis=1)
    lengths = np.maximum(np.hypot(tangents[..., :1], tangents[..., 1:]), 1e-6)
    return tangents[..., ::-1] * np.array([1, -1], np.float32) / lengths


def solidities(outlines: Outlines) -> Values:
    """Each outline's area over that of its convex hull."""
    hull_areas = np.array([cv2.contourArea(cv2.convexHull(outline)) for outline in outlines])
    return areas(outlines) / np.maximum(hull_areas, 1e-3)


def sample_image(image: Image, points: Values) -> NDArray[np.float32]:
    """The image's interpolated values at the points of an array (outline, ..., xy)."""
    if not len(points):
        return np.zeros(points.shape[:-1], np.float32)
    flat = np.ascontiguousarray(points, np.float32).reshape(len(points), -1, 2)
    batches = []
    for start in range(0, len(flat), ROWS_AT_ONCE):
        batch = flat[start : start + ROWS_AT_ONCE]
        batches.append(cv2.remap(image, batch, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE))
    return np.concatenate(batches, dtype=np.float32).reshape(points.shape[:-1])


def to_polygons(outlines: Outlines, window: Window) -> Geometries:
    """The outlines of a window as valid polygons in level-0 pixels."""
    points = np.clip(outlines.astype(float) + 0.5, 0, (window.width, window.height))
    points_level0 = np.round(points * window.scale + (window.x, window.y), 2)
    polygons = np.asarray(shapely.polygons(points_level0), object)
    for index in np.flatnonzero(~shapely.is_valid(polygons)):
        parts = valid_polygons(polygons[index]) or [polygons[index].envelope.buffer(0.5)]
        polygons[index] = max(parts, key=lambda part: part.area)
    return polygons


def to_mask(outline: Values) -> Image:
    """A mask of 0 and 1 that is just larger than the outline."""
    corner = np.floor(outline.min(axis=0)) - 1
    width, height = np.ceil(outline.max(axis=0) - corner).astype(int) + 2
    sixteenths = np.rint((outline - corner) * 16).astype(np.int32)
    return cv2.fillPoly(np.zeros((height, width), np.uint8), [sixteenths], (1,), shift=4)
