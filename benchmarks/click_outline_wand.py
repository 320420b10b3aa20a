"""A copy of the viewer's wand (frontend/src/shared/drawing/tools/floodFill.ts), to compare with."""

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry
from skimage.measure import label

from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import trace
from coverslip.imaging.reader import SlideReader

RADIUS_PX = 45  # on the screen, as the viewer starts
LEAST_TOLERANCE = 12
CAUTION = 0.85


def wand(reader: SlideReader, x: float, y: float, scale: float) -> BaseGeometry:
    """The area of one click, at a zoom of `scale` level-0 pixels to a screen pixel."""
    side = 2 * RADIUS_PX + 1
    window = Window(x - side / 2 * scale, y - side / 2 * scale, side, side, scale)
    pixels = reader.read(window).astype(float)
    rows, columns = np.indices((side, side))
    on_slide = shapely.contains_xy(
        shapely.box(0, 0, reader.width, reader.height),
        window.x + (columns + 0.5) * scale,
        window.y + (rows + 0.5) * scale,
    )
    reached = on_slide & (np.hypot(rows - RADIUS_PX, columns - RADIUS_PX) <= RADIUS_PX)
    distances = np.linalg.norm(pixels - pixels[RADIUS_PX, RADIUS_PX], axis=2)
    tolerance = max(LEAST_TOLERANCE, CAUTION * _otsu(np.sort(distances[reached])))
    blobs = label(reached & (distances <= tolerance), connectivity=1)
    parts = trace(blobs == blobs[RADIUS_PX, RADIUS_PX], 0.5, window)
    return shapely.union_all([shapely.Polygon(part.exterior) for part in parts])


def _otsu(ascending: np.ndarray) -> float:
    low = np.arange(1, len(ascending))
    high = len(ascending) - low
    sum_below = np.cumsum(ascending)[:-1]
    between_variance = low * high * (sum_below / low - (ascending.sum() - sum_below) / high) ** 2
    return float(ascending[between_variance.argmax()])
