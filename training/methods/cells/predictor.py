"""The trained network on regions of slides, and on objects that people have marked."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from coverslip.errors import DamagedFile
from coverslip.imaging.colour import RGB
from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import valid_polygons
from coverslip.storage.files import read_json
from training.methods.arrays import Geometries, Mask, Plane, Values
from training.methods.cells.marks import Form, centres_of
from training.methods.cells.network import to_planes
from training.methods.cells.outlines import trace_outlines
from training.methods.cells.peaks import Peaks, find_peaks, type_chances
from training.methods.cells.recipes import HEAT, OUTSIDE_COLOUR, Recipe
from training.methods.cells.threshold import THRESHOLD_FILE, to_scores
from training.methods.data import SlideImage
from training.methods.dense.predictor import NetworkPredictor
from training.methods.interface import THRESHOLD, Found, Output

FAINT_FINDINGS = 5
# A region is blank if, at a quarter of the size, none of its colours varies by more than this many levels.
BLANK_RANGE = 10
BLANK_SHRINK = 4
NAMING_PX = 256
DECIMALS = 2


class CellPredictor(NetworkPredictor):
    recipe: Recipe
    deciding_planes = slice(HEAT, HEAT + 1)
    skips_glass = False  # bacilli, mites and blood cells lie where there is no tissue

    def __init__(self, recipe: Recipe, folder: Path) -> None:
        recipe.check()
        super().__init__(recipe, folder, to_planes)
        self.threshold = read_json(folder / THRESHOLD_FILE)["heat"]
        if not isinstance(self.threshold, float) or not 0 < self.threshold < 1:
            raise DamagedFile("a model's threshold is not between 0 and 1")

    def read(self, slide: SlideImage, window: Window) -> RGB:
        return read_padded(slide, window)

    def predict(self, slide: SlideImage, region: Window) -> Output:
        """The objects whose centres lie in the region. They are whole, even where they reach out of it."""
        reach = self.recipe.reach_px
        window = region.part(-reach, -reach, region.width + 2 * reach, region.height + 2 * reach)
        if _is_blank(slide, window):
            return Output(uncertainty=0.0)
        planes = self.planes(slide, window)
        peaks = find_peaks(planes, self.recipe)
        centres = _onto_slide(to_level0(peaks.centres, window), slide)
        scores = to_scores(peaks.heat, self.threshold)
        is_counted = scores >= THRESHOLD
        is_own = _lie_in(centres, region) & _are_near_slide(peaks, window, slide)
        geometries = np.asarray(shapely.points(centres.round(DECIMALS)))
        if is_counted.any():
            geometries[is_counted] = self._draw(planes, peaks[is_counted], geometries[is_counted], window, slide)
        faint = np.flatnonzero(is_own & ~is_counted)
        strongest_faint = faint[np.argsort(-scores[faint], kind="stable")[:FAINT_FINDINGS]]
        shown = np.r_[np.flatnonzero(is_own & is_counted), strongest_faint]
        findings = self._findings(geometries[shown], scores[shown], peaks.chances[shown])
        return Output(findings=findings, uncertainty=_uncertainty(findings))

    def classify(self, slide: SlideImage, objects: Sequence[Found]) -> Sequence[Found]:
        chances = self.chances(slide, np.array([found.geometry for found in objects], object))
        named = []
        for found, row in zip(objects, chances, strict=True):
            named.append(replace(found, name=self.recipe.names[row.argmax()], sureness=float(row.max())))
        return named

    def chances(self, slide: SlideImage, geometries: Geometries) -> Values:
        """The probability of each type, for each marked object."""
        grid = slide.grid(self.scale(slide))
        places = _onto_slide(centres_of(geometries), slide) / grid.scale
        neighbours = defaultdict(list)
        for index, square in enumerate((places // NAMING_PX).tolist()):
            neighbours[tuple(square)].append(index)
        chances = np.zeros((len(places), len(self.recipe.names)))
        reach = self.recipe.reach_px
        for indices in neighbours.values():
            corner = np.floor(places[indices].min(axis=0)).astype(int) - reach
            size = np.ceil(places[indices].max(axis=0)).astype(int) + reach - corner
            planes = self.planes(slide, grid.part(*corner.tolist(), *size.tolist()))
            chances[indices] = type_chances(planes, places[indices] - corner - 0.5)
        return chances

    def _draw(self, planes: Plane, peaks: Peaks, points: Geometries, window: Window, slide: SlideImage) -> Geometries:
        """Each object in the form that was learnt for its type, in level-0 pixels and cut off at the slide's edge."""
        forms = np.array(self.recipe.forms)[peaks.types]
        if (forms == Form.POINT).all():
            return points
        bounds = np.column_stack([peaks.centres - peaks.sides / 2, peaks.centres + peaks.sides / 2])
        shapes = np.asarray(shapely.box(*bounds.T))
        if (forms == Form.OUTLINE).any():
            shapes = np.where(forms == Form.OUTLINE, trace_outlines(planes, peaks), shapes)
        shapes = shapely.transform(shapes, lambda places: to_level0(places, window).round(DECIMALS))
        is_cut = ~shapely.covers(slide.grid().box, shapely.envelope(shapes)) | ~shapely.is_valid(shapes)
        shapes[is_cut] = [_largest_part_on(slide, shape) for shape in shapes[is_cut]]
        return np.where((forms == Form.POINT) | shapely.is_missing(shapes), points, shapes)

    def _findings(self, geometries: Geometries, scores: Values, chances: Values) -> list[Found]:
        types = chances.argmax(axis=1).tolist()
        sureness = chances.max(axis=1).tolist()
        findings = []
        for geometry, score, number, sure in zip(geometries, scores.tolist(), types, sureness, strict=True):
            findings.append(Found(self.recipe.names[number], geometry, score, score < THRESHOLD, sure))
        return findings


