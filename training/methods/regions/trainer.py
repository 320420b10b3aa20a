"""Training the network on crops around what was drawn."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from coverslip.errors import CoverslipError
from training.methods.data import Dataset
from training.methods.dense.patches import Patches
from training.methods.dense.trainer import NetworkTrainer
from training.methods.interface import Reporter
from training.methods.progress import stage
from training.methods.regions.glass import find_glass
from training.methods.regions.loss import balanced_loss
from training.methods.regions.network import build_network
from training.methods.regions.recipes import NEW_CLASS, Recipe
from training.methods.regions.sampler import Sampler
from training.methods.regions.strokes import with_areas

PREPARING = 0.04  # of the progress
HEAD = ("head.weight", "head.bias")


class Trainer(NetworkTrainer[Recipe]):
    def inherit(self, weights: dict[str, torch.Tensor]) -> None:
        """Each class keeps its own output, wherever it now stands. A new one starts at random, as all did at first."""
        for name in HEAD:
            earlier = weights[name]
            rows = self.network.get_parameter(name).detach().cpu().clone()
            rows[0] = earlier[0]
            for output, place in enumerate(self.recipe.inherited, 1):
                if place != NEW_CLASS:
                    rows[output] = earlier[place + 1]
            weights[name] = rows
        super().inherit(weights)

    def step(self, sampler: Sampler) -> float:
        """Train on one batch, and return its loss."""
        images, labels = sampler.batch()
        truth = torch.from_numpy(labels).long().to(self.hardware.device)
        return self.descend([balanced_loss(self.training_logits(images), truth)])


def fit(data: Dataset, recipe: Recipe, folder: Path, report: Reporter) -> None:
    """Keeps the last state. A few strokes on validation slides would choose a state by chance."""
    trainer = Trainer(recipe, build_network)
    state = trainer.start(folder, data.earlier)
    report(0, "Looking for glass")
    data = replace(data, train=[with_areas(example, recipe.scale(example.image)) for example in data.train])
    glass = find_glass(data)
    patches = Patches([glass.added_to(example) for example in data.train], data, recipe, stage(report, 0, PREPARING))
    if not patches.target_pixels().any():
        raise CoverslipError(
            "The strokes are too small for this magnification, or contradicted by others. "
            "Paint larger ones, or choose a higher magnification."
        )
    rng = np.random.default_rng([recipe.seed, recipe.generation, state.step])
    sampler = Sampler(patches, data, recipe, rng, invents_glass=not glass.by_example and not glass.is_a_class)
    trainer.run(state, partial(trainer.step, sampler), None, folder, stage(report, PREPARING, 1 - PREPARING))
