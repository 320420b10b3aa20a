"""Cross-validation of one part by case, with throw-away models. It resumes after the last finished fold."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from coverslip.errors import CoverslipError
from coverslip.storage.seals import read_sealed_json, write_sealed_json
from coverslip.wording import counted, listed
from training.methods.cases import distinct_cases, shuffled_cases
from training.methods.data import Dataset, Example
from training.methods.interface import Part, Reporter, Request
from training.methods.progress import stage
from training.methods.results import Chart, Evaluation, Series
from training.methods.resume_checks import discard_damaged_training

ONE_BY_ONE_UP_TO, FOLDS_BEYOND = 30, 10
MOST_FOLDS, MOST_REPEATS = 1000, 100
CURVE_SHARES = (0.125, 0.25, 0.5)


@dataclass(frozen=True)
class Design:
    folds: int | None = None
    repeats: int = 1
    learning_curve: bool = False


@dataclass(frozen=True)
class Fold:
    repeat: int
    share: float
    """Of the other cases, which it learns from."""
    data: Dataset


def make_folds(part: Part, data: Dataset, design: Design, seed: int) -> list[Fold]:
    """`data.train` has all the cases. Raises if the part could not learn in one of the folds."""
    cases = len({example.case for example in data.train})
    count = design.folds or part.folds or (max(2, cases) if cases <= ONE_BY_ONE_UP_TO else FOLDS_BEYOND)
    if cases < count:
        fewer = ", or ask for fewer folds" if cases > 1 else ""
        raise CoverslipError(
            f"Cross-validation in {count} folds takes at least {count} cases, but the {part.name} has labels on "
            f"{counted(cases, 'case')} outside the test split. Label more cases{fewer}."
        )
    folds = []
    for repeat in range(1 if count == cases else design.repeats):  # leaving one out comes out the same every time
        dealt = _by_kind(data.train, np.random.default_rng([seed, repeat]))
        order = [case for kind in dealt for case in kind]
        for held in (set(order[index::count]) for index in range(count)):
            for share in (1.0, *CURVE_SHARES) if design.learning_curve and not repeat else (1.0,):
                others = [[case for case in kind if case not in held] for kind in dealt]
                taught = {case for kind in others for case in kind[: max(1, round(share * len(kind)))]}
                train, validation = ([each for each in data.train if each.case in side] for side in (taught, held))
                folds.append(Fold(repeat, share, replace(data, train=train, validation=validation, calibration=())))
    troubles = [(fold, problems) for fold in folds if (problems := part.problems(replace(fold.data, validation=())))]
    for fold, problems in troubles:
        if fold.share == 1:
            left_out = listed(distinct_cases(fold.data.validation))
            raise CoverslipError(f"The {part.name} could not learn with {left_out} left out. {problems[0].message}")
    return [fold for fold in folds if fold.share not in {each.share for each, _ in troubles}]


def _by_kind(examples: Sequence[Example], random: np.random.Generator) -> list[list[str]]:
    """The cases, shuffled within their kind: the rarest label or class that each has."""
    has = defaultdict[str, set[str]](set)
    for example in examples:
        has[example.case] |= {example.label, *(name or "" for _, name in example.tally)} - {""}
    common, kinds = Counter(name for names in has.values() for name in names), defaultdict(list)
    for case in shuffled_cases(examples, random):
        kinds[min(sorted(has[case]), key=common.__getitem__, default="")].append(case)
    return [kinds[kind] for kind in sorted(kinds)]


def cross_validate(
    part: Part, data: Dataset, folds: Sequence[Fold], request: Request, folder: Path, report: Reporter
) -> tuple[Evaluation, dict[str, Any]]:
    """The report, and the guesses of the first repeat."""
    records: dict[tuple[float, int], list[Any]] = defaultdict(list)
    guesses: dict[str, Any] = {}
    for index, fold in enumerate(folds):
        path = folder / f"{index}.json"
        if read_sealed_json(path) is None:
            seeded = replace(request, seed=request.seed + fold.repeat)
            title = f"{part.name.capitalize()}: fold {index + 1} of {len(folds)}"
            own = stage(report, index / len(folds), 1 / len(folds), title)
            write_sealed_json(path, _try(part, fold.data, seeded, folder / str(index), own))
            shutil.rmtree(folder / str(index))
        held = read_sealed_json(path)
        records[fold.share, fold.repeat].append(held["record"])
        guesses |= held["guesses"] if (fold.share, fold.repeat) == (1, 0) else {}
    evaluation = part.pooled([each for (share, _), each in records.items() if share == 1], data)
    if any(fold.share < 1 for fold in folds):
        evaluation.charts.append(_learning_curve(part, data, folds, records))
    return evaluation, guesses


def _try(part: Part, fold: Dataset, request: Request, folder: Path, report: Reporter) -> dict[str, Any]:
    blind = replace(fold, validation=())  # the held-out cases must not even say when to stop
    plan = part.plan(blind, request)
    folder.mkdir(parents=True, exist_ok=True)
    discard_damaged_training(folder)
    part.fit(blind, plan, folder, stage(report, 0, 0.8))
    return asdict(part.held_out(part.load(plan, folder), fold, stage(report, 0.8, 0.2)))


def _learning_curve(
    part: Part, data: Dataset, folds: Sequence[Fold], records: Mapping[tuple[float, int], list[Any]]
) -> Chart:
    points: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for share in sorted({fold.share for fold in folds}):
        metric = next(each for each in part.pooled([records[share, 0]], data).metrics if each.key == part.gate_metric)
        cases = float(np.mean([len({each.case for each in fold.data.train}) for fold in folds if fold.share == share]))
        for end in ("estimate", "low", "high"):
            if (value := getattr(metric.value, end)) is not None:
                points[end].append((cases, value))
    series = [Series(metric.title, points["estimate"])]
    series += [Series("95% interval", points[end], "dashed") for end in ("low", "high") if points[end]]
    note = "The same held-out cases, with models that learnt from fewer. While it still rises, more cases will help."
    return Chart(f"Learning curve of the {part.name}", note, "cases learnt from", metric.title, series, y_range=None)
