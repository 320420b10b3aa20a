"""The stage forest. Ours also gets a network's features, condensed into a score for each class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from training.methods.arrays import Features, save_arrays
from training.methods.blood_film import measures
from training.methods.blood_film.film import colour_objection
from training.methods.blood_film.objects import features_of
from training.methods.blood_film.recipes import StageRecipe
from training.methods.data import SlideImage
from training.methods.forests import Forest
from training.methods.interface import Found, Predictor

FOREST_FILE, SCORES_FILE = "forest.safetensors", "scores.safetensors"
MEASURED = len(measures.NAMES)
RIDGE, ROWS_OF_A_TREE = 0.5, 3000


@dataclass
class StageForest(Predictor):
    """`scoring` maps the network's features, and a final 1, to class scores."""

    recipe: StageRecipe
    forest: Forest
    scoring: NDArray[np.float64] | None = None

    @classmethod
    def fit(cls, x: Features, y: NDArray[np.intp], recipe: StageRecipe) -> "StageForest":
        if recipe.published:
            return cls(recipe, Forest.fit(x, y, trees=recipe.trees, seed=recipe.seed))
        sizes = np.bincount(y)
        weights = len(y) / len(sizes) / sizes[y]
        scoring, left_out = class_scores(x[:, MEASURED:], y, weights)
        options = {"max_features": 0.3, "min_samples_leaf": 3 if sizes.min() >= 10 else 1}
        forest = Forest.fit(
            _inputs(x, left_out), y, trees=recipe.trees, seed=recipe.seed, weights=weights,
            max_samples=min(len(y), ROWS_OF_A_TREE), **options,
        )  # fmt: skip
        return cls(recipe, forest, scoring)

    def save(self, folder: Path) -> None:
        self.forest.save(folder / FOREST_FILE)
        if self.scoring is not None:
            save_arrays(folder / SCORES_FILE, {"scoring": self.scoring})

    @classmethod
    def load(cls, recipe: StageRecipe, folder: Path) -> "StageForest":
        scoring = None if recipe.published else load_file(folder / SCORES_FILE)["scoring"]
        return cls(recipe, Forest.load(folder / FOREST_FILE), scoring)

    def probabilities(self, x: Features) -> NDArray[np.float64]:
        """A column for each of the recipe's classes."""
        scores = None if self.scoring is None else x[:, MEASURED:] @ self.scoring[:-1] + self.scoring[-1]
        return self.forest.probabilities(x if scores is None else _inputs(x, scores))

    def objection(self, slide: SlideImage) -> str:
        return colour_objection(slide, self.recipe.in_colour)

    def classify(self, slide: SlideImage, objects: Sequence[Found]) -> Sequence[Found]:
        rows = self.probabilities(features_of(slide, [each.geometry for each in objects], self.recipe))
        return [
            replace(each, name=self.recipe.classes[int(row.argmax())], sureness=float(row.max()))
            for each, row in zip(objects, rows, strict=True)
        ]

    def importances(self) -> dict[str, float]:
        scores = [f"network: {what} {name}" for what in ("score for", "lead of") for name in self.recipe.classes]
        return dict(zip([*measures.NAMES, *scores], self.forest.importances.tolist(), strict=False))


def class_scores(
    x: Features, y: NDArray[np.intp], weights: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """A weighted ridge regression onto the classes, and what it would say of each row had it not learnt from that row.

    A forest, which asks about one feature at a time, makes little of hundreds of weak ones. It must learn from the
    left-out scores, or it would trust them as it could not on a new object.
    """
    mean, spread = x.mean(axis=0, dtype=float), x.std(axis=0, dtype=float)
    spread = (spread + 0.1 * spread.mean() + 1e-9) * np.sqrt(x.shape[1])
    rows, wanted = np.column_stack([(x - mean) / spread, np.ones(len(x))]), np.eye(y.max() + 1)[y]
    influence = np.linalg.solve(rows.T * weights @ rows + RIDGE * np.eye(rows.shape[1]), rows.T * weights)
    solution, leverage = influence @ wanted, np.einsum("ij,ji->i", rows, influence)
    left_out = wanted - (wanted - rows @ solution) / (1 - leverage[:, None])
    slopes = solution[:-1] / spread[:, None]
    return np.vstack([slopes, solution[-1] - mean @ slopes]), left_out


def _inputs(x: Features, scores: NDArray[np.float64]) -> Features:
    second, best = np.sort(scores, axis=1)[:, -2:].T[..., None]
    return np.column_stack([x[:, :MEASURED], scores, scores - np.where(scores == best, second, best)]).astype(
        np.float32
    )
