"""An ensemble of networks that labels whole images."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from coverslip.wording import listed
from training.methods.data import NEGATIVE, Dataset
from training.methods.dense.magnification import AUTOMATIC, MAGNIFICATION
from training.methods.ensemble.auc import mean_area
from training.methods.ensemble.evaluation import evaluate, evaluate_scores
from training.methods.ensemble.planning import make_plan, too_coarse, too_large
from training.methods.ensemble.recipes import (
    AUGMENTATIONS,
    EXAMPLES_FILE,
    LONGEST_PX,
    MOST_SHRINK,
    OUT_OF_FOLD_FILE,
    Recipe,
    training_labels,
)
from training.methods.ensemble.scores import HeldOutScores, score_examples
from training.methods.interface import Method, Option, Part, Plan, Problem, Reporter, Request, mixed_scales
from training.methods.progress import stage
from training.methods.results import Evaluation, Guess, HeldOut
from training.methods.shortcuts import shortcut_warnings

if TYPE_CHECKING:
    from training.methods.ensemble.predictor import EnsemblePredictor


class ImageClassifier(Part["EnsemblePredictor"]):
    name = "classifier"
    needs = frozenset({"label"})
    gate_metric = "auc"
    about_slides = {EXAMPLES_FILE: [], OUT_OF_FOLD_FILE: {}}

    def gate_value(self, counts: NDArray[np.float64]) -> float | None:
        return mean_area(counts)

    def problems(self, data: Dataset) -> list[Problem]:
        return [*_label_problems(data), *_scale_problems(data)]

    def plan(self, data: Dataset, request: Request) -> Plan:
        return make_plan(data, request)

    def is_tuned_on_validation(self, plan: Plan) -> bool:
        return Recipe.of(plan.settings).fine_tunes

    def prepare(self, plan: Plan) -> None:
        from training.methods.ensemble.trainer import check_members

        check_members(Recipe.of(plan.settings))

    def fit_piece(self, data: Dataset, plan: Plan, piece: str, folder: Path, report: Reporter) -> None:
        from training.methods.ensemble.trainer import fit_member

        fit_member(data, Recipe.of(plan.settings), piece, folder, report)

    def fit(self, data: Dataset, plan: Plan, folder: Path, report: Reporter) -> None:
        self.prepare(plan)
        for done, member in enumerate(plan.pieces):
            member_report = stage(report, done / len(plan.pieces), 1 / len(plan.pieces))
            self.fit_piece(data, plan, member, folder, member_report)

    def load(self, plan: Plan, folder: Path) -> "EnsemblePredictor":
        from training.methods.ensemble.predictor import EnsemblePredictor

        return EnsemblePredictor(Recipe.of(plan.settings), folder)

    def evaluate(
        self, predictor: "EnsemblePredictor", data: Dataset, pictures: Path | None, report: Reporter
    ) -> Evaluation:
        return evaluate(predictor, data, pictures, report)

    def describe(self, predictor: "EnsemblePredictor", pictures: Path) -> Evaluation:
        from training.methods.ensemble.pictures import shown_examples

        last_member_folder = predictor.folder / predictor.recipe.members[-1]
        return Evaluation([], mistakes=shown_examples(last_member_folder, pictures))

    def held_out(self, predictor: "EnsemblePredictor", fold: Dataset, report: Reporter) -> HeldOut:
        record = score_examples(predictor, fold.validation, fold, report)
        mean_probabilities = np.mean(record["probabilities"], axis=1)
        guesses = {}
        for example, row in zip(fold.validation, mean_probabilities, strict=True):
            scores = dict(zip(fold.answers, row.tolist(), strict=True))
            likeliest = max(scores, key=scores.__getitem__)
            guesses[f"slide-{example.id}"] = Guess(likeliest, scores)
        return HeldOut(record, guesses)

    def pooled(self, repeats: Sequence[Sequence[Any]], data: Dataset) -> Evaluation:
        scores = [HeldOutScores.from_records(records, data.answers) for records in repeats]
        evaluation = evaluate_scores(scores, data)
        evaluation.caveats.extend(shortcut_warnings(data.train))
        return evaluation


def _label_problems(data: Dataset) -> list[Problem]:
    labels = training_labels(data)
    if len(labels) >= 2:
        return []
    if labels:
        missing = " or ".join(answer for answer in data.answers if answer not in labels)
        message = (
            f"All training images are labelled {labels[0]}, so the model has nothing to tell them from. Label some "
            f"as {missing}, outside the validation and test cases."
        )
    else:
        message = f"No training image has a label. Label some as {' and some as '.join(data.answers[:2])}."
    return [Problem(message, "label")]


def _scale_problems(data: Dataset) -> list[Problem]:
    problems = []
    large = too_large([*data.train, *data.validation])
    if large and NEGATIVE not in data.answers:
        problems += mixed_scales(data)
    elif large:
        names = listed(example.name for example in large)
        message = (
            f"Screening is for camera images up to {LONGEST_PX * MOST_SHRINK:,} px wide; single cells "
            f"would vanish from {names}. Withdraw the label, and import single fields instead."
        )
        problems.append(Problem(message, "label", large[0].id))
    if coarse := too_coarse(data.train):
        names = listed(example.name for example in coarse)
        message = (
            f"The pixels of {names} are far larger than those of the other images, "
            "as from another objective. Correct the pixel size, or withdraw the label."
        )
        problems.append(Problem(message, "label", coarse[0].id))
    return problems


OPTIONS = (
    Option(
        "augmentation",
        "Synthetic examples",
        "What is found in positive training images is moved into negative ones, and look-alikes within them.",
        AUGMENTATIONS,
        for_screening=True,
    ),
    replace(
        MAGNIFICATION,
        title="Magnification of whole slides",
        note="The objective with which you would tell the classes apart. Single images are judged as a whole.",
        choices=dict(MAGNIFICATION.choices) | {AUTOMATIC: "The usual 5×"},
        prominent=False,
    ),
    Option("members", "Networks", "Names of timm models with commas between, such as resnet18.a1_in1k."),
)
METHOD = Method("Ensemble", (ImageClassifier(),), libraries=("torch", "timm"), trains_network=True, options=OPTIONS)
