"""Pictures of false findings, missed objects and wrong types."""

import heapq
import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from coverslip.imaging.colour import RGB
from coverslip.imaging.coordinates import Window
from training.methods.cells.scoring import FALSE, MISNAMED, MISSED, Error
from training.methods.pictures import MISTAKES_OF_A_KIND, MODEL_COLOUR, PICTURE_PX, TRUTH_COLOUR, save_picture
from training.methods.results import Mistake

OBJECTS_ACROSS = 7


def draw_mistakes(errors: Sequence[Error], folder: Path) -> list[Mistake]:
    """The surest false findings, a sample of the missed objects, and the surest wrong types."""
    by_kind = {kind: [error for error in errors if error.kind == kind] for kind in (FALSE, MISSED, MISNAMED)}
    missed = by_kind[MISSED]
    chosen = heapq.nlargest(MISTAKES_OF_A_KIND, by_kind[FALSE], key=_confidence)
    chosen += missed[:: math.ceil(len(missed) / MISTAKES_OF_A_KIND) or 1]
    chosen += heapq.nlargest(MISTAKES_OF_A_KIND, by_kind[MISNAMED], key=_confidence)
    return [_draw_error(error, folder / f"cells-{number}.png") for number, error in enumerate(chosen)]


def _confidence(error: Error) -> float:
    return error.found.score * (error.found.sureness or 1) if error.found else 0


def _draw_error(error: Error, path: Path) -> Mistake:
    example = error.marks.example
    mark = None if error.mark is None else error.marks.objects[error.mark]
    shapes = [(mark.geometry, TRUTH_COLOUR)] if mark else []
    if error.found:
        shapes.append((error.found.geometry, MODEL_COLOUR))
    subject = shapes[0][0]
    x, y = subject.centroid.coords[0]
    side = max(OBJECTS_ACROSS * error.width, 4 * float(shapely.minimum_bounding_radius(subject)))
    window = Window(x - side / 2, y - side / 2, PICTURE_PX, PICTURE_PX, side / PICTURE_PX)
    pixels = example.image.reader.read(window).copy()
    for geometry, colour in shapes:
        _draw_shape(pixels, geometry if geometry.area else geometry.buffer(0.7 * error.width), window, colour)
    save_picture(path, pixels)
    marked = (mark.name or "an object") if mark else "something unmarked"
    caption = f"Took {marked} for {error.found.name}" if error.found else f"Missed {marked}"
    return Mistake(example.id, f"{caption} on {example.name}", path.name, x, y)


def _draw_shape(pixels: RGB, geometry: BaseGeometry, window: Window, colour: tuple[int, int, int]) -> None:
    for ring in shapely.get_rings(shapely.get_parts(geometry)):
        points = (shapely.get_coordinates(ring) - (window.x, window.y)) / window.scale
        cv2.polylines(pixels, [points.round().astype(np.int32)], True, colour, 1, cv2.LINE_AA)
