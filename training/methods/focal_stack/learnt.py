"""The counter of `quick` and `standard`, and the suggestions that are made before there are any labels."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from coverslip.imaging.coordinates import Window
from training.methods.arrays import Arrays, Features, Values
from training.methods.data import SlideImage
from training.methods.focal_stack import features as column
from training.methods.focal_stack.candidates import candidates
from training.methods.focal_stack.contrast import contrast_of
from training.methods.focal_stack.features import FOCUS_COLUMNS, company, describe, has_focus, stands_out, without_focus
from training.methods.focal_stack.outlines import Outlines, mask_of, on_slide
from training.methods.focal_stack.predictor import Counter, Sifted
from training.methods.focal_stack.shape import ten_features
from training.methods.focal_stack.sizes import Sizes, measure_cell
from training.methods.forests import Forest
from training.methods.interface import THRESHOLD

FINDER, STACK_FINDER, NAMER = "finder.safetensors", "stack-finder.safetensors", "namer.safetensors"
USUAL_CELL_PX = 24
RANGE = (0.7, 1.5)  # as the published filter has it


def look(slide: SlideImage, window: Window, sizes: Sizes) -> Arrays:
    contrast = contrast_of(slide.reader.read_planes(window), sizes.smallest, sizes.largest)
    outlines = candidates(contrast, sizes.smallest, sizes.largest)
    return {"outlines": outlines, "features": describe(outlines, contrast)}


def in_company(features: Features, sizes: Sizes) -> Features:
    """Otherwise a candidate is judged alone, so that a field of nothing but debris makes none of it look typical."""
    if not sizes.mixed:
        return features
    return np.hstack([without_focus(features), company(features), features[:, -FOCUS_COLUMNS:]])


def for_naming(outlines: Outlines, features: Features) -> Features:
    return np.hstack(
        [[ten_features(mask_of(outline)) for outline in outlines], without_focus(features)], dtype=np.float32
    )


@dataclass(frozen=True)
class Filter:
    """Diameters in working pixels, and contrast in grey levels and over the noise: cameras differ in either."""

    smallest: float
    largest: float
    longest: float
    faintest: float
    faintest_over_noise: float

    @classmethod
    def around(cls, targets: Features) -> "Filter":
        low, high = (np.percentile(targets, end, axis=0).astype(float) for end in (0.5, 99.5))
        low, high = RANGE[0] * low, RANGE[1] * high
        faintest = RANGE[0] * low[[column.STRENGTH, column.OVER_NOISE]]
        return cls(low[column.DIAMETER], high[column.DIAMETER], high[column.ELONGATION], *faintest)

    def passes(self, features: Features) -> Values:
        size, strength, over_noise = (
            features[:, each] for each in (column.DIAMETER, column.STRENGTH, column.OVER_NOISE)
        )
        visible = (strength >= self.faintest) | (over_noise >= self.faintest_over_noise)
        return (
            visible
            & (self.smallest <= size)
            & (size <= self.largest)
            & (features[:, column.ELONGATION] <= self.longest)
        )


class Suggester(Counter):
    """Compact objects that stand out, of about the size that is typical of their slide."""

    def sizes_on(self, slide: SlideImage) -> Sizes:
        return _own_sizes(slide, slide.reader)

    def sift(self, slide: SlideImage, window: Window) -> Sifted:
        seen = look(slide, window, self.sizes_on(slide))
        features, prominence = seen["features"], seen["features"][:, column.PROMINENCE]
        scores = 0.5 + 0.3 * prominence / prominence.max(initial=1)  # never confident
        return Sifted(
            on_slide(seen["outlines"], window),
            stands_out(features),
            scores,
            lambda indices: np.ones((len(indices), len(self.names.all))),
        )


@lru_cache(4)
def _own_sizes(slide: SlideImage, _opened: object) -> Sizes:
    """The reader is in the key, as another file may come to lie at the same path."""
    cell = slide.cell_px or measure_cell(slide) or USUAL_CELL_PX
    return Sizes.around(max(4, 0.6 * cell), cell, 1.5 * cell)


class LearntCounter(Counter):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.finder = Forest.load(folder / FINDER)
        self.stack_finder = Forest.load(folder / STACK_FINDER) if self.card["has_focus"] else None
        self.namer = Forest.load(folder / NAMER) if self.card["has_namer"] else None

    def sift(self, slide: SlideImage, window: Window) -> Sifted:
        seen = look(slide, window, sizes := self.sizes_on(slide))
        outlines, features = seen["outlines"], in_company(seen["features"], sizes)

        def likelihoods(indices: Values) -> Values:
            table = np.zeros((len(indices), len(self.names.all)))
            if self.namer:
                rows = for_naming(outlines[indices], features[indices])
                table[:, self.namer.classes] = self.namer.probabilities(rows)
            return table

        if self.stack_finder and has_focus(features):
            votes = self.stack_finder.probabilities(features)
        else:
            votes = self.finder.probabilities(without_focus(features))
        scores = np.interp(votes[:, -1], (0, self.card["threshold"], 1), (0, THRESHOLD, 1))
        return Sifted(on_slide(outlines, window), Filter(**self.card["filter"]).passes(features), scores, likelihoods)
