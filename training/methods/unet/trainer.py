"""The training loop: a cosine schedule, the best state on the validation patches kept, resumable at every check."""

import math
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from coverslip.errors import CoverslipError
from training.methods.data import Dataset
from training.methods.interface import Reporter
from training.methods.networks import CHECKPOINT_FILE, WEIGHTS_FILE, Learner, save_tensors
from training.methods.progress import stage
from training.methods.resume_checks import has_checkpoint
from training.methods.segmenter import call_pixels
from training.methods.truth import UNKNOWN, to_targets
from training.methods.unet.loss import masked_loss
from training.methods.unet.network import as_input, build_network, initialise, probabilities
from training.methods.unet.patches import Patches
from training.methods.unet.recipes import Recipe
from training.methods.unet.sampler import Sampler

PREPARING = 0.04
WARM_UP = 0.05
# Training stops after this share of the schedule has passed without a better validation score.
PATIENCE = 0.5
LOSS_POINTS = 60
# A check scores at most this many pixels for each pixel trained on since the last one.
CHECK_PIXEL_SHARE = 0.5
MIN_CHECK_PATCHES = 8


@dataclass
class Progress:
    step: int = 0
    seconds: float = 0.0
    checks: int = 0
    best_dice: float = -1.0
    best_at: float = 0.0

    def fraction(self, recipe: Recipe) -> float:
        by_clock = min(self.seconds / (recipe.max_seconds or math.inf), self.step / recipe.min_steps)
        return min(1.0, max(self.step / recipe.steps, by_clock))


def fit(data: Dataset, recipe: Recipe, folder: Path, report: Reporter) -> None:
    trainer, weights, checkpoint = Trainer(recipe), folder / WEIGHTS_FILE, folder / CHECKPOINT_FILE
    progress = Progress()
    if has_checkpoint(checkpoint):
        progress = Progress(**trainer.resume(checkpoint))
    elif data.earlier:
        trainer.network.load_state_dict(load_file(data.earlier / WEIGHTS_FILE))
    else:
        initialise(trainer.network, recipe)
    train = Patches(data.train, data, recipe, stage(report, 0, PREPARING))
    _require_both_sides(train, data)
    held_out = Patches(data.validation if recipe.checks else [], data, recipe, stage(report, PREPARING, 0))
    checked = _patches_to_check(held_out, data, recipe)
    sampler = Sampler(train, data, recipe, np.random.default_rng([recipe.seed, recipe.generation, progress.step]))

    losses, clock = [], time.monotonic() - progress.seconds
    while (before := progress.fraction(recipe)) < 1:
        losses.append(trainer.step(sampler, before))
        progress.step, progress.seconds = progress.step + 1, time.monotonic() - clock
        fraction, curves = progress.fraction(recipe), {}
        if int(fraction * LOSS_POINTS) > int(before * LOSS_POINTS):
            curves["Training loss"], losses = float(np.mean(losses)), []
        if int(fraction * recipe.checks) > progress.checks:
            progress.checks = int(fraction * recipe.checks)
            if checked:
                curves["Validation Dice"] = dice = trainer.dice(held_out, checked, data)
                if dice >= progress.best_dice:
                    progress.best_dice, progress.best_at = dice, fraction
                    save_tensors(weights, trainer.network.state_dict())
            trainer.save_checkpoint(checkpoint, progress)
        report(PREPARING + (1 - PREPARING) * fraction, "Training", curves)
        if "Validation Dice" in curves and fraction - progress.best_at > PATIENCE:
            break
    if not checked:
        save_tensors(weights, trainer.network.state_dict())
    checkpoint.unlink(missing_ok=True)


def _target_pixels(patches: Patches, data: Dataset) -> np.ndarray:
    return patches.counts[:, to_targets(np.arange(patches.counts.shape[1], dtype=np.int16), data) > 0].sum(axis=1)


def _require_both_sides(patches: Patches, data: Dataset) -> None:
    """Counting shapes cannot tell this beforehand: they may be tiny, cover each other, or be disputed."""
    on_target, targets = _target_pixels(patches, data).sum(), " or ".join(data.targets)
    if not on_target:
        raise CoverslipError(f"The outlines of {targets} are too small, or contradicted by others. Outline a few more.")
    if on_target == patches.counts.sum():
        raise CoverslipError(f"Everything annotated is {targets}. Mark a view with other tissue in it as reviewed.")


def _patches_to_check(patches: Patches, data: Dataset, recipe: Recipe) -> list[int]:
    """A fixed sample of the validation patches; none if they hold no target, since Dice is then undefined."""
    on_target = _target_pixels(patches, data)
    if not on_target.any():
        return []
    trained_pixels = recipe.steps / recipe.checks * recipe.batch * recipe.crop_px**2
    most = max(MIN_CHECK_PATCHES, int(CHECK_PIXEL_SHARE * trained_pixels / recipe.patch_px**2))
    sample = np.random.default_rng(0).permutation(len(patches))[:most]
    return sorted({*sample.tolist(), int(on_target.argmax())})


class Trainer(Learner):
    def __init__(self, recipe: Recipe) -> None:
        torch.manual_seed(recipe.seed)
        self.recipe, network = recipe, build_network(recipe)
        named = list(network.named_parameters())
        groups = [[each for name, each in named if name.startswith("encoder.") == side] for side in (True, False)]
        super().__init__(network, torch.optim.AdamW([{"params": group} for group in groups], fused=True))

    def step(self, sampler: Sampler, fraction: float) -> float:
        warmth = min(1.0, 0.1 + fraction / WARM_UP)
        rate = self.recipe.learning_rate * warmth * (1 + math.cos(math.pi * fraction)) / 2
        encoder, decoder = self.optimizer.param_groups
        encoder["lr"], decoder["lr"] = rate * self.recipe.encoder_rate, rate
        images, labels = sampler.batch()
        truth = torch.from_numpy(labels).long().to(self.hardware.device)
        with self.hardware.autocast():
            logits = self.network.train()(as_input(images))
        false_calls = (logits[:, 1:].amax(1) > logits[:, 0]) & (truth == 0)
        sampler.note_errors(false_calls.sum((1, 2)).cpu().numpy())
        return self.descend([masked_loss(logits, truth, self.recipe.dice_weight)])

    def dice(self, patches: Patches, indices: list[int], data: Dataset) -> float:
        self.network.eval()
        stride, overlap, total = 2 ** len(self.recipe.decoder), 0, 0
        for index in indices:
            image, codes = patches.load(index)
            height, width = codes.shape
            padded = np.pad(image, ((0, -height % stride), (0, -width % stride), (0, 0)), "symmetric")
            planes = probabilities(self.network, padded[None], self.hardware.full_precision)[0]
            calls = call_pixels(planes[:, :height, :width])
            truth = to_targets(codes, data)
            overlap += int(((calls == truth) & (truth > 0)).sum())
            total += int(((calls > 0) & (truth != UNKNOWN)).sum() + (truth > 0).sum())
        return 2 * overlap / total
