"""The annotated squares of the training slides, with what the network should make of each pixel."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import shapely

from coverslip.imaging.colour import RGB
from coverslip.imaging.raster import rasterize
from training.methods.arrays import Geometries, Mask, Values
from training.methods.cells.annotated import AnnotatedArea
from training.methods.cells.marks import UNTYPED, Form, SlideMarks
from training.methods.cells.recipes import Recipe
from training.methods.data import Dataset, Example

# The planes of `Lesson.planes`.
HEAT = 0
HEAT_KNOWN = 1
INSIDE = 2
INSIDE_KNOWN = 3
NOBODY = -1
# An object's heat is a bell of its own shape, with this share of the spread of its pixels.
BELL_SHARE = 0.8
# No bell is narrower than these pixels, nor than this share of a typical object, so that small types weigh enough.
MIN_SIGMA_PX = 2.0
MIN_SIGMA_SHARE = 0.12
# In sigmas of the bell: a point or a box surely reaches this far, and surely no farther than this.
CORE = 2.0
RIM = 3.5
NEIGHBOURHOOD = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (11, 11))
# Whether an object is there is for the heat to say. Ground far from any outline counts little in where objects end, or
# a doubtful object would get too small an outline.
FAR_WEIGHT = 0.25
OUTSIDE_RIM = np.ones((5, 5), np.uint8)  # an outline also says that the two pixels around it are outside


class TrainingSlide:
    """A slide's marks in a recipe's terms. `types` are indices into the recipe's names."""

    def __init__(self, example: Example, data: Dataset, recipe: Recipe) -> None:
        self.marks = SlideMarks(example, data, without=set(data.targets) - set(recipe.names))
        self.image = example.image
        self.grid = self.image.grid(recipe.scale(self.image))
        self.annotated = AnnotatedArea(self.marks, recipe.typical_px * self.grid.scale)
        numbers = [recipe.names.index(name) if name in recipe.names else UNTYPED for name in data.targets]
        self.types = np.array([*numbers, UNTYPED])[self.marks.types]
        self.widths = np.array([*recipe.widths, recipe.typical_px])[self.types]
        self.min_sigma = max(MIN_SIGMA_PX, MIN_SIGMA_SHARE * recipe.typical_px)
        self.index = shapely.STRtree(self.marks.geometries)
        self.look_alike_index = shapely.STRtree(self.annotated.look_alikes)
        self.has_boxes = bool((self.marks.forms == Form.BOX).any())


@dataclass(frozen=True)
class Objects:
    """A row for each object on a tile, in the tile's pixels, whose centres lie on whole coordinates.

    `sides` are those of its box, and NaN for a point. `sigmas` measure how wide its bell is.
    """

    centres: Values
    types: Values
    sides: Values
    breadths: Values
    sigmas: Values


@dataclass(frozen=True)
class Lesson:
    """`planes` are bytes (y, x, plane). `owners` has each pixel's row in `objects`, or `NOBODY`."""

    pixels: RGB
    planes: Values
    owners: Values
    objects: Objects


class Tile:
    """A square of a slide, with a margin so that crops can be centred anywhere on it."""

    def __init__(self, slide: TrainingSlide, column: int, row: int, recipe: Recipe) -> None:
        self.slide = slide
        self.square = slide.grid.cell(column, row, recipe.patch_px)
        margin = recipe.crop_px * 2 // 3
        left = max(0, column * recipe.patch_px - margin)
        top = max(0, row * recipe.patch_px - margin)
        right = min(slide.grid.width, (column + 1) * recipe.patch_px + margin)
        bottom = min(slide.grid.height, (row + 1) * recipe.patch_px + margin)
        self.window = slide.grid.part(left, top, right - left, bottom - top)

    def to_pixels(self, places_level0: Values) -> Values:
        return (places_level0 - (self.window.x, self.window.y)) / self.window.scale - 0.5

    @cached_property
    def lesson(self) -> Lesson:
        return _Painter(self).paint()


