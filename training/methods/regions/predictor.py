"""The trained network on regions of slides."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from coverslip.errors import DamagedFile
from coverslip.imaging.coordinates import Window
from training.methods.data import SlideImage
from training.methods.dense.predictor import NetworkPredictor
from training.methods.dense.winners import winner_maps
from training.methods.interface import Found, Output
from training.methods.regions.naming import guess_classes
from training.methods.regions.network import Tiled, build_network
from training.methods.regions.recipes import Recipe


class RegionPredictor(NetworkPredictor):
    """Its `planes` are those of the background and then of its `classes`."""

    def __init__(self, recipe: Recipe, classes: Sequence[str], folder: Path) -> None:
        if len(classes) != recipe.classes:
            raise DamagedFile("a model's plan has a wrong number of classes")
        super().__init__(recipe, folder, winner_maps, build_network(recipe))
        self.classes = list(classes)

    def prepare_network(self) -> None:
        self.network = Tiled(self.network, self.recipe.crop_px)

    def predict(self, slide: SlideImage, region: Window) -> Output:
        return Output(map=self.planes(slide, region)[1:])

    def classify(self, slide: SlideImage, objects: Sequence[Found]) -> Sequence[Found]:
        named = []
        guesses = guess_classes(self, slide, [found.geometry for found in objects])
        for found, guess in zip(objects, guesses, strict=True):
            named.append(replace(found, name=guess.answer, sureness=guess.scores[guess.answer]))
        return named
