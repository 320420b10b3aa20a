"""The trained U-Net on regions of slides."""

from pathlib import Path

from training.methods.dense.predictor import NetworkPredictor
from training.methods.unet.network import to_probabilities
from training.methods.unet.recipes import Recipe


class UNetPredictor(NetworkPredictor):
    def __init__(self, recipe: Recipe, folder: Path) -> None:
        super().__init__(recipe, folder, to_probabilities)
