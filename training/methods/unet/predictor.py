"""The trained U-Net on regions of slides."""

from functools import partial
from pathlib import Path

from training.methods.dense.predictor import NetworkPredictor
from training.methods.unet.network import build_unet, to_maps
from training.methods.unet.recipes import Recipe


class UNetPredictor(NetworkPredictor):
    def __init__(self, recipe: Recipe, folder: Path) -> None:
        super().__init__(recipe, folder, partial(to_maps, recipe), build_unet(recipe))
        self.deciding_planes = slice(recipe.targets)
