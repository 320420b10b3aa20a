"""A pretrained network's view of an object, as input for the stage forest. Imports torch.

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
from coverslip.imaging.reader import RGB
from training.methods.hardware import best_hardware
from training.methods.networks import normalised, on_device
from training.methods.weights import pretrained_file

ENCODER = "resnet18.a1_in1k"
STAGES = (1, 2, 3)  # with the fourth, life stages were harder to tell
MEAN, SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
FOCUS = 0.18  # of the picture's side: the sigma of the weight that keeps neighbouring cells out
AT_ONCE = 4


@cache
def _weights() -> dict[str, torch.Tensor]:
    return load_file(pretrained_file(ENCODER))


@cache
def _fused(convolution: str, norm: str) -> tuple[torch.Tensor, torch.Tensor]:
    try:
        mean, variance, scale, shift = (
            _weights()[f"{norm}.{name}"] for name in ("running_mean", "running_var", "weight", "bias")
        )
        weight, bias = fuse_conv_bn_weights(
            _weights()[f"{convolution}.weight"], None, mean, variance, 1e-5, scale, shift
        )
    except KeyError as error:
        raise CoverslipError(f"{pretrained_file(ENCODER).name} does not hold the weights of {ENCODER}.") from error
    return on_device(weight), bias.to(best_hardware().device)


def _layer(x: torch.Tensor, convolution: str, norm: str, stride: int = 1) -> torch.Tensor:
    weight, bias = _fused(convolution, norm)
    return functional.conv2d(x, weight, bias, stride, weight.shape[-1] // 2)


def stages_of(x: torch.Tensor) -> Iterator[torch.Tensor]:
    x = functional.max_pool2d(_layer(x, "conv1", "bn1", 2).relu_(), 3, 2, 1)
    for stage in STAGES:
        for block, stride in ((f"layer{stage}.0", min(stage, 2)), (f"layer{stage}.1", 1)):
            shortcut = x if stride == 1 else _layer(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
            inner = _layer(x, f"{block}.conv1", f"{block}.bn1", stride).relu_()
            x = _layer(inner, f"{block}.conv2", f"{block}.bn2").add_(shortcut).relu_()
        yield x


@torch.inference_mode()
def embed(pictures: Sequence[RGB]) -> NDArray[np.float32]:
    """Each stage's mean and maximum around the middle, averaged over four turns and mirrorings."""
    rows = []
    for start in range(0, len(pictures), AT_ONCE):
        x = normalised(np.stack(pictures[start : start + AT_ONCE]), MEAN, SPREAD)
        views, pooled = [x, x.flip(2, 3).mT, x.flip(2), x.flip(3).mT], []
        for stage in stages_of(torch.cat(views).contiguous(memory_format=torch.channels_last)):
            side = torch.linspace(-0.5, 0.5, 2 * stage.shape[-1] + 1, device=x.device)[1::2]
            weight = torch.exp(-(side[:, None] ** 2 + side**2) / (2 * FOCUS**2))
            pooled += [(stage * weight).sum((2, 3)) / weight.sum(), (stage * weight).amax((2, 3)) / weight.max()]
        rows.append(torch.cat(pooled, 1).reshape(len(views), len(x), -1).mean(0).sqrt())
    return torch.cat(rows).cpu().numpy()
