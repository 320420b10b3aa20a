"""Measuring a slide's colours and detail, one window at a time, so that memory does not grow with the slide."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from coverslip.imaging.colour import RGB
from coverslip.imaging.conversion.stack_writer import Progress
from coverslip.imaging.coordinates import Window
from training.methods.arrays import Arrays, Values
from training.methods.caching import remembered
from training.methods.data import SlideImage
from training.methods.interface import Predictor
from training.methods.quality.focus import LocalFocus, local_focus, overall_focus, shrink

WINDOW_PX = 768
SAMPLED_WINDOWS = 8
THREADS = 2
NARROWEST_WINDOW_PX = 64
# A model that shrinks slides by more than this cannot miss anything for a flaw that shows only at full size.
MOST_PIXELS_PER_WORKING_PIXEL = 4
COLOUR_STEP = 8
COLOUR_BINS = 256 // COLOUR_STEP
COLOUR_CELL_PX = 4
LEAST_SLOPED_AREA = 2000
CLIPPED_LEVEL = 254
WHITE_LEVEL = 235


@dataclass(frozen=True)
class Appearance:
    """A slide's colours and detail. Areas are in measured pixels; those of a sample are scaled up to all the tissue."""

    complete: bool
    working_area: float
    """The area of the whole picture, in the model's working pixels."""
    off_colour: float
    colours: Values
    """The flat index of each bin of the RGB cube that occurs."""
    colour_areas: Values
    focus_areas: Values
    octave_detail: Values
    """The detail where something is to be seen, summed at the model's working size and at each half of it."""
    edge_contrasts: Values
    """The contrast of each window's strongest edge. Most empty fields have dust in focus, while noise is weak."""
    light: Values
    """The sum of its pixels' brightest channels, before any evening out."""
    clipped_area: Values
    burnt_area: Values
    stained_area: Values
    coloured_area: Values

    @property
    def area(self) -> float:
        return float(self.colour_areas.sum())

    @property
    def is_grey(self) -> bool:
        return not self.coloured_area.item()

    @property
    def brightness(self) -> float:
        return self.light.item() / self.area

    @property
    def clipped_share(self) -> float:
        """Of all that is not white, the share in which a channel is at its limit."""
        return self.clipped_area.item() / max(self.stained_area.item(), 1)

    @property
    def burnt_share(self) -> float:
        """The share that is pure white."""
        return self.burnt_area.item() / self.area

    @property
    def sharpness(self) -> Values | None:
        """The logarithm of each octave's detail over the next coarser one's. None for a picture of nothing."""
        if self.local_focus[0].watched.sum() < LEAST_SLOPED_AREA or not self.octave_detail.all():
            return None
        return -np.diff(np.log(self.octave_detail))

    @property
    def local_focus(self) -> list[LocalFocus]:
        return [LocalFocus(*areas) for areas in self.focus_areas]


def measure_appearance(slide: SlideImage, predictor: Predictor, report: Progress, *, complete: bool) -> Appearance:
    """Measure all of the slide's tissue if `complete`, and otherwise a sample of it. The measures are cached."""
    working_scale = predictor.scale(slide)
    octaves_up = math.ceil(math.log2(working_scale / MOST_PIXELS_PER_WORKING_PIXEL))
    grid = slide.grid(2 ** max(0, octaves_up))
    complete = complete or len(list(grid.cells(WINDOW_PX))) <= SAMPLED_WINDOWS
    extent = "all" if complete else "sample"
    name = f"appearance-1-{predictor.colour_view}-{working_scale:g}-{extent}"
    measures = remembered(slide, name, lambda: _measure(slide, predictor, grid, report, complete=complete))
    working_area = slide.width * slide.height / working_scale**2
    return Appearance(complete, working_area, predictor.off_colour(slide), **measures)


def _measure(slide: SlideImage, predictor: Predictor, grid: Window, report: Progress, *, complete: bool) -> Arrays:
    windows = _tissue_windows(slide, grid, skips_glass=predictor.skips_glass)
    chosen = windows if complete else _sample_windows(windows)
    zoom = min(1.0, grid.scale / predictor.scale(slide))
    measure = partial(_measure_window, slide, predictor, zoom)
    sums: Arrays = {}
    edge_contrasts = []
    with ThreadPoolExecutor(THREADS) as pool:
        for start in range(0, len(chosen), SAMPLED_WINDOWS):
            report(start / len(chosen))
            for measures in pool.map(measure, chosen[start : start + SAMPLED_WINDOWS]):
                edge_contrasts.append(measures.pop("edge_contrast"))
                for name, value in measures.items():
                    sums[name] = sums.get(name, 0.0) + value
    totals = {name: np.atleast_1d(value * len(windows) / len(chosen)) for name, value in sums.items()}
    totals["edge_contrasts"] = np.array(edge_contrasts)
    totals["colours"] = np.flatnonzero(totals["colour_areas"])
    totals["colour_areas"] = totals["colour_areas"][totals["colours"]]
    return totals


def _measure_window(slide: SlideImage, predictor: Predictor, zoom: float, window: Window) -> Arrays:
    pixels = slide.reader.read(window)
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    cells = shrink(pixels, COLOUR_CELL_PX)
    colours = _colour_histogram(predictor.as_seen(slide, cells))
    return local_focus(grey) | overall_focus(grey, zoom) | _exposure(cells) | colours


def _sample_windows(windows: list[Window]) -> list[Window]:
    indices = np.random.default_rng(0).permutation(len(windows))[:SAMPLED_WINDOWS]
    return [windows[index] for index in indices]


def _tissue_windows(slide: SlideImage, grid: Window, *, skips_glass: bool) -> list[Window]:
    windows = [_widen(grid.cell(column, row, WINDOW_PX)) for column, row in grid.cells(WINDOW_PX)]
    if len(windows) <= SAMPLED_WINDOWS or not skips_glass:
        return windows
    tissue = slide.tissue()
    return [window for window in windows if tissue.touches(window)] or windows[:1]


def _widen(window: Window) -> Window:
    """A sliver at the slide's edge reaches back into its neighbour."""
    width = max(window.width, NARROWEST_WINDOW_PX)
    height = max(window.height, NARROWEST_WINDOW_PX)
    return window.part(window.width - width, window.height - height, width, height)


def _colour_histogram(cells: RGB) -> Arrays:
    counts = cv2.calcHist([cells], [0, 1, 2], None, [COLOUR_BINS] * 3, [0, 256] * 3)
    return {"colour_areas": counts.ravel().astype(float) * COLOUR_CELL_PX**2}


def _exposure(cells: RGB) -> Arrays:
    red, green, blue = cv2.split(cells)
    darkest = np.minimum(np.minimum(red, green), blue)
    brightest = np.maximum(np.maximum(red, green), blue)
    stained = darkest < WHITE_LEVEL
    planes = {
        "clipped_area": stained & (brightest >= CLIPPED_LEVEL),
        "burnt_area": ~stained & (brightest >= CLIPPED_LEVEL),
        "stained_area": stained,
        "coloured_area": brightest - darkest > 1,
        "light": brightest,
    }
    return {name: np.array(plane.sum() * COLOUR_CELL_PX**2, float) for name, plane in planes.items()}
