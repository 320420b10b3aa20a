"""The pixel forests: the paper's on blurred colour, and ours on features that a new stain leaves alone."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from coverslip.errors import CoverslipError
from coverslip.imaging.coordinates import Window
from coverslip.imaging.reader import RGB
from training.methods.arrays import Mask, Plane
from training.methods.blood_film import pixel_features
from training.methods.blood_film.film import PAPER_CELL_PX, cell_px_of, film_of
from training.methods.blood_film.pixel_features import REACH_PX, WORKING_CELL_PX, blurred, paper_features
from training.methods.blood_film.predictor import Finder
from training.methods.blood_film.recipes import PixelRecipe
from training.methods.data import Dataset, SlideImage
from training.methods.forests import Forest
from training.methods.interface import Predictor, Reporter
from training.methods.masks import disc
from training.methods.progress import stage, stepping
from training.methods.truth import BACKGROUND, FIRST_CLASS, UNKNOWN, Truth, to_targets

FOREST_FILE = "forest.safetensors"
PAPER_THRESHOLD, PAPER_REGION_PX, WORKING_REGION_PX = 0.98, 3072, 1024
PLAIN_WINDOWS_PER_SLIDE, WINDOWS_CONSIDERED = 4, 400
PARASITE_SHARE, ROWS_OF_A_WINDOW = 0.25, 8000
# Chromatin and cytoplasm take up stain differently from film to film, which normalising the red cells cannot undo.
CONTRASTS = (1.0, 0.5, 1.6)
# Drawing as many rows as there are pixels, by their weights, is bootstrapping the pixels themselves. Where colour
# cannot tell the sides apart, trees would grow a leaf for every colour, and the forest to gigabytes.
PAPER_TREES: dict[str, Any] = {"max_samples": 1.0, "max_leaf_nodes": 2**14}
BLURS = (2, 4, 8, 16)
VARIANT_ROWS, FIELDS_KEPT = 40_000, 100
Piece = tuple[Truth, Window]


def fit(data: Dataset, recipe: PixelRecipe, report: Reporter) -> Forest:
    rng = np.random.default_rng(recipe.seed)
    if recipe.published:
        x, y, weights = paper_rows(data, recipe, rng, report)
        report(0.3, "Growing the pixel forest")
        return Forest.fit(x, y, trees=recipe.trees, seed=recipe.seed, weights=weights, **PAPER_TREES)
    x, y = _stain_rows(data, recipe, rng, report)
    report(0.5, "Growing the pixel forest")
    return Forest.fit(
        x, y, trees=recipe.trees, seed=recipe.seed, min_samples_leaf=5, max_samples=max(1, len(y) * 2 // 5)
    )


def load(recipe: PixelRecipe, folder: Path) -> Finder:
    return (ColourFinder if recipe.published else StainFinder)(recipe, Forest.load(folder / FOREST_FILE))


class _ForestFinder(Finder):
    def __init__(self, recipe: PixelRecipe, forest: Forest) -> None:
        super().__init__(recipe.cell_px)
        self.recipe, self.forest = recipe, forest

    def importances(self) -> dict[str, float]:
        names = pixel_features.PAPER_NAMES if self.recipe.published else pixel_features.NAMES
        return dict(zip(names, self.forest.importances.tolist(), strict=False))


class ColourFinder(_ForestFinder):
    region_px, threshold, sweep = PAPER_REGION_PX, PAPER_THRESHOLD, np.linspace(PAPER_THRESHOLD, 1, 40)
    colour_view = Predictor.colour_view

    def as_seen(self, slide: SlideImage, pixels: RGB) -> RGB:
        """The published features do not even out lamp and stain."""
        return pixels

    def probabilities(self, slide: SlideImage, window: Window) -> Plane:
        """A blurred field has few distinct colours, so each is put to the forest once."""
        packed, present = blurred_colours(slide, window, self.recipe), np.zeros(2**24, np.bool_)
        present[packed] = True
        colours, table = np.flatnonzero(present), np.empty(2**24, np.float32)
        table[colours] = self.forest.probabilities(paper_features(colours, _mean_of(slide, self.recipe)))[:, 1]
        return table.take(packed)

    def variants(self, fold: Dataset, report: Reporter) -> Iterator[tuple[str, float, Finder]]:
        for blur, with_means in [*((blur, True) for blur in BLURS), (self.recipe.blur, False)]:
            recipe = replace(self.recipe, blur=blur, with_means=with_means, rows=VARIANT_ROWS)
            yield (
                "Six features" if with_means else "Three features",
                blur,
                ColourFinder(recipe, fit(fold, recipe, report)),
            )


class StainFinder(_ForestFinder):
    region_px, core_margin, sweep = WORKING_REGION_PX, 0.15, np.linspace(0.2, 0.85, 40)

    def __init__(self, recipe: PixelRecipe, forest: Forest, votes: Callable[..., Plane] | None = None) -> None:
        super().__init__(recipe, forest)
        self._votes = votes or self._ask_forest

    def scale(self, slide: SlideImage) -> float:
        return _working_scale(slide, self.recipe)

    def _ask_forest(self, slide: SlideImage, window: Window) -> Plane:
        features = pixel_features.stain_features(_stains(slide, window))
        votes = self.forest.probabilities(features.reshape(-1, features.shape[2]), sparse=True)
        return votes[:, 1].reshape(features.shape[:2]).astype(np.float32)

    def probabilities(self, slide: SlideImage, window: Window) -> Plane:
        smooth = blurred(self._votes(slide, window), self.recipe.blur * WORKING_CELL_PX / PAPER_CELL_PX)
        return smooth[REACH_PX:-REACH_PX, REACH_PX:-REACH_PX]

    def variants(self, fold: Dataset, report: Reporter) -> Iterator[tuple[str, float, Finder]]:
        votes = lru_cache(FIELDS_KEPT)(self._ask_forest)
        for blur in BLURS:
            yield "This forest", blur, StainFinder(replace(self.recipe, blur=blur), self.forest, votes)


def _working_scale(slide: SlideImage, recipe: PixelRecipe) -> float:
    return round(cell_px_of(slide, recipe.cell_px) / WORKING_CELL_PX, 3)


def _grown(window: Window, reach: int) -> Window:
    return window.part(-reach, -reach, window.width + 2 * reach, window.height + 2 * reach)


def _stains(slide: SlideImage, window: Window) -> Plane:
    return film_of(slide).stains(slide.reader.read(_grown(window, REACH_PX)))


def _mean_of(slide: SlideImage, recipe: PixelRecipe) -> Plane | None:
    return film_of(slide).mean if recipe.with_means else None


def blurred_colours(slide: SlideImage, window: Window, recipe: PixelRecipe) -> NDArray[np.int32]:
    sigma = recipe.blur * cell_px_of(slide, recipe.cell_px) / PAPER_CELL_PX
    reach = int(3 * sigma) + 2
    return pixel_features.packed_colours(slide.reader.read(_grown(window, reach)), sigma)[reach:-reach, reach:-reach]


def sides_of(piece: Piece, data: Dataset, recipe: PixelRecipe) -> tuple[Mask, Mask, Mask]:
    """Foreground, background, and the look-alikes among the background. The paper's has every object in front."""
    codes = piece[0].codes(piece[1])
    front = codes >= FIRST_CLASS if recipe.published else to_targets(codes, data) > 0
    back = (codes != UNKNOWN) & ~front
    return front, back, back & (codes != BACKGROUND)


