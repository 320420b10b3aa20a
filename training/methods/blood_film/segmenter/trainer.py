"""Samples labelled pixels and fits the pixel forest."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from coverslip.errors import CoverslipError
from coverslip.imaging.coordinates import Window
from training.methods.arrays import Mask, Plane
from training.methods.blood_film.recipes import PixelRecipe
from training.methods.blood_film.segmenter.features import (
    STAIN_FEATURE_NAMES,
    WORKING_CELL_PX,
    blurred_colours,
    crop_context,
    mean_colour,
    paper_features,
    read_stains,
    stain_features,
    working_scale,
)
from training.methods.blood_film.segmenter.predictor import (
    PAPER_REGION_PX,
    WORKING_REGION_PX,
    ColourPredictor,
    ParasitePredictor,
    StainPredictor,
)
from training.methods.data import Dataset
from training.methods.forests import Forest
from training.methods.interface import Reporter
from training.methods.masks import disc
from training.methods.progress import stage, stepping
from training.methods.truth import BACKGROUND, FIRST_CLASS, UNKNOWN, Truth, to_targets

PLAIN_WINDOWS_PER_SLIDE = 4
WINDOWS_CONSIDERED = 400
PARASITE_SHARE = 0.25
MAX_ROWS_PER_WINDOW = 8000
# Chromatin and cytoplasm take up stain differently from film to film, which normalising the red cells cannot undo.
STAIN_CONTRASTS = (1.0, 0.5, 1.6)
# Drawing as many rows as there are pixels, by their weights, is bootstrapping the pixels themselves. Where colour
# cannot tell the sides apart, trees would grow a leaf for every colour, and the forest to gigabytes.
PAPER_TREES: dict[str, Any] = {"max_samples": 1.0, "max_leaf_nodes": 2**14}
VARIANT_BLURS = (2, 4, 8, 16)
VARIANT_ROWS = 40_000
CACHED_FIELDS = 100

Tile = tuple[Truth, Window]
"""A slide's labels, and a window on that slide."""


@dataclass(frozen=True)
class TrainingTile:
    """A tile that is chosen for training, with its numbers of labelled pixels."""

    tile: Tile
    foreground_pixels: int
    background_pixels: int


