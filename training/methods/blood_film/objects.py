"""What the stage forest sees of an object."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np
from shapely.geometry.base import BaseGeometry

from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import rasterize
from coverslip.imaging.reader import RGB
from training.methods.arrays import Features, Mask
from training.methods.blood_film.film import LARGEST_FIELD_PX, PAPER_CELL_PX, cell_px_of, film_of
from training.methods.blood_film.measures import measure
from training.methods.blood_film.predictor import OTSU_DILATION_PX
from training.methods.blood_film.recipes import StageRecipe
from training.methods.caching import remembered_rows
from training.methods.data import SlideImage
from training.methods.masks import disc, filled, otsu

PICTURE_PX, PICTURE_CELL_PX, LARGEST_PX = 128, 70, 1024
CELL = np.hypot(*(np.indices((PICTURE_PX, PICTURE_PX)) - (PICTURE_PX - 1) / 2)) <= PICTURE_CELL_PX / 2 + 1


def features_of(image: SlideImage, objects: Sequence[BaseGeometry], recipe: StageRecipe) -> Features:
    """A row for each: `measuring.NAMES` and then, unless the recipe is the paper's, a network's features."""
    squares = defaultdict[str, list[int]](list)  # a scan's are kept in many files, as each is rewritten whole
    for at, each in enumerate(objects):
        squares["-".join(str(int(max(0, edge) // LARGEST_FIELD_PX)) for edge in each.bounds[:2])].append(at)
    tables = [_in_square(image, name, [objects[at] for at in own], recipe) for name, own in squares.items()]
    return np.concatenate(tables)[np.argsort(np.concatenate(list(squares.values())))]


def _in_square(image: SlideImage, square: str, objects: Sequence[BaseGeometry], recipe: StageRecipe) -> Features:
    cell_px = cell_px_of(image, recipe.cell_px)
    if recipe.published:
        keys = [hashlib.sha256(each.wkb).hexdigest()[:16] for each in objects]
        return remembered_rows(
            image,
            f"paper-stage-1-{cell_px:g}-{square}",
            keys,
            lambda new: np.stack([_published(image, objects[at], cell_px) for at in new]),
        )
    centres = [tuple(round(each) for each in geometry.envelope.centroid.coords[0]) for geometry in objects]
    keys = [f"{x},{y}" for x, y in centres]
    return remembered_rows(
        image, f"stage-1-{cell_px:g}-{square}", keys, lambda new: _around(image, [centres[at] for at in new], cell_px)
    )


def _around(image: SlideImage, centres: Sequence[tuple[int, ...]], cell_px: float) -> Features:
    """Only the centre counts, so that outlines, boxes and points teach the same thing."""
    from training.methods.blood_film.network import embed

    scale = cell_px / PICTURE_CELL_PX
    reach = PICTURE_PX * scale / 2
    windows = [Window(x - reach, y - reach, PICTURE_PX, PICTURE_PX, scale) for x, y in centres]
    pictures = [film_of(image).restained(image.reader.read(window)) for window in windows]
    return np.column_stack([np.stack([measure(each, CELL) for each in pictures]), embed(pictures)])


def _published(image: SlideImage, geometry: BaseGeometry, cell_px: float) -> Features:
    """At the paper's scale, inside the outline. For a box or a point, inside the darkest thing there."""
    area = geometry if geometry.area else geometry.buffer(cell_px / 2)
    x0, y0, x1, y1 = area.bounds
    scale = max(cell_px / PAPER_CELL_PX, (x1 - x0) / LARGEST_PX, (y1 - y0) / LARGEST_PX)
    window = Window(x0, y0, math.ceil((x1 - x0) / scale), math.ceil((y1 - y0) / scale), scale)
    pixels, mask = image.reader.read(window), np.zeros((window.height, window.width), np.bool_)
    part, mask_there = rasterize(area, window)
    mask[part] = mask_there
    if not geometry.area or geometry.area >= 0.999 * geometry.envelope.area:
        mask = darkest_object(pixels, mask)
    return measure(pixels, mask if mask.any() else ~mask)


def darkest_object(pixels: RGB, within: Mask) -> Mask:
    """As the paper's outlines began: Otsu on green, filled and dilated. Twice, to get past the red cell around it."""
    green, dark = pixels[..., 1], within
    for _ in range(2):
        darker = dark & (green <= otsu(green[dark])) if dark.any() else dark
        dark = darker if darker.any() else dark
    return within & (cv2.dilate(filled(dark).view(np.uint8), disc(OTSU_DILATION_PX)) > 0)
