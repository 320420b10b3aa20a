"""What a field of a thin film is like: how wide its red cells are, and the colours of cells and of the gaps between."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from coverslip.imaging.coordinates import Window
from coverslip.imaging.reader import RGB
from training.methods.arrays import Arrays
from training.methods.caching import remembered
from training.methods.data import SlideImage
from training.methods.masks import otsu

PAPER_CELL_PX = 124
RED_CELL_UM = 7.5
LARGEST_FIELD_PX, SCAN_SAMPLE_PX, MEASURED_AT_PX = 6144, 2048, 900
FEWEST_CELLS, LEAST_CONTRAST, SMALLEST_CELL_PX = 4, 0.05, 6
FIELDS_MEASURED, STEP = 16, 2 ** (1 / 8)
ROUND, ALIKE = 0.62, 1.2
# Closer than this to the training fields, a measured diameter means the same microscope.
SAME_MICROSCOPE = 1.2
# A red cell's optical density after `Film.restained`.
USUAL_CELL = np.array([0.25, 0.55, 0.35], np.float32)
USUAL_GROUND = 235
# Eosin absorbs green most. With more red or blue than these shares of it, the colours are not those of a stained film.
MOST_RED_DENSITY, MOST_BLUE_DENSITY = 0.7, 1.0


@dataclass(frozen=True)
class Film:
    """`cell` is a red cell's optical density against the `ground`; `mean` is the field's mean colour."""

    cell_px: float | None
    ground: NDArray[np.float32]
    cell: NDArray[np.float32]
    mean: NDArray[np.float32]
    grey: bool

    @property
    def off_colour(self) -> float:
        red, _, blue = (self.cell / self.cell[1]).tolist()
        return max(0.0, red - MOST_RED_DENSITY, blue - MOST_BLUE_DENSITY)

    def stains(self, pixels: RGB) -> NDArray[np.float32]:
        """Three planes that mean the same whatever the lamp and stain.

        The first is green density, 1 on a red cell. The others are the red and blue density that a red cell of that
        darkness would not explain, which is where chromatin and cytoplasm show.
        """
        levels = np.log(self.ground + 1) - np.log(np.arange(256, dtype=np.float32) + 1)[:, None]
        density = cv2.LUT(pixels, (levels / self.cell[1]).astype(np.float32)[:, None])
        red, _, blue = self.cell / self.cell[1]
        return np.asarray(cv2.transform(density, np.array([[0, 1, 0], [1, -red, 0], [0, -blue, 1]])), np.float32)

    def restained(self, pixels: RGB) -> RGB:
        """The picture as it would be with one usual lamp and stain."""
        return as_picture(self.stains(pixels))


def as_picture(stains: NDArray[np.float32]) -> RGB:
    mixing = np.column_stack([USUAL_CELL, USUAL_CELL[1] * np.eye(3)[:, [0, 2]]])
    return np.asarray(cv2.convertScaleAbs(cv2.exp(cv2.transform(stains, -mixing)), alpha=USUAL_GROUND), np.uint8)


@lru_cache(4096)
def film_of(image: SlideImage) -> Film:
    stored = remembered(image, "film-1", lambda: _measure(image))
    cell_px, grey = stored["cell_px and grey"].tolist()
    return Film(cell_px or None, stored["ground"], stored["cell"], stored["mean"], bool(grey))


def measured_cell_px(image: SlideImage) -> float | None:
    return film_of(image).cell_px


def _known_cell_px(image: SlideImage) -> float | None:
    return image.cell_px or film_of(image).cell_px or (image.mpp and RED_CELL_UM / image.mpp)


def _some_of(images: Sequence[SlideImage]) -> Sequence[SlideImage]:
    return images[:: 1 + len(images) // FIELDS_MEASURED]


def cell_px_of(image: SlideImage, usual: float | None) -> float:
    """The entered diameter; else the measured one, unless that is much the `usual` one of the training fields."""
    measured = _known_cell_px(image)
    if usual and not image.cell_px and (not measured or abs(math.log(measured / usual)) < math.log(SAME_MICROSCOPE)):
        return usual
    return measured or PAPER_CELL_PX


def usual_cell_px(images: Sequence[SlideImage], before: float | None = None) -> float:
    """Of some training fields. It moves in steps, and reluctantly, because features are cached for each size."""
    median = float(np.median(list(filter(None, map(_known_cell_px, _some_of(images)))) or [PAPER_CELL_PX]))
    if before and abs(math.log(median / before)) < math.log(SAME_MICROSCOPE) / 2:
        return before
    return round(STEP ** round(math.log(median, STEP)))


def mostly_in_colour(images: Sequence[SlideImage]) -> bool:
    """A blank field is grey whatever the camera, so those with red cells decide."""
    films = [film_of(image) for image in _some_of(images)]
    films = [each for each in films if each.cell_px] or films
    return 2 * sum(each.grey for each in films) <= len(films)


def colour_objection(image: SlideImage, learnt_in_colour: bool) -> str:
    if film_of(image).grey != learnt_in_colour:
        return ""
    has, had = ("grey", "in colour") if learnt_in_colour else ("in colour", "grey")
    return f"It is {has}, but the fields that the model learnt from were {had}."


def _sample(image: SlideImage) -> Window:
    """The whole of a camera field. Of a scan, a square that is about half covered, as the thin part of a film is."""
    if max(image.width, image.height) <= LARGEST_FIELD_PX:
        return image.grid(max(1, max(image.width, image.height) / MEASURED_AT_PX))
    tissue, squares = image.tissue(), (max(1, image.width // SCAN_SAMPLE_PX), max(1, image.height // SCAN_SAMPLE_PX))
    covered = cv2.resize(tissue.mask.astype(np.float32), squares, interpolation=cv2.INTER_AREA)
    row, column = np.unravel_index(np.abs(covered - 0.6).argmin(), covered.shape)
    x, y = int(column) * image.width // squares[0], int(row) * image.height // squares[1]
    return Window(x, y, MEASURED_AT_PX, MEASURED_AT_PX, SCAN_SAMPLE_PX / MEASURED_AT_PX)


def _measure(image: SlideImage) -> Arrays:
    window = _sample(image)
    pixels = image.reader.read(window)
    lit = _lit(pixels)
    green = cv2.GaussianBlur(pixels[..., 1], (0, 0), 1)
    cells = (green <= otsu(green[lit])) & lit
    ground, cell = (np.median(pixels[side if side.any() else lit], axis=0) for side in (lit & ~cells, cells))
    density = np.log((ground + 1) / (cell + 1))
    has_cells = density[1] >= LEAST_CONTRAST
    diameter = _diameter(cells) * window.scale if has_cells else 0
    colours = {"ground": ground, "cell": density if has_cells else USUAL_CELL, "mean": pixels.mean(axis=(0, 1))}
    grey = np.ptp(pixels[::4, ::4], axis=2).max() <= 2
    return {name: np.float32(each) for name, each in colours.items()} | {  # type: ignore[return-value]
        "cell_px and grey": np.array([round(diameter, 1), grey], float)
    }


def _lit(pixels: RGB) -> NDArray[np.bool_]:
    """Without the black surround of a photograph taken through an eyepiece."""
    brightest = pixels.max(axis=2)
    return brightest >= 0.25 * np.percentile(brightest[::4, ::4], 95)


def _diameter(cells: NDArray[np.bool_]) -> float:
    """Of the round cells that lie alone or, failing those, of the circles that fit into clumps. 0 if there are few."""
    solid = cv2.morphologyEx(cells.astype(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
    contours, tree = cv2.findContours(solid, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    alone = []
    for contour, (*_, parent) in zip(contours, tree[0] if contours else (), strict=True):
        area = cv2.contourArea(contour)
        # A cell's pale centre is convex; a gap between touching cells is not.
        if parent >= 0 and area >= 0.85 * cv2.contourArea(cv2.convexHull(contour)) - 8:
            cv2.fillPoly(solid, [contour], [1])
        elif parent < 0 and area >= max(SMALLEST_CELL_PX**2, ROUND * math.pi * cv2.minEnclosingCircle(contour)[1] ** 2):
            alone.append(2 * math.sqrt(area / math.pi) + 1)  # a contour runs through the centres of the edge pixels
    return _typical(np.array(alone)) or _typical(_inscribed(solid))


def _inscribed(solid: cv2.typing.MatLike) -> NDArray[np.float64]:
    depth = cv2.distanceTransform(np.pad(solid, 1), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    reach = 2 * int(np.median(depth[depth > 0])) + 1 if solid.any() else 1
    peaks = (depth == cv2.dilate(depth, np.ones((reach, reach), np.uint8))) & (depth > SMALLEST_CELL_PX / 2)
    _, which = cv2.connectedComponents(peaks.astype(np.uint8))
    return 2 * depth[peaks][np.unique(which[peaks], return_index=True)[1]].astype(float)


def _typical(diameters: NDArray[np.float64]) -> float:
    """The middle of the size that most of them share. Larger ones weigh more, or platelets and dust would win."""
    diameters = np.sort(diameters)
    starts, ends = (np.searchsorted(diameters, diameters * factor) for factor in (1 / ALIKE, ALIKE))
    support = (ends - starts) * diameters * (ends - starts >= FEWEST_CELLS)
    return float(np.median(diameters[starts[support.argmax()] : ends[support.argmax()]])) if support.any() else 0.0
