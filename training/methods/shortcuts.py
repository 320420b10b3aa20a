"""Whether something other than the specimen gives the label away. A model would learn that instead."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import scipy
from numpy.typing import NDArray

from training.methods.data import Example

LEAST_CRAMERS_V = 0.3
SIGNIFICANCE = 0.02  # low enough that three tests seldom raise a false alarm
MOST_SIZES = 8
SIZE_THIRDS = ("among the smallest", "of middling size", "among the largest")


def shortcut_warnings(examples: Sequence[Example]) -> list[str]:
    """A warning for each of image size, scanner and laboratory that predicts the label."""
    if not examples:
        return []
    groups_by_source = {
        "image size": _size_groups(examples),
        "scanner": list(map(_scanner_group, examples)),
        "laboratory": list(map(_laboratory_group, examples)),
    }
    warnings = []
    for source, groups in groups_by_source.items():
        if evidence := _evidence(examples, groups):
            warnings.append(
                f"The {source} predicts the label: {evidence}. The model may learn that instead of what is in the "
                f"image, and its figures would then be too good. Add images of every label for each {source}."
            )
    return warnings


def _scanner_group(example: Example) -> str:
    return f"from scanner {example.scanner}" if example.scanner else "with no scanner given"


def _laboratory_group(example: Example) -> str:
    return f"from {example.lab}" if example.lab else "with no laboratory given"


def _size_groups(examples: Sequence[Example]) -> list[str]:
    """Each image's size in words: exactly if there are few sizes, and otherwise by thirds."""
    sizes = [(example.image.width, example.image.height) for example in examples]
    if len(set(sizes)) <= MOST_SIZES:
        return [f"of {width} × {height} px" for width, height in sizes]
    areas = np.prod(sizes, axis=1)
    thirds = np.searchsorted(np.quantile(areas, [1 / 3, 2 / 3]), areas)
    return [SIZE_THIRDS[third] for third in thirds]


def _evidence(examples: Sequence[Example], groups: Sequence[str]) -> str:
    """The most telling counts in words, if group and label are linked. In the test, each case weighs as one."""
    group_names, rows = np.unique(groups, return_inverse=True)
    labels, columns = np.unique([example.label for example in examples], return_inverse=True)
    shape = (len(group_names), len(labels))
    if min(shape) < 2:
        return ""
    images_by_case = Counter(example.case for example in examples)
    observed = np.zeros(shape)
    np.add.at(observed, (rows, columns), [1 / images_by_case[example.case] for example in examples])
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / len(images_by_case)
    residuals = (observed - expected) / np.sqrt(expected)
    if not _is_strong_and_significant(residuals, len(images_by_case)):
        return ""
    row, column = np.unravel_index(residuals.argmax(), shape)
    in_group = rows == row
    has_label = columns == column
    return (
        f"{has_label[in_group].sum():,} of {in_group.sum():,} images {group_names[row]} are {labels[column]}, "
        f"against {has_label[~in_group].sum():,} of {(~in_group).sum():,} others"
    )


def _is_strong_and_significant(residuals: NDArray[np.float64], case_count: int) -> bool:
    """Cramér's V and the chi-square test, from the Pearson residuals of a contingency table."""
    rows, columns = residuals.shape
    chi_square = (residuals**2).sum()
    cramers_v = np.sqrt(chi_square / case_count / (min(rows, columns) - 1))
    p_value = scipy.special.chdtrc((rows - 1) * (columns - 1), chi_square)
    return bool(cramers_v >= LEAST_CRAMERS_V and p_value <= SIGNIFICANCE)
