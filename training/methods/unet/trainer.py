"""The training loop: a cosine schedule, the best state on the validation patches kept, resumable at every check."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from coverslip.errors import CoverslipError
from coverslip.imaging.colour import RGB
from coverslip.storage.files import remove_file
from training.methods.data import Dataset
from training.methods.interface import Reporter
from training.methods.networks import CHECKPOINT_FILE, WEIGHTS_FILE, Learner, save_tensors
from training.methods.progress import stage
from training.methods.resume_checks import has_checkpoint
from training.methods.segmenter import call_pixels
from training.methods.truth import UNKNOWN, Codes, to_targets
from training.methods.unet.loss import masked_loss
from training.methods.unet.network import as_input, build_network, initialise, predict_probabilities
from training.methods.unet.patches import Patches
from training.methods.unet.recipes import Recipe
from training.methods.unet.sampler import Sampler

PREPARING = 0.04  # of the progress
WARM_UP = 0.05  # of the schedule
# Training stops after this share of the schedule has passed without a better validation score.
PATIENCE = 0.5
LOSS_POINTS = 60
# A check scores at most this many pixels for each pixel trained on since the last one.
CHECK_PIXEL_SHARE = 0.5
MIN_CHECK_PATCHES = 8


@dataclass
class TrainingState:
    """What a checkpoint holds beside the network and the optimiser. `best_at` is a fraction of the schedule."""

    step: int = 0
    seconds: float = 0.0
    checks: int = 0
    best_dice: float = -1.0
    best_at: float = 0.0

    def fraction(self, recipe: Recipe) -> float:
        """How much of the schedule has passed, by steps or by the time limit."""
        by_steps = self.step / recipe.steps
        by_clock = min(self.seconds / (recipe.max_seconds or math.inf), self.step / recipe.min_steps)
        return min(1.0, max(by_steps, by_clock))


class Trainer(Learner):
    def __init__(self, recipe: Recipe) -> None:
        torch.manual_seed(recipe.seed)
        network = build_network(recipe)
        encoder = []
        decoder = []
        for name, parameter in network.named_parameters():
            if name.startswith("encoder."):
                encoder.append(parameter)
            else:
                decoder.append(parameter)
        super().__init__(network, torch.optim.AdamW([{"params": encoder}, {"params": decoder}], fused=True))
        self.recipe = recipe

    def step(self, sampler: Sampler, fraction: float) -> float:
        """Train on one batch, and return its loss."""
        self._set_learning_rates(fraction)
        images, labels = sampler.batch()
        truth = torch.from_numpy(labels).long().to(self.hardware.device)
        self.network.train()
        with self.hardware.autocast():
            logits = self.network(as_input(images))
        false_calls = (logits[:, 1:].amax(1) > logits[:, 0]) & (truth == 0)
        sampler.note_errors(false_calls.sum((1, 2)).cpu().numpy())
        return self.descend([masked_loss(logits, truth, self.recipe.dice_weight)])

    def _set_learning_rates(self, fraction: float) -> None:
        warm_up = min(1.0, 0.1 + fraction / WARM_UP)
        rate = self.recipe.learning_rate * warm_up * (1 + math.cos(math.pi * fraction)) / 2
        encoder, decoder = self.optimizer.param_groups
        encoder["lr"] = rate * self.recipe.encoder_rate
        decoder["lr"] = rate

    def dice(self, patches: Patches, indices: list[int], data: Dataset) -> float:
        """The Dice of the targets, pooled over the known pixels of these patches."""
        self.network.eval()
        overlap = 0
        total = 0
        for index in indices:
            image, codes = patches.load(index)
            calls = self._call_pixels(image)
            truth = to_targets(codes, data)
            annotated = truth > 0
            called = (calls > 0) & (truth != UNKNOWN)
            overlap += int(((calls == truth) & annotated).sum())
            total += int(called.sum() + annotated.sum())
        return 2 * overlap / total

    def _call_pixels(self, image: RGB) -> Codes:
        height, width, _ = image.shape
        extra_rows = self.recipe.round_up_to_stride(height) - height
        extra_columns = self.recipe.round_up_to_stride(width) - width
        padded = np.pad(image, ((0, extra_rows), (0, extra_columns), (0, 0)), "symmetric")
        planes = predict_probabilities(self.network, padded[None], self.hardware.full_precision)[0]
        return call_pixels(planes[:, :height, :width])


def fit(data: Dataset, recipe: Recipe, folder: Path, report: Reporter) -> None:
    """Keeps the state with the best validation Dice or, where there is none, the last."""
    trainer = Trainer(recipe)
    state = _load_start(trainer, data, folder)
    train = Patches(data.train, data, recipe, stage(report, 0, PREPARING))
    _require_target_and_background(train, data)
    validation = Patches(data.validation if recipe.checks else [], data, recipe, stage(report, PREPARING, 0))
    checked = _patches_to_check(validation, recipe)
    validate = partial(trainer.dice, validation, checked, data) if checked else None
    sampler = Sampler(train, data, recipe, np.random.default_rng([recipe.seed, recipe.generation, state.step]))
    _run_schedule(trainer, state, sampler, validate, folder, stage(report, PREPARING, 1 - PREPARING))
    if not checked:
        save_tensors(folder / WEIGHTS_FILE, trainer.network.state_dict())
    remove_file(folder / CHECKPOINT_FILE)


def _load_start(trainer: Trainer, data: Dataset, folder: Path) -> TrainingState:
    """Start from a checkpoint, else from the earlier version, else from the pretrained encoder."""
    if has_checkpoint(folder / CHECKPOINT_FILE):
        return TrainingState(**trainer.resume(folder / CHECKPOINT_FILE))
    if data.earlier:
        trainer.network.load_state_dict(load_file(data.earlier / WEIGHTS_FILE))
    else:
        initialise(trainer.network, trainer.recipe)
    return TrainingState()


def _run_schedule(
    trainer: Trainer,
    state: TrainingState,
    sampler: Sampler,
    validate: Callable[[], float] | None,
    folder: Path,
    report: Reporter,
) -> None:
    recipe = trainer.recipe
    losses = []
    started_at = time.monotonic() - state.seconds
    fraction = state.fraction(recipe)
    while fraction < 1:
        losses.append(trainer.step(sampler, fraction))
        state.step += 1
        state.seconds = time.monotonic() - started_at
        loss_points_before = int(fraction * LOSS_POINTS)
        fraction = state.fraction(recipe)
        curves = {}
        if int(fraction * LOSS_POINTS) > loss_points_before:
            curves["Training loss"] = float(np.mean(losses))
            losses.clear()
        stalled = False
        checks_due = int(fraction * recipe.checks)
        if checks_due > state.checks:
            state.checks = checks_due
            if validate:
                dice = validate()
                curves["Validation Dice"] = dice
                _keep_if_best(trainer, state, dice, folder)
                stalled = fraction - state.best_at > PATIENCE
            trainer.save_checkpoint(folder / CHECKPOINT_FILE, state)
        report(fraction, "Training", curves)
        if stalled:
            return


def _keep_if_best(trainer: Trainer, state: TrainingState, dice: float, folder: Path) -> None:
    if dice >= state.best_dice:
        state.best_dice = dice
        state.best_at = state.fraction(trainer.recipe)
        save_tensors(folder / WEIGHTS_FILE, trainer.network.state_dict())


def _require_target_and_background(patches: Patches, data: Dataset) -> None:
    """Counting shapes cannot tell this beforehand: they may be tiny, cover each other, or be disputed."""
    target_pixels = patches.target_pixels().sum()
    targets = " or ".join(data.targets)
    if not target_pixels:
        raise CoverslipError(f"The outlines of {targets} are too small, or contradicted by others. Outline a few more.")
    if target_pixels == patches.counts.sum():
        raise CoverslipError(f"Everything annotated is {targets}. Mark a view with other tissue in it as reviewed.")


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
