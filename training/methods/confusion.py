"""Accuracy, Dice and the confusion matrix, from what a model said about the slides, objects or pixels of each case."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coverslip.stats.estimates import Estimate, never_certain, over_cases, pooled_ratio
from training.methods.results import Metric, Table


class Answer(NamedTuple):
    """The true class of one slide or object, and the class that the model gave it."""

    case: str
    truth: str
    said: str


def merged(answers: Sequence[Answer], groups: Mapping[str, str]) -> list[Answer]:
    """The answers, with each class replaced by its group if it has one."""
    return [Answer(case, groups.get(truth, truth), groups.get(said, said)) for case, truth, said in answers]


def balanced_accuracy(counts: NDArray[np.float64]) -> float | None:
    """The mean share found of each class that occurs. A row has each class's right answers, then each class's size."""
    right, size = counts.sum(axis=0).reshape(2, -1)
    return float(np.mean(right[size > 0] / size[size > 0])) if size.any() else None


def accuracy_metrics(answers: Sequence[Answer], noun: str, key: str = "", title: str = "") -> list[Metric]:
    """Balanced accuracy, with the counts that `balanced_accuracy` takes, and plain accuracy. `noun` is a plural."""
    names = sorted({answer.truth for answer in answers})
    # For each case: a row of right answers and a row of all answers, with a column for each class.
    tables = defaultdict[str, NDArray[np.int64]](lambda: np.zeros((2, len(names)), np.int64))
    for case, truth, said in answers:
        tables[case][:, names.index(truth)] += [truth == said, 1]
    undefined = f"no held-out {noun} have a label"

    counts = {case: table.ravel().tolist() for case, table in tables.items()}
    cases_by_class = sum(table[1] > 0 for table in tables.values())
    balanced = never_certain(over_cases(counts, balanced_accuracy, undefined=undefined), cases_by_class)
    balanced_sentence = f"Taking each class in turn, it was right {balanced.estimate or 0:.0%} of the time"

    right_of_all = {case: tuple(table.sum(axis=1).tolist()) for case, table in tables.items()}
    plain = pooled_ratio(right_of_all, undefined=undefined)
    right = sum(answer.truth == answer.said for answer in answers)
    plain_sentence = f"It named {right:,} of {len(answers):,} {noun} as you did"
    return [
        Metric(f"balanced_accuracy{key}", f"Balanced accuracy{title}", balanced, balanced_sentence, counts),
        Metric(f"accuracy{key}", f"Accuracy{title}", plain, plain_sentence),
    ]


class Detection(NamedTuple):
    """`dice` is F1 where objects are counted. `counts` are its numerators and denominators, for the gate."""

    dice: Estimate
    recall: Estimate
    precision: Estimate
    counts: dict[str, tuple[float, float]]


def detection(cases: Mapping[str, Sequence[float]], *, unmarked: str, uncalled: str = "") -> Detection:
    """Dice, recall and precision, from how much of each case is rightly called, called, and marked.

    `unmarked` and `uncalled` are the reasons to give where a figure is undefined for lack of marks or of calls.
    """
    any_marked = any(marked for _, _, marked in cases.values())
    dice: dict[str, tuple[float, float]] = {}
    recall = {}
    precision = {}
    for case, (right, called, marked) in cases.items():
        dice[case] = (2 * right, called + marked if any_marked else 0)
        recall[case] = (right, marked)
        precision[case] = (right, called)
    return Detection(
        dice=pooled_ratio(dice, undefined=unmarked),
        recall=pooled_ratio(recall, undefined=unmarked),
        precision=pooled_ratio(precision, undefined=uncalled),
        counts=dice,
    )


def confusion_table(answers: Sequence[Answer], order: Sequence[str], title: str, note: str) -> Table:
    """The confusion matrix of the classes that occur. Those that are not in `order` come last."""
    pairs = Counter((answer.truth, answer.said) for answer in answers)
    occurring = set(itertools.chain.from_iterable(pairs))
    names = [name for name in dict.fromkeys([*order, *sorted(occurring)]) if name in occurring]
    rows = []
    for truth in names:
        counts = [pairs[truth, said] for said in names]
        if any(counts):
            cells = [f"{count:,}" for count in counts]
            rows.append([truth, *cells, f"{pairs[truth, truth] / sum(counts):.0%}"])
    called = [f"Taken for {name}" for name in names]
    return Table(title, note, ["Labelled as", *called, "Right"], rows)
