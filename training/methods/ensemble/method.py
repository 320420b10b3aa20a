"""An ensemble of networks that labels whole images."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from coverslip.wording import listed
from training.methods.data import NEGATIVE, Dataset, Example
from training.methods.ensemble.evaluation import ENSEMBLE, Sheet, report_on
from training.methods.ensemble.recipes import (
    AUGMENTATIONS,
    EXAMPLES_FILE,
    LONGEST_PX,
    MOST_SHRINK,
    UNSWAYED_FILE,
    Recipe,
    labels_in,
    make_plan,
    short_name,
    too_coarse,
    too_large,
)
from training.methods.ensemble.roc_area import mean_area
from training.methods.interface import Method, Option, Part, Plan, Problem, Reporter, Request
from training.methods.progress import stage, stepping
from training.methods.results import Evaluation, Guess, HeldOut, Mistake
from training.methods.shortcuts import shortcut_warnings

if TYPE_CHECKING:
    from training.methods.ensemble.predictor import Ensemble

ERRORS_SHOWN = 8


class ImageClassifier(Part["Ensemble"]):
    name = "classifier"
    needs = frozenset({"label"})
    gate_metric = "auc"
    about_slides = {EXAMPLES_FILE: [], UNSWAYED_FILE: {}}

    def gate_value(self, counts: NDArray[np.float64]) -> float | None:
        return mean_area(counts)

    def problems(self, data: Dataset) -> list[Problem]:
        problems, labels = [], labels_in(data)
        if len(labels) < 2:
            missing = " or ".join(answer for answer in data.answers if answer not in labels)
            message = (
                f"All training images are labelled {labels[0]}, so the model has nothing to tell them from. Label some "
                f"as {missing}, outside the validation and test cases."
                if labels
                else f"No training image has a label. Label some as {' and some as '.join(data.answers[:2])}."
            )
            problems.append(Problem(message, "label"))
        if large := too_large([*data.train, *data.validation]):
            message = (
                f"This method is for camera images up to {LONGEST_PX * MOST_SHRINK:,} px wide; single cells "
                f"would vanish from {listed(each.name for each in large)}. Withdraw the label, and import single "
                "fields instead."
            )
            problems.append(Problem(message, "label", large[0].id))
        if coarse := too_coarse(data.train):
            message = (
                f"The pixels of {listed(each.name for each in coarse)} are far larger than those of the other images, "
                "as from another objective. Correct the pixel size, or withdraw the label."
            )
            problems.append(Problem(message, "label", coarse[0].id))
        return problems

    def plan(self, data: Dataset, request: Request) -> Plan:
        return make_plan(data, request)

    def is_tuned_on_validation(self, plan: Plan) -> bool:
        return Recipe.of(plan.settings).epochs > 0

    def prepare(self, plan: Plan) -> None:
        from training.methods.ensemble.trainer import check_members

        check_members(Recipe.of(plan.settings))

    def fit_piece(self, data: Dataset, plan: Plan, piece: str, folder: Path, report: Reporter) -> None:
        from training.methods.ensemble.trainer import fit_member

        fit_member(data, Recipe.of(plan.settings), piece, folder, report)

    def fit(self, data: Dataset, plan: Plan, folder: Path, report: Reporter) -> None:
        self.prepare(plan)
        for done, member in enumerate(plan.pieces):
            self.fit_piece(data, plan, member, folder, stage(report, done / len(plan.pieces), 1 / len(plan.pieces)))

    def load(self, plan: Plan, folder: Path) -> "Ensemble":
        from training.methods.ensemble.predictor import Ensemble

        return Ensemble(Recipe.of(plan.settings), folder)

    def evaluate(self, predictor: "Ensemble", data: Dataset, pictures: Path | None, report: Reporter) -> Evaluation:
        validated = {each.id for each in data.validation}
        sheet = _sheet([_record(predictor, data.validation, data, report)], data)
        apart = [each for each in data.calibration if each.id not in validated and each.label not in ("", NEGATIVE)]
        earlier = None
        if apart and sheet.screens:
            earlier = _sheet([_record(predictor, apart, data, report)], data).scored(ENSEMBLE).scores
        evaluation = report_on([sheet], data, earlier)
        evaluation.mistakes.extend(_errors(predictor, sheet, data.validation, pictures) if pictures else ())
        return evaluation

    def describe(self, predictor: "Ensemble", pictures: Path) -> Evaluation:
        from training.methods.ensemble.pictures import shown_examples

        return Evaluation([], mistakes=shown_examples(predictor.folder / predictor.recipe.members[-1], pictures))

    def held_out(self, predictor: "Ensemble", fold: Dataset, report: Reporter) -> HeldOut:
        record, guesses = _record(predictor, fold.validation, fold, report), {}
        for example, row in zip(fold.validation, np.mean(record["probabilities"], axis=1), strict=True):
            scores = dict(zip(fold.answers, row.tolist(), strict=True))
            guesses[f"slide-{example.id}"] = Guess(max(scores, key=scores.__getitem__), scores)
        return HeldOut(record, guesses)

    def pooled(self, repeats: Sequence[Sequence[Any]], data: Dataset) -> Evaluation:
        evaluation = report_on([_sheet(records, data) for records in repeats], data)
        evaluation.caveats.extend(shortcut_warnings(data.train))
        return evaluation


def _record(ensemble: "Ensemble", examples: Sequence[Example], data: Dataset, report: Reporter) -> dict[str, Any]:
    places = [data.answers.index(label) for label in ensemble.recipe.labels]
    probabilities = np.zeros((len(examples), len(ensemble.members), len(data.answers)))
    for row, example in zip(probabilities, stepping(examples, report), strict=True):
        row[:, places] = ensemble.probabilities(example.image)
    return {
        "members": ensemble.recipe.members,
        "cases": [each.case for each in examples],
        "labels": [each.label for each in examples],
        "probabilities": probabilities.tolist(),
    }


def _sheet(records: Sequence[dict[str, Any]], data: Dataset) -> Sheet:
    """Of one validation set, or of the folds of one repeat. Under a time limit, folds may differ in members."""
    members = [member for member in records[0]["members"] if all(member in each["members"] for each in records)]
    names = list(map(short_name, members))
    probabilities = [np.array(each["probabilities"])[:, list(map(each["members"].index, members))] for each in records]
    return Sheet(
        names if len(set(names)) == len(names) else members,
        list(data.answers),
        [case for each in records for case in each["cases"]],
        [label for each in records for label in each["labels"]],
        np.concatenate(probabilities),
        [fold for fold, each in enumerate(records) for _ in each["cases"]] if len(records) > 1 else (),
    )


def _errors(ensemble: "Ensemble", sheet: Sheet, examples: Sequence[Example], folder: Path) -> list[Mistake]:
    from training.methods.ensemble.pictures import PICTURE_PX, picture_of_error

    scores, errors = sheet.probabilities.mean(axis=1), []
    wrong = [at for at, each in enumerate(examples) if sheet.answers[scores[at].argmax()] != each.label]
    for at in sorted(wrong, key=lambda at: -scores[at].max())[:ERRORS_SHOWN]:
        example, said = examples[at], sheet.answers[scores[at].argmax()]
        shown = said if said != NEGATIVE else ensemble.recipe.labels[0]
        heat = ensemble.explain(example.image, [shown], (PICTURE_PX, PICTURE_PX))[1][0]
        caption = f"{example.name} is labelled {example.label}; the model gives {said} {scores[at].max():.0%}"
        errors.append(picture_of_error(example, caption, heat, folder))
    return errors


OPTIONS = (
    Option(
        "augmentation",
        "Synthetic examples",
        "Fungi are moved into negative training images, and look-alikes within them.",
        AUGMENTATIONS,
    ),
    Option("members", "Networks", "Names of timm models with commas between, such as resnet18.a1_in1k."),
)
METHOD = Method("Ensemble", (ImageClassifier(),), libraries=("torch", "timm"), trains_network=True, options=OPTIONS)
