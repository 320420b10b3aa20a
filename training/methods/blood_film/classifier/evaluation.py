"""The classifier's metrics and tables, on validation objects and in a cross-validation."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from training.methods.arrays import Features
from training.methods.blood_film.classifier import measures
from training.methods.blood_film.classifier.labels import LabelledObjects, measure_labelled_objects
from training.methods.blood_film.classifier.mistakes import draw_mistakes
from training.methods.blood_film.importances import importance_tables
from training.methods.confusion import Answer, accuracy_metrics, confusion_table, merged
from training.methods.data import Dataset
from training.methods.interface import Reporter
from training.methods.results import Evaluation, Guess, HeldOut, Table, repeated
from training.methods.subgroups import subgroup_metrics

if TYPE_CHECKING:
    from training.methods.blood_film.classifier.predictor import StagePredictor

BEST_FEATURES = 11


def evaluate(predictor: "StagePredictor", data: Dataset, pictures: Path | None, report: Reporter) -> Evaluation:
    objects = measure_labelled_objects(data.validation, data, predictor.recipe, report)
    guesses = _guess_classes(predictor, objects)
    answers = _answers(objects, guesses)
    evaluation = _summarise(answers, data)
    by_slide = zip([example.id for example in objects.examples], answers, strict=True)
    evaluation.subgroups.update(subgroup_metrics(data, by_slide, lambda chosen: _summarise(chosen, data).metrics))
    if pictures and data.for_report:
        evaluation.mistakes.extend(draw_mistakes(objects, guesses, pictures))
    return evaluation


def score_fold(predictor: "StagePredictor", fold: Dataset, report: Reporter) -> HeldOut:
    """The record of one fold for `pool_folds`, and the guess for each held-out shape."""
    held_out = measure_labelled_objects(fold.validation, fold, predictor.recipe, report)
    guesses = _guess_classes(predictor, held_out)
    ablations = {}
    if predictor.recipe.published and held_out.labels:
        train = measure_labelled_objects(fold.train, fold, predictor.recipe, report)
        ablations = _run_ablations(predictor, train, held_out, fold)
    record = {"answers": _answers(held_out, guesses), "importances": predictor.importances(), "variants": ablations}
    return HeldOut(record, {f"shape-{mark.id}": guess for mark, guess in zip(held_out.marks, guesses, strict=True)})


def pool_folds(repeats: Sequence[Sequence[Any]], data: Dataset) -> Evaluation:
    answers = []
    importances = []
    ablations = defaultdict[str, list[list[int]]](list)
    for fold in chain.from_iterable(repeats):
        answers += [Answer(*answer) for answer in fold["answers"]]
        importances.append(fold["importances"])
        for name, counts in fold["variants"].items():
            ablations[name].append(counts)
    evaluation = _summarise(answers, data)
    evaluation.tables.extend(importance_tables("stage", importances))
    if ablations:
        evaluation.tables.append(_ablation_table(ablations))
    return repeated(evaluation, len(repeats))


def _guess_classes(predictor: "StagePredictor", objects: LabelledObjects) -> list[Guess]:
    if not objects.labels:
        return []
    classes = predictor.recipe.classes
    guesses = []
    for probabilities in predictor.probabilities(objects.features):
        scores = dict(zip(classes, probabilities.round(4).tolist(), strict=True))
        guesses.append(Guess(classes[probabilities.argmax()], scores))
    return guesses


def _answers(objects: LabelledObjects, guesses: Sequence[Guess]) -> list[Answer]:
    """The truth is the class that people gave, so that forests with more or fewer classes are measured alike."""
    rows = zip(objects.cases, objects.marks, guesses, strict=True)
    return [Answer(case, str(mark.name), guess.answer) for case, mark, guess in rows]


def _summarise(answers: Sequence[Answer], data: Dataset) -> Evaluation:
    evaluation = Evaluation(accuracy_metrics(answers, "objects"))
    if not answers:
        return evaluation
    note = "Held-out objects."
    evaluation.tables.append(confusion_table(answers, data.classes, "Which class was taken for which", note))
    merged_answers = merged(answers, data.groups)
    if merged_answers != answers:
        merged_classes = [data.groups.get(name, name) for name in data.classes]
        evaluation.metrics.extend(accuracy_metrics(merged_answers, "objects", "_merged", ", stages merged"))
        evaluation.tables.append(confusion_table(merged_answers, merged_classes, "The same with stages merged", note))
    return evaluation


def _run_ablations(
    predictor: "StagePredictor", train: LabelledObjects, held_out: LabelledObjects, data: Dataset
) -> dict[str, list[int]]:
    """The paper's forests with fewer features or classes. For each: held-out objects right, and their number."""
    from training.methods.forests import Forest

    def select(
        objects: LabelledObjects, columns: list[int], classes: Sequence[str]
    ) -> tuple[Features, NDArray[np.intp]]:
        rows = np.isin(objects.labels, classes)
        y = np.array([data.classes.index(label) for label in objects.labels])
        return objects.features[rows][:, columns], y[rows]

    def run(columns: list[int], classes: Sequence[str]) -> list[int]:
        train_x, train_y = select(train, columns, classes)
        held_out_x, held_out_y = select(held_out, columns, classes)
        forest = Forest.fit(train_x, train_y, trees=predictor.recipe.trees, seed=predictor.recipe.seed)
        predicted = forest.classes[forest.probabilities(held_out_x).argmax(axis=1)]
        return [int((predicted == held_out_y).sum()), len(held_out_y)]

    results = {}
    for channel in measures.CHANNELS:
        results[f"The {channel} channel alone"] = run(measures.channel_columns(channel), data.classes)
    best_columns = np.argsort(-predictor.forest.importances)[:BEST_FEATURES].tolist()
    results[f"The {BEST_FEATURES} most important features"] = run(best_columns, data.classes)
    if not set(train.labels) <= set(data.targets):
        all_columns = list(range(len(measures.NAMES)))
        results["Parasites only, without the other classes"] = run(all_columns, data.targets)
    return results


def _ablation_table(counts_by_ablation: Mapping[str, Sequence[Sequence[int]]]) -> Table:
    rows = []
    for name, counts in counts_by_ablation.items():
        right, total = np.sum(counts, axis=0)
        accuracy = f"{right / total:.2f}" if total else "undefined"
        rows.append([name, f"{right:,} of {total:,}", accuracy])
    note = "The paper's other analyses, on the same folds."
    return Table("With fewer features or classes", note, ["Forest", "Right", "Accuracy"], rows)