def _pieces(data: Dataset, recipe: PixelRecipe, rng: np.random.Generator) -> list[tuple[Piece, int, int]]:
    """Labelled windows with their pixels on each side. If there are too many, each mixture of sides takes its turn."""
    pieces = []
    for example in data.train:
        scale, size = (
            (1, PAPER_REGION_PX) if recipe.published else (_working_scale(example.image, recipe), WORKING_REGION_PX)
        )
        truth, grid = Truth(example, data), example.image.grid(scale)
        pieces += [
            (truth, cell) for cell in truth.cells(grid, size, most_plain=PLAIN_WINDOWS_PER_SLIDE, seed=recipe.seed)
        ]
    # Findings that were merely accepted are many and teach little, so they must not crowd out what people drew.
    shuffled = [pieces[index] for index in rng.permutation(len(pieces))]
    shuffled.sort(
        key=lambda piece: (
            all(mark.from_model and mark.name in data.targets for mark in piece[0].example.marks)
            and not piece[0].negative
        )
    )
    kinds: dict[tuple[bool, ...], list[tuple[Piece, int, int]]] = {}
    considered = Counter[tuple[bool, bool]]()
    for piece in shuffled:
        # Limited for each sort of field, or a thousand negative ones would crowd out the two that are outlined.
        truth = piece[0]
        sort = bool(truth.example.outlines(data.targets)), truth.negative or bool(truth.example.tally["reviewed", None])
        considered[sort] += 1
        if considered[sort] > max(recipe.windows, WINDOWS_CONSIDERED):
            continue
        counts = [int(side.sum()) for side in sides_of(piece, data, recipe)]
        if any(counts):
            kinds.setdefault(tuple(map(bool, counts)), []).append((piece, counts[0], counts[1]))
    turns = itertools.zip_longest(*(kinds[kind] for kind in sorted(kinds, reverse=True)))
    chosen = [each for turn in turns for each in turn if each][: recipe.windows]
    for side, name in ((1, data.targets[0]), (2, "background")):
        if not any(each[side] for each in chosen):
            raise CoverslipError(f"No pixel is known to be {name}: the outlines are too small, or cover each other.")
    return chosen


