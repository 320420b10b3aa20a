"""Cross-validation of one part by case or by laboratory, with throw-away models. It resumes after a finished fold."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from coverslip.errors import CoverslipError
from coverslip.storage.files import remove_folder
from coverslip.storage.seals import read_sealed_json, write_sealed_json
from coverslip.wording import counted, listed, usual_spellings
from training.methods.cases import distinct_cases, shuffled_cases
from training.methods.data import Dataset, Example
from training.methods.interface import Part, Reporter, Request
from training.methods.progress import stage
from training.methods.results import Chart, Evaluation, HeldOut, Metric, Series
from training.methods.resume_checks import discard_damaged_training

# For a part that leaves out each case in turn: with more cases than this, it gets a fixed number of folds.
LEAVE_ONE_OUT_UP_TO = 30
FOLDS_OF_MANY_CASES = 10
MOST_FOLDS = 1000
MOST_REPEATS = 100
CURVE_SHARES = (0.125, 0.25, 0.5)
AT_LAB = " at "  # the key of a laboratory's own figure is such as `dice at Essen`

Records = dict[tuple[float, int], list[Any]]
"""The part's record of each fold, by the folds' share and repeat."""


@dataclass(frozen=True)
class Design:
    folds: int | None = None
    repeats: int = 1
    learning_curve: bool = False
    by_lab: bool = False
    """Each laboratory is left out in turn."""

    def __post_init__(self) -> None:
        if self.by_lab and self.folds:
            raise CoverslipError("By laboratory, there is one fold for each laboratory. Give no number of folds.")


@dataclass(frozen=True)
class Fold:
    repeat: int
    share: float
    """The share of the other cases that it learns from: 1, or less for a learning curve."""
    data: Dataset
    lab: str = ""
    """The laboratory that it leaves out, if the folds go by laboratory."""


def make_folds(part: Part, data: Dataset, design: Design, seed: int) -> list[Fold]:
    """`data.train` has all the cases. Raises if the part could not learn in one of the folds."""
    folds = _folds_by_lab(part, data, design, seed) if design.by_lab else _folds_by_case(part, data, design, seed)
    return _trainable_folds(part, folds)


def _folds_by_case(part: Part, data: Dataset, design: Design, seed: int) -> list[Fold]:
    case_count = len(distinct_cases(data.train))
    fold_count = _fold_count(part, design, case_count)
    repeats = 1 if fold_count == case_count else design.repeats  # leaving one out comes out the same every time
    folds = []
    for repeat in range(repeats):
        strata = _stratify(data.train, np.random.default_rng([seed, repeat]))
        cases = list(itertools.chain.from_iterable(strata))
        for index, share in itertools.product(range(fold_count), _shares(design, repeat)):
            held_out = set(cases[index::fold_count])
            folds.append(Fold(repeat, share, _split(data, strata, held_out, share)))
    return folds


def _folds_by_lab(part: Part, data: Dataset, design: Design, seed: int) -> list[Fold]:
    """A case without a laboratory is in no fold, as it may come from the one that is left out."""
    named = [example for example in data.train if example.lab]
    spellings = usual_spellings(example.lab for example in named)
    cases_by_lab = defaultdict[str, set[str]](set)
    for example in named:
        cases_by_lab[spellings[example.lab]].add(example.case)
    if len(cases_by_lab) < 2:
        known = f"only {listed(cases_by_lab)}" if cases_by_lab else "none"
        raise CoverslipError(
            f"Leaving out each laboratory takes at least two, but the labelled cases of the {part.name} outside the "
            f"test split name {known}. Give the cases their laboratories, in a manifest's column 'lab'."
        )
    folds = []
    for repeat in range(design.repeats):
        strata = _stratify(named, np.random.default_rng([seed, repeat]))
        for lab, share in itertools.product(sorted(cases_by_lab), _shares(design, repeat)):
            folds.append(Fold(repeat, share, _split(data, strata, cases_by_lab[lab], share), lab))
    return folds


def _shares(design: Design, repeat: int) -> tuple[float, ...]:
    return (1.0, *CURVE_SHARES) if design.learning_curve and repeat == 0 else (1.0,)


def _fold_count(part: Part, design: Design, case_count: int) -> int:
    fallback = max(2, case_count) if case_count <= LEAVE_ONE_OUT_UP_TO else FOLDS_OF_MANY_CASES
    count = design.folds or part.folds or fallback
    if case_count < count:
        fewer = ", or ask for fewer folds" if case_count > 1 else ""
        raise CoverslipError(
            f"Cross-validation in {count} folds takes at least {count} cases, but the {part.name} has labels on "
            f"{counted(case_count, 'case')} outside the test split. Label more cases{fewer}."
        )
    return count


def _stratify(examples: Sequence[Example], random: np.random.Generator) -> list[list[str]]:
    """The cases in a random order, grouped by the rarest label or class that each has."""
    names_by_case = defaultdict[str, set[str]](set)
    for example in examples:
        names = [example.label, *(name for _, name in example.tally)]
        names_by_case[example.case].update(filter(None, names))
    frequencies = Counter(itertools.chain.from_iterable(names_by_case.values()))
    strata = defaultdict(list)
    for case in shuffled_cases(examples, random):
        rarest = min(sorted(names_by_case[case]), key=frequencies.__getitem__, default="")
        strata[rarest].append(case)
    return [strata[name] for name in sorted(strata)]


def _split(data: Dataset, strata: list[list[str]], held_out: set[str], share: float) -> Dataset:
    """Validation on the held-out cases, and training on this share of each stratum's other cases."""
    training_cases = set()
    for stratum in strata:
        others = [case for case in stratum if case not in held_out]
        count = max(1, round(share * len(others)))
        training_cases.update(others[:count])
    train = [example for example in data.train if example.case in training_cases]
    validation = [example for example in data.train if example.case in held_out]
    return replace(data, train=train, validation=validation, calibration=())


