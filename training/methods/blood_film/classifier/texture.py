"""Haralick's thirteen measures of texture, from the grey levels of neighbouring pixels inside an object."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from skimage.feature import graycomatrix

LEVELS = 32
NAMES = (
    "angular second moment",
    "contrast",
    "correlation",
    "variance",
    "inverse difference moment",
    "sum average",
    "sum variance",
    "sum entropy",
    "entropy",
    "difference variance",
    "difference entropy",
    "information correlation 1",
    "information correlation 2",
)
ROWS, COLUMNS = np.indices((LEVELS, LEVELS))


def cooccurrence(levels: NDArray[np.integer], mask: NDArray[np.bool_], distance: int) -> NDArray[np.float64]:
    """How often two levels lie `distance` apart, in any of four directions. Both pixels must be inside the mask."""
    coded = np.where(mask, levels, LEVELS)  # a level of its own for the outside, which is then left out
    straight = graycomatrix(coded, [distance], [0, np.pi / 2], LEVELS + 1, symmetric=True)
    # scikit-image measures a diagonal step by its length.
    diagonal = graycomatrix(coded, [distance * np.sqrt(2)], [np.pi / 4, 3 * np.pi / 4], LEVELS + 1, symmetric=True)
    counts = np.concatenate([straight, diagonal], axis=3).sum(axis=(2, 3))[:LEVELS, :LEVELS]
    return counts / max(1.0, counts.sum())


def _entropy(distribution: NDArray[Any]) -> float:
    positive = distribution[distribution > 0]
    return float(-(positive * np.log(positive)).sum())


def _mean_and_variance(distribution: NDArray[Any]) -> tuple[float, float]:
    values = np.arange(len(distribution))
    mean = float(distribution @ values)
    return mean, float(distribution @ (values - mean) ** 2)


def haralick(matrix: NDArray[np.float64]) -> list[float]:
    """The values of `NAMES` for a symmetric co-occurrence matrix. Levels count from 0, and logarithms are natural."""
    marginal = matrix.sum(axis=0)
    sums = np.bincount((ROWS + COLUMNS).ravel(), matrix.ravel())
    differences = np.bincount(abs(ROWS - COLUMNS).ravel(), matrix.ravel())
    mean, variance = _mean_and_variance(marginal)
    sum_average, sum_variance = _mean_and_variance(sums)
    _, difference_variance = _mean_and_variance(differences)
    covariance = ((ROWS - mean) * (COLUMNS - mean) * matrix).sum()
    correlation = float(covariance / variance) if variance > 1e-12 else 1.0
    entropy = _entropy(matrix)
    marginal_entropy = _entropy(marginal)
    mutual_information = max(0.0, 2 * marginal_entropy - entropy)
    squared_steps = (ROWS - COLUMNS) ** 2
    return [
        float((matrix**2).sum()),
        float((squared_steps * matrix).sum()),
        correlation,
        variance,
        float((matrix / (1 + squared_steps)).sum()),
        sum_average,
        sum_variance,
        _entropy(sums),
        entropy,
        difference_variance,
        _entropy(differences),
        -mutual_information / marginal_entropy if marginal_entropy else 0.0,
        float(np.sqrt(1 - np.exp(-2 * mutual_information))),
    ]
