"""The segmenter's predictors: the paper's pixel forest, ours, and the adapter for another method's segmenter."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from coverslip.imaging.colour import RGB
from coverslip.imaging.coordinates import Window
from training.methods.arrays import Mask, Plane
from training.methods.blood_film.film import PAPER_CELL_PX, colour_objection, measure_film, resolve_cell_px
from training.methods.blood_film.recipes import PixelRecipe
from training.methods.blood_film.segmenter.features import (
    PAPER_FEATURE_NAMES,
    STAIN_FEATURE_NAMES,
    WORKING_CELL_PX,
    blurred_colours,
    crop_context,
    gaussian_blur,
    mean_colour,
    paper_features,
    read_stains,
    stain_features,
    working_scale,
)
from training.methods.blood_film.segmenter.postprocessing import clean_mask
from training.methods.blood_film.segmenter.restaining import restain_image
from training.methods.data import SlideImage
from training.methods.interface import THRESHOLD, Output, Predictor

if TYPE_CHECKING:
    from training.methods.forests import Forest

FOREST_FILE = "forest.safetensors"
PAPER_THRESHOLD = 0.98
PAPER_REGION_PX = 3072
WORKING_REGION_PX = 1024
COLOUR_COUNT = 2**24


class ParasitePredictor(Predictor, ABC):
    """Turns each pixel's probability, which a subclass gives, into a map of whole objects."""

    threshold = THRESHOLD
    core_margin = 0.0
    """An object must exceed the threshold by this much somewhere."""
    froc_thresholds = np.linspace(0.2, 0.98, 40)
    trained_in_colour = True
    colour_view = "restained"

    def __init__(self, training_cell_px: float) -> None:
        self.training_cell_px = training_cell_px

    def cell_px(self, slide: SlideImage) -> float:
        return resolve_cell_px(slide, self.training_cell_px)

    def objection(self, slide: SlideImage) -> str:
        return colour_objection(slide, self.trained_in_colour)

    def as_seen(self, slide: SlideImage, pixels: RGB) -> RGB:
        return measure_film(slide).restain(pixels)

    def off_colour(self, slide: SlideImage) -> float:
        return measure_film(slide).off_colour

    @abstractmethod
    def probabilities(self, slide: SlideImage, window: Window) -> Plane:
        """The probability of a parasite at each pixel of the window."""

    def importances(self) -> dict[str, float]:
        """The importance of each feature, for a model that has any."""
        return {}

    def mask(self, probabilities: Plane, cell_px: float, threshold: float | None = None) -> Mask:
        """The cleaned mask of the parasites at `threshold`, which is by default the predictor's own."""
        if threshold is None:
            threshold = self.threshold
        cutoff = threshold - 1e-6
        cores = probabilities >= cutoff + self.core_margin if self.core_margin else None
        return clean_mask(probabilities >= cutoff, cell_px, cores)

    def to_map(self, probabilities: Plane, cell_px: float) -> Plane:
        """The probabilities, rescaled so that exactly the pixels of `mask` lie above the platform's threshold."""
        slope = (1 - THRESHOLD) / (1 - self.threshold)
        above = THRESHOLD + (probabilities - self.threshold) * slope
        if self.threshold > THRESHOLD:
            # On a straight line, every red cell would glow with half a probability.
            below = THRESHOLD * (probabilities / self.threshold) ** 16
        else:
            below = probabilities * (THRESHOLD / self.threshold)
        margin = 1 / 255  # maps are stored in 8 bits
        inside = self.mask(probabilities, cell_px)
        return np.where(inside, above.clip(THRESHOLD + margin, 1), below.clip(0, THRESHOLD - margin)).astype(np.float32)

    def predict(self, slide: SlideImage, region: Window) -> Output:
        """Reads a cell's width around the region too, so that an object on its edge is judged whole."""
        cell_px = self.cell_px(slide) / region.scale

        def margin(room_level0: float) -> int:
            return max(0, math.floor(min(cell_px, room_level0 / region.scale)))

        x0, y0, x1, y1 = region.bounds
        left = margin(x0)
        top = margin(y0)
        width = left + region.width + margin(slide.width - x1)
        height = top + region.height + margin(slide.height - y1)
        window = region.part(-left, -top, width, height)
        plane = self.to_map(self.probabilities(slide, window), cell_px)
        return Output(map=plane[None, top : top + region.height, left : left + region.width])


