"""The stage forest. Ours also gets a network's features, condensed into a score for each class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from coverslip.errors import CoverslipError
from training.methods.arrays import Features, save_arrays
from training.methods.blood_film.classifier import measures
from training.methods.blood_film.classifier.features import object_features
from training.methods.blood_film.film import colour_objection
from training.methods.blood_film.recipes import StageRecipe
from training.methods.data import SlideImage
from training.methods.forests import Forest
from training.methods.interface import Found, Predictor

FOREST_FILE = "forest.safetensors"
RIDGE_FILE = "scores.safetensors"
MEASURE_COUNT = len(measures.NAMES)  # the network's features follow these columns


@dataclass
class StagePredictor(Predictor):
    """`ridge_weights` map the network's features to class scores; their last row is the bias. The paper has none."""

    recipe: StageRecipe
    forest: Forest
    ridge_weights: NDArray[np.float64] | None = None

    def save(self, folder: Path) -> None:
        self.forest.save(folder / FOREST_FILE)
        if self.ridge_weights is not None:
            save_arrays(folder / RIDGE_FILE, {"scoring": self.ridge_weights})

    @classmethod
    def load(cls, recipe: StageRecipe, folder: Path) -> "StagePredictor":
        ridge_weights = None if recipe.published else load_file(folder / RIDGE_FILE)["scoring"]
        forest = Forest.load(folder / FOREST_FILE)
        if len(forest.classes) != len(recipe.classes):
            raise CoverslipError("The stage forest does not have the classes that its card names.")
        return cls(recipe, forest, ridge_weights)

    def probabilities(self, features: Features) -> NDArray[np.float64]:
        """A row for each object, with a column for each of the recipe's classes."""
        if self.ridge_weights is None:
            return self.forest.probabilities(features)
        scores = features[:, MEASURE_COUNT:] @ self.ridge_weights[:-1] + self.ridge_weights[-1]
        return self.forest.probabilities(forest_inputs(features, scores))

    def objection(self, slide: SlideImage) -> str:
        return colour_objection(slide, self.recipe.in_colour)

    def classify(self, slide: SlideImage, objects: Sequence[Found]) -> Sequence[Found]:
        features = object_features(slide, [found.geometry for found in objects], self.recipe)
        classified = []
        for found, probabilities in zip(objects, self.probabilities(features), strict=True):
            name = self.recipe.classes[int(probabilities.argmax())]
            classified.append(replace(found, name=name, sureness=float(probabilities.max())))
        return classified

    def importances(self) -> dict[str, float]:
        scores = [f"network: score for {name}" for name in self.recipe.classes]
        leads = [f"network: lead of {name}" for name in self.recipe.classes]
        return dict(zip([*measures.NAMES, *scores, *leads], self.forest.importances.tolist(), strict=False))


def forest_inputs(features: Features, scores: NDArray[np.float64]) -> Features:
    """The paper's measures, each class's score, and the lead of that score over the best of the other classes."""
    ranked = np.sort(scores, axis=1)
    best = ranked[:, [-1]]
    second_best = ranked[:, [-2]]
    leads = scores - np.where(scores == best, second_best, best)
    return np.column_stack([features[:, :MEASURE_COUNT], scores, leads]).astype(np.float32)
