"""The red-cell diameter and the stain colours of a field of a thin blood film, and stain normalisation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from coverslip.imaging.colour import RGB
from coverslip.imaging.coordinates import Window
from training.methods.arrays import Arrays, Mask
from training.methods.blood_film.red_cells import red_cell_diameter
from training.methods.caching import remembered
from training.methods.data import SlideImage
from training.methods.masks import otsu

PAPER_CELL_PX = 124
RED_CELL_UM = 7.5
LARGEST_FIELD_PX = 6144  # anything larger is a scan, not a camera field
SCAN_SAMPLE_PX = 2048
MEASURED_AT_PX = 900
MIN_CELL_DENSITY = 0.05
FIELDS_MEASURED = 16
CELL_SIZE_STEP = 2 ** (1 / 8)
# A diameter within this ratio of the training fields' means the same microscope.
SAME_MICROSCOPE_RATIO = 1.2
# A red cell's optical density and the background's grey level after `Film.restain`.
STANDARD_CELL_DENSITY = np.array([0.25, 0.55, 0.35], np.float32)
STANDARD_BACKGROUND = 235
# Eosin absorbs green most. With more red or blue than these shares of it, the colours are not those of a stained film.
MAX_RED_DENSITY = 0.7
MAX_BLUE_DENSITY = 1.0


@dataclass(frozen=True)
class Film:
    """A field's measurements: `cell_density` is a red cell's optical density, and `mean` the field's mean colour."""

    cell_px: float | None
    background_colour: NDArray[np.float32]
    cell_density: NDArray[np.float32]
    mean: NDArray[np.float32]
    is_grey: bool

    @property
    def off_colour(self) -> float:
        """How far the red cells' colour lies beyond that of any stained film, from 0."""
        red, _, blue = (self.cell_density / self.cell_density[1]).tolist()
        return max(0.0, red - MAX_RED_DENSITY, blue - MAX_BLUE_DENSITY)

    def separate_stains(self, pixels: RGB) -> NDArray[np.float32]:
        """Three planes that mean the same whatever the lamp and stain.

        The first is green density, 1 on a red cell. The others are the red and blue density that a red cell of that
        darkness would not explain, which is where chromatin and cytoplasm show.
        """
        levels = np.arange(256, dtype=np.float32)
        density_by_level = np.log(self.background_colour + 1) - np.log(levels + 1)[:, None]
        lookup = (density_by_level / self.cell_density[1]).astype(np.float32)
        density = cv2.LUT(pixels, lookup[:, None])
        red, _, blue = self.cell_density / self.cell_density[1]
        unmixing = np.array([[0, 1, 0], [1, -red, 0], [0, -blue, 1]])
        return np.asarray(cv2.transform(density, unmixing), np.float32)

    def restain(self, pixels: RGB) -> RGB:
        """The picture as it would be with the standard lamp and stain."""
        red_and_blue = STANDARD_CELL_DENSITY[1] * np.eye(3)[:, [0, 2]]
        mixing = np.column_stack([STANDARD_CELL_DENSITY, red_and_blue])
        transmission = cv2.exp(cv2.transform(self.separate_stains(pixels), -mixing))
        return np.asarray(cv2.convertScaleAbs(transmission, alpha=STANDARD_BACKGROUND), np.uint8)


@lru_cache(4096)
def measure_film(image: SlideImage) -> Film:
    """The field's measurements, which are cached in memory and beside the slide."""
    stored = remembered(image, "film-1", lambda: _measure_pixels(image))
    cell_px, is_grey = stored["cell_px and grey"].tolist()
    return Film(cell_px or None, stored["ground"], stored["cell"], stored["mean"], bool(is_grey))


def measured_cell_px(image: SlideImage) -> float | None:
    """The measured red-cell diameter in level-0 pixels, or None if the field has too few cells."""
    return measure_film(image).cell_px


def resolve_cell_px(image: SlideImage, training_cell_px: float | None) -> float:
    """The red-cell diameter to work with: the entered one, else the measured one.

    A measured diameter that is close to that of the training fields is taken to be the same.
    """
    if image.cell_px:
        return image.cell_px
    cell_px = _known_cell_px(image)
    if not cell_px:
        return training_cell_px or PAPER_CELL_PX
    if training_cell_px and abs(math.log(cell_px / training_cell_px)) < math.log(SAME_MICROSCOPE_RATIO):
        return training_cell_px
    return cell_px


