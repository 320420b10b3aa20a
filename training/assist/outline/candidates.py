"""From the network's masks to areas without specks, each with a measure of how far it can be trusted."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import rasterize, trace
from training.assist.outline.prompts import Prompt

# All lengths are in cells of a mask, which are four pixels of a frame wide.
CLICK_REACH = 1.5  # a click may miss a thin object by this much
MIN_AREA = 1
MIN_HOLE_AREA = 150
MIN_HOLE_SHARE = 0.25  # a smaller hole, such as a hypha's pale lumen, belongs to the object
MIN_PART_SHARE = 0.25  # of the largest part in a box
MARGIN_LOGIT = 1


@dataclass(frozen=True)
class Candidate:
    """`quality` is the IoU that the network expects, times the share of the area that a stricter threshold keeps."""

    area: BaseGeometry
    quality: float


def candidate_of(logits: NDArray[np.float32], score: float, grid: Window, prompt: Prompt) -> Candidate:
    """The area is empty if the mask has nothing where the prompt points."""
    logits, grid = _cut_to_prompt(logits, grid, prompt)
    area = _area_above(logits, 0, grid, prompt)
    if area.is_empty:
        return Candidate(area, 0)
    strict = _area_above(logits, MARGIN_LOGIT, grid, prompt)
    lenient = _area_above(logits, -MARGIN_LOGIT, grid, prompt)
    return Candidate(area, score * strict.area / max(lenient.area, strict.area, area.area))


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
    return kept[top : top + height, left : left + width], grid.part(left, top, width, height)


def _area_above(logits: NDArray[np.float32], level: float, grid: Window, prompt: Prompt) -> BaseGeometry:
    parts = []
    for part in trace(logits, level, grid):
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
