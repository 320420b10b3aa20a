"""The method for tissue regions: one part that maps every class."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from coverslip.wording import listed
from training.methods.data import Dataset, Example
from training.methods.dense.magnification import MAGNIFICATION
from training.methods.interface import Method, Part, Plan, Problem, Reporter, Request, mixed_scales
from training.methods.regions.evaluation import MEAN_DICE, draw_mistakes, mean_dice, summarise
from training.methods.regions.naming import guess_classes
from training.methods.regions.recipes import Recipe, make_plan
from training.methods.regions.scoring import Confusion, score_map, sum_by_case
from training.methods.regions.strokes import AREA_KINDS, THIN_KINDS, drawn_classes, teaches
from training.methods.results import Evaluation, HeldOut
from training.methods.segmenter import Segmenter
from training.methods.subgroups import subgroup_metrics

if TYPE_CHECKING:
    from training.methods.regions.predictor import RegionPredictor


class RegionMapper(Part["RegionPredictor"]):
    name = "mapper"
    needs = AREA_KINDS | THIN_KINDS
    gate_metric = MEAN_DICE
    starting_threshold = Segmenter.starting_threshold
    classifies = True
    annotation_style = "paint"
    learns_further_classes = True
    needs_target = False

    def view(self, data: Dataset) -> Dataset:
        return data.without_call()

    def has_labels(self, example: Example) -> bool:
        return any(teaches(kind, name) for kind, name in example.tally)

    def problems(self, data: Dataset) -> list[Problem]:
        drawn = drawn_classes(data.train)
        slide_id = data.train[0].id if data.train else None
        if not drawn.intersection(data.targets):
            message = (
                f"Paint a few strokes of {listed(data.targets)} on a training slide. They need not reach a border."
            )
            return [Problem(message, "draw", slide_id)]
        if len(drawn) > 1:
            return mixed_scales(data)
        (only,) = drawn
        others = [name for name in data.classes if name != only]
        remedy = f"Also paint some {listed(others)}" if others else "Add a class for the other tissue and paint some"
        message = (
            f"Only {only} is drawn, so the model would take all tissue for {only}. {remedy}. "
            f"Or outline all {only} in one view, and mark that view as fully annotated."
        )
        return [Problem(message, "draw", slide_id), *mixed_scales(data)]

    def plan(self, data: Dataset, request: Request) -> Plan:
        return make_plan(data, request)

    def fit(self, data: Dataset, plan: Plan, folder: Path, report: Reporter) -> None:
        from training.methods.regions.trainer import fit

        fit(data, Recipe.of(plan.settings), folder, report)

    def load(self, plan: Plan, folder: Path) -> "RegionPredictor":
        from training.methods.regions.predictor import RegionPredictor

        return RegionPredictor(Recipe.of(plan.settings), plan.regions, folder)

    def gate_value(self, counts: NDArray[np.float64]) -> float | None:
        return mean_dice(counts)

    def evaluate(
        self, predictor: "RegionPredictor", data: Dataset, pictures: Path | None, report: Reporter
    ) -> Evaluation:
        scores = score_map(predictor, data, report)
        evaluation = summarise(scores.by_case, data)
        slides = [(example.id, (example, confusion)) for example, confusion in scores.by_slide.items()]
        subgroups = subgroup_metrics(data, slides, lambda chosen: summarise(sum_by_case(chosen), data).metrics)
        evaluation.subgroups.update(subgroups)
        if pictures:
            evaluation.mistakes.extend(draw_mistakes(scores.errors, predictor, data, pictures))
        return evaluation

    def held_out(self, predictor: "RegionPredictor", fold: Dataset, report: Reporter) -> HeldOut:
        scores = score_map(predictor, fold, report)
        guesses = {}
        for example in fold.validation:
            report(1.0)
            marks = [mark for mark in example.marks if mark.kind != "reviewed" and teaches(mark.kind, mark.name)]
            shapes = [mark.geometry for mark in marks]
            for mark, guess in zip(marks, guess_classes(predictor, example.image, shapes), strict=True):
                guesses[f"shape-{mark.id}"] = guess
        return HeldOut({case: confusion.tolist() for case, confusion in scores.by_case.items()}, guesses)

    def pooled(self, repeats: Sequence[Sequence[Any]], data: Dataset) -> Evaluation:
        by_case: dict[str, Confusion] = {}
        for record in chain.from_iterable(repeats):
            for case, confusion in record.items():
                by_case[case] = np.add(by_case.get(case, 0), confusion)
        return summarise(by_case, data)


METHOD = Method(
    "Tissue regions",
    (RegionMapper(),),
    libraries=("torch", "timm"),
    trains_network=True,
    options=(MAGNIFICATION,),
    presets=("quick", "standard"),
)
