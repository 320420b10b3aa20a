"""The part that tells life stages, white cells and debris apart."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from coverslip.wording import listed
from training.methods.blood_film.classifier import evaluation
from training.methods.blood_film.classifier.labels import OBJECT_KINDS, count_classes, measure_labelled_objects
from training.methods.blood_film.importances import importance_tables
from training.methods.blood_film.recipes import StageRecipe, plan_classifier
from training.methods.confusion import balanced_accuracy
from training.methods.data import Dataset, Example
from training.methods.interface import Part, Plan, Problem, Reporter, Request
from training.methods.results import Evaluation, HeldOut

if TYPE_CHECKING:
    from training.methods.blood_film.classifier.predictor import StagePredictor


class StageClassifier(Part["StagePredictor"]):
    name = "classifier"
    needs = OBJECT_KINDS
    gate_metric = "balanced_accuracy"
    starting_threshold = 1e-12
    finds = False
    classifies = True
    folds = None

    def has_labels(self, example: Example) -> bool:
        return any(kind in self.needs and name for kind, name in example.tally)

    def view(self, data: Dataset) -> Dataset:
        """Once stages are labelled, the fields that have only the provisional class are left out."""
        if data.provisional in count_classes(data):
            return data

        def has_final_class(example: Example) -> bool:
            return any(kind in self.needs and name not in (None, data.provisional) for kind, name in example.tally)

        train = list(filter(has_final_class, data.train))
        validation = list(filter(has_final_class, data.validation))
        return replace(data, train=train, validation=validation)

    def gate_value(self, counts: NDArray[np.float64]) -> float | None:
        return balanced_accuracy(counts)

    def problems(self, data: Dataset) -> list[Problem]:
        classes = count_classes(data)
        if len(classes) > 1 and classes.keys() & set(data.targets):
            return []
        so_far = f"So far the training objects are only {listed(classes)}. " if classes else ""
        message = f"{so_far}Stages can be learnt once objects of two classes are labelled, one of them a target."
        return [Problem(message, "label", data.train[0].id if data.train else None)]

    def plan(self, data: Dataset, request: Request) -> Plan:
        return plan_classifier(data, request, count_classes(data))

    def fit(self, data: Dataset, plan: Plan, folder: Path, report: Reporter) -> None:
        from training.methods.blood_film.classifier.trainer import fit_stage_forest

        recipe = StageRecipe(**plan.settings)
        objects = measure_labelled_objects(data.train, data, recipe, report)
        report(0.9, "Growing the stage forest")
        fit_stage_forest(objects, recipe).save(folder)

    def load(self, plan: Plan, folder: Path) -> "StagePredictor":
        from training.methods.blood_film.classifier.predictor import StagePredictor

        return StagePredictor.load(StageRecipe(**plan.settings), folder)

    def evaluate(
        self, predictor: "StagePredictor", data: Dataset, pictures: Path | None, report: Reporter
    ) -> Evaluation:
        return evaluation.evaluate(predictor, data, pictures, report)

    def describe(self, predictor: "StagePredictor", pictures: Path) -> Evaluation:
        return Evaluation([], importance_tables("stage", [predictor.importances()]))

    def held_out(self, predictor: "StagePredictor", fold: Dataset, report: Reporter) -> HeldOut:
        return evaluation.score_fold(predictor, fold, report)

    def pooled(self, repeats: Sequence[Sequence[Any]], data: Dataset) -> Evaluation:
        return evaluation.pool_folds(repeats, data)
