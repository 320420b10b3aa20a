"""The U-Net, what its output channels mean, and how they start.

The first is everything that is no target, and the targets follow. Any further classes have channels after those.
"""

import torch

from training.methods.dense.network import build_network, load_pretrained_encoder
from training.methods.dense.winners import winner_maps
from training.methods.networks import on_device
from training.methods.unet.further import FurtherHead
from training.methods.unet.recipes import Recipe

TARGET_PRIOR_LOGIT = -2.0
FURTHER_PREFIX = "further_head."


class WithFurtherHead(torch.nn.Module):
    """The U-Net's weights keep their names, so that a version without further classes can be continued."""

    def __init__(self, unet: torch.nn.Module, classes: int) -> None:
        super().__init__()
        self.encoder = unet.get_submodule("encoder")
        self.decoder = unet.get_submodule("decoder")
        self.segmentation_head = unet.get_submodule("segmentation_head")
        self.further_head = FurtherHead(self.encoder.out_channels[1:], classes)  # type: ignore[index, arg-type]

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        features = self.encoder(images)  # the first is the image itself
        target_logits = self.segmentation_head(self.decoder(features))
        return torch.cat([target_logits, self.further_head(features[1:])], dim=1)


def build_unet(recipe: Recipe) -> torch.nn.Module:
    unet = build_network(recipe)
    return on_device(WithFurtherHead(unet, recipe.further)) if recipe.further else unet


def initialise(network: torch.nn.Module, recipe: Recipe) -> None:
    """Load the pretrained encoder, and bias the output towards targets being rare."""
    network.get_parameter("segmentation_head.0.bias").data[1:] = TARGET_PRIOR_LOGIT
    load_pretrained_encoder(network, recipe)


def inherit(network: torch.nn.Module, weights: dict[str, torch.Tensor], recipe: Recipe) -> None:
    """Load an earlier version's weights, whose further classes may be others, or none."""
    of_unet = {}
    of_head = {}
    for name, tensor in weights.items():
        if name.startswith(FURTHER_PREFIX):
            of_head[name.removeprefix(FURTHER_PREFIX)] = tensor
        else:
            of_unet[name] = tensor
    if isinstance(network, WithFurtherHead):
        if of_head:
            network.further_head.inherit(of_head, recipe.earlier_outputs)
        of_unet |= network.further_head.state_dict(prefix=FURTHER_PREFIX)
    network.load_state_dict(of_unet)


def target_probabilities(recipe: Recipe, logits: torch.Tensor) -> torch.Tensor:
    """The probabilities (n, target, y, x)."""
    return logits[:, : recipe.outputs].softmax(1)[:, 1:]


def to_maps(recipe: Recipe, logits: torch.Tensor) -> torch.Tensor:
    """The targets' probabilities, then maps that are above one half where a further class wins and no target does."""
    targets = target_probabilities(recipe, logits)
    if not recipe.further:
        return targets
    further = winner_maps(logits[:, recipe.outputs :])[:, 1:]
    return torch.cat([targets, further.minimum(1 - targets.amax(1, keepdim=True))], dim=1)
