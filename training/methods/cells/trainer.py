"""Training the network, and setting its threshold. Validation cases have no say in either."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch

from coverslip.errors import CoverslipError
from coverslip.storage.files import write_json
from training.methods.arrays import Mask, Values
from training.methods.cells.matching import match, tolerances
from training.methods.cells.network import Targets, initialise_head, to_planes, with_types_reordered
from training.methods.cells.peaks import find_peaks
from training.methods.cells.predictor import read_padded, to_level0
from training.methods.cells.recipes import Recipe
from training.methods.cells.sampler import Sampler
from training.methods.cells.threshold import THRESHOLD_FILE, choose_threshold
from training.methods.cells.tiles import Tile, TrainingSlide
from training.methods.data import Dataset
from training.methods.dense.network import run_network
from training.methods.dense.trainer import NetworkTrainer
from training.methods.interface import Reporter
from training.methods.progress import stage, stepping

# Shares of the progress.
PREPARING = 0.02
TRAINING = 0.95
CONTEXT_PX = 16


class Trainer(NetworkTrainer[Recipe]):
    def initialise(self) -> None:
        super().initialise()
        initialise_head(self.network)

    def inherit(self, weights: dict[str, torch.Tensor]) -> None:
        super().inherit(with_types_reordered(weights, self.recipe.inherited))

    def step(self, sampler: Sampler) -> float:
        """Train on one batch, and return its loss."""
        batch = sampler.batch()
        targets = Targets(batch, self.hardware.device)
        logits = self.training_logits(batch.pixels).float().contiguous()
        sampler.note_false_heat(targets.false_heat(logits).cpu().numpy())
        return self.descend([targets.loss(logits)])

    def threshold(self, tiles: Sequence[Tile], report: Reporter) -> float:
        """The one with the best F1 on these tiles."""
        self.network.eval()
        trials = [self._try_tile(tile) for tile in stepping(tiles, report, "Trying it out")]
        heat, is_right, marked = zip(*trials, strict=True)
        return choose_threshold(np.concatenate(heat), np.concatenate(is_right), sum(marked))

    def _try_tile(self, tile: Tile) -> tuple[Values, Mask, int]:
        """The heat of the tile's right and false peaks, which of them are right, and the number of its marks."""
        slide = tile.slide
        width = self.recipe.round_up_to_stride(tile.square.width + 2 * CONTEXT_PX)
        height = self.recipe.round_up_to_stride(tile.square.height + 2 * CONTEXT_PX)
        window = tile.square.part(-CONTEXT_PX, -CONTEXT_PX, width, height)
        planes = run_network(self.network, read_padded(slide.image, window), self.hardware, to_planes)
        peaks = find_peaks(planes, self.recipe)
        centres = to_level0(peaks.centres, window)
        nearby = slide.index.query(window.box)
        limits = tolerances(slide.marks.geometries[nearby], slide.widths[nearby] * window.scale)
        _, paired = match(slide.marks.centres[nearby], limits, centres, peaks.heat)
        is_right = np.isin(np.arange(len(centres)), paired)
        is_judged = (is_right | slide.annotated.covers(centres)) & _lie_on(centres, tile)
        return peaks.heat[is_judged], is_right[is_judged], int(_lie_on(slide.marks.centres[nearby], tile).sum())


def fit(data: Dataset, recipe: Recipe, folder: Path, report: Reporter) -> None:
    trainer = Trainer(recipe)
    state = trainer.start(folder, data.earlier)
    examples = stepping(data.train, stage(report, 0, PREPARING), "Reading the marks")
    slides = [TrainingSlide(example, data, recipe) for example in examples]
    if not any((slide.annotated.area & slide.grid.box).area for slide in slides):
        raise CoverslipError("No part of a training slide is fully annotated. Mark a finished view as fully annotated.")
    sampler = Sampler(slides, recipe, np.random.default_rng([recipe.seed, recipe.generation, state.step]))
    trainer.run(state, partial(trainer.step, sampler), None, folder, stage(report, PREPARING, TRAINING))
    tiles = _tiles_for_threshold(list(sampler.tiles.values()), recipe)
    threshold = trainer.threshold(tiles, stage(report, PREPARING + TRAINING, 1 - PREPARING - TRAINING))
    write_json(folder / THRESHOLD_FILE, {"heat": threshold})


def _tiles_for_threshold(tiles: list[Tile], recipe: Recipe) -> list[Tile]:
    """A sample of those on which false findings can be told. Elsewhere, a lower threshold could only gain."""
    annotated = [tile for tile in tiles if tile.slide.annotated.area.intersects(tile.square.box)] or tiles
    chosen = np.random.default_rng(0).permutation(len(annotated))[: recipe.threshold_tiles]
    return [annotated[index] for index in chosen]


def _lie_on(places_level0: Values, tile: Tile) -> Mask:
    corner, far_corner = np.reshape(tile.square.bounds, (2, 2))
    return ((places_level0 >= corner) & (places_level0 < far_corner)).all(axis=1)
