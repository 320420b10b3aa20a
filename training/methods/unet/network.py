"""Building, initialising and running the U-Net."""

import numpy as np
import segmentation_models_pytorch as smp
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file

from coverslip.errors import CoverslipError
from coverslip.imaging.colour import RGB
from training.methods.hardware import Hardware, best_hardware
from training.methods.networks import on_device
from training.methods.unet.recipes import Recipe
from training.methods.weights import pretrained_file

TARGET_PRIOR_LOGIT = -2.0
IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_STD = (58.395, 57.12, 57.375)


def build_network(recipe: Recipe) -> torch.nn.Module:
    """Output channel 0 is everything that is no target."""
    encoder_options = {"layers": (recipe.blocks,) * 4} if recipe.blocks else {}
    network = smp.Unet(
        f"tu-{recipe.encoder}",
        encoder_depth=len(recipe.decoder),
        encoder_weights=None,
        decoder_channels=recipe.decoder,
        classes=recipe.targets + 1,
        **encoder_options,
    )
    return on_device(network)


def initialise(network: torch.nn.Module, recipe: Recipe) -> None:
    """Load the pretrained encoder, and bias the output towards targets being rare."""
    network.get_parameter("segmentation_head.0.bias").data[1:] = TARGET_PRIOR_LOGIT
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
def predict_probabilities(network: torch.nn.Module, images: RGB, hardware: Hardware) -> NDArray[np.float32]:
    """The probabilities (n, target, y, x) for images whose sides are multiples of the network's stride."""
    with hardware.autocast():
        logits = network(as_input(images))
    return logits.float().contiguous().softmax(1)[:, 1:].cpu().numpy()
