"""Building a U-Net with a pretrained encoder, and preparing its input."""

from collections.abc import Callable

import segmentation_models_pytorch as smp
import torch
from safetensors.torch import load_file

from coverslip.errors import CoverslipError
from coverslip.imaging.colour import RGB
from training.methods.arrays import Plane
from training.methods.dense.recipe import NetworkRecipe
from training.methods.hardware import Hardware, best_hardware
from training.methods.networks import on_device
from training.methods.weights import pretrained_file

IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_STD = (58.395, 57.12, 57.375)

Activation = Callable[[torch.Tensor], torch.Tensor]
"""Turns logits (n, channel, y, x) into planes of values from 0 to 1."""


def build_network(recipe: NetworkRecipe) -> torch.nn.Module:
    encoder_options = {"layers": (recipe.blocks,) * 4} if recipe.blocks else {}
    network = smp.Unet(
        f"tu-{recipe.encoder}",
        encoder_depth=len(recipe.decoder),
        encoder_weights=None,
        decoder_channels=recipe.decoder,
        classes=recipe.outputs,
        **encoder_options,
    )
    if recipe.halves_output:
        del network.decoder.blocks[-1]
    return on_device(network)


def load_pretrained_encoder(network: torch.nn.Module, recipe: NetworkRecipe) -> None:
    path = pretrained_file(recipe.encoder)
    # The file also holds the classifier and any stages deeper than ours.
    outcome = network.get_submodule("encoder.model").load_state_dict(load_file(path), strict=False)
    if outcome.missing_keys:
        raise CoverslipError(f"{path.name} does not hold the weights of {recipe.encoder}.")


def as_input(images: RGB) -> torch.Tensor:
    """From (n, y, x, 3) bytes to the normalised channels-last tensor that the network takes."""
    batch = torch.tensor(images, device=best_hardware().device).float()
    return batch.sub_(batch.new_tensor(IMAGENET_MEAN)).div_(batch.new_tensor(IMAGENET_STD)).permute(0, 3, 1, 2)


@torch.inference_mode()
def run_network(network: torch.nn.Module, image: RGB, hardware: Hardware, activation: Activation) -> Plane:
    """The planes (channel, y, x) for an image whose sides are multiples of the network's stride."""
    with hardware.autocast():
        logits = network(as_input(image[None]))
    return activation(logits.float().contiguous())[0].cpu().numpy()
