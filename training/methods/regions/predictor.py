"""The trained network on regions of slides."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from coverslip.errors import DamagedFile
from coverslip.imaging.coordinates import Window
from training.methods.data import SlideImage
from training.methods.dense.predictor import NetworkPredictor
from training.methods.dense.winners import winner_maps
from training.methods.interface import Found, Output
from training.methods.regions.naming import guess_classes
from training.methods.regions.recipes import Recipe

# By the number of views: the axes along which each is mirrored.
MIRRORINGS: dict[int, list[tuple[int, ...]]] = {1: [()], 2: [(), (2, 3)], 4: [(), (2,), (3,), (2, 3)]}


class _MeanOfViews(torch.nn.Module):
    def __init__(self, network: torch.nn.Module, views: int) -> None:
        super().__init__()
        self.network = network
        self.mirrorings = MIRRORINGS[views]

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        logits = [self.network(images.flip(axes)).flip(axes).float() for axes in self.mirrorings]
        return torch.stack(logits).mean(0)


class RegionPredictor(NetworkPredictor):
    """Its `planes` are those of the background and then of its `classes`."""

    def __init__(self, recipe: Recipe, classes: Sequence[str], folder: Path) -> None:
        if len(classes) != recipe.classes or recipe.views not in MIRRORINGS:
            raise DamagedFile("a model's plan has a wrong number of classes or views")
        super().__init__(recipe, folder, winner_maps)
        self.network = _MeanOfViews(self.network, recipe.views)
        self.classes = list(classes)

    def predict(self, slide: SlideImage, region: Window) -> Output:
        return Output(map=self.planes(slide, region)[1:])

    def classify(self, slide: SlideImage, objects: Sequence[Found]) -> Sequence[Found]:
        named = []
        guesses = guess_classes(self, slide, [found.geometry for found in objects])
        for found, guess in zip(objects, guesses, strict=True):
            named.append(replace(found, name=guess.answer, sureness=guess.scores[guess.answer]))
        return named