def typical_cell_px(images: Sequence[SlideImage], previous: float | None = None) -> float:
    """The median red-cell diameter of some fields.

    Features are cached for each diameter, so it is rounded to a step, and stays at `previous` if that is close.
    """
    diameters = [_known_cell_px(image) for image in _sample_images(images)]
    known = [diameter for diameter in diameters if diameter]
    median = float(np.median(known or [PAPER_CELL_PX]))
    if previous and abs(math.log(median / previous)) < math.log(SAME_MICROSCOPE_RATIO) / 2:
        return previous
    steps = round(math.log(median, CELL_SIZE_STEP))
    return round(CELL_SIZE_STEP**steps)


def mostly_in_colour(images: Sequence[SlideImage]) -> bool:
    """Whether at least half of the fields are in colour. Blank fields are always grey, and do not count."""
    films = [measure_film(image) for image in _sample_images(images)]
    with_cells = [film for film in films if film.cell_px]
    deciding = with_cells or films
    grey_count = sum(film.is_grey for film in deciding)
    return 2 * grey_count <= len(deciding)


def colour_objection(image: SlideImage, trained_in_colour: bool) -> str:
    """The message that refuses a grey field for a colour model, or the reverse. Empty if they agree."""
    is_grey = measure_film(image).is_grey
    if is_grey and trained_in_colour:
        return "It is grey, but the fields that the model learnt from were in colour."
    if not is_grey and not trained_in_colour:
        return "It is in colour, but the fields that the model learnt from were grey."
    return ""


def _known_cell_px(image: SlideImage) -> float | None:
    """The diameter as entered, else as measured, else as the pixel size implies."""
    cell_px = image.cell_px or measured_cell_px(image)
    if cell_px:
        return cell_px
    return RED_CELL_UM / image.mpp if image.mpp else None


def _sample_images(images: Sequence[SlideImage]) -> Sequence[SlideImage]:
    stride = 1 + len(images) // FIELDS_MEASURED
    return images[::stride]


def _window_to_measure(image: SlideImage) -> Window:
    """The whole of a camera field. Of a scan, a square that is about half covered, as the thin part of a film is."""
    longest_side = max(image.width, image.height)
    if longest_side <= LARGEST_FIELD_PX:
        return image.grid(max(1, longest_side / MEASURED_AT_PX))
    columns = max(1, image.width // SCAN_SAMPLE_PX)
    rows = max(1, image.height // SCAN_SAMPLE_PX)
    tissue = image.tissue().mask.astype(np.float32)
    coverage = cv2.resize(tissue, (columns, rows), interpolation=cv2.INTER_AREA)
    row, column = np.unravel_index(np.abs(coverage - 0.6).argmin(), coverage.shape)
    x = int(column) * image.width // columns
    y = int(row) * image.height // rows
    return Window(x, y, MEASURED_AT_PX, MEASURED_AT_PX, SCAN_SAMPLE_PX / MEASURED_AT_PX)


def _measure_pixels(image: SlideImage) -> Arrays:
    window = _window_to_measure(image)
    pixels = image.reader.read(window)
    lit = _lit_mask(pixels)
    green = cv2.GaussianBlur(pixels[..., 1], (0, 0), 1)
    cells = (green <= otsu(green[lit])) & lit
    background_colour = _median_colour(pixels, lit & ~cells, fallback=lit)
    cell_colour = _median_colour(pixels, cells, fallback=lit)
    cell_density = np.log((background_colour + 1) / (cell_colour + 1))
    if cell_density[1] >= MIN_CELL_DENSITY:
        cell_px = red_cell_diameter(cells) * window.scale
    else:
        cell_px = 0
        cell_density = STANDARD_CELL_DENSITY
    is_grey = np.ptp(pixels[::4, ::4], axis=2).max() <= 2
    return {
        "ground": np.asarray(background_colour, np.float32),
        "cell": np.asarray(cell_density, np.float32),
        "mean": np.asarray(pixels.mean(axis=(0, 1)), np.float32),
        "cell_px and grey": np.array([round(cell_px, 1), is_grey], float),
    }


def _median_colour(pixels: RGB, mask: Mask, fallback: Mask) -> NDArray[np.float64]:
    return np.median(pixels[mask if mask.any() else fallback], axis=0)


def _lit_mask(pixels: RGB) -> Mask:
    """All pixels but the black surround of a photograph taken through an eyepiece."""
    brightest = pixels.max(axis=2)
    return brightest >= 0.25 * np.percentile(brightest[::4, ::4], 95)
