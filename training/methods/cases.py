"""Cases are always taken in order of first appearance, because what identifies them differs between installations."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from training.methods.data import Example


def distinct_cases(examples: Iterable[Example]) -> list[str]:
    """The cases of the examples, each once."""
    return list(dict.fromkeys(example.case for example in examples))


def case_numbers(cases: Iterable[Hashable]) -> NDArray[np.intp]:
    """A number from 0 for each item. Equal items have the same number."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(case, len(numbers)) for case in cases], np.intp)


def shuffled_cases(examples: Sequence[Example], random: np.random.Generator) -> list[str]:
    """The cases of the examples, each once, in a random order."""
    cases = distinct_cases(examples)
    return [cases[index] for index in random.permutation(len(cases))]
