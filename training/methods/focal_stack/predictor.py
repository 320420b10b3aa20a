"""What all the counters share: they sift the candidates of a region, keep those that do not overlap, and name them."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from coverslip.imaging.coordinates import Window
from coverslip.storage.files import read_json, write_json
from training.methods.arrays import Geometries, Values
from training.methods.data import Dataset, SlideImage
from training.methods.focal_stack.contrast import background_step
from training.methods.focal_stack.pairing import offsets, pair_up, within, without_overlap
from training.methods.focal_stack.sizes import Sizes
from training.methods.interface import THRESHOLD, Found, Output, Predictor
from training.methods.sameness import as_objects

REGION_PX, NARROWEST_PX = 2560, 1536
FAINT = 0.15
COARSEST_SCALE = 0.25
CARD, CARD_FORMAT = "counter.json", 1


@dataclass(frozen=True)
class Names:
    """The classes that a counter can tell apart, and what it says where it has learnt none of a side."""

    targets: list[str]
    others: list[str]

    @classmethod
    def of(cls, data: Dataset, labelled: set[str | None]) -> "Names":
        """`labelled` are the classes of the marks that it learnt from, with None for one whose class is open."""
        types = [name for name in data.targets if name in labelled]
        others = [name for name in data.classes if name not in data.targets]
        # With one type seen and the rest untyped, it cannot know that they are all of that type.
        if not types or (len(types) == 1 and None in labelled and data.provisional):
            types = [data.provisional or data.targets[0]]
        return cls(types, [name for name in others if name in labelled] or others[:1])

    @property
    def all(self) -> list[str]:
        return self.targets + self.others


@dataclass(frozen=True)
class Sifted:
    """All that segmentation gave. `scores` say how likely each is a target; `passed` is the filter's word.

    `likelihoods` gives a row for each of some indices, with a column for each of the counter's names.
    """

    outlines: Geometries
    passed: Values
    scores: Values
    likelihoods: Callable[[Values], Values]

    @cached_property
    def kept(self) -> Values:
        """The indices of the findings, faint ones included."""
        likely = np.flatnonzero(self.passed & (self.scores >= FAINT))
        return likely[without_overlap(self.outlines[likely], self.scores[likely])]


def write_card(folder: Path, names: Names, **learnt: Any) -> None:
    write_json(folder / CARD, {"format": CARD_FORMAT, "names": asdict(names), **learnt})


class Counter(Predictor, ABC):
    skips_glass = False
    region_px = REGION_PX

    def __init__(self, folder: Path) -> None:
        self.card = read_json(folder / CARD)
        self.names = Names(**self.card["names"])

    def sizes_on(self, slide: SlideImage) -> Sizes:
        return Sizes(**self.card["sizes"])

    @abstractmethod
    def sift(self, slide: SlideImage, window: Window) -> Sifted: ...

    def scale(self, slide: SlideImage) -> float:
        return self.sizes_on(slide).scale_on(slide)

    def cell_px(self, slide: SlideImage) -> float:
        """Halfway between a typical and the largest object, in level-0 pixels."""
        sizes = self.sizes_on(slide)
        return math.sqrt(sizes.typical * sizes.largest) * self.scale(slide)

    def objection(self, slide: SlideImage) -> str:
        if self.scale(slide) < COARSEST_SCALE:
            return "Its cells would be too small to recognise. Check its pixel size and its cell diameter."
        return ""

    def grid(self, slide: SlideImage) -> Window:
        return slide.grid(self.scale(slide))

    def around(self, slide: SlideImage, region: Window) -> Sifted:
        return self.sift(slide, with_margin(region, slide, self.sizes_on(slide)))

    def predict(self, slide: SlideImage, region: Window) -> Output:
        sifted = self.around(slide, region)
        return Output(findings=self.findings(sifted, sifted.kept[within(sifted.outlines[sifted.kept], region)]))

    def findings(self, sifted: Sifted, indices: Values) -> list[Found]:
        found = []
        for index, row in zip(indices, sifted.likelihoods(indices) if len(indices) else (), strict=True):
            score, (name, share) = float(sifted.scores[index]), _likeliest(self.names.targets, row)
            outline = sifted.outlines[index].simplify(0.1)
            found.append(Found(name, outline, score, faint=score < THRESHOLD, sureness=score * share))
        return found

    def classify(self, slide: SlideImage, objects: Sequence[Found]) -> Sequence[Found]:
        shapes, grid = as_objects([each.geometry for each in objects]), self.grid(slide)
        middles = shapely.get_coordinates(shapely.centroid(shapes)) / grid.scale
        by_region, named = defaultdict(list), list(objects)
        for index, cell in enumerate(np.clip(middles, 0, (grid.width - 1, grid.height - 1)).astype(int) // REGION_PX):
            by_region[tuple(cell.tolist())].append(index)
        for (column, row), own in by_region.items():
            opinions = self.opinions(self.around(slide, grid.cell(column, row, REGION_PX)), shapes[own])
            for index, (name, scores) in zip(own, opinions, strict=True):
                named[index] = replace(objects[index], name=name, sureness=scores[name])
        return named

    def opinions(self, sifted: Sifted, shapes: Geometries) -> list[tuple[str, dict[str, float]]]:
        """For each shape, the class of the candidate that fits it best, and the probability of each class."""
        pairs, scores = pair_up(shapes, sifted.outlines), sifted.scores * sifted.passed
        is_finding = np.isin(pairs.outline, sifted.kept) & (scores[pairs.outline] >= THRESHOLD)
        near = np.exp(-offsets(shapes[pairs.mark], sifted.outlines[pairs.outline]))
        order = np.argsort(pairs.fit**2 * near * (0.3 + scores[pairs.outline] + is_finding))
        best = dict(zip(pairs.mark[order].tolist(), pairs.outline[order].tolist(), strict=True))
        rows = dict(zip(best, sifted.likelihoods(np.array([*best.values()])) if best else (), strict=True))
        targets, others, opinions = self.names.targets, self.names.others, []
        for index in range(len(shapes)):
            score, row = (
                (float(scores[best[index]]), rows[index]) if index in best else (0.0, np.ones(len(self.names.all)))
            )
            sides = ((targets, row[: len(targets)], score), (others, row[len(targets) :], 1 - score))
            odds = {name: weight * each for names, own, weight in sides for name, each in _shares(names, own).items()}
            side = others if others and score < THRESHOLD else targets
            opinions.append((max(side, key=odds.__getitem__), odds))
        return opinions


def _shares(names: Sequence[str], likelihoods: Values) -> dict[str, float]:
    own = likelihoods[: len(names)] + 1e-6
    return dict(zip(names, (own / own.sum()).tolist(), strict=True))


def _likeliest(names: Sequence[str], likelihoods: Values) -> tuple[str, float]:
    return max(_shares(names, likelihoods).items(), key=lambda each: each[1])


def with_margin(region: Window, slide: SlideImage, sizes: Sizes) -> Window:
    """Enough around a region that an object on its edge looks the same from both sides; nothing beyond the slide."""
    step = max(32, background_step(sizes.largest))
    margin = step * math.ceil(3.5 * sizes.largest / step)
    left, top = round(region.x / region.scale), round(region.y / region.scale)
    right = min(left + region.width + margin, math.floor(slide.width / region.scale))
    bottom = min(top + region.height + margin, math.floor(slide.height / region.scale))
    # A sliver at the slide's edge would have too few neighbours to be compared with.
    left, top = (
        max(0, min(start - margin, (end - NARROWEST_PX) // step * step))
        for start, end in ((left, right), (top, bottom))
    )
    return Window(left * region.scale, top * region.scale, max(1, right - left), max(1, bottom - top), region.scale)