def paper_rows(
    data: Dataset, recipe: PixelRecipe, rng: np.random.Generator, report: Reporter
) -> tuple[Plane, NDArray[np.bool_], NDArray[np.int64]]:
    """Equally many pixels of each side, drawn evenly from all fields. Equal rows are merged into one with a weight."""
    pieces = _pieces(data, recipe, rng)
    sizes = np.array([counts for _, *counts in pieces])
    quotas = np.ceil(sizes / sizes.sum(axis=0) * min(recipe.rows // 2, *sizes.sum(axis=0))).astype(int).clip(max=sizes)
    rows = []
    for (piece, *_), quota in zip(stepping(pieces, stage(report, 0, 0.3), "Sampling pixels"), quotas, strict=True):
        image = piece[0].example.image
        packed = blurred_colours(image, piece[1], recipe)
        for is_front, side, count in zip((True, False), sides_of(piece, data, recipe), quota, strict=False):
            colours, weights = np.unique(rng.choice(packed[side], count, replace=False), return_counts=True)
            rows.append((paper_features(colours, _mean_of(image, recipe)), np.full(len(colours), is_front), weights))
    x, y, weights = map(np.concatenate, zip(*rows, strict=True))
    return x, y, weights


def _stain_rows(
    data: Dataset, recipe: PixelRecipe, rng: np.random.Generator, report: Reporter
) -> tuple[Plane, NDArray[np.bool_]]:
    """A quarter parasite. The background leans to dots, rims of outlines and look-alikes, where errors are made."""
    pieces = _pieces(data, recipe, rng)
    sizes = np.array([counts for _, *counts in pieces])
    # Each field counts alike, unless it has only a few labelled pixels.
    shares = np.sqrt(sizes.clip(max=[WORKING_CELL_PX**2, (5 * WORKING_CELL_PX) ** 2]))
    total = min(recipe.rows / recipe.views, ROWS_OF_A_WINDOW * len(pieces))
    quotas = np.ceil(total * np.array([PARASITE_SHARE, 1 - PARASITE_SHARE]) * shares / shares.sum(axis=0)).astype(int)
    x, y = [], []
    for done, ((piece, *_), (fronts, backs)) in enumerate(zip(pieces, quotas, strict=True)):
        report(0.5 * done / len(pieces), "Sampling pixels")
        stains, (front, back, alike) = _stains(piece[0].example.image, piece[1]), sides_of(piece, data, recipe)
        rim = back & (cv2.dilate(front.view(np.uint8), disc(6)) > 0)
        for view in range(done * recipe.views, (done + 1) * recipe.views):
            cells, excess = rng.uniform(0.85, 1.15, 2) * (1, CONTRASTS[view % len(CONTRASTS)])
            varied = stains * np.array([cells, excess, excess], np.float32)
            features = pixel_features.stain_features(varied)[REACH_PX:-REACH_PX, REACH_PX:-REACH_PX]
            dots = back * features[..., pixel_features.NAMES.index("red dots: energy at 4")] ** 2
            chances = sum(
                share * each / max(each.sum(), 1e-12) for share, each in ((2, dots), (1, back), (1, rim), (1, alike))
            )
            for is_front, weights, count in ((True, front, fronts), (False, chances, backs)):
                if count:
                    places = rng.choice(front.size, count, p=np.ravel(weights) / np.sum(weights, dtype=float))
                    x.append(features[np.unravel_index(places, front.shape)])
                    y.append(np.full(count, is_front))
    return np.concatenate(x), np.concatenate(y)
