"""The features of an object for the stage forest, which are cached beside the slide."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np
from shapely.geometry.base import BaseGeometry

from coverslip.imaging.colour import RGB
from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import rasterize
from training.methods.arrays import Features, Mask
from training.methods.blood_film.classifier.measures import measure_object
from training.methods.blood_film.film import LARGEST_FIELD_PX, PAPER_CELL_PX, measure_film, resolve_cell_px
from training.methods.blood_film.recipes import StageRecipe
from training.methods.blood_film.segmenter.postprocessing import OTSU_DILATION_PX
from training.methods.caching import remembered_rows
from training.methods.data import SlideImage
from training.methods.masks import disc, filled, otsu

CROP_PX = 128
CROP_CELL_PX = 70  # a red cell's diameter in a crop
MAX_OBJECT_PX = 1024
_DISTANCE_FROM_CENTRE = np.hypot(*(np.indices((CROP_PX, CROP_PX)) - (CROP_PX - 1) / 2))
CENTRE_CELL_MASK = _DISTANCE_FROM_CENTRE <= CROP_CELL_PX / 2 + 1


def object_features(image: SlideImage, objects: Sequence[BaseGeometry], recipe: StageRecipe) -> Features:
    """A row for each object: `measures.NAMES` and then, unless the recipe is the paper's, the network's features."""
    # A cache file is rewritten whole, so a scan has one for each square.
    indices_by_square = defaultdict[str, list[int]](list)
    for index, geometry in enumerate(objects):
        indices_by_square[_square_name(geometry)].append(index)
    cell_px = resolve_cell_px(image, recipe.cell_px)
    cached_features = _cached_paper_features if recipe.published else _cached_crop_features
    tables = []
    order = []
    for square, indices in indices_by_square.items():
        tables.append(cached_features(image, square, [objects[index] for index in indices], cell_px))
        order += indices
    return np.concatenate(tables)[np.argsort(order)]


def _square_name(geometry: BaseGeometry) -> str:
    left, top, _, _ = geometry.bounds
    column = int(max(0, left) // LARGEST_FIELD_PX)
    row = int(max(0, top) // LARGEST_FIELD_PX)
    return f"{column}-{row}"


def _cached_crop_features(image: SlideImage, square: str, objects: Sequence[BaseGeometry], cell_px: float) -> Features:
    centres = []
    for geometry in objects:
        centre = geometry.envelope.centroid
        centres.append((round(centre.x), round(centre.y)))

    def compute(indices: list[int]) -> Features:
        return _crop_features(image, [centres[index] for index in indices], cell_px)

    keys = [f"{x},{y}" for x, y in centres]
    return remembered_rows(image, f"stage-1-{cell_px:g}-{square}", keys, compute)


def _crop_features(image: SlideImage, centres: Sequence[tuple[int, int]], cell_px: float) -> Features:
    """Our features, from a crop around each centre, so that outlines, boxes and points give the same."""
    from training.methods.blood_film.classifier.network import embed

    film = measure_film(image)
    scale = cell_px / CROP_CELL_PX
    half_side = CROP_PX * scale / 2
    crops = []
    for x, y in centres:
        window = Window(x - half_side, y - half_side, CROP_PX, CROP_PX, scale)
        crops.append(film.restain(image.reader.read(window)))
    measured = np.stack([measure_object(crop, CENTRE_CELL_MASK) for crop in crops])
    return np.column_stack([measured, embed(crops)])


def _cached_paper_features(image: SlideImage, square: str, objects: Sequence[BaseGeometry], cell_px: float) -> Features:
    def compute(indices: list[int]) -> Features:
        return np.stack([_paper_features(image, objects[index], cell_px) for index in indices])

    keys = [hashlib.sha256(geometry.wkb).hexdigest()[:16] for geometry in objects]
    return remembered_rows(image, f"paper-stage-1-{cell_px:g}-{square}", keys, compute)


def _paper_features(image: SlideImage, geometry: BaseGeometry, cell_px: float) -> Features:
    """The paper's features at its scale: inside an outline, or inside the darkest object at a box or a point."""
    is_point = not geometry.area
    is_box = geometry.area >= 0.999 * geometry.envelope.area
    region = geometry.buffer(cell_px / 2) if is_point else geometry
    x0, y0, x1, y1 = region.bounds
    scale = max(cell_px / PAPER_CELL_PX, (x1 - x0) / MAX_OBJECT_PX, (y1 - y0) / MAX_OBJECT_PX)
    window = Window(x0, y0, math.ceil((x1 - x0) / scale), math.ceil((y1 - y0) / scale), scale)
    pixels = image.reader.read(window)
    mask = np.zeros((window.height, window.width), np.bool_)
    part, part_mask = rasterize(region, window)
    mask[part] = part_mask
    if is_point or is_box:
        mask = _darkest_object(pixels, mask)
    if not mask.any():
        mask = np.ones_like(mask)
    return measure_object(pixels, mask)


def _darkest_object(pixels: RGB, region: Mask) -> Mask:
    """A mask made as the paper's outlines began: Otsu on green, filled and dilated."""
    green = pixels[..., 1]
    dark = region
    for _ in range(2):  # the first pass only finds the red cell around the object
        if not dark.any():
            break
        darker = dark & (green <= otsu(green[dark]))
        if darker.any():
            dark = darker
    return region & (cv2.dilate(filled(dark).view(np.uint8), disc(OTSU_DILATION_PX)) > 0)
