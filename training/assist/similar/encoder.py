"""The frozen network that describes places. Imports torch."""

from functools import cache
from typing import Any

import cv2
import numpy as np
import timm
import torch
from scipy import linalg, ndimage
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch.nn import functional

from coverslip.imaging.colour import RGB
from training.assist.similar.index import DIMENSIONS, WEIGHTS
from training.assist.similar.levels import CELL_PX
from training.methods.arrays import Values
from training.methods.hardware import best_hardware
from training.methods.networks import normalised, on_device
from training.methods.weights import pretrained_file

STAGES = (0, 1, 2)  # the last has one vector for each cell
COLOURS = 3
COLOUR_WEIGHT = 20
SURROUNDINGS_CELLS = 5


class Encoder:
    def __init__(self) -> None:
        weights = {"file": str(pretrained_file(WEIGHTS))}
        network: Any = timm.create_model(
            WEIGHTS, pretrained=True, pretrained_cfg_overlay=weights, features_only=True, out_indices=STAGES
        )
        self._network = on_device(network.eval())
        channels = sum(network.feature_info.channels())
        # RandomState gives the same numbers in every version of NumPy, which stored indexes rely on.
        directions = np.random.RandomState(0).normal(size=(channels, DIMENSIONS - COLOURS))
        directions /= np.linalg.norm(directions, axis=0)
        self._projection = linalg.block_diag(directions, np.eye(COLOURS)).astype(np.float32)

    def describe(self, pictures: RGB) -> Values:
        """From (n, y, x, 3) bytes to a vector for each cell: (n, row, column, channel)."""
        with torch.inference_mode():
            with best_hardware().autocast():
                stages = self._network(normalised(pictures, IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD))
            cells = stages[-1].shape[2:]
            pooled = [functional.adaptive_avg_pool2d(stage.float(), cells) for stage in stages]
            features = torch.cat(pooled, dim=1).permute(0, 2, 3, 1).cpu().numpy()
        return np.concatenate([features, COLOUR_WEIGHT * _colour_contrast(pictures)], axis=-1)

    def shortened(self, vectors: Values) -> Values:
        """The vectors as an index keeps them."""
        return vectors @ self._projection


def _colour_contrast(pictures: RGB) -> Values:
    """Each cell's colour against its surroundings. The network alone would take a pale hole for a stained blob."""
    cells = [
        cv2.resize(picture, None, fx=1 / CELL_PX, fy=1 / CELL_PX, interpolation=cv2.INTER_AREA) for picture in pictures
    ]
    colours = np.stack(cells).astype(np.float32) / 255
    return colours - ndimage.median_filter(colours, SURROUNDINGS_CELLS, axes=(1, 2))


@cache
def load_encoder() -> Encoder:
    return Encoder()
