"""Where in an image the evidence for a label lies (Selvaraju and others, 2017)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from training.methods.arrays import Plane


@dataclass(frozen=True)
class Opinion:
    """A member's probability of each label and, for the labels asked about, a coarse map that peaks at 1."""

    probabilities: NDArray[np.float64]
    heat: Sequence[Plane] = ()


def opinion_of(
    logits: Tensor, activations: Tensor, explained: Sequence[int], on_grid: Callable[[Tensor], Tensor] = lambda x: x
) -> Opinion:
    """`logits` must have been computed from `activations`, which `on_grid` arranges as (row, column, feature)."""
    heat = []
    for label in explained:
        lead = logits[label] - (logits.sum() - logits[label]) / (len(logits) - 1)
        (gradient,) = torch.autograd.grad(lead, activations, retain_graph=True)
        plane = (on_grid(activations.detach()).float() @ on_grid(gradient).float().mean((0, 1))).relu()
        heat.append((plane / plane.max().clamp(min=1e-30)).cpu().numpy())
    # In double precision, or the surest images would all tie at 1.
    return Opinion(logits.detach().cpu().double().softmax(0).numpy(), heat)
