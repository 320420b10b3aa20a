"""What the U-Net's output channels mean, and how they start."""

import torch

from training.methods.dense.network import load_pretrained_encoder
from training.methods.unet.recipes import Recipe

TARGET_PRIOR_LOGIT = -2.0


def initialise(network: torch.nn.Module, recipe: Recipe) -> None:
    """Load the pretrained encoder, and bias the output towards targets being rare."""
    network.get_parameter("segmentation_head.0.bias").data[1:] = TARGET_PRIOR_LOGIT
    load_pretrained_encoder(network, recipe)


def to_probabilities(logits: torch.Tensor) -> torch.Tensor:
    """The probabilities (n, target, y, x)."""
    return logits.softmax(1)[:, 1:]
