"""The counters. Each scores the candidates of a region, keeps those that do not overlap, and names them."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from coverslip.imaging.coordinates import Window
from coverslip.storage.files import read_json
from training.methods.arrays import Geometries, Values
from training.methods.data import SlideImage
from training.methods.focal_stack import published
from training.methods.focal_stack.card import (
    CARD_FILE,
    DETECTOR_FILE,
    NETWORKS_FILE,
    STACK_DETECTOR_FILE,
    TYPE_FOREST_FILE,
    ClassNames,
    RangeFilter,
)
from training.methods.focal_stack.features import (
    PROMINENCE,
    add_relative_features,
    extract_candidates,
    has_focus,
    stands_out,
    type_features,
    without_focus,
)
from training.methods.focal_stack.network import run_plane_network, run_two_stages
from training.methods.focal_stack.outlines import to_polygons
from training.methods.focal_stack.pairing import centre_offsets, find_pairs, suppress_overlaps
from training.methods.focal_stack.regions import REGION_PX, add_margin, centred_in, grid_cells
from training.methods.focal_stack.sizes import Sizes, measure_cell
from training.methods.interface import THRESHOLD, Found, Output, Predictor
from training.methods.results import Guess
from training.methods.sameness import as_objects

MIN_FAINT_SCORE = 0.15
MIN_SCALE = 0.25
DEFAULT_CELL_PX = 24


@dataclass(frozen=True)
class ScoredCandidates:
    """A window's candidates: their polygons, whether they `passed` the filter, and how likely each is a target.

    `class_scores` takes some indices, and returns a row for each with a column for each of the counter's classes.
    """

    outlines: Geometries
    passed: Values
    scores: Values
    class_scores: Callable[[Values], Values]

    @cached_property
    def kept(self) -> Values:
        """The indices of the findings, faint ones included."""
        likely = np.flatnonzero(self.passed & (self.scores >= MIN_FAINT_SCORE))
        return likely[suppress_overlaps(self.outlines[likely], self.scores[likely])]

    def best_fits(self, shapes: Geometries) -> dict[int, int]:
        """The candidate that fits each shape best, if any does. Findings and high scores are preferred."""
        pairs = find_pairs(shapes, self.outlines)
        scores = (self.scores * self.passed)[pairs.outline]
        is_finding = np.isin(pairs.outline, self.kept) & (scores >= THRESHOLD)
        nearness = np.exp(-centre_offsets(shapes[pairs.mark], self.outlines[pairs.outline]))
        best_last = np.argsort(pairs.fit**2 * nearness * (0.3 + scores + is_finding))
        return dict(zip(pairs.mark[best_last].tolist(), pairs.outline[best_last].tolist(), strict=True))


class CounterPredictor(Predictor, ABC):
    """What all counters share. A subclass finds and scores the candidates of a window."""

    skips_glass = False
    region_px = REGION_PX

    def __init__(self, folder: Path) -> None:
        self.card = read_json(folder / CARD_FILE)
        self.names = ClassNames(**self.card["names"])

    @abstractmethod
    def score_window(self, slide: SlideImage, window: Window, sizes: Sizes) -> ScoredCandidates: ...

    def sizes_on(self, slide: SlideImage) -> Sizes:
        return Sizes(**self.card["sizes"])

    def scale(self, slide: SlideImage) -> float:
        return self.sizes_on(slide).scale_on(slide)

    def cell_px(self, slide: SlideImage) -> float:
        """A diameter halfway between that of a typical and of the largest object, in level-0 pixels."""
        sizes = self.sizes_on(slide)
        return math.sqrt(sizes.typical * sizes.largest) * self.scale(slide)

    def objection(self, slide: SlideImage) -> str:
        if self.scale(slide) < MIN_SCALE:
            return "Its cells would be too small to recognise. Check its pixel size and its cell diameter."
        return ""

    def grid(self, slide: SlideImage) -> Window:
        return slide.grid(self.scale(slide))

    def score_region(self, slide: SlideImage, region: Window) -> ScoredCandidates:
        """The candidates of the region and of a margin around it."""
        sizes = self.sizes_on(slide)
        return self.score_window(slide, add_margin(region, slide, sizes.largest), sizes)

    def predict(self, slide: SlideImage, region: Window) -> Output:
        candidates = self.score_region(slide, region)
        in_region = centred_in(candidates.outlines[candidates.kept], region)
        return Output(findings=self.findings(candidates, candidates.kept[in_region]))

    def findings(self, candidates: ScoredCandidates, indices: Values) -> list[Found]:
        """These candidates as findings, each with its likeliest target class."""
        if not len(indices):
            return []
        findings = []
        for index, class_scores in zip(indices, candidates.class_scores(indices), strict=True):
            score = float(candidates.scores[index])
            shares = _distribute(1.0, self.names.targets, class_scores)
            name = max(shares, key=shares.__getitem__)
            outline = candidates.outlines[index].simplify(0.1)
            findings.append(Found(name, outline, score, faint=score < THRESHOLD, sureness=score * shares[name]))
        return findings

    def classify(self, slide: SlideImage, objects: Sequence[Found]) -> Sequence[Found]:
        shapes = as_objects([found.geometry for found in objects])
        grid = self.grid(slide)
        indices_by_cell = defaultdict(list)
        for index, cell in enumerate(grid_cells(shapes, grid, REGION_PX)):
            indices_by_cell[cell].append(index)
        classified = list(objects)
        for (column, row), indices in indices_by_cell.items():
            candidates = self.score_region(slide, grid.cell(column, row, REGION_PX))
            for index, guess in zip(indices, self.guess_classes(candidates, shapes[indices]), strict=True):
                classified[index] = replace(objects[index], name=guess.answer, sureness=guess.scores[guess.answer])
        return classified

    def guess_classes(self, candidates: ScoredCandidates, shapes: Geometries) -> list[Guess]:
        """For each shape, the class of the candidate that fits it best. A shape without one is no target."""
        scores = np.zeros(len(shapes))
        class_scores = np.ones((len(shapes), len(self.names.all)))
        best_fits = candidates.best_fits(shapes)
        if best_fits:
            fitted = list(best_fits)
            best = np.array(list(best_fits.values()))
            scores[fitted] = candidates.scores[best] * candidates.passed[best]
            class_scores[fitted] = candidates.class_scores(best)
        return list(map(self._guess, scores.tolist(), class_scores))

    def _guess(self, score: float, class_scores: Values) -> Guess:
        targets = _distribute(score, self.names.targets, class_scores)
        others = _distribute(1 - score, self.names.others, class_scores[len(self.names.targets) :])
        choices = others if others and score < THRESHOLD else targets
        return Guess(max(choices, key=choices.__getitem__), targets | others)


def _distribute(probability: float, names: Sequence[str], class_scores: Values) -> dict[str, float]:
    """Divides a probability among the names, in proportion to the first of the scores."""
    weights = class_scores[: len(names)] + 1e-6
    shares = weights / weights.sum()
    return dict(zip(names, (probability * shares).tolist(), strict=True))


class SuggestionPredictor(CounterPredictor):
    """Without any labels: suggests compact objects that stand out, of about the size that is typical of their slide."""

    def sizes_on(self, slide: SlideImage) -> Sizes:
        return _measured_sizes(slide, slide.reader)

    def score_window(self, slide: SlideImage, window: Window, sizes: Sizes) -> ScoredCandidates:
        candidates = extract_candidates(slide.reader.read_planes(window), sizes.smallest, sizes.largest)
        features = candidates["features"]
        prominence = features[:, PROMINENCE]
        scores = 0.5 + 0.3 * prominence / prominence.max(initial=1)  # never confident

        def class_scores(indices: Values) -> Values:
            return np.ones((len(indices), len(self.names.all)))

        return ScoredCandidates(to_polygons(candidates["outlines"], window), stands_out(features), scores, class_scores)


@lru_cache(4)
def _measured_sizes(slide: SlideImage, _reader: object) -> Sizes:
    """The reader is in the cache's key, because another file may come to lie at the same path."""
    cell_px = slide.cell_px or measure_cell(slide) or DEFAULT_CELL_PX
    return Sizes.from_level0(max(4, 0.6 * cell_px), cell_px, 1.5 * cell_px)


