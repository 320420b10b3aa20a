"""Synthetic training images: fungi moved into negative images, and look-alikes moved within them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from shapely import affinity
from skimage.filters import threshold_yen

from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import rasterize
from coverslip.imaging.reader import RGB
from training.methods.arrays import Mask, Plane
from training.methods.data import NEGATIVE, Dataset, Example
from training.methods.ensemble.poisson import blend
from training.methods.ensemble.recipes import Recipe
from training.methods.masks import disc

HOT = 0.5  # of Grad-CAM's peak
MOST_COVER = 0.5
SPECK_PX = 6
RIM_PX = 4  # of the source's own ground, on which the blend's boundary lies
POINT_PX = 12


@dataclass(frozen=True)
class Cutout:
    """A square with a region in its inner circle, so that it can be turned by any angle."""

    pixels: RGB
    mask: Mask


@dataclass(frozen=True)
class Synthetic:
    """`places` are the middles of what was put in. `found_by` names what picked it out of the source."""

    pixels: RGB
    label: str
    source: Example
    ground: Example
    found_by: str
    places: list[tuple[int, int]]


@dataclass(frozen=True)
class Sizes:
    """How far a cutout reaches from its middle, how many go into an image, and the side of that if it is a crop."""

    reach_px: int
    cutouts: int
    crop_px: int | None = None


class Synthesizer:
    """It is handed the training images alone. `heat` is a first model's Grad-CAM of an image, for a label."""

    def __init__(
        self, data: Dataset, recipe: Recipe, sizes: Sizes, read: Callable[[Example], RGB],
        heat: Callable[[Example, str], Plane], random: np.random.Generator,
    ) -> None:  # fmt: skip
        self._targets, self._recipe, self._sizes = data.targets, recipe, sizes
        self._read, self._heat, self._random = read, heat, random
        self._examples = {label: [each for each in data.train if each.label == label] for label in recipe.labels}
        self._sources = {label: list(own) for label, own in self._examples.items()}
        self._found: dict[int, tuple[str, list[Cutout]]] = {}

    def __iter__(self) -> Iterator[Synthetic]:
        """In pairs, so that the marks of blending say nothing about the label. It ends if a side has no material."""
        while True:
            sought = self._recipe.labels[self._random.integers(len(self._recipe.labels) - 1)]
            if not (positive := self._make(sought, sought)) or not (negative := self._make(NEGATIVE, sought)):
                return
            yield from (positive, negative)

    def _pick(self, label: str) -> Example:
        return self._examples[label][self._random.integers(len(self._examples[label]))]

    def _make(self, label: str, sought: str) -> Synthetic | None:
        while sources := self._sources[label]:
            source = sources[self._random.integers(len(sources))]
            if source.id not in self._found:
                self._found[source.id] = self._cutouts(source, sought)
            found_by, cutouts = self._found[source.id]
            if cutouts:
                ground = source if label == NEGATIVE else self._pick(NEGATIVE)
                pixels = self._canvas(self._read(ground), max(len(each.mask) for each in cutouts))
                places = [self._put(cutout, pixels) for cutout in cutouts[::-1]]  # the likeliest ends up on top
                return Synthetic(pixels, label, source, ground, found_by, places[::-1])
            sources.remove(source)
        return None

    def _cutouts(self, example: Example, sought: str) -> tuple[str, list[Cutout]]:
        pixels = self._read(example)
        coarse = self._heat(example, sought)
        heat = np.asarray(cv2.resize(coarse, pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC), np.float32)
        found_by, mask = "a drawn shape", _drawn(example, self._targets, heat.shape)
        if not mask.any() and example.label != NEGATIVE and self._recipe.dark_ground:
            grey = pixels.max(axis=2)
            found_by, mask = "Yen's threshold", grey > threshold_yen(grey)
        if not 0 < mask.mean() <= MOST_COVER:
            found_by, mask = "Grad-CAM", heat > HOT
        return found_by, cut_out(pixels, mask, heat, self._sizes) if mask.mean() <= MOST_COVER else []

    def _canvas(self, ground: RGB, least: int) -> RGB:
        least = self._sizes.crop_px or least
        short = [max(0, least - side) for side in ground.shape[:2]]
        ground = np.pad(ground, ((0, short[0]), (0, short[1]), (0, 0)), "symmetric")
        if not self._sizes.crop_px:
            return ground
        top, left = (self._random.integers(side - least + 1) for side in ground.shape[:2])
        return ground[top : top + least, left : left + least].copy()

    def _put(self, cutout: Cutout, canvas: RGB) -> tuple[int, int]:
        side = len(cutout.mask)
        turn = cv2.getRotationMatrix2D((side // 2, side // 2), self._random.uniform(0, 360), 1)
        pixels = cv2.warpAffine(cutout.pixels, turn, (side, side), borderMode=cv2.BORDER_REFLECT)
        mask = cv2.warpAffine(cutout.mask.astype(np.uint8), turn, (side, side), flags=cv2.INTER_NEAREST) > 0
        top, left = (int(self._random.integers(length - side + 1)) for length in canvas.shape[:2])
        under = canvas[top : top + side, left : left + side]
        if self._recipe.augmentation == "poisson":
            pixels = np.rint(blend(np.asarray(pixels, np.uint8), under, mask)).clip(0, 255)
        under[mask] = pixels[mask]
        return left + side // 2, top + side // 2


def _drawn(example: Example, targets: Sequence[str], shape: tuple[int, ...]) -> Mask:
    """The targets marked on a positive image, or whatever else is marked on a negative one."""
    mask, whole = np.zeros(shape, np.bool_), Window(0, 0, shape[1], shape[0])
    stretch = whole.width / example.image.width, whole.height / example.image.height
    own = [example.label] if example.label in targets else targets
    for mark in example.marks if example.tally else ():
        if mark.kind != "reviewed" and (mark.name not in targets if example.label == NEGATIVE else mark.name in own):
            geometry = affinity.scale(mark.geometry, *stretch, origin=(0, 0))
            area, inside = rasterize(geometry if geometry.area else geometry.buffer(POINT_PX), whole)
            mask[area] |= inside
    return mask


def cut_out(pixels: RGB, mask: Mask, heat: Plane, sizes: Sizes) -> list[Cutout]:
    """The connected parts of the mask, the hottest first. One that is too large is cut around its hottest pixel."""
    count, components, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    parts, peaks = np.asarray(components, np.int32), np.full(count, -np.inf)
    np.maximum.at(peaks, parts[mask], heat[mask])
    solid = [part for part in np.argsort(-peaks) if part and stats[part, cv2.CC_STAT_AREA] >= SPECK_PX]
    cutouts = []
    for part in solid[: sizes.cutouts]:
        left, top, width, height, _ = stats[part].tolist()
        x, y, reach = left + width // 2, top + height // 2, int(np.hypot(width, height) / 2) + RIM_PX + 4
        if reach > sizes.reach_px:
            y, x = map(int, np.unravel_index(np.where(parts == part, heat, -np.inf).argmax(), heat.shape))
            reach = sizes.reach_px
        # Past the image's edge the picture is mirrored, and the region with it.
        rows, columns = (
            np.pad(np.arange(length), reach, "symmetric")[middle : middle + 2 * reach + 1]
            for middle, length in zip((y, x), heat.shape, strict=True)
        )
        region = cv2.dilate((parts[np.ix_(rows, columns)] == part).astype(np.uint8), disc(RIM_PX)) > 0
        inner = np.hypot(*np.indices(region.shape) - reach) <= reach - 2
        cutouts.append(Cutout(pixels[np.ix_(rows, columns)], region & inner))
    return cutouts
