"""Haralick's thirteen measures of texture, from the grey levels of neighbouring pixels inside an object."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from skimage.feature import graycomatrix

LEVELS = 32
NAMES = (
    "angular second moment", "contrast", "correlation", "variance", "inverse difference moment", "sum average",
    "sum variance", "sum entropy", "entropy", "difference variance", "difference entropy",
    "information correlation 1", "information correlation 2",
)  # fmt: skip
ROWS, COLUMNS = np.indices((LEVELS, LEVELS))


def cooccurrence(levels: NDArray[np.integer], mask: NDArray[np.bool_], distance: int) -> NDArray[np.float64]:
    """How often two levels lie `distance` apart, in any of four directions. Both pixels must be inside the mask."""
    coded = np.where(mask, levels, LEVELS)  # a level of its own for the outside, which is then left out
    # scikit-image measures a diagonal step by its length.
    steps = ((distance, [0, np.pi / 2]), (distance * np.sqrt(2), [np.pi / 4, 3 * np.pi / 4]))
    pairs = (graycomatrix(coded, [length], angles, LEVELS + 1, symmetric=True) for length, angles in steps)
    counts = np.concatenate(list(pairs), axis=3).sum(axis=(2, 3))[:LEVELS, :LEVELS]
    return counts / max(1.0, counts.sum())


def _entropy(shares: NDArray[Any]) -> float:
    return float(-(shares[shares > 0] * np.log(shares[shares > 0])).sum())


def _moments(shares: NDArray[Any]) -> tuple[float, float]:
    mean = float(shares @ np.arange(len(shares)))
    return mean, float(shares @ (np.arange(len(shares)) - mean) ** 2)


def haralick(matrix: NDArray[np.float64]) -> list[float]:
    """In the order of `NAMES`, for a symmetric matrix. Levels count from 0, and logarithms are natural."""
    margin, entropy = matrix.sum(axis=0), _entropy(matrix)
    sums, differences = (np.bincount(each.ravel(), matrix.ravel()) for each in (ROWS + COLUMNS, abs(ROWS - COLUMNS)))
    (mean, variance), own_entropy = _moments(margin), _entropy(margin)
    information = max(0.0, 2 * own_entropy - entropy)
    return [
        float((matrix**2).sum()),
        float(((ROWS - COLUMNS) ** 2 * matrix).sum()),
        float(((ROWS - mean) * (COLUMNS - mean) * matrix).sum() / variance) if variance > 1e-12 else 1.0,
        variance,
        float((matrix / (1 + (ROWS - COLUMNS) ** 2)).sum()),
        *_moments(sums),
        _entropy(sums),
        entropy,
        _moments(differences)[1],
        _entropy(differences),
        -information / own_entropy if own_entropy else 0.0,
        float(np.sqrt(1 - np.exp(-2 * information))),
    ]