class _Painter:
    def __init__(self, tile: Tile) -> None:
        self.tile = tile
        self.slide = tile.slide
        self.window = tile.window
        shape = (self.window.height, self.window.width)
        self.distances = np.full(shape, np.inf, np.float32)  # to the nearest centre, in sigmas
        self.owners = np.full(shape, NOBODY, np.int16)
        self.inside = np.zeros(shape, bool)
        self.unsure_extent = np.zeros(shape, bool)

    def paint(self) -> Lesson:
        marks = self.slide.marks
        indices = self.slide.index.query(self.window.box)
        indices = indices[np.argsort(-shapely.area(marks.geometries[indices]), kind="stable")]  # the smaller on top
        centres = self.tile.to_pixels(marks.centres[indices])
        bounds = shapely.bounds(marks.geometries[indices])
        sides = (bounds[:, 2:] - bounds[:, :2]) / self.window.scale
        sides[marks.forms[indices] == Form.POINT] = np.nan
        painted = [self._paint_object(row, index, centres[row]) for row, index in enumerate(indices)]
        breadths, sigmas = np.reshape(painted, (-1, 2)).T
        objects = Objects(centres, self.slide.types[indices], sides, breadths, sigmas)
        return Lesson(self.slide.image.reader.read(self.window), self._planes(), self.owners, objects)

    def _planes(self) -> Values:
        annotated = self.slide.annotated
        look_alikes = annotated.look_alikes[self.slide.look_alike_index.query(self.window.box)]
        background = self._mask(np.array([annotated.area & self.window.box, *look_alikes], object))
        unknown = self._mask(annotated.unknown[shapely.intersects(annotated.unknown, self.window.box)])
        background &= ~unknown
        near_outline = cv2.dilate(self.inside.view(np.uint8), OUTSIDE_RIM) > 0
        heat = np.exp(-(self.distances**2) / 2)
        heat_known = background | (self.owners != NOBODY)
        inside_known = ((background | near_outline) & ~self.unsure_extent) | self.inside
        inside_weight = inside_known * np.where(cv2.dilate(self.inside.view(np.uint8), NEIGHBOURHOOD), 1, FAR_WEIGHT)
        return (255 * np.dstack([heat, heat_known, self.inside, inside_weight])).round().astype(np.uint8)

    def _mask(self, geometries: Geometries) -> Mask:
        mask = np.zeros(self.owners.shape, bool)
        for part in shapely.get_parts(geometries):
            if part.area:
                area, inside = rasterize(part, self.window)
                mask[area] |= inside
        return mask

    def _paint_object(self, row: int, index: int, centre: Values) -> tuple[float, float]:
        """Returns its breadth, and the mean sigma of its bell."""
        is_outline = self.slide.marks.forms[index] == Form.OUTLINE
        covariance = self._covariance(index)
        if is_outline:
            outline_area, outlined = rasterize(self.slide.marks.geometries[index], self.window)
            if outlined.sum() > 2:
                covariance = np.cov(np.nonzero(outlined)[::-1])
        variances, axes = np.linalg.eigh(covariance)
        spreads = np.sqrt(variances.clip(min=0))
        sigmas = np.maximum(BELL_SHARE * spreads, self.slide.min_sigma)
        area, offsets = self._surroundings(centre, RIM * sigmas.max())
        distances = np.linalg.norm(offsets @ (axes / sigmas), axis=-1)
        is_nearest = distances < self.distances[area]
        self.distances[area][is_nearest] = distances[is_nearest]
        self.owners[area][is_nearest & (distances <= CORE) & ~self.inside[area]] = row
        if is_outline:
            self.owners[outline_area][outlined] = row
            self.inside[outline_area] |= outlined
        else:
            self.unsure_extent[area] |= distances <= RIM
        return 4 * spreads.min(), np.sqrt(sigmas.prod())

    def _covariance(self, index: int) -> Values:
        """That of the pixels of an ellipse in the object's box or, for a point, of a disc of its type's width."""
        sides = np.full(2, self.slide.widths[index])
        if self.slide.marks.forms[index] != Form.POINT:
            bounds = np.reshape(self.slide.marks.geometries[index].bounds, (2, 2))
            sides = (bounds[1] - bounds[0]) / self.window.scale
        return np.diag((sides / 4) ** 2)

    def _surroundings(self, centre: Values, radius: float) -> tuple[tuple[slice, slice], Values]:
        """The part of the tile around a centre, and the offset (y, x, 2) of each of its pixels from that centre."""
        size = (self.window.width, self.window.height)
        left, top = np.floor(centre - radius).astype(int).clip(0, size)
        right, bottom = np.ceil(centre + radius + 1).astype(int).clip(0, size)
        offsets = np.empty((bottom - top, right - left, 2))
        offsets[..., 0] = np.arange(left, right) - centre[0]
        offsets[..., 1] = np.arange(top, bottom)[:, None] - centre[1]
        return (slice(top, bottom), slice(left, right)), offsets
