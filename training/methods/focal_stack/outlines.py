"""Many outlines as one array (outline, point, xy), so that thousands are measured at once. Pixel centres are whole."""

from collections.abc import Sequence

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import polygons_of
from training.methods.arrays import Geometries, Values
from training.methods.focal_stack.contrast import Image

POINTS = 40
ROWS_AT_ONCE = 4096
Outlines = NDArray[np.float32]


def from_contours(contours: Sequence[Image]) -> Outlines:
    """OpenCV's contours, evenly resampled, all turning the same way, and moved out to the pixels' edges."""
    if not contours:
        return np.zeros((0, POINTS, 2), np.float32)
    sizes = np.array([len(contour) for contour in contours])
    ends = np.cumsum(sizes)
    points = np.concatenate(contours).reshape(-1, 2).astype(float)
    closed = np.insert(points, ends, points[ends - sizes], axis=0)
    along = np.r_[0, np.cumsum(np.hypot(*np.diff(closed, axis=0).T) + 1e-6)]
    last = ends + np.arange(len(sizes))
    places = np.linspace(along[last - sizes], along[last], POINTS, endpoint=False, axis=1)
    outlines = np.stack([np.interp(places, along, closed[:, axis]) for axis in (0, 1)], axis=2)
    outlines = np.where(areas(outlines)[:, None, None] < 0, outlines[:, ::-1], outlines)
    outlines = (np.roll(outlines, 1, axis=1) + 2 * outlines + np.roll(outlines, -1, axis=1)) / 4
    return (outlines + normals(outlines) / 2).astype(np.float32)


def _crosses(outlines: Values) -> Values:
    here = outlines - outlines[:, :1]
    following = np.roll(here, -1, axis=1)
    return here[..., 0] * following[..., 1] - here[..., 1] * following[..., 0]


def areas(outlines: Values) -> Values:
    return _crosses(outlines).sum(axis=1) / 2


def diameters(area: Values) -> Values:
    """Of the circles with these areas."""
    return 2 * np.sqrt(np.maximum(area, 1e-3) / np.pi)


def centres(outlines: Values) -> Values:
    crosses, here = _crosses(outlines), outlines - outlines[:, :1]
    moments = ((here + np.roll(here, -1, axis=1)) * crosses[..., None]).sum(axis=1)
    return outlines[:, 0] + moments / np.maximum(3 * crosses.sum(axis=1, keepdims=True), 1e-3)


def normals(outlines: Values) -> Values:
    along = np.roll(outlines, -2, axis=1) - np.roll(outlines, 2, axis=1)
    return along[..., ::-1] * np.array([1, -1], np.float32) / np.maximum(np.hypot(along[..., :1], along[..., 1:]), 1e-6)


def solidities(outlines: Outlines) -> Values:
    hulls = np.array([cv2.contourArea(cv2.convexHull(outline)) for outline in outlines])
    return areas(outlines) / np.maximum(hulls, 1e-3)


def sampled(image: Image, points: Values) -> NDArray[np.float32]:
    """The image's values at (outline, ..., xy)."""
    if not len(points):
        return np.zeros(points.shape[:-1], np.float32)
    flat = np.ascontiguousarray(points, np.float32).reshape(len(points), -1, 2)
    parts = [
        cv2.remap(image, flat[start : start + ROWS_AT_ONCE], None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        for start in range(0, len(flat), ROWS_AT_ONCE)
    ]
    return np.concatenate(parts, dtype=np.float32).reshape(points.shape[:-1])


def on_slide(outlines: Outlines, window: Window) -> Geometries:
    """Valid polygons in level-0 pixels."""
    inside = np.clip(outlines.astype(float) + 0.5, 0, (window.width, window.height))
    polygons = np.asarray(shapely.polygons(np.round(inside * window.scale + (window.x, window.y), 2)), object)
    for index in np.flatnonzero(~shapely.is_valid(polygons)):
        parts = polygons_of(polygons[index]) or [polygons[index].envelope.buffer(0.5)]
        polygons[index] = max(parts, key=lambda part: part.area)
    return polygons


def mask_of(outline: Values) -> Image:
    corner = np.floor(outline.min(axis=0)) - 1
    width, height = np.ceil(outline.max(axis=0) - corner).astype(int) + 2
    points = np.rint((outline - corner) * 16).astype(np.int32)
    return cv2.fillPoly(np.zeros((height, width), np.uint8), [points], (1,), shift=4)
