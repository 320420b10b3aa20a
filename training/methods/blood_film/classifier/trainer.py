"""Fits the stage forest, and the ridge regression that condenses the network's features for it."""

import numpy as np
from numpy.typing import NDArray

from training.methods.arrays import Features
from training.methods.blood_film.classifier.labels import LabelledObjects
from training.methods.blood_film.classifier.predictor import MEASURE_COUNT, StagePredictor, forest_inputs
from training.methods.blood_film.recipes import StageRecipe
from training.methods.forests import Forest

RIDGE_PENALTY = 0.5
MAX_ROWS_PER_TREE = 3000


def fit_stage_forest(objects: LabelledObjects, recipe: StageRecipe) -> StagePredictor:
    x = objects.features
    y = np.array([recipe.classes.index(label) for label in objects.labels])
    if recipe.published:
        return StagePredictor(recipe, Forest.fit(x, y, trees=recipe.trees, seed=recipe.seed))
    class_counts = np.bincount(y)
    balancing_weights = len(y) / len(class_counts) / class_counts[y]
    ridge_weights, leave_one_out_scores = fit_ridge(x[:, MEASURE_COUNT:], y, balancing_weights)
    forest = Forest.fit(
        forest_inputs(x, leave_one_out_scores),
        y,
        trees=recipe.trees,
        seed=recipe.seed,
        weights=balancing_weights,
        max_samples=min(len(y), MAX_ROWS_PER_TREE),
        max_features=0.3,
        min_samples_leaf=3 if class_counts.min() >= 10 else 1,
    )
    return StagePredictor(recipe, forest, ridge_weights)


def fit_ridge(
    x: Features, y: NDArray[np.intp], sample_weights: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """A ridge regression onto the classes: its weights with the bias last, and each row's leave-one-out scores.

    A forest, which asks about one feature at a time, makes little of hundreds of weak ones. It must be fitted to the
    leave-one-out scores, or it would trust them more than it could on a new object.
    """
    mean = x.mean(axis=0, dtype=float)
    std = x.std(axis=0, dtype=float)
    scale = (std + 0.1 * std.mean() + 1e-9) * np.sqrt(x.shape[1])
    design = np.column_stack([(x - mean) / scale, np.ones(len(x))])
    one_hot = np.eye(y.max() + 1)[y]
    weighted = design.T * sample_weights
    influence = np.linalg.solve(weighted @ design + RIDGE_PENALTY * np.eye(design.shape[1]), weighted)
    solution = influence @ one_hot
    leverage = np.einsum("ij,ji->i", design, influence)
    residuals = one_hot - design @ solution
    leave_one_out_scores = one_hot - residuals / (1 - leverage[:, None])
    slopes = solution[:-1] / scale[:, None]
    bias = solution[-1] - mean @ slopes
    return np.vstack([slopes, bias]), leave_one_out_scores