class _ForestPredictor(ParasitePredictor):
    def __init__(self, recipe: PixelRecipe, forest: "Forest") -> None:
        super().__init__(recipe.cell_px)
        self.recipe = recipe
        self.forest = forest

    def importances(self) -> dict[str, float]:
        names = PAPER_FEATURE_NAMES if self.recipe.published else STAIN_FEATURE_NAMES
        return dict(zip(names, self.forest.importances.tolist(), strict=False))


class ColourPredictor(_ForestPredictor):
    """The paper's forest, on each pixel's blurred colour and the field's mean colour."""

    region_px = PAPER_REGION_PX
    threshold = PAPER_THRESHOLD
    froc_thresholds = np.linspace(PAPER_THRESHOLD, 1, 40)
    colour_view = Predictor.colour_view

    def as_seen(self, slide: SlideImage, pixels: RGB) -> RGB:
        """The published features do not even out lamp and stain."""
        return pixels

    def probabilities(self, slide: SlideImage, window: Window) -> Plane:
        # A blurred field has few distinct colours, so the forest runs once for each.
        packed = blurred_colours(slide, window, self.recipe)
        present = np.zeros(COLOUR_COUNT, np.bool_)
        present[packed] = True
        colours = np.flatnonzero(present)
        features = paper_features(colours, mean_colour(slide, self.recipe))
        by_colour = np.empty(COLOUR_COUNT, np.float32)
        by_colour[colours] = self.forest.probabilities(features)[:, 1]
        return by_colour.take(packed)


class StainPredictor(_ForestPredictor):
    """Our forest, on stain-normalised features. `votes` stands in for `forest_votes`, to share a cache of them."""

    region_px = WORKING_REGION_PX
    core_margin = 0.15
    froc_thresholds = np.linspace(0.2, 0.85, 40)

    def __init__(self, recipe: PixelRecipe, forest: "Forest", votes: Callable[..., Plane] | None = None) -> None:
        super().__init__(recipe, forest)
        self._votes = votes or self.forest_votes

    def scale(self, slide: SlideImage) -> float:
        return working_scale(slide, self.recipe)

    def forest_votes(self, slide: SlideImage, window: Window) -> Plane:
        """The forest's unblurred probabilities for the window and `CONTEXT_PX` around it."""
        features = stain_features(read_stains(slide, window))
        height, width, feature_count = features.shape
        votes = self.forest.probabilities(features.reshape(-1, feature_count), sparse=True)
        return votes[:, 1].reshape(height, width).astype(np.float32)

    def probabilities(self, slide: SlideImage, window: Window) -> Plane:
        sigma = self.recipe.blur * WORKING_CELL_PX / PAPER_CELL_PX
        return crop_context(gaussian_blur(self._votes(slide, window), sigma))


class SegmenterAdapter(ParasitePredictor):
    """Runs another method's predictor on restained slides."""

    def __init__(self, wrapped: Predictor, training_cell_px: float) -> None:
        super().__init__(training_cell_px)
        self._wrapped = wrapped
        self.region_px = wrapped.region_px

    def scale(self, slide: SlideImage) -> float:
        return self._wrapped.scale(restain_image(slide, self.training_cell_px))

    def probabilities(self, slide: SlideImage, window: Window) -> Plane:
        planes = self._wrapped.predict(restain_image(slide, self.training_cell_px), window).map
        assert planes is not None, "a segmenter returns a map"
        return planes[0]


def load_forest_predictor(recipe: PixelRecipe, folder: Path) -> ParasitePredictor:
    from training.methods.forests import Forest

    forest = Forest.load(folder / FOREST_FILE)
    if recipe.published:
        return ColourPredictor(recipe, forest)
    return StainPredictor(recipe, forest)