class ForestPredictor(CounterPredictor):
    """The counter of `quick` and `standard`: one forest detects targets, and another tells their types.

    If it was trained on stacks, a second detector also uses the features of focus.
    """

    def __init__(self, folder: Path) -> None:
        from training.methods.forests import Forest

        super().__init__(folder)
        self.detector = Forest.load(folder / DETECTOR_FILE)
        self.stack_detector = Forest.load(folder / STACK_DETECTOR_FILE) if self.card["has_focus"] else None
        self.type_forest = Forest.load(folder / TYPE_FOREST_FILE) if self.card["has_namer"] else None

    def score_window(self, slide: SlideImage, window: Window, sizes: Sizes) -> ScoredCandidates:
        candidates = extract_candidates(slide.reader.read_planes(window), sizes.smallest, sizes.largest)
        outlines = candidates["outlines"]
        features = add_relative_features(candidates["features"]) if sizes.mixed else candidates["features"]

        def class_scores(indices: Values) -> Values:
            table = np.zeros((len(indices), len(self.names.all)))
            if self.type_forest:
                rows = type_features(outlines[indices], features[indices])
                table[:, self.type_forest.classes] = self.type_forest.probabilities(rows)
            return table

        if self.stack_detector and has_focus(features):
            votes = self.stack_detector.probabilities(features)
        else:
            votes = self.detector.probabilities(without_focus(features))
        scores = np.interp(votes[:, -1], (0, self.card["threshold"], 1), (0, THRESHOLD, 1))
        passed = RangeFilter(**self.card["filter"]).passes(features)
        return ScoredCandidates(to_polygons(outlines, window), passed, scores, class_scores)


class NetworkPredictor(CounterPredictor):
    """The counter of `paper`, and the paper's baseline that judges each plane alone."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.weights = load_file(folder / NETWORKS_FILE)

    def score_window(self, slide: SlideImage, window: Window, sizes: Sizes) -> ScoredCandidates:
        components = segment_window(slide, window, sizes)
        if self.card["by_plane"]:
            plausible = published.is_plausible(components.features)
            passed = np.asarray(plausible.any(axis=1))
            by_plane = run_plane_network(self.weights, components.features) * plausible[..., None]
            best_plane = by_plane.sum(axis=2).argmax(axis=1)
            type_scores = by_plane[np.arange(len(by_plane)), best_plane]
        else:
            passed = published.passes_filter(components.features)
            type_scores = run_two_stages(self.weights, components.features)
        scores = type_scores.sum(axis=1).clip(0, 1)
        table = np.pad(type_scores, ((0, 0), (0, len(self.names.others))))
        return ScoredCandidates(to_polygons(components.outlines, window), passed, scores, table.__getitem__)


def segment_window(slide: SlideImage, window: Window, sizes: Sizes) -> published.Components:
    """The published segmentation of a window. Bright cells are inverted first."""
    planes = slide.reader.read_planes(window)
    return published.segment(~planes if sizes.bright else planes, sizes.paper_unit)
