"""What the members' scores on held-out images show."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from coverslip.stats import roc
from coverslip.stats.screening import SENSITIVITIES
from training.methods.calls.rule import call_of_case
from training.methods.confusion import Answer, accuracy_metrics, confusion_table
from training.methods.data import NEGATIVE, Dataset
from training.methods.ensemble.roc_area import Counts, area_counts, area_estimate, mean_area
from training.methods.interface import Part
from training.methods.results import Chart, Evaluation, Metric, Series, Table, percent, written
from training.methods.saved_time import Scored, saved_time_report

ENSEMBLE = "Ensemble"
ROC_POINTS = 120


@dataclass(frozen=True)
class Sheet:
    """For each held-out image: its case, label and any fold, and each member's probability of each answer."""

    members: Sequence[str]
    answers: Sequence[str]
    cases: Sequence[str]
    labels: Sequence[str]
    probabilities: NDArray[np.float64]
    folds: Sequence[int] = ()

    @cached_property
    def models(self) -> dict[str, NDArray[np.float64]]:
        """(image, answer) of the ensemble, then of each member."""
        each = dict(zip(self.members, self.probabilities.transpose(1, 0, 2), strict=True))
        return {ENSEMBLE: self.probabilities.mean(axis=1), **each}

    @property
    def screens(self) -> bool:
        return NEGATIVE in self.answers

    def questions(self, model: str) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Scores and truths (image, question): anything against negative, or else each answer against the rest."""
        scores, truth = self.models[model], np.array(self.labels)[:, None] == np.array(self.answers)
        if not self.screens:
            return scores, truth
        negative = [self.answers.index(NEGATIVE)]
        return 1 - scores[:, negative], ~truth[:, negative]

    def areas(self, model: str) -> Counts:
        return area_counts(*self.questions(model), self.cases)

    def scored(self, model: str) -> Scored:
        scores, positive = self.questions(model)
        return Scored(scores[:, 0], positive[:, 0], self.cases, self.folds, Part.starting_threshold)

    def said(self, model: str) -> list[Answer]:
        likeliest = (self.answers[at] for at in self.models[model].argmax(axis=1))
        return list(map(Answer, self.cases, self.labels, likeliest))


def report_on(sheets: Sequence[Sheet], data: Dataset, earlier: NDArray[np.float64] | None = None) -> Evaluation:
    """A sheet for each repeat. The leading figures are of all repeats; counts and curves are of the first."""
    first, whole = sheets[0], _joined(sheets)
    figures = {model: _figures(whole, model) for model in whole.models}
    area, balanced = figures[ENSEMBLE]
    metrics = [area, balanced] if first.screens else [balanced, area]
    saved = Evaluation([])
    if first.screens:
        asked = {"sensitivity": data.sensitivity, "incidence": data.incidence}
        saved = saved_time_report(first.scored(ENSEMBLE), earlier=earlier, by_calls=False, **asked)
    note = (
        "Held-out images, each by its likeliest label."
        + " Calls may use a lower threshold, to miss fewer." * first.screens
    )
    tables = [
        *saved.tables,
        _members_table(figures, first),
        *([_repeats_table(sheets, data.incidence)] if len(sheets) > 1 else []),
        confusion_table(first.said(ENSEMBLE), first.answers, "What was taken for what", note),
    ]
    metrics = [metrics[0], *saved.metrics, metrics[1], *_by_case(first)]
    return Evaluation(metrics, tables, charts=[*_roc_chart(first), *saved.charts])


def _joined(sheets: Sequence[Sheet]) -> Sheet:
    cases, labels = ([item for each in sheets for item in getattr(each, name)] for name in ("cases", "labels"))
    probabilities = np.concatenate([each.probabilities for each in sheets])
    return replace(sheets[0], cases=cases, labels=labels, probabilities=probabilities, folds=())


def _figures(sheet: Sheet, model: str) -> tuple[Metric, Metric]:
    value = area_estimate(counts := sheet.areas(model))
    pair = "a positive image above a negative one" if sheet.screens else "an image of a class above one of another"
    sentence = f"It scores {pair} {value.estimate or 0:.1%} of the time"
    balanced = replace(accuracy_metrics(sheet.said(model), "images")[0], counts={})
    return Metric("auc", "AUC", value, sentence, counts), balanced


def _by_case(sheet: Sheet) -> list[Metric]:
    """Where cases have several images. One whose images have different labels is left out, unless one is negative."""
    rows = defaultdict[str, list[int]](list)
    for row, case in enumerate(sheet.cases):
        rows[case].append(row)
    answers, said = [], sheet.said(ENSEMBLE)
    for case, own in rows.items() if len(rows) < len(sheet.cases) else ():
        truths = {sheet.labels[row] for row in own} - {NEGATIVE} or {NEGATIVE}
        calls = [(said[row].said, dict(zip(sheet.answers, sheet.models[ENSEMBLE][row], strict=True))) for row in own]
        answers += [Answer(case, min(truths), call_of_case(calls))] if len(truths) == 1 else []
    return accuracy_metrics(answers, "cases", "_by_case", " by case")[1:] if answers else []


def _members_table(figures: dict[str, tuple[Metric, Metric]], sheet: Sheet) -> Table:
    rows = [[model, *(written(metric.value, ".3f") for metric in own)] for model, own in figures.items()]
    note = "The ensemble's score is the mean of its members'. From ten cases on, figures have a 95% interval."
    note += "" if sheet.screens else " The AUC is the mean of each class against the rest."
    return Table("The ensemble and its members", note, ["", "AUC", "Balanced accuracy"], rows)


def _repeats_table(sheets: Sequence[Sheet], incidence: float) -> Table:
    saves = [
        each for each in SENSITIVITIES if all(sheet.screens and sheet.scored(ENSEMBLE).has_both for sheet in sheets)
    ]

    def values(sheet: Sheet, model: str) -> list[float | None]:
        scored = sheet.scored(model)
        area = mean_area(np.array(list(sheet.areas(model).values())))
        return [area, *(scored.saved(scored.best_calls(each), incidence).estimate for each in saves)]

    rows = []
    for model in sheets[0].models:
        columns = np.array([values(sheet, model) for sheet in sheets], float).T
        rows.append([model, *(f"{each.mean():.3f} ({each.std(ddof=1):.3f})" for each in columns)])
    note = (
        f"Mean and standard deviation over {len(sheets)} dealings of the same cases; saved time is at the best "
        "threshold. The other tables' counts, and the curves, are of the first dealing."
    )
    return Table("From repeat to repeat", note, ["", "AUC", *(f"Saved at {percent(each)}" for each in saves)], rows)


def _roc_chart(sheet: Sheet) -> list[Chart]:
    """With several questions, the mean of their curves."""
    series = []
    for model in sheet.models:
        asked = zip(*(each.T for each in sheet.questions(model)), strict=True)
        curves = [roc.curve(scores, truth)[1:] for scores, truth in asked if truth.any() and not truth.all()]
        if not curves:
            return []
        alarms = np.linspace(0, 1, ROC_POINTS) ** 2  # closest together where good models differ
        found = [np.r_[0, hits][np.searchsorted(1 - cleared, alarms + 1e-12)] for hits, cleared in curves]
        series.append(Series(model, [[0, 0], *np.c_[alarms, np.mean(found, axis=0)].round(4).tolist()]))
    note = "The closer to the top left corner, the better." + " Each class against the rest, averaged." * (
        not sheet.screens
    )
    return [Chart("ROC curves", note, "share of false alarms", "sensitivity", series, (0, 1))]