def read_padded(slide: SlideImage, window: Window) -> RGB:
    """A window of the slide's grid, with `OUTSIDE_COLOUR` past the slide's edge."""
    grid = slide.grid(window.scale)
    left = -round(window.x / window.scale)
    top = -round(window.y / window.scale)
    on_slide = np.s_[max(0, top) : max(0, top + grid.height), max(0, left) : max(0, left + grid.width)]
    pixels = np.empty((window.height, window.width, 3), np.uint8)
    pixels[:] = OUTSIDE_COLOUR
    height, width, _ = pixels[on_slide].shape
    if height and width:
        pixels[on_slide] = slide.reader.read(window.part(max(0, left), max(0, top), width, height))
    return pixels


def to_level0(places: Values, window: Window) -> Values:
    return (places + 0.5) * window.scale + (window.x, window.y)


def _is_blank(slide: SlideImage, region: Window) -> bool:
    width = math.ceil(region.width / BLANK_SHRINK)
    height = math.ceil(region.height / BLANK_SHRINK)
    pixels = slide.reader.read(Window(region.x, region.y, width, height, region.scale * BLANK_SHRINK))
    return all(np.ptp(pixels[..., colour]) <= BLANK_RANGE for colour in range(3))


def _onto_slide(places_level0: Values, slide: SlideImage) -> Values:
    return places_level0.clip(0, (slide.width - 0.01, slide.height - 0.01))


def _are_near_slide(peaks: Peaks, window: Window, slide: SlideImage) -> Mask:
    """Nothing is taught past the slide's edge, so a peak out there means nothing."""
    places = to_level0(peaks.centres, window)
    return np.linalg.norm(places - _onto_slide(places, slide), axis=1) <= 2 * window.scale


def _lie_in(places_level0: Values, region: Window) -> Mask:
    """By the slide's grid, so that a place on the line between two regions lies in exactly one of them."""
    corner = np.round(np.array([region.x, region.y]) / region.scale)
    places = places_level0 / region.scale - corner
    return ((places >= 0) & (places < (region.width, region.height))).all(axis=1)


def _largest_part_on(slide: SlideImage, shape: shapely.Polygon) -> shapely.Polygon | None:
    parts = valid_polygons(shapely.make_valid(shape) & slide.grid().box)
    return max(parts, key=lambda part: part.area, default=None)


def _uncertainty(findings: Sequence[Found]) -> float:
    """The mean doubt about whether the findings are there and what they are, from 0 to 1."""
    doubts = []
    for found in findings:
        about_presence = 1 - abs(2 * found.score - 1)
        about_type = 0 if found.faint else 2 * (1 - (found.sureness or 1))
        doubts.append(min(1, max(about_presence, about_type)))
    return float(np.mean(doubts)) if doubts else 0.0
