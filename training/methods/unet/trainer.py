"""Training the U-Net on crops of the annotated patches."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import torch

from coverslip.errors import CoverslipError
from training.methods.data import Dataset
from training.methods.dense.loss import masked_loss
from training.methods.dense.patches import Patches
from training.methods.dense.trainer import NetworkTrainer, Validation
from training.methods.hardware import sparing_a_core
from training.methods.interface import Reporter
from training.methods.progress import stage
from training.methods.segmenter import call_pixels
from training.methods.truth import UNKNOWN, Codes, to_targets
from training.methods.unet.further import further_loss
from training.methods.unet.network import build_unet, inherit, initialise, target_probabilities
from training.methods.unet.recipes import Recipe
from training.methods.unet.sampler import Sampler

PREPARING = 0.04  # of the progress
# A check scores at most this many pixels for each pixel trained on since the last one.
CHECK_PIXEL_SHARE = 0.5
MIN_CHECK_PATCHES = 8


class Trainer(NetworkTrainer[Recipe]):
    def initialise(self) -> None:
        initialise(self.network, self.recipe)

    def inherit(self, weights: dict[str, torch.Tensor]) -> None:
        inherit(self.network, weights, self.recipe)

    def step(self, sampler: Sampler) -> float:
        """Train on one batch, and return its loss."""
        batch = sampler.batch()
        truth = self._as_tensor(batch.targets)
        all_logits = self.training_logits(batch.images)
        logits = all_logits[:, : self.recipe.outputs]
        false_calls = (logits[:, 1:].amax(1) > logits[:, 0]) & (truth == 0)
        sampler.note_errors(false_calls.sum((1, 2)).cpu().numpy())
        loss = masked_loss(logits, truth, self.recipe.dice_weight)
        if batch.further is not None:
            loss = loss + further_loss(all_logits[:, self.recipe.outputs :], self._as_tensor(batch.further))
        return self.descend([loss])

    def _as_tensor(self, numbers: Codes) -> torch.Tensor:
        return torch.from_numpy(numbers).long().to(self.hardware.device)

    def dice(self, patches: Patches, indices: list[int], data: Dataset) -> float:
        """The Dice of the targets, pooled over the known pixels of these patches."""
        overlap = 0
        total = 0
        for index in indices:
            image, codes = patches.load(index)
            calls = call_pixels(self.planes(image, partial(target_probabilities, self.recipe)))
            truth = to_targets(codes, data)
            annotated = truth > 0
            called = (calls > 0) & (truth != UNKNOWN)
            overlap += int(((calls == truth) & annotated).sum())
            total += int(called.sum() + annotated.sum())
        return 2 * overlap / total


def fit(data: Dataset, recipe: Recipe, folder: Path, report: Reporter) -> None:
    """Keeps the state with the best validation Dice or, where there is none, the last."""
    trainer = Trainer(recipe, build_unet)
    state = trainer.start(folder, data.earlier)
    train = Patches(data.train, data, recipe, stage(report, 0, PREPARING))
    _require_target_and_background(train, data)
    held_out = Patches(data.validation if recipe.checks else [], data, recipe, stage(report, PREPARING, 0))
    checked = _patches_to_check(held_out, recipe)
    validation = Validation("Validation Dice", partial(trainer.dice, held_out, checked, data)) if checked else None
    sampler = Sampler(train, data, recipe, np.random.default_rng([recipe.seed, recipe.generation, state.step]))
    report_steps = stage(report, PREPARING, 1 - PREPARING)
    with sparing_a_core() if recipe.decoder_rounds else nullcontext():
        trainer.run(state, partial(trainer.step, sampler), validation, folder, report_steps)


def _require_target_and_background(patches: Patches, data: Dataset) -> None:
    """Counting shapes cannot tell this beforehand: they may be tiny, cover each other, or be disputed."""
    target_pixels = patches.target_pixels().sum()
    targets = " or ".join(data.targets)
    if not target_pixels:
        raise CoverslipError(f"The outlines of {targets} are too small, or contradicted by others. Outline a few more.")
    if target_pixels == patches.counts.sum():
        raise CoverslipError(
            f"Everything annotated is {targets}. Mark a view with other tissue in it as fully annotated."
        )


def _patches_to_check(patches: Patches, recipe: Recipe) -> list[int]:
    """A fixed sample of the validation patches; none if they hold no target, since Dice is then undefined."""
    target_pixels = patches.target_pixels()
    if not target_pixels.any():
        return []
    trained_pixels = recipe.steps / recipe.checks * recipe.batch * recipe.crop_px**2
    most = max(MIN_CHECK_PATCHES, int(CHECK_PIXEL_SHARE * trained_pixels / recipe.patch_px**2))
    sample = np.random.default_rng(0).permutation(len(patches))[:most]
    richest = int(target_pixels.argmax())
    return sorted({*sample.tolist(), richest})