def _trainable_folds(part: Part, folds: list[Fold]) -> list[Fold]:
    """Drops each share of a learning curve at which the part could not learn in some fold."""
    too_small = set()
    for fold in folds:
        problems = part.problems(replace(fold.data, validation=()))
        if not problems:
            continue
        if fold.share == 1:
            left_out = fold.lab or listed(distinct_cases(fold.data.validation))
            raise CoverslipError(f"The {part.name} could not learn with {left_out} left out. {problems[0].message}")
        too_small.add(fold.share)
    return [fold for fold in folds if fold.share not in too_small]


def cross_validate(
    part: Part, data: Dataset, folds: Sequence[Fold], request: Request, folder: Path, report: Reporter
) -> tuple[Evaluation, dict[str, Any]]:
    """The report, and the out-of-fold guesses of the first repeat."""
    records: Records = defaultdict(list)
    guesses: dict[str, Any] = {}
    for index, fold in enumerate(folds):
        result_path = folder / f"{index}.json"
        if read_sealed_json(result_path) is None:
            model_folder = folder / str(index)
            fold_request = replace(request, seed=request.seed + fold.repeat)
            title = f"{part.name.capitalize()}: fold {index + 1} of {len(folds)}"
            fold_report = stage(report, index / len(folds), 1 / len(folds), title)
            held_out = _fit_and_score(part, fold.data, fold_request, model_folder, fold_report)
            write_sealed_json(result_path, asdict(held_out))
            remove_folder(model_folder)
        result = read_sealed_json(result_path)
        records[fold.share, fold.repeat].append(result["record"])
        if fold.share == 1 and fold.repeat == 0:
            guesses |= result["guesses"]
    repeats = [repeat_records for (share, _), repeat_records in records.items() if share == 1]
    evaluation = part.pooled(repeats, data)
    evaluation.metrics.extend(_metrics_by_lab(part, data, folds, repeats))
    if any(fold.share < 1 for fold in folds):
        evaluation.charts.append(_learning_curve(part, data, folds, records))
    return evaluation, guesses


def _fit_and_score(part: Part, fold: Dataset, request: Request, folder: Path, report: Reporter) -> HeldOut:
    train_only = replace(fold, validation=())  # the held-out cases must not even say when to stop
    plan = part.plan(train_only, request)
    folder.mkdir(parents=True, exist_ok=True)
    discard_damaged_training(folder)
    part.fit(train_only, plan, folder, stage(report, 0, 0.8))
    return part.held_out(part.load(plan, folder), fold, stage(report, 0.8, 0.2))


def _gate_metric(part: Part, repeats: Sequence[Sequence[Any]], data: Dataset) -> Metric:
    metrics = part.pooled(repeats, data).metrics
    return next(metric for metric in metrics if metric.key == part.gate_metric)


def _metrics_by_lab(part: Part, data: Dataset, folds: Sequence[Fold], repeats: Sequence[list[Any]]) -> list[Metric]:
    """The gate metric of each laboratory, from the models that never saw it."""
    lab_folds = [fold for fold in folds if fold.lab and fold.share == 1 and fold.repeat == 0]
    metrics = []
    for index, fold in enumerate(lab_folds):
        gate = _gate_metric(part, [[records[index]] for records in repeats], data)
        others = counted(len(distinct_cases(fold.data.train)), "case")
        sentence = f"{fold.lab} was left out, and the model learnt from {others} of other laboratories"
        suffix = f"{AT_LAB}{fold.lab}"
        metrics.append(Metric(gate.key + suffix, gate.title + suffix, gate.value, sentence))
    return metrics


def _learning_curve(part: Part, data: Dataset, folds: Sequence[Fold], records: Records) -> Chart:
    """The gate metric of the first repeat, against the mean number of training cases."""
    points: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for share in sorted({fold.share for fold in folds}):
        gate = _gate_metric(part, [records[share, 0]], data)
        training_sets = [fold.data.train for fold in folds if fold.share == share]
        mean_cases = float(np.mean([len(distinct_cases(train)) for train in training_sets]))
        for line, value in (("estimate", gate.value.estimate), ("low", gate.value.low), ("high", gate.value.high)):
            if value is not None:
                points[line].append((mean_cases, value))
    series = [Series(gate.title, points["estimate"])]
    for line in ("low", "high"):
        if points[line]:
            series.append(Series("95% interval", points[line], "dashed"))
    note = "The same held-out cases, with models that learnt from fewer. While it still rises, more cases will help."
    return Chart(f"Learning curve of the {part.name}", note, "cases learnt from", gate.title, series, y_range=None)
