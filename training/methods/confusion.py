"""How often a model was right, from what it said about the slides, objects or pixels of each case."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coverslip.stats.estimates import Estimate, never_certain, over_cases, pooled_ratio
from training.methods.results import Metric, Table


class Answer(NamedTuple):
    case: str
    truth: str
    said: str


def merged(answers: Sequence[Answer], groups: Mapping[str, str]) -> list[Answer]:
    return [Answer(case, groups.get(truth, truth), groups.get(said, said)) for case, truth, said in answers]


def balanced_accuracy(counts: NDArray[np.float64]) -> float | None:
    """The mean share found of each class that occurs. A row has each class's right answers, then each class's size."""
    right, size = counts.sum(axis=0).reshape(2, -1)
    return float(np.mean(right[size > 0] / size[size > 0])) if size.any() else None


def accuracy_metrics(answers: Sequence[Answer], noun: str, key: str = "", title: str = "") -> list[Metric]:
    """Balanced accuracy, with the counts that `balanced_accuracy` takes, and plain accuracy. `noun` is a plural."""
    names = sorted({each.truth for each in answers})
    tables = defaultdict[str, NDArray[np.int64]](lambda: np.zeros((2, len(names)), np.int64))
    for case, truth, said in answers:
        tables[case][:, names.index(truth)] += [truth == said, 1]
    undefined = f"no held-out {noun} have a label"
    counts = {case: table.ravel().tolist() for case, table in tables.items()}
    cases_of_each = sum(table[1] > 0 for table in tables.values())
    balanced = never_certain(over_cases(counts, balanced_accuracy, undefined=undefined), cases_of_each)
    plain = pooled_ratio(
        {case: tuple(table.sum(axis=1).tolist()) for case, table in tables.items()}, undefined=undefined
    )
    right = sum(each.truth == each.said for each in answers)
    evenly = f"Taking each class in turn, it was right {balanced.estimate or 0:.0%} of the time"
    return [
        Metric(f"balanced_accuracy{key}", f"Balanced accuracy{title}", balanced, evenly, counts),
        Metric(
            f"accuracy{key}", f"Accuracy{title}", plain, f"It named {right:,} of {len(answers):,} {noun} as you did"
        ),
    ]


class Detection(NamedTuple):
    """`dice` is F1 where objects are counted. `counts` are its numerators and denominators, for the gate."""

    dice: Estimate
    recall: Estimate
    precision: Estimate
    counts: dict[str, tuple[float, float]]


def detection(cases: Mapping[str, Sequence[float]], *, unmarked: str, uncalled: str = "") -> Detection:
    """From how much each case has that is rightly called, called, and marked. The texts say why one is undefined."""
    any_marked = any(marked for *_, marked in cases.values())
    counts = {case: (2 * right, (called + marked) * any_marked) for case, (right, called, marked) in cases.items()}
    return Detection(
        pooled_ratio(counts, undefined=unmarked),
        pooled_ratio({case: (right, marked) for case, (right, _, marked) in cases.items()}, undefined=unmarked),
        pooled_ratio({case: (right, called) for case, (right, called, _) in cases.items()}, undefined=uncalled),
        counts,
    )


def confusion_table(answers: Sequence[Answer], order: Sequence[str], title: str, note: str) -> Table:
    pairs = Counter((each.truth, each.said) for each in answers)
    occurring = {name for pair in pairs for name in pair}
    names = [name for name in dict.fromkeys([*order, *sorted(occurring)]) if name in occurring]
    rows = [
        [truth, *(f"{pairs[truth, said]:,}" for said in names), f"{pairs[truth, truth] / size:.0%}"]
        for truth in names
        if (size := sum(pairs[truth, said] for said in names))
    ]
    return Table(title, note, ["Labelled as", *(f"Called {name}" for name in names), "Right"], rows)
