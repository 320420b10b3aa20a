"""A pretrained network's embedding of an object, as input for the stage forest. Imports torch.

It runs the first stages of ResNet-18 straight from the weights: importing timm alone would take half of the ten
seconds that retraining the stages may take.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_weights

from coverslip.errors import CoverslipError
from coverslip.imaging.colour import RGB
from training.methods.hardware import best_hardware
from training.methods.networks import normalised, on_device
from training.methods.weights import pretrained_file

ENCODER = "resnet18.a1_in1k"
STAGES = (1, 2, 3)  # with the fourth, life stages were harder to tell
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
POOLING_SIGMA = 0.18  # as a share of the picture's side; it keeps neighbouring cells out
BATCH_SIZE = 4


@cache
def _pretrained_weights() -> dict[str, torch.Tensor]:
    return load_file(pretrained_file(ENCODER))


@cache
def _fused_weights(convolution: str, norm: str) -> tuple[torch.Tensor, torch.Tensor]:
    """The weight and bias of a convolution with its batch normalisation folded in."""
    weights = _pretrained_weights()
    try:
        weight, bias = fuse_conv_bn_weights(
            conv_w=weights[f"{convolution}.weight"],
            conv_b=None,
            bn_rm=weights[f"{norm}.running_mean"],
            bn_rv=weights[f"{norm}.running_var"],
            bn_eps=1e-5,
            bn_w=weights[f"{norm}.weight"],
            bn_b=weights[f"{norm}.bias"],
        )
    except KeyError as error:
        raise CoverslipError(f"{pretrained_file(ENCODER).name} does not hold the weights of {ENCODER}.") from error
    return on_device(weight), bias.to(best_hardware().device)


def _conv_bn(x: torch.Tensor, convolution: str, norm: str, stride: int = 1) -> torch.Tensor:
    weight, bias = _fused_weights(convolution, norm)
    return functional.conv2d(x, weight, bias, stride, padding=weight.shape[-1] // 2)


def _residual_block(x: torch.Tensor, block: str, stride: int) -> torch.Tensor:
    shortcut = x if stride == 1 else _conv_bn(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
    hidden = _conv_bn(x, f"{block}.conv1", f"{block}.bn1", stride).relu_()
    return _conv_bn(hidden, f"{block}.conv2", f"{block}.bn2").add_(shortcut).relu_()


def feature_maps(x: torch.Tensor) -> Iterator[torch.Tensor]:
    """The output of each of `STAGES`."""
    x = _conv_bn(x, "conv1", "bn1", stride=2).relu_()
    x = functional.max_pool2d(x, kernel_size=3, stride=2, padding=1)
    for stage in STAGES:
        x = _residual_block(x, f"layer{stage}.0", stride=1 if stage == 1 else 2)
        x = _residual_block(x, f"layer{stage}.1", stride=1)
        yield x


def _pool_around_centre(feature_map: torch.Tensor) -> list[torch.Tensor]:
    """The mean and the maximum of each channel under a Gaussian weight."""
    pixel_centres = torch.linspace(-0.5, 0.5, 2 * feature_map.shape[-1] + 1, device=feature_map.device)[1::2]
    weight = torch.exp(-(pixel_centres[:, None] ** 2 + pixel_centres**2) / (2 * POOLING_SIGMA**2))
    weighted = feature_map * weight
    return [weighted.sum((2, 3)) / weight.sum(), weighted.amax((2, 3)) / weight.max()]


@torch.inference_mode()
def embed(pictures: Sequence[RGB]) -> NDArray[np.float32]:
    """A row for each picture: every stage's pooled features, averaged over four turns and mirrorings."""
    embeddings = []
    for start in range(0, len(pictures), BATCH_SIZE):
        x = normalised(np.stack(pictures[start : start + BATCH_SIZE]), IMAGENET_MEAN, IMAGENET_STD)
        views = [x, x.flip(2, 3).mT, x.flip(2), x.flip(3).mT]
        batch = torch.cat(views).contiguous(memory_format=torch.channels_last)
        pooled = []
        for feature_map in feature_maps(batch):
            pooled += _pool_around_centre(feature_map)
        by_view = torch.cat(pooled, 1).reshape(len(views), len(x), -1)
        embeddings.append(by_view.mean(0).sqrt())
    return torch.cat(embeddings).cpu().numpy()
