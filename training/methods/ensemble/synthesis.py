"""Synthetic training images: fungi moved into negative images, and look-alikes moved within them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from shapely import affinity
from skimage.filters import threshold_yen

from coverslip.imaging.colour import RGB
from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import rasterize
from training.methods.arrays import Mask, Plane, Values
from training.methods.data import NEGATIVE, Dataset, Example, Mark
from training.methods.ensemble.poisson import blend
from training.methods.ensemble.recipes import Recipe
from training.methods.masks import disc

HEAT_THRESHOLD = 0.5  # of Grad-CAM's peak
MOST_COVER = 0.5  # a mask that covers more of an image has found nothing in particular
SPECK_PX = 6
RIM_PX = 4  # of the source's own ground, on which the blend's boundary lies
POINT_PX = 12


@dataclass(frozen=True)
class Cutout:
    """A square with a region in its inner circle, so that it can be rotated by any angle."""

    pixels: RGB
    mask: Mask


@dataclass(frozen=True)
class SyntheticImage:
    """Cutouts of `source` in `ground`. `places` are their centres, and `found_by` names what picked them out."""

    pixels: RGB
    label: str
    source: Example
    ground: Example
    found_by: str
    places: list[tuple[int, int]]


@dataclass(frozen=True)
class Sizes:
    """How far a cutout reaches from its centre, how many go into an image, and the image's side if it is a crop."""

    reach_px: int
    cutouts: int
    crop_px: int | None = None


