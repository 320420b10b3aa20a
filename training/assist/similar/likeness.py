"""The arithmetic of comparing vectors."""

import numpy as np

from training.methods.arrays import Features, Values

SHRINKAGE = 1.0  # of the mean variance; it keeps faint directions, which are mostly noise, from being blown up
RIDGE = 0.5
REJECTED_SCORE = -0.2
NEIGHBOURS = 8
NEIGHBOUR_WEIGHT = 0.7


def unit(vectors: Values) -> Values:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-6)


class Whitening:
    """Takes away what ordinary tissue has in common, so that places are compared by what sets them apart."""

    def __init__(self, ordinary: Features, shrinkage: float = SHRINKAGE) -> None:
        self._mean = ordinary.mean(axis=0)
        centred = ordinary - self._mean
        variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
        floor = shrinkage * variances.mean() + 1e-6
        self._matrix = (axes / np.sqrt(np.maximum(variances, 0) + floor)).astype(np.float32)

    def whitened(self, vectors: Values) -> Values:
        return (vectors - self._mean) @ self._matrix

    def directions(self, vectors: Values) -> Values:
        """Of length 1, so that the product of two is their likeness, from -1 to 1."""
        return unit(self.whitened(vectors))

    def rough_weights(self, direction: Values) -> Values:
        """A plain vector's product with these is high where its likeness to the direction may be. That is cheap."""
        return self._matrix @ direction


def wanted_direction(examples: Features, is_wanted: Values) -> Values:
    """The direction that is like the wanted examples and unlike the others, by ridge regression."""
    scores = np.where(is_wanted, 1, REJECTED_SCORE)
    products = examples @ examples.T + RIDGE * np.eye(len(examples))
    return unit(np.linalg.solve(products, scores) @ examples).astype(np.float32)


def agreement(directions: Features, scores: Values) -> Values:
    """A bonus for being like the best matches, which together say more about the kind than one example does."""
    best = np.argsort(-scores)[:NEIGHBOURS]
    return NEIGHBOUR_WEIGHT * directions @ unit(directions[best].mean(axis=0))
