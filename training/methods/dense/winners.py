"""Maps that are above one half exactly where their class is the likeliest."""

import torch


def winner_maps(logits: torch.Tensor) -> torch.Tensor:
    """For each channel of (n, channel, y, x): p / (p + the highest other p).

    Among many classes the likeliest often has less than one half, and a threshold would leave such pixels to none.
    """
    highest, second = logits.topk(2, dim=1).values.split(1, dim=1)
    rival = torch.where(logits == highest, second, highest)
    return (logits - rival).sigmoid()