class Synthesizer:
    """A stream of synthetic images made of the training images. `heat_map` is a first model's Grad-CAM for a label."""

    def __init__(
        self,
        data: Dataset,
        recipe: Recipe,
        sizes: Sizes,
        read: Callable[[Example], RGB],
        heat_map: Callable[[Example, str], Plane],
        random: np.random.Generator,
    ) -> None:
        self._targets = data.targets
        self._recipe = recipe
        self._sizes = sizes
        self._read = read
        self._heat_map = heat_map
        self._random = random
        self._grounds = _with_label(data.train, NEGATIVE)
        self._sources = {label: _with_label(data.train, label) for label in recipe.labels}
        self._cutouts_by_slide: dict[int, tuple[str, list[Cutout]]] = {}

    def __iter__(self) -> Iterator[SyntheticImage]:
        """In pairs, so that the traces of blending say nothing about the label. It ends if a side has no cutouts."""
        positive_labels = self._recipe.labels[:-1]
        while True:
            sought = positive_labels[self._random.integers(len(positive_labels))]
            positive = self._make_image(sought, sought)
            if positive is None:
                return
            negative = self._make_image(NEGATIVE, sought)
            if negative is None:
                return
            yield positive
            yield negative

    def _make_image(self, label: str, sought: str) -> SyntheticImage | None:
        """An image of `label`, with cutouts of what looks like `sought`. Sources without any are dropped."""
        sources = self._sources[label]
        while sources:
            source = self._pick(sources)
            if source.id not in self._cutouts_by_slide:
                self._cutouts_by_slide[source.id] = self._find_cutouts(source, sought)
            found_by, cutouts = self._cutouts_by_slide[source.id]
            if not cutouts:
                sources.remove(source)
                continue
            ground = source if label == NEGATIVE else self._pick(self._grounds)
            largest_side = max(len(cutout.mask) for cutout in cutouts)
            canvas = self._make_canvas(self._read(ground), largest_side)
            places = [self._insert(cutout, canvas) for cutout in reversed(cutouts)]  # the likeliest ends up on top
            return SyntheticImage(canvas, label, source, ground, found_by, places[::-1])
        return None

    def _pick(self, examples: list[Example]) -> Example:
        return examples[self._random.integers(len(examples))]

    def _find_cutouts(self, example: Example, sought: str) -> tuple[str, list[Cutout]]:
        """What found them, and the cutouts. Drawn shapes come first, then Yen's threshold, then Grad-CAM."""
        pixels = self._read(example)
        coarse_heat = self._heat_map(example, sought)
        heat = np.asarray(cv2.resize(coarse_heat, pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC), np.float32)
        found_by = "a drawn shape"
        mask = _drawn_mask(example, self._targets, heat.shape)
        if not mask.any() and example.label != NEGATIVE and self._recipe.dark_ground:
            found_by = "Yen's threshold"
            grey = pixels.max(axis=2)
            mask = grey > threshold_yen(grey)
        if not 0 < mask.mean() <= MOST_COVER:
            found_by = "Grad-CAM"
            mask = heat > HEAT_THRESHOLD
        if mask.mean() > MOST_COVER:
            return found_by, []
        return found_by, _cut_out(pixels, mask, heat, self._sizes)

    def _make_canvas(self, ground: RGB, least_side: int) -> RGB:
        """A copy of the ground or of a random crop of it, mirrored at its edges where it is too small."""
        side = self._sizes.crop_px or least_side
        missing_rows = max(0, side - ground.shape[0])
        missing_columns = max(0, side - ground.shape[1])
        canvas = np.pad(ground, ((0, missing_rows), (0, missing_columns), (0, 0)), "symmetric")
        if not self._sizes.crop_px:
            return canvas
        top, left = self._random_corner(canvas, side)
        return canvas[top : top + side, left : left + side].copy()

    def _insert(self, cutout: Cutout, canvas: RGB) -> tuple[int, int]:
        """Put the cutout into the canvas at a random angle and place, and return its centre."""
        side = len(cutout.mask)
        rotation = cv2.getRotationMatrix2D((side // 2, side // 2), self._random.uniform(0, 360), 1)
        pixels = cv2.warpAffine(cutout.pixels, rotation, (side, side), borderMode=cv2.BORDER_REFLECT)
        mask = cv2.warpAffine(cutout.mask.astype(np.uint8), rotation, (side, side), flags=cv2.INTER_NEAREST) > 0
        top, left = self._random_corner(canvas, side)
        covered = canvas[top : top + side, left : left + side]
        if self._recipe.augmentation == "poisson":
            pixels = np.rint(blend(np.asarray(pixels, np.uint8), covered, mask)).clip(0, 255)
        covered[mask] = pixels[mask]
        return left + side // 2, top + side // 2

    def _random_corner(self, canvas: RGB, side: int) -> tuple[int, int]:
        """The top and left of a square that lies within the canvas."""
        top = int(self._random.integers(canvas.shape[0] - side + 1))
        left = int(self._random.integers(canvas.shape[1] - side + 1))
        return top, left


def _with_label(examples: Sequence[Example], label: str) -> list[Example]:
    return [example for example in examples if example.label == label]


def _drawn_mask(example: Example, targets: Sequence[str], shape: tuple[int, ...]) -> Mask:
    mask = np.zeros(shape, np.bool_)
    if not example.tally:
        return mask
    window = Window(0, 0, shape[1], shape[0])
    x_factor = window.width / example.image.width
    y_factor = window.height / example.image.height
    for mark in example.marks:
        if not _is_worth_moving(mark, example.label, targets):
            continue
        geometry = affinity.scale(mark.geometry, x_factor, y_factor, origin=(0, 0))
        if not geometry.area:
            geometry = geometry.buffer(POINT_PX)
        area, inside = rasterize(geometry, window)
        mask[area] |= inside
    return mask


def _is_worth_moving(mark: Mark, label: str, targets: Sequence[str]) -> bool:
    """True for the targets on a positive image, and for whatever else is marked on a negative one."""
    if mark.kind == "reviewed":
        return False
    if label == NEGATIVE:
        return mark.name not in targets
    if label in targets:
        return mark.name == label
    return mark.name in targets


def _cut_out(pixels: RGB, mask: Mask, heat: Plane, sizes: Sizes) -> list[Cutout]:
    """The connected parts of the mask, the hottest first. One that is too large is cut around its hottest pixel."""
    count, labelled, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    components = np.asarray(labelled, np.int32)
    peaks = np.full(count, -np.inf)
    np.maximum.at(peaks, components[mask], heat[mask])
    is_usable = stats[:, cv2.CC_STAT_AREA] >= SPECK_PX
    is_usable[0] = False  # the background
    hottest_first = [component for component in np.argsort(-peaks) if is_usable[component]]
    cutouts = []
    for component in hottest_first[: sizes.cutouts]:
        left, top, width, height, _ = stats[component].tolist()
        x = left + width // 2
        y = top + height // 2
        reach = int(np.hypot(width, height) / 2) + RIM_PX + 4
        if reach > sizes.reach_px:
            hottest_pixel = np.where(components == component, heat, -np.inf).argmax()
            y, x = map(int, np.unravel_index(hottest_pixel, heat.shape))
            reach = sizes.reach_px
        square = np.ix_(_mirrored_span(y, reach, heat.shape[0]), _mirrored_span(x, reach, heat.shape[1]))
        region = cv2.dilate((components[square] == component).astype(np.uint8), disc(RIM_PX)) > 0
        inner_circle = np.hypot(*np.indices(region.shape) - reach) <= reach - 2
        cutouts.append(Cutout(pixels[square], region & inner_circle))
    return cutouts


def _mirrored_span(centre: int, reach: int, length: int) -> Values:
    """The indices within `reach` of `centre`, mirrored past the image's edge."""
    return np.pad(np.arange(length), reach, "symmetric")[centre : centre + 2 * reach + 1]
