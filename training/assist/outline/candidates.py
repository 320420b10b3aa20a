"""From the network's masks to areas without specks, each with a measure of how far it can be trusted."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import scipy
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import rasterize, trace, valid_polygons
from coverslip.imaging.reader import SlideReader
from training.assist.outline.prompts import Prompt

# All lengths are in cells of a mask, which are four pixels of a frame wide.
CLICK_REACH = 1.5  # a click may miss a thin object by this much
MIN_AREA = 1
MIN_HOLE_AREA = 150
MIN_HOLE_SHARE = 0.25  # a smaller hole, such as a hypha's pale lumen, belongs to the object
MIN_PART_SHARE = 0.25  # of the largest part in a box
MARGIN_LOGIT = 1
GROUND_CELLS = 128**2
FINE_CELLS = 64**2  # in a smaller mask, whole cells are too coarse to count
MAX_SMOOTHING = 1.5
SMOOTHING_SHARE = 1 / 80  # of an outline's length, so that a small object keeps its form

CONTRAST_PX = 128
NOISE = 3  # in grey levels, so that two flat areas of nearly one colour have no contrast


@dataclass(frozen=True)
class Candidate:
    """`quality` is the IoU that the network expects, times the share of the area that a stricter threshold keeps."""

    area: BaseGeometry
    quality: float


def candidate_of(logits: NDArray[np.float32], score: float, grid: Window, prompt: Prompt) -> Candidate:
    """The area is empty if the mask has nothing where the prompt points."""
    logits, grid = _cut_to_prompt(logits, grid, prompt)
    area = _prompted_area(logits, grid, prompt)
    if area.is_empty:
        return Candidate(area, 0)
    stability = _stability(logits, area, grid)
    parts = [_smoothed(part, grid.scale) for part in valid_polygons(area)]
    return Candidate(shapely.union_all(parts), score * stability)


def _stability(logits: NDArray[np.float32], area: BaseGeometry, grid: Window) -> float:
    """The area above a stricter threshold, as a share of that above a more lenient one."""
    if logits.size <= FINE_CELLS:
        grid = Window(grid.x, grid.y, 4 * grid.width, 4 * grid.height, grid.scale / 4)
        logits = np.asarray(cv2.resize(logits, (grid.width, grid.height)), np.float32)
    strict = (logits > MARGIN_LOGIT) & mask_of(area, grid)
    return float(strict.sum() / max(1, np.sum(logits > -MARGIN_LOGIT)))


def contrast(reader: SlideReader, area: BaseGeometry) -> float:
    """The distance between the mean colours of the area and of a rim around it, in their joint standard deviation."""
    rim_px = math.sqrt(area.area) / 8
    x0, y0, x1, y1 = area.buffer(rim_px).bounds
    window = Window(x0, y0, CONTRAST_PX, CONTRAST_PX, max(x1 - x0, y1 - y0) / CONTRAST_PX)
    pixels = reader.read(window)
    inner = pixels[mask_of(area, window)]
    outer = pixels[mask_of(area.buffer(rim_px) - area, window)]
    if not len(inner) or not len(outer):
        return 0
    variance = inner.var(axis=0).sum() + outer.var(axis=0).sum() + NOISE**2
    return float(np.linalg.norm(inner.mean(axis=0) - outer.mean(axis=0)) / math.sqrt(variance))


def mask_of(area: BaseGeometry, grid: Window) -> NDArray[np.bool_]:
    mask = np.zeros((grid.height, grid.width), np.bool_)
    part, inside = rasterize(area, grid)
    mask[part] = inside
    return mask


def _cut_to_prompt(logits: NDArray[np.float32], grid: Window, prompt: Prompt) -> tuple[NDArray[np.float32], Window]:
    """The box around the blobs near the prompt. Tracing the specks of a whole mask would take longer than making it."""
    _, blobs = cv2.connectedComponents((logits > -MARGIN_LOGIT).astype(np.uint8))
    x0, y0, x1, y1 = prompt.bounds
    near = shapely.box(x0, y0, x1 + grid.scale, y1 + grid.scale).buffer(CLICK_REACH * grid.scale)
    wanted = np.isin(blobs, np.setdiff1d(blobs[mask_of(near, grid)], [0]))
    left, top, width, height = cv2.boundingRect(cv2.dilate(wanted.astype(np.uint8), np.ones((3, 3), np.uint8)))
    width = max(1, width)
    height = max(1, height)
    kept = np.where(wanted | (blobs == 0), logits, -2 * MARGIN_LOGIT)
    if np.sum(kept > 0) > GROUND_CELLS:  # the ground has thousands of specks and holes
        kept = cv2.medianBlur(kept, 5)
    return kept[top : top + height, left : left + width], grid.part(left, top, width, height)


def _prompted_area(logits: NDArray[np.float32], grid: Window, prompt: Prompt) -> BaseGeometry:
    parts = []
    for part in trace(logits, 0, grid):
        if part.area >= MIN_AREA * grid.scale**2:
            parts.append(_without_small_holes(part, grid.scale, prompt))
    chosen = []
    if prompt.box:
        box = shapely.box(*prompt.box)
        shares = [part.intersection(box).area for part in parts]
        for part, share in zip(parts, shares, strict=True):
            if share > MIN_PART_SHARE * max(shares):
                chosen.append(part)
    for point in prompt.inside:
        nearest = min(parts, key=point.distance, default=None)
        if nearest and point.distance(nearest) <= CLICK_REACH * grid.scale:
            chosen.append(nearest)
    return shapely.union_all(chosen)


def _without_small_holes(part: shapely.Polygon, cell: float, prompt: Prompt) -> shapely.Polygon:
    least_area = max(MIN_HOLE_AREA * cell**2, MIN_HOLE_SHARE * part.area)
    holes = []
    for ring in part.interiors:
        hole = shapely.Polygon(ring)
        is_large = hole.area >= least_area and not any(map(hole.contains, prompt.inside))
        if is_large or any(map(hole.contains, prompt.outside)):
            holes.append(ring)
    return shapely.Polygon(part.exterior, holes)


def _smoothed(part: shapely.Polygon, cell: float) -> BaseGeometry:
    """Averaged along its outline. Masks have teeth where an edge is faint, and blurring them would shrink objects."""
    shell, *holes = (_smoothed_ring(ring, cell) for ring in shapely.get_rings(part))
    return shapely.union_all(valid_polygons(shapely.Polygon(shell, holes)))


def _smoothed_ring(ring: shapely.LinearRing, cell: float) -> NDArray[np.float64]:
    corners = shapely.get_coordinates(ring)
    distances = np.r_[0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum()]
    reach = min(MAX_SMOOTHING * cell, SMOOTHING_SHARE * ring.length)
    places = np.linspace(0, ring.length, round(ring.length / reach), endpoint=False)
    points = np.column_stack([np.interp(places, distances, corners[:, axis]) for axis in (0, 1)])
    once = scipy.ndimage.gaussian_filter1d(points, 1, axis=0, mode="wrap")
    twice = scipy.ndimage.gaussian_filter1d(once, 1, axis=0, mode="wrap")
    return np.asarray(2 * once - twice)  # gives back what averaging takes from a bend
