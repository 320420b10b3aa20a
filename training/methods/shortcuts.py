"""Whether something other than the specimen gives the label away. A model would learn that instead."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import scipy

from training.methods.data import Example

# Cramér's V, and a level at which three tests seldom raise a false alarm.
STRENGTH, LEVEL = 0.3, 0.02
MOST_SIZES = 8


def shortcut_warnings(examples: Sequence[Example]) -> list[str]:
    if not examples:
        return []
    sources = {
        "image size": _sizes(examples),
        "scanner": [f"from scanner {each.scanner}" if each.scanner else "with no scanner given" for each in examples],
        "laboratory": [f"from {each.lab}" if each.lab else "with no laboratory given" for each in examples],
    }
    return [
        f"The {source} predicts the label: {evidence}. The model may learn that instead of what is in the image, and "
        f"its figures would then be too good. Add images of every label for each {source}."
        for source, values in sources.items()
        if (evidence := _evidence(examples, values))
    ]


def _sizes(examples: Sequence[Example]) -> list[str]:
    sizes = [(each.image.width, each.image.height) for each in examples]
    if len(set(sizes)) <= MOST_SIZES:
        return [f"of {width} × {height} px" for width, height in sizes]
    areas = np.prod(sizes, axis=1)
    thirds = np.searchsorted(np.quantile(areas, [1 / 3, 2 / 3]), areas)
    return [("among the smallest", "of middling size", "among the largest")[third] for third in thirds]


def _evidence(examples: Sequence[Example], values: Sequence[str]) -> str:
    """The most telling counts, if the link is strong and no accident. Each case weighs as one."""
    rows, row = np.unique(values, return_inverse=True)
    labels, column = np.unique([each.label for each in examples], return_inverse=True)
    if min(len(rows), len(labels)) < 2:
        return ""
    images = Counter(each.case for each in examples)
    counts, weights = np.zeros((2, len(rows), len(labels)))
    np.add.at(counts, (row, column), 1)
    np.add.at(weights, (row, column), [1 / images[each.case] for each in examples])
    expected = np.outer(weights.sum(axis=1), weights.sum(axis=0)) / len(images)
    excess = (weights - expected) / np.sqrt(expected)
    chi_square = (excess**2).sum()
    strength = np.sqrt(chi_square / len(images) / (min(weights.shape) - 1))
    if strength < STRENGTH or scipy.special.chdtrc((len(rows) - 1) * (len(labels) - 1), chi_square) > LEVEL:
        return ""
    at, label = np.unravel_index(excess.argmax(), excess.shape)
    own, others = counts[at], counts.sum(axis=0) - counts[at]
    return (
        f"{own[label]:,.0f} of {own.sum():,.0f} images {rows[at]} are {labels[label]}, "
        f"against {others[label]:,.0f} of {others.sum():,.0f} others"
    )
