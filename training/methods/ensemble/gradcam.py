"""Grad-CAM: where in an image the evidence for a label lies (Selvaraju and others, 2017)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from training.methods.arrays import Plane


@dataclass(frozen=True)
class MemberOutput:
    """A member's probability of each label and, for the labels to be explained, a coarse map that peaks at 1."""

    probabilities: NDArray[np.float64]
    heat: Sequence[Plane] = ()


def explain_logits(
    logits: Tensor,
    activations: Tensor,
    explained: Sequence[int],
    to_grid: Callable[[Tensor], Tensor] = lambda layer: layer,
) -> MemberOutput:
    """`logits` must have been computed from `activations`, which `to_grid` arranges as (row, column, feature)."""
    heat = []
    for label in explained:
        mean_of_others = (logits.sum() - logits[label]) / (len(logits) - 1)
        (gradient,) = torch.autograd.grad(logits[label] - mean_of_others, activations, retain_graph=True)
        feature_weights = to_grid(gradient).float().mean((0, 1))
        plane = (to_grid(activations.detach()).float() @ feature_weights).relu()
        heat.append((plane / plane.max().clamp(min=1e-30)).cpu().numpy())
    # In double precision, or the surest images would all tie at 1.
    probabilities = logits.detach().cpu().double().softmax(0).numpy()
    return MemberOutput(probabilities, heat)
