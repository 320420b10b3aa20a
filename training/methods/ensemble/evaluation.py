"""The ensemble's metrics, tables, charts and pictured errors on held-out images."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coverslip.stats import roc
from coverslip.stats.screening import SENSITIVITIES
from training.methods.calls.rule import combine_slide_calls
from training.methods.confusion import Answer, accuracy_metrics, confusion_table
from training.methods.data import NEGATIVE, Dataset, Example
from training.methods.ensemble.auc import area_estimate, mean_area
from training.methods.ensemble.scores import ENSEMBLE, HeldOutScores, concatenate, score_examples
from training.methods.interface import Reporter
from training.methods.results import Chart, Evaluation, Metric, Mistake, Series, Table, percent, written
from training.methods.saved_time import saved_time_report
from training.methods.subgroups import subgroup_metrics

if TYPE_CHECKING:
    from training.methods.ensemble.predictor import EnsemblePredictor

ROC_POINTS = 120
ERRORS_SHOWN = 8


class ModelMetrics(NamedTuple):
    auc: Metric
    balanced_accuracy: Metric


def evaluate(predictor: "EnsemblePredictor", data: Dataset, pictures: Path | None, report: Reporter) -> Evaluation:
    """The report on `data.validation`."""
    record = score_examples(predictor, data.validation, data, report)
    scores = HeldOutScores.from_records([record], data.answers)
    calibration_scores = _calibration_scores(predictor, data, report) if scores.screens else None
    evaluation = evaluate_scores([scores], data, calibration_scores)
    rows = [(example.id, row) for row, example in enumerate(data.validation)]
    subgroups = subgroup_metrics(data, rows, lambda chosen: list(_model_metrics(scores.of_rows(chosen), ENSEMBLE)))
    evaluation.subgroups.update(subgroups)
    if pictures:
        evaluation.mistakes.extend(_worst_errors(predictor, scores, data.validation, pictures))
    return evaluation


def evaluate_scores(
    repeats: Sequence[HeldOutScores], data: Dataset, calibration_scores: NDArray[np.float64] | None = None
) -> Evaluation:
    """The leading figures are of all repeats; counts and curves are of the first."""
    first = repeats[0]
    all_repeats = concatenate(repeats)
    by_model = {model: _model_metrics(all_repeats, model) for model in all_repeats.by_model}
    auc, balanced_accuracy = by_model[ENSEMBLE]
    if first.screens:
        saved_time = saved_time_report(
            first.for_screening(ENSEMBLE),
            sensitivity=data.sensitivity,
            incidence=data.incidence,
            earlier=calibration_scores,
        )
        metrics = [auc, *saved_time.metrics, balanced_accuracy]
    else:
        saved_time = Evaluation([])
        metrics = [balanced_accuracy, auc]
    metrics += _accuracy_by_case(first)
    tables = [*saved_time.tables, _members_table(by_model, screens=first.screens)]
    if len(repeats) > 1:
        tables.append(_repeats_table(repeats, data.incidence))
    tables.append(_confusion_table(first))
    return Evaluation(metrics, tables, charts=[*_roc_charts(first), *saved_time.charts])


def _calibration_scores(predictor: "EnsemblePredictor", data: Dataset, report: Reporter) -> NDArray[np.float64] | None:
    """The scores of the positive calibration images outside the validation set, to fix thresholds on."""
    validation_ids = {example.id for example in data.validation}
    positives = [example for example in data.calibration if example.label not in ("", NEGATIVE)]
    set_aside = [example for example in positives if example.id not in validation_ids]
    if not set_aside:
        return None
    record = score_examples(predictor, set_aside, data, report)
    return HeldOutScores.from_records([record], data.answers).for_screening(ENSEMBLE).scores


def _model_metrics(scores: HeldOutScores, model: str) -> ModelMetrics:
    counts = scores.area_counts(model)
    auc = area_estimate(counts)
    pair = "a positive image above a negative one" if scores.screens else "an image of a class above one of another"
    sentence = f"It scores {pair} {auc.estimate or 0:.1%} of the time"
    balanced_accuracy, _ = accuracy_metrics(scores.likeliest_answers(model), "images")
    return ModelMetrics(Metric("auc", "AUC", auc, sentence, counts), replace(balanced_accuracy, counts={}))


def _accuracy_by_case(scores: HeldOutScores) -> list[Metric]:
    """The accuracy of one call for each case. It is reported only where some case has several images."""
    if len(set(scores.cases)) == len(scores.cases):
        return []
    answers = _case_answers(scores)
    if not answers:
        return []
    _, accuracy = accuracy_metrics(answers, "cases", "_by_case", " by case")
    return [accuracy]


def _case_answers(scores: HeldOutScores) -> list[Answer]:
    """A case whose images have different labels, apart from negative, is left out."""
    labels = defaultdict[str, set[str]](set)
    calls = defaultdict[str, list[tuple[str, dict[str, float]]]](list)
    for answer, probabilities in zip(scores.likeliest_answers(ENSEMBLE), scores.by_model[ENSEMBLE], strict=True):
        class_scores = dict(zip(scores.answers, probabilities, strict=True))
        labels[answer.case].add(answer.truth)
        calls[answer.case].append((answer.said, class_scores))
    answers = []
    for case, case_labels in labels.items():
        diagnoses = case_labels - {NEGATIVE}
        if len(diagnoses) <= 1:
            truth = diagnoses.pop() if diagnoses else NEGATIVE
            answers.append(Answer(case, truth, combine_slide_calls(calls[case])))
    return answers


def _confusion_table(scores: HeldOutScores) -> Table:
    note = "Held-out images, each by its likeliest label."
    if scores.screens:
        note += " Calls may use a lower threshold, to miss fewer."
    return confusion_table(scores.likeliest_answers(ENSEMBLE), scores.answers, "What was taken for what", note)


def _members_table(by_model: dict[str, ModelMetrics], *, screens: bool) -> Table:
    rows = []
    for model, metrics in by_model.items():
        rows.append([model, written(metrics.auc.value, ".3f"), written(metrics.balanced_accuracy.value, ".3f")])
    note = "The ensemble's score is the mean of its members'. From ten cases on, figures have a 95% interval."
    if not screens:
        note += " The AUC is the mean of each class against the rest."
    return Table("The ensemble and its members", note, ["", "AUC", "Balanced accuracy"], rows)


def _repeats_table(repeats: Sequence[HeldOutScores], incidence: float) -> Table:
    has_saved_time = all(repeat.screens and repeat.for_screening(ENSEMBLE).has_both for repeat in repeats)
    sensitivities = SENSITIVITIES if has_saved_time else ()
    rows = []
    for model in repeats[0].by_model:
        figures = [_repeat_figures(repeat, model, sensitivities, incidence) for repeat in repeats]
        columns = np.array(figures, float).T
        rows.append([model, *map(_mean_and_deviation, columns)])
    about_saved_time = "; saved time is at the best threshold" if has_saved_time else ""
    note = (
        f"Mean and standard deviation over {len(repeats)} dealings of the same cases{about_saved_time}. "
        "The other tables' counts, and the curves, are of the first dealing."
    )
    saved_titles = [f"Saved at {percent(sensitivity)}" for sensitivity in sensitivities]
    return Table("From repeat to repeat", note, ["", "AUC", *saved_titles], rows)


def _repeat_figures(
    scores: HeldOutScores, model: str, sensitivities: Sequence[float], incidence: float
) -> list[float | None]:
    """The AUC, then the saved time at each sensitivity."""
    counts = np.array(list(scores.area_counts(model).values()))
    figures = [mean_area(counts)]
    scored = scores.for_screening(model)
    for sensitivity in sensitivities:
        figures.append(scored.saved(scored.best_calls(sensitivity), incidence).estimate)
    return figures


def _mean_and_deviation(values: NDArray[np.float64]) -> str:
    return f"{values.mean():.3f} ({values.std(ddof=1):.3f})"


def _roc_charts(scores: HeldOutScores) -> list[Chart]:
    """One chart with a curve for each model, or none if all images have the same label."""
    series = []
    for model in scores.by_model:
        points = _mean_roc_curve(*scores.binary_tasks(model))
        if not points:
            return []
        series.append(Series(model, points))
    note = "The closer to the top left corner, the better."
    if not scores.screens:
        note += " Each class against the rest, averaged."
    y_title = "sensitivity" if scores.screens else "share found"
    return [Chart("ROC curves", note, "share of false alarms", y_title, series, (0, 1))]


def _mean_roc_curve(scores: NDArray[np.float64], truth: NDArray[np.bool_]) -> list[list[float]]:
    """The points of the mean curve over the tasks that have both positive and negative images."""
    false_alarms = np.linspace(0, 1, ROC_POINTS) ** 2  # closest together where good models differ
    curves = []
    for task_scores, positive in zip(scores.T, truth.T, strict=True):
        if positive.any() and not positive.all():
            _, sensitivities, specificities = roc.curve(task_scores, positive)
            reached = np.searchsorted(1 - specificities, false_alarms + 1e-12)
            curves.append(np.r_[0, sensitivities][reached])
    if not curves:
        return []
    points = np.column_stack([false_alarms, np.mean(curves, axis=0)])
    return [[0, 0], *points.round(4).tolist()]


def _worst_errors(
    predictor: "EnsemblePredictor", scores: HeldOutScores, examples: Sequence[Example], folder: Path
) -> list[Mistake]:
    """Pictures of the images that the ensemble got wrong with most confidence."""
    from training.methods.ensemble.pictures import PICTURE_PX, draw_error

    answers = scores.likeliest_answers(ENSEMBLE)
    confidences = scores.by_model[ENSEMBLE].max(axis=1)
    wrong_rows = [row for row, answer in enumerate(answers) if answer.said != answer.truth]
    wrong_rows.sort(key=lambda row: -confidences[row])
    mistakes = []
    for row in wrong_rows[:ERRORS_SHOWN]:
        example = examples[row]
        said = answers[row].said
        explained = predictor.recipe.labels[0] if said == NEGATIVE else said
        _, heat_maps = predictor.explain(example.image, [explained], (PICTURE_PX, PICTURE_PX))
        caption = f"{example.name} is labelled {example.label}; the model gives {said} {confidences[row]:.0%}"
        mistakes.append(draw_error(example, caption, heat_maps[0], folder))
    return mistakes
