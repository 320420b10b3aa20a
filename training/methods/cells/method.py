"""The method `cells`: one part that finds objects, tells their types, and draws them as they were marked."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from training.methods.cells.evaluation import GATE_METRIC, mean_f1, summarise
from training.methods.cells.marks import geometries_of
from training.methods.cells.mistakes import draw_mistakes
from training.methods.cells.planning import find_problems, make_plan
from training.methods.cells.recipes import RECIPES, Recipe
from training.methods.cells.scoring import SlideScore, score_slides
from training.methods.data import Dataset, Example
from training.methods.dense.magnification import MAGNIFICATION
from training.methods.interface import Method, Part, Plan, Problem, Reporter, Request
from training.methods.results import Evaluation, Guess, HeldOut, repeated
from training.methods.subgroups import subgroup_metrics

if TYPE_CHECKING:
    from training.methods.cells.predictor import CellPredictor


class CellFinder(Part["CellPredictor"]):
    name = "finder"
    needs = frozenset({"point", "box", "outline", "line", "reviewed"})
    gate_metric = GATE_METRIC
    starting_threshold = 1e-12  # of the area: one object makes a slide positive
    classifies = True
    annotation_style = "count"
    learns_further_classes = True
    needs_target = False

    def view(self, data: Dataset) -> Dataset:
        return data.without_call()

    def gate_value(self, counts: NDArray[np.float64]) -> float | None:
        return mean_f1(counts)

    def problems(self, data: Dataset) -> list[Problem]:
        return find_problems(data)

    def plan(self, data: Dataset, request: Request) -> Plan:
        return make_plan(data, request)

    def fit(self, data: Dataset, plan: Plan, folder: Path, report: Reporter) -> None:
        from training.methods.cells.trainer import fit

        fit(data, Recipe.of(plan.settings), folder, report)

    def load(self, plan: Plan, folder: Path) -> "CellPredictor":
        from training.methods.cells.predictor import CellPredictor

        return CellPredictor(Recipe.of(plan.settings), folder)

    def evaluate(
        self, predictor: "CellPredictor", data: Dataset, pictures: Path | None, report: Reporter
    ) -> Evaluation:
        scores = score_slides(predictor, data, report)
        evaluation = summarise(scores, data.targets)
        slides = zip([example.id for example in data.validation], scores, strict=True)
        subgroups = subgroup_metrics(data, slides, lambda chosen: summarise(chosen, data.targets).metrics)
        evaluation.subgroups.update(subgroups)
        if pictures:
            errors = list(chain.from_iterable(score.errors for score in scores))
            evaluation.mistakes.extend(draw_mistakes(errors, pictures))
        return evaluation

    def held_out(self, predictor: "CellPredictor", fold: Dataset, report: Reporter) -> HeldOut:
        records = [asdict(replace(score, errors=[])) for score in score_slides(predictor, fold, report)]
        guesses = {}
        for example in fold.validation:
            guesses.update(_guess_marked_shapes(predictor, example, fold))
        return HeldOut(records, guesses)

    def pooled(self, repeats: Sequence[Sequence[Any]], data: Dataset) -> Evaluation:
        scores = []
        for fold in chain.from_iterable(repeats):
            scores += [SlideScore(**record) for record in fold]
        return repeated(summarise(scores, data.targets), len(repeats))


def _guess_marked_shapes(predictor: "CellPredictor", example: Example, data: Dataset) -> dict[str, Guess]:
    marks = [mark for mark in example.marks if mark.name in data.targets or mark.tied]
    names = predictor.recipe.names
    guesses = {}
    for mark, chances in zip(marks, predictor.chances(example.image, geometries_of(marks)), strict=True):
        scores = dict(zip(names, chances.round(4).tolist(), strict=True))
        guesses[f"shape-{mark.id}"] = Guess(names[chances.argmax()], scores)
    return guesses


METHOD = Method(
    "Cell finder",
    (CellFinder(),),
    libraries=("torch", "timm", "segmentation-models-pytorch"),
    trains_network=True,
    options=(MAGNIFICATION,),
    presets=tuple(RECIPES),
)