def fit_pixel_forest(data: Dataset, recipe: PixelRecipe, report: Reporter) -> Forest:
    rng = np.random.default_rng(recipe.seed)
    if recipe.published:
        x, y, weights = paper_rows(data, recipe, rng, report)
        report(0.3, "Growing the pixel forest")
        return Forest.fit(x, y, trees=recipe.trees, seed=recipe.seed, weights=weights, **PAPER_TREES)
    x, y = _stain_rows(data, recipe, rng, report)
    report(0.5, "Growing the pixel forest")
    rows_per_tree = max(1, len(y) * 2 // 5)
    return Forest.fit(x, y, trees=recipe.trees, seed=recipe.seed, min_samples_leaf=5, max_samples=rows_per_tree)


def blur_variants(
    predictor: ParasitePredictor, fold: Dataset, report: Reporter
) -> Iterator[tuple[str, float, ParasitePredictor]]:
    """The predictor with other blurs, for the chart of Dice against blur: the curve's name, the blur, the variant."""

    def refit(recipe: PixelRecipe) -> ColourPredictor:
        smaller = replace(recipe, rows=VARIANT_ROWS)
        return ColourPredictor(smaller, fit_pixel_forest(fold, smaller, report))

    if isinstance(predictor, ColourPredictor):
        for blur in VARIANT_BLURS:
            yield "Six features", blur, refit(replace(predictor.recipe, blur=blur, with_means=True))
        yield "Three features", predictor.recipe.blur, refit(replace(predictor.recipe, with_means=False))
    elif isinstance(predictor, StainPredictor):
        votes = lru_cache(CACHED_FIELDS)(predictor.forest_votes)
        for blur in VARIANT_BLURS:
            yield "This forest", blur, StainPredictor(replace(predictor.recipe, blur=blur), predictor.forest, votes)


def label_masks(tile: Tile, data: Dataset, recipe: PixelRecipe) -> tuple[Mask, Mask, Mask]:
    """The foreground, the background, and the objects of other classes within the background.

    The paper's foreground has the objects of every class.
    """
    truth, window = tile
    codes = truth.codes(window)
    foreground = codes >= FIRST_CLASS if recipe.published else to_targets(codes, data) > 0
    background = (codes != UNKNOWN) & ~foreground
    return foreground, background, background & (codes != BACKGROUND)


def _labelled_tiles(data: Dataset, recipe: PixelRecipe) -> list[Tile]:
    tiles = []
    for example in data.train:
        if recipe.published:
            grid = example.image.grid(1)
            size = PAPER_REGION_PX
        else:
            grid = example.image.grid(working_scale(example.image, recipe))
            size = WORKING_REGION_PX
        truth = Truth(example, data)
        for window in truth.cells(grid, size, most_plain=PLAIN_WINDOWS_PER_SLIDE, seed=recipe.seed):
            tiles.append((truth, window))
    return tiles


def _has_only_accepted_findings(truth: Truth, data: Dataset) -> bool:
    return not truth.negative and all(mark.from_model and mark.name in data.targets for mark in truth.example.marks)


def _candidate_tiles(data: Dataset, recipe: PixelRecipe, rng: np.random.Generator) -> Iterator[Tile]:
    """The labelled tiles in random order, but only so many of each kind of field."""
    tiles = _labelled_tiles(data, recipe)
    shuffled = [tiles[index] for index in rng.permutation(len(tiles))]
    # Findings that were merely accepted are many and add little, so they must not crowd out what people drew.
    shuffled.sort(key=lambda tile: _has_only_accepted_findings(tile[0], data))
    considered = Counter[tuple[bool, bool]]()
    for truth, window in shuffled:
        # With one limit for all, a thousand negative fields would crowd out the two that are outlined.
        has_outlines = bool(truth.example.outlines(data.targets))
        has_background = truth.negative or bool(truth.example.tally["reviewed", None])
        considered[has_outlines, has_background] += 1
        if considered[has_outlines, has_background] <= max(recipe.windows, WINDOWS_CONSIDERED):
            yield truth, window


def _choose_tiles(data: Dataset, recipe: PixelRecipe, rng: np.random.Generator) -> list[TrainingTile]:
    """At most `recipe.windows` tiles. They are grouped by the labels they hold, and taken from the groups in turn."""
    groups = defaultdict[tuple[bool, bool, bool], list[TrainingTile]](list)
    for tile in _candidate_tiles(data, recipe, rng):
        foreground, background, other_objects = (int(mask.sum()) for mask in label_masks(tile, data, recipe))
        if foreground or background:
            groups[foreground > 0, background > 0, other_objects > 0].append(TrainingTile(tile, foreground, background))
    richest_first = [groups[key] for key in sorted(groups, reverse=True)]
    interleaved = itertools.chain.from_iterable(itertools.zip_longest(*richest_first))
    chosen = [tile for tile in interleaved if tile is not None][: recipe.windows]
    if not any(tile.foreground_pixels for tile in chosen):
        raise _no_pixels_error(data.targets[0])
    if not any(tile.background_pixels for tile in chosen):
        raise _no_pixels_error("background")
    return chosen


def _no_pixels_error(name: str) -> CoverslipError:
    return CoverslipError(f"No pixel is known to be {name}: the outlines are too small, or cover each other.")


def _pixel_counts(tiles: Sequence[TrainingTile]) -> NDArray[np.int64]:
    return np.array([(tile.foreground_pixels, tile.background_pixels) for tile in tiles])


def paper_rows(
    data: Dataset, recipe: PixelRecipe, rng: np.random.Generator, report: Reporter
) -> tuple[Plane, NDArray[np.bool_], NDArray[np.int64]]:
    """Features, labels and weights of equally many foreground and background pixels, drawn evenly from all fields.

    Equal rows are merged into one, whose weight is their number.
    """
    tiles = _choose_tiles(data, recipe, rng)
    counts = _pixel_counts(tiles)
    totals = counts.sum(axis=0)
    rows_per_label = min(recipe.rows // 2, *totals)
    quotas = np.ceil(counts / totals * rows_per_label).astype(int).clip(max=counts)
    x = []
    y = []
    weights = []
    for chosen, quota in zip(stepping(tiles, stage(report, 0, 0.3), "Sampling pixels"), quotas, strict=True):
        truth, window = chosen.tile
        image = truth.example.image
        packed = blurred_colours(image, window, recipe)
        foreground, background, _ = label_masks(chosen.tile, data, recipe)
        for label, mask, count in ((True, foreground, quota[0]), (False, background, quota[1])):
            sample = rng.choice(packed[mask], count, replace=False)
            colours, repeats = np.unique(sample, return_counts=True)
            x.append(paper_features(colours, mean_colour(image, recipe)))
            y.append(np.full(len(colours), label))
            weights.append(repeats)
    return np.concatenate(x), np.concatenate(y), np.concatenate(weights)


def _stain_rows(
    data: Dataset, recipe: PixelRecipe, rng: np.random.Generator, report: Reporter
) -> tuple[Plane, NDArray[np.bool_]]:
    """Features and labels of pixels that are sampled from stain augmentations of the tiles."""
    tiles = _choose_tiles(data, recipe, rng)
    quotas = _stain_quotas(tiles, recipe)
    x = []
    y = []
    for index, (chosen, quota) in enumerate(zip(tiles, quotas, strict=True)):
        report(0.5 * index / len(tiles), "Sampling pixels")
        truth, window = chosen.tile
        stains = read_stains(truth.example.image, window)
        foreground, background, other_objects = label_masks(chosen.tile, data, recipe)
        rim = background & (cv2.dilate(foreground.view(np.uint8), disc(6)) > 0)
        for view in range(index * recipe.views, (index + 1) * recipe.views):
            features = crop_context(stain_features(_augment_stains(stains, view, rng)))
            background_weights = _background_weights(features, background, rim, other_objects)
            for label, weights, count in ((True, foreground, quota[0]), (False, background_weights, quota[1])):
                if count:
                    x.append(_sample_pixels(features, weights, count, rng))
                    y.append(np.full(count, label))
    return np.concatenate(x), np.concatenate(y)


def _stain_quotas(tiles: Sequence[TrainingTile], recipe: PixelRecipe) -> NDArray[np.int64]:
    """For each tile, how many foreground and background pixels to draw from each augmentation."""
    # Each field counts alike, unless it has only a few labelled pixels.
    enough_pixels = [WORKING_CELL_PX**2, (5 * WORKING_CELL_PX) ** 2]
    shares = np.sqrt(_pixel_counts(tiles).clip(max=enough_pixels))
    total = min(recipe.rows / recipe.views, MAX_ROWS_PER_WINDOW * len(tiles))
    rows_per_label = total * np.array([PARASITE_SHARE, 1 - PARASITE_SHARE])
    return np.ceil(rows_per_label * shares / shares.sum(axis=0)).astype(int)


def _augment_stains(stains: Plane, view: int, rng: np.random.Generator) -> Plane:
    cell_gain, excess_gain = rng.uniform(0.85, 1.15, 2)
    excess_gain *= STAIN_CONTRASTS[view % len(STAIN_CONTRASTS)]
    return stains * np.array([cell_gain, excess_gain, excess_gain], np.float32)


def _background_weights(features: Plane, background: Mask, rim: Mask, other_objects: Mask) -> Plane:
    """Sampling weights that favour dots, the rims of outlines and other objects, which is where errors are made."""

    def share(weights: Plane, total: int) -> Plane:
        return total * weights / max(weights.sum(), 1e-12)

    dot_energy = features[..., STAIN_FEATURE_NAMES.index("red dots: energy at 4")]
    dots = background * dot_energy**2
    return share(dots, 2) + share(background, 1) + share(rim, 1) + share(other_objects, 1)


def _sample_pixels(features: Plane, weights: Plane, count: int, rng: np.random.Generator) -> Plane:
    probabilities = np.ravel(weights) / np.sum(weights, dtype=float)
    pixels = rng.choice(weights.size, count, p=probabilities)
    return features[np.unravel_index(pixels, weights.shape)]
