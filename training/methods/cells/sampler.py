"""Choosing the tiles and the crops that the network is trained on."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from training.methods.arrays import Values
from training.methods.cells.crops import Crop, cut_crop
from training.methods.cells.marks import centres_of
from training.methods.cells.recipes import Recipe
from training.methods.cells.tiles import Tile, TrainingSlide

# How the crops are divided. A share with nothing to draw from goes to the others.
OBJECT_SHARE = 0.55
AREA_SHARE = 0.35
LOOK_ALIKE_SHARE = 0.1
CORRECTION_SHARE = 0.4
# Rare types and forms get more crops than their numbers would give them: by this power of their numbers.
BALANCE = 0.5
# A handful of look-alikes or corrections gets less than its whole share.
FULL_SHARE_FROM = 8
AREA_PLACES_PER_TILE = 16
MAX_AREA_PLACES = 4096  # on one slide
JITTER = 0.35  # of a crop's side
# This share of the crops goes back to where recent batches had the clearest false findings.
HARD_SHARE = 0.1
HARD_PLACES = 64


class Place(NamedTuple):
    """A slide's index, and a point on it in level-0 pixels."""

    slide: int
    x: float
    y: float


class _Group(NamedTuple):
    share: float
    places: list[Place]


class Sampler:
    """Draws crops around objects, look-alikes and corrections, and from anywhere in the fully annotated areas."""

    def __init__(self, slides: Sequence[TrainingSlide], recipe: Recipe, rng: np.random.Generator) -> None:
        self.slides = slides
        self.recipe = recipe
        self.rng = rng
        self.tiles: dict[tuple[int, int, int], Tile] = {}
        self._groups = [group for group in self._find_groups() if group.places]
        self._choose_tiles()
        self._hard_places: list[Place] = []
        self._last_batch: list[Place] = []

    def batch(self) -> Crop:
        """Crops, stacked along a new first axis."""
        self._last_batch = [self._draw_place() for _ in range(self.recipe.batch)]
        crops = []
        for place in self._last_batch:
            tile = self.tiles[self._tile_key(place)]
            shift = self.rng.uniform(-JITTER, JITTER, 2) * self.recipe.crop_px
            centre = self._keep_on_tile(tile.to_pixels(np.array([place.x, place.y])) + shift, tile)
            crops.append(cut_crop(tile, centre, self.recipe.crop_px, self.rng))
        return Crop(*map(np.stack, zip(*crops, strict=True)))

    def note_false_heat(self, heat: Values) -> None:
        """Remember the last batch's crop with the highest heat where there is no object, to come back there."""
        self._hard_places = [*self._hard_places[-HARD_PLACES:], self._last_batch[int(heat.argmax())]]

    def _keep_on_tile(self, centre: Values, tile: Tile) -> Values:
        """Work on what lies past the slide's edge is wasted, so a crop overhangs only a little."""
        size = np.array([tile.window.width, tile.window.height])
        inset = np.minimum(JITTER * self.recipe.crop_px, size / 2)
        return centre.clip(inset, size - inset)

    def _draw_place(self) -> Place:
        if self._hard_places and self.rng.random() < HARD_SHARE:
            return self._hard_places.pop(int(self.rng.integers(len(self._hard_places))))
        return self._draw_from_groups()

    def _draw_from_groups(self) -> Place:
        shares = np.array([group.share for group in self._groups])
        places = self._groups[self.rng.choice(len(shares), p=shares / shares.sum())].places
        return places[self.rng.integers(len(places))]

    def _tile_key(self, place: Place) -> tuple[int, int, int]:
        grid = self.slides[place.slide].grid
        x = min(max(place.x / grid.scale, 0), grid.width - 1)
        y = min(max(place.y / grid.scale, 0), grid.height - 1)
        return place.slide, int(x // self.recipe.patch_px), int(y // self.recipe.patch_px)

    def _choose_tiles(self) -> None:
        """Take the tiles of each group in turn, up to the recipe's limit, so that cost does not grow with a project."""
        waiting = []
        for group in self._groups:
            keys = list(dict.fromkeys(map(self._tile_key, group.places)))
            for turn, index in enumerate(self.rng.permutation(len(keys))):
                waiting.append((turn / group.share, keys[index]))
        chosen = list(dict.fromkeys(key for _, key in sorted(waiting)))
        for slide, column, row in chosen[: self.recipe.tiles]:
            self.tiles[slide, column, row] = Tile(self.slides[slide], column, row, self.recipe)
        groups = []
        for share, places in self._groups:
            if kept := [place for place in places if self._tile_key(place) in self.tiles]:
                groups.append(_Group(share, kept))
        self._groups = groups

    def _find_groups(self) -> list[_Group]:
        objects = defaultdict[tuple[int, str], list[Place]](list)
        area = []
        look_alikes = []
        corrections = []
        for index, slide in enumerate(self.slides):
            places = _places(index, slide.marks.centres)
            for place, number, form in zip(places, slide.types.tolist(), slide.marks.forms.tolist(), strict=True):
                objects[number, form].append(place)
            area += _places(index, self._scatter(slide))
            look_alikes += _places(index, centres_of(slide.annotated.look_alikes))
            if self.recipe.generation:
                changes = np.array(slide.marks.example.load_changes(), object)
                corrections += _places(index, centres_of(changes))
        total = sum(len(places) ** BALANCE for places in objects.values())
        groups = [_Group(OBJECT_SHARE * len(places) ** BALANCE / total, places) for places in objects.values()]
        for share, places in ((LOOK_ALIKE_SHARE, look_alikes), (CORRECTION_SHARE, corrections)):
            groups.append(_Group(share * min(1, len(places) / FULL_SHARE_FROM), places))
        return [*groups, _Group(AREA_SHARE, area)]

    def _scatter(self, slide: TrainingSlide) -> Values:
        """Random points in the slide's fully annotated area, and one in each of its parts, however small."""
        parts = shapely.get_parts(slide.annotated.area & slide.grid.box)
        parts = parts[shapely.area(parts) > 0]
        area_for_each = (self.recipe.patch_px * slide.grid.scale) ** 2 / AREA_PLACES_PER_TILE
        area_for_each = max(area_for_each, shapely.area(parts).sum() / MAX_AREA_PLACES)
        points = [centres_of(parts)]
        for part in parts:
            corner, far_corner = np.reshape(part.bounds, (2, 2))
            count = min(MAX_AREA_PLACES, int(part.envelope.area / area_for_each))
            tried = self.rng.uniform(corner, far_corner, (count, 2))
            points.append(tried[shapely.contains_xy(part, tried)])
        return np.concatenate(points)


def _places(slide: int, points: Values) -> list[Place]:
    return [Place(slide, x, y) for x, y in points.tolist()]
