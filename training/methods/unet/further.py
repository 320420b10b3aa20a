"""The head that maps further classes, its labels and its loss.

It reads the encoder's features but never changes them, so the targets are learnt exactly as they are without it.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from training.methods.data import Dataset, Example
from training.methods.dense.patches import CACHED_PATCHES, Patches
from training.methods.further_classes import outline_truth
from training.methods.truth import FIRST_CLASS, UNKNOWN, Codes, Truth

WIDTH = 32
PRIOR_LOGIT = -2.0
# A pixel outside all outlines counts this much as none of the classes. It may well be one that nobody has outlined
# there, but without any such pixels a single outline would teach the head that everything is of its class.
UNOUTLINED_WEIGHT = 0.05


class FurtherHead(nn.Module):
    """Logits for "none of them" and each class, from all stages of the encoder. It works at the finest one's scale."""

    def __init__(self, stage_channels: Sequence[int], classes: int) -> None:
        super().__init__()
        self.stages = nn.ModuleList(_layer(channels, kernel=1) for channels in stage_channels)
        self.mix = _layer(WIDTH, kernel=3)
        self.output = nn.Conv2d(WIDTH, 1 + classes, 1)
        with torch.no_grad():
            self.get_parameter("output.bias")[1:] = PRIOR_LOGIT

    def forward(self, features: Sequence[torch.Tensor]) -> torch.Tensor:
        narrowed = [stage(feature.detach()) for stage, feature in zip(self.stages, features, strict=True)]
        merged = narrowed.pop().relu()
        for finer in reversed(narrowed):
            merged = (finer + _doubled(merged)).relu()
        mixed = self.mix(merged).relu()
        with torch.autocast(mixed.device.type, enabled=False):  # rounded logits would tie, and leave pixels to no class
            return _doubled(self.output(mixed.float()))

    def inherit(self, weights: dict[str, torch.Tensor], earlier_outputs: Sequence[int]) -> None:
        """Go on from an earlier head. `earlier_outputs` has the output that each class had there, or 0 if new."""
        for name in ("output.weight", "output.bias"):
            rows = self.get_parameter(name).detach().cpu().clone()
            rows[0] = weights[name][0]
            for output, earlier_output in enumerate(earlier_outputs, 1):
                if earlier_output:
                    rows[output] = weights[name][earlier_output]
            weights = weights | {name: rows}
        self.load_state_dict(weights)


def _layer(channels: int, kernel: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(channels, WIDTH, kernel, padding=kernel // 2, bias=False), nn.BatchNorm2d(WIDTH))


def _doubled(planes: torch.Tensor) -> torch.Tensor:
    return functional.interpolate(planes, scale_factor=2, mode="bilinear")


class FurtherLabels:
    """For each pixel of a patch: the number of its further class, 0 in another look-alike's outline, or unknown.

    A target's outline leaves open what tissue the target lies in.
    """

    def __init__(self, patches: Patches, data: Dataset) -> None:
        self._patches = patches
        self._data = data
        self._examples = [example for example, indices in patches.by_example.items() for _ in indices]
        self._truths: dict[Example, Truth] = {}
        self._numbers = np.full(FIRST_CLASS + len(data.classes) + 1, UNKNOWN, np.int16)
        for code, name in enumerate(data.classes, FIRST_CLASS):
            if name in data.further:
                self._numbers[code] = 1 + data.further.index(name)
            elif name not in data.targets:
                self._numbers[code] = 0
        self.of_patch = lru_cache(CACHED_PATCHES)(self._read)

    def _read(self, index: int) -> Codes:
        example = self._examples[index]
        if example not in self._truths:
            self._truths[example] = outline_truth(example, self._data)
        return self._numbers[self._truths[example].codes(self._patches.window(index))]


def further_loss(logits: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    """Cross-entropy, and the Dice loss of the classes that the batch shows. Unknown pixels count weakly as none.

    The Dice term keeps a class alive of which only a few strokes are outlined, although it is all over the slides.
    """
    weights = torch.where(truth == UNKNOWN, UNOUTLINED_WEIGHT, 1.0)
    numbers = truth.clamp(min=0)
    log_probabilities = logits.float().log_softmax(1)
    entropy = (weights * functional.nll_loss(log_probabilities, numbers, reduction="none")).sum() / weights.sum()
    shown = numbers[numbers > 0].unique()
    if not len(shown):
        return entropy
    predicted = log_probabilities[:, shown].exp() * weights[:, None]
    annotated = numbers[:, None] == shown[:, None, None]
    overlap = (predicted * annotated).sum((0, 2, 3))
    dice = 2 * overlap / (predicted.sum((0, 2, 3)) + annotated.sum((0, 2, 3)))
    return entropy + 1 - dice.mean()
