"""The training loop: a cosine schedule, the best state on the validation data kept, resumable at every check."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
import torch
from safetensors.torch import load_file

from coverslip.imaging.colour import RGB
from coverslip.storage.files import remove_file
from training.methods.arrays import Plane
from training.methods.dense.network import Activation, as_input, build_network, load_pretrained_encoder, run_network
from training.methods.dense.recipe import NetworkRecipe
from training.methods.interface import Reporter
from training.methods.networks import CHECKPOINT_FILE, WEIGHTS_FILE, Learner, save_tensors
from training.methods.resume_checks import has_checkpoint

WARM_UP = 0.05  # of the schedule
# Training stops after this share of the schedule has passed without a better validation score.
PATIENCE = 0.5
LOSS_POINTS = 60

R = TypeVar("R", bound=NetworkRecipe)


@dataclass
class TrainingState:
    """What a checkpoint holds beside the network and the optimiser. `best_at` is a fraction of the schedule."""

    step: int = 0
    seconds: float = 0.0
    checks: int = 0
    best_dice: float = -1.0
    best_at: float = 0.0

    def fraction(self, recipe: NetworkRecipe) -> float:
        """How much of the schedule has passed, by steps or by the time limit."""
        by_steps = self.step / recipe.steps
        by_clock = min(self.seconds / (recipe.max_seconds or math.inf), self.step / recipe.min_steps)
        return min(1.0, max(by_steps, by_clock))


@dataclass(frozen=True)
class Validation:
    """`score` measures the network as it is now. Higher is better. `title` names its curve."""

    title: str
    score: Callable[[], float]


class NetworkTrainer(Learner, Generic[R]):
    def __init__(self, recipe: R, build: Callable[[R], torch.nn.Module] = build_network) -> None:
        torch.manual_seed(recipe.seed)
        network = build(recipe)
        encoder = []
        decoder = []
        for name, parameter in network.named_parameters():
            if name.startswith("encoder."):
                parameter.requires_grad_(recipe.encoder_rate > 0)
                encoder.append(parameter)
            else:
                decoder.append(parameter)
        super().__init__(network, torch.optim.AdamW([{"params": encoder}, {"params": decoder}], fused=True))
        self.recipe = recipe

    def start(self, folder: Path, earlier: Path | None) -> TrainingState:
        """Start from a checkpoint, else from the earlier version, else from the pretrained encoder."""
        if has_checkpoint(folder / CHECKPOINT_FILE):
            return TrainingState(**self.resume(folder / CHECKPOINT_FILE))
        if earlier:
            self.inherit(load_file(earlier / WEIGHTS_FILE))
        else:
            self.initialise()
        return TrainingState()

    def initialise(self) -> None:
        load_pretrained_encoder(self.network, self.recipe)

    def inherit(self, weights: dict[str, torch.Tensor]) -> None:
        self.network.load_state_dict(weights)

    def training_logits(self, images: RGB) -> torch.Tensor:
        self.network.train()
        with self.hardware.autocast():
            return self.network(as_input(images))

    def planes(self, image: RGB, activation: Activation) -> Plane:
        """What the network makes of an image of any size, in full precision."""
        self.network.eval()
        height, width, _ = image.shape
        extra_rows = self.recipe.round_up_to_stride(height) - height
        extra_columns = self.recipe.round_up_to_stride(width) - width
        padded = np.pad(image, ((0, extra_rows), (0, extra_columns), (0, 0)), "symmetric")
        return run_network(self.network, padded, self.hardware.full_precision, activation)[:, :height, :width]

    def run(
        self,
        state: TrainingState,
        step: Callable[[], float],
        validation: Validation | None,
        folder: Path,
        report: Reporter,
    ) -> None:
        """Store the state with the best validation score or, without one, the last. `step` returns its loss."""
        self._run_schedule(state, step, validation, folder, report)
        if validation is None:
            self._save_weights(folder)
        remove_file(folder / CHECKPOINT_FILE)

    def _run_schedule(
        self,
        state: TrainingState,
        step: Callable[[], float],
        validation: Validation | None,
        folder: Path,
        report: Reporter,
    ) -> None:
        losses = []
        started_at = time.monotonic() - state.seconds
        fraction = state.fraction(self.recipe)
        while fraction < 1:
            self._set_learning_rates(fraction)
            losses.append(step())
            state.step += 1
            state.seconds = time.monotonic() - started_at
            loss_points_before = int(fraction * LOSS_POINTS)
            fraction = state.fraction(self.recipe)
            curves = {}
            if int(fraction * LOSS_POINTS) > loss_points_before:
                curves["Training loss"] = float(np.mean(losses))
                losses.clear()
            stalled = False
            checks_due = int(fraction * self.recipe.checks)
            if checks_due > state.checks:
                state.checks = checks_due
                if validation:
                    score = validation.score()
                    curves[validation.title] = score
                    self._keep_if_best(state, score, folder)
                    stalled = fraction - state.best_at > PATIENCE
                self.save_checkpoint(folder / CHECKPOINT_FILE, state)
            report(fraction, "Training", curves)
            if stalled:
                return

    def _set_learning_rates(self, fraction: float) -> None:
        warm_up = min(1.0, 0.1 + fraction / WARM_UP)
        rate = self.recipe.learning_rate * warm_up * (1 + math.cos(math.pi * fraction)) / 2
        encoder, decoder = self.optimizer.param_groups
        encoder["lr"] = rate * self.recipe.encoder_rate
        decoder["lr"] = rate

    def _keep_if_best(self, state: TrainingState, score: float, folder: Path) -> None:
        if score >= state.best_dice:
            state.best_dice = score
            state.best_at = state.fraction(self.recipe)
            self._save_weights(folder)

    def _save_weights(self, folder: Path) -> None:
        save_tensors(folder / WEIGHTS_FILE, self.network.state_dict())
