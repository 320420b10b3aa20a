"""The loss over the known pixels, in which a thin stroke is not drowned by a wide stretch of glass."""

import torch
from torch.nn import functional

from training.methods.truth import UNKNOWN

DICE_WEIGHT = 0.5


def balanced_loss(logits: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    """Cross-entropy in which each class counts by the root of its area, and the Dice loss of those in the batch.

    The Dice loss of an absent class would push it towards nowhere, from where a rare class does not come back.
    """
    known = truth != UNKNOWN
    if not known.any():
        return logits.sum() * 0
    log_probabilities = logits.permute(0, 2, 3, 1)[known].log_softmax(1)
    labels = truth[known]
    drawn = functional.one_hot(labels, logits.shape[1]).float()
    areas = drawn.sum(0)
    entropy = functional.nll_loss(log_probabilities, labels, weight=areas.clamp(min=1).rsqrt())
    probabilities = log_probabilities.exp()
    dice = 2 * (probabilities * drawn).sum(0) / (probabilities.sum(0) + areas).clamp(min=1)
    return (1 - DICE_WEIGHT) * entropy + DICE_WEIGHT * (1 - dice[areas > 0].mean())
