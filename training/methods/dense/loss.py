"""The loss, which leaves out the pixels that nobody has annotated."""

import torch
from torch.nn import functional

from training.methods.truth import UNKNOWN


def masked_loss(logits: torch.Tensor, truth: torch.Tensor, dice_weight: float) -> torch.Tensor:
    """Cross-entropy and the targets' Dice loss, both over the known pixels of the whole batch."""
    known = truth != UNKNOWN
    log_probabilities = logits.float().log_softmax(1)
    entropy_sum = functional.nll_loss(log_probabilities, truth, ignore_index=UNKNOWN, reduction="sum")
    predicted = log_probabilities[:, 1:].exp() * known[:, None]
    target_numbers = torch.arange(1, logits.shape[1], device=truth.device)
    annotated = truth[:, None] == target_numbers[:, None, None]
    overlap = (predicted * annotated).sum((0, 2, 3))
    dice = (2 * overlap + 1) / (predicted.sum((0, 2, 3)) + annotated.sum((0, 2, 3)) + 1)
    entropy_term = (1 - dice_weight) * entropy_sum / known.sum().clamp(min=1)
    dice_term = dice_weight * (1 - dice.mean())
    return entropy_term + dice_term
