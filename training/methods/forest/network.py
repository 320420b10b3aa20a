"""A pretrained network's view of an object, as input for the stage forest. Imports torch."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import timm
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

from coverslip.errors import CoverslipError
from coverslip.imaging.reader import RGB
from training.methods.hardware import best_hardware
from training.methods.weights import pretrained_file

ENCODER = "resnet18.a1_in1k"
STAGES = (1, 2, 3)  # the last knows dogs and cars, and made stages harder to tell
FOCUS = 0.18  # of the picture's side: the sigma of the weight that keeps neighbouring cells out
AT_ONCE = 8


@cache
def _encoder() -> torch.nn.Module:
    network = timm.create_model(ENCODER, features_only=True, out_indices=STAGES)
    if network.load_state_dict(load_file(path := pretrained_file(ENCODER)), strict=False).missing_keys:
        raise CoverslipError(f"{path.name} does not hold the weights of {ENCODER}.")
    return network.eval().to(best_hardware().device, memory_format=torch.channels_last)  # type: ignore[call-overload]


@torch.inference_mode()
def embed(pictures: Sequence[RGB]) -> NDArray[np.float32]:
    """Each stage's mean and maximum around the middle, averaged over four turns and mirrorings."""
    rows = []
    for start in range(0, len(pictures), AT_ONCE):
        x = torch.tensor(np.stack(pictures[start : start + AT_ONCE]), device=best_hardware().device) / 255
        x = ((x - x.new_tensor(IMAGENET_DEFAULT_MEAN)) / x.new_tensor(IMAGENET_DEFAULT_STD)).permute(0, 3, 1, 2)
        views, pooled = [x, x.flip(2, 3).mT, x.flip(2), x.flip(3).mT], []
        for stage in _encoder()(torch.cat(views).contiguous(memory_format=torch.channels_last)):
            side = torch.linspace(-0.5, 0.5, 2 * stage.shape[-1] + 1, device=x.device)[1::2]
            weight = torch.exp(-(side[:, None] ** 2 + side**2) / (2 * FOCUS**2))
            pooled += [(stage * weight).sum((2, 3)) / weight.sum(), (stage * weight).amax((2, 3)) / weight.max()]
        rows.append(torch.cat(pooled, 1).reshape(len(views), len(x), -1).mean(0).sqrt())
    return torch.cat(rows).cpu().numpy()
