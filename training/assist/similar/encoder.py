"""The frozen network that describes places. Imports torch."""

from functools import cache
from typing import Any

import numpy as np
import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch.nn import functional

from coverslip.imaging.colour import RGB
from training.assist.similar.index import DIMENSIONS, WEIGHTS
from training.methods.arrays import Values
from training.methods.hardware import best_hardware
from training.methods.networks import normalised, on_device
from training.methods.weights import pretrained_file

STAGES = (0, 1, 2)  # the last has one vector for each cell


class Encoder:
    def __init__(self) -> None:
        weights = {"file": str(pretrained_file(WEIGHTS))}
        network: Any = timm.create_model(
            WEIGHTS, pretrained=True, pretrained_cfg_overlay=weights, features_only=True, out_indices=STAGES
        )
        self._network = on_device(network.eval())
        channels = sum(network.feature_info.channels())
        # RandomState gives the same numbers in every version of NumPy, which stored indexes rely on.
        directions = np.random.RandomState(0).normal(size=(channels, DIMENSIONS))
        self._projection = (directions / np.linalg.norm(directions, axis=0)).astype(np.float32)

    def describe(self, pictures: RGB) -> Values:
        """From (n, y, x, 3) bytes to a vector for each cell: (n, row, column, channel)."""
        with torch.inference_mode():
            with best_hardware().autocast():
                stages = self._network(normalised(pictures, IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD))
            cells = stages[-1].shape[2:]
            pooled = [functional.adaptive_avg_pool2d(stage.float(), cells) for stage in stages]
            return torch.cat(pooled, dim=1).permute(0, 2, 3, 1).cpu().numpy()

    def shortened(self, vectors: Values) -> Values:
        """The vectors as an index keeps them."""
        return vectors @ self._projection


@cache
def load_encoder() -> Encoder:
    return Encoder()
