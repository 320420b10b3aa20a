"""The focal-stack method: one part that finds, counts and names fungi."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any

from coverslip.wording import counted, listed
from training.methods.data import NEGATIVE, Dataset, Example
from training.methods.focal_stack.card import ClassNames, write_card
from training.methods.focal_stack.evaluation import draw_mistakes, summarise_scores, typical_objects_table
from training.methods.focal_stack.predictor import (
    CounterPredictor,
    ForestPredictor,
    NetworkPredictor,
    SuggestionPredictor,
)
from training.methods.focal_stack.recipes import (
    BASELINE,
    BY_PLANE,
    EFFORT,
    FORESTS,
    SUGGESTIONS,
    choose_kind,
    count_marked_targets,
    plan_suggestions,
    plan_training,
)
from training.methods.focal_stack.scoring import SlideScore, score_slide
from training.methods.focal_stack.sizes import measure_cell
from training.methods.interface import CellSize, Method, Part, Plan, Problem, Reporter, Request, mixed_scales
from training.methods.progress import stepping
from training.methods.results import Evaluation, Guess, HeldOut, repeated
from training.methods.subgroups import subgroup_metrics

MIN_MARKS = 3


class FungusCounter(Part[CounterPredictor]):
    name = "counter"
    needs = frozenset({"point", "outline", "box", "line", "reviewed"})
    gate_metric = "f1"
    starting_threshold = 1e-12  # of the area: one fungus makes a slide positive
    classifies = True
    counts_whole_field = True
    folds = None

    def has_labels(self, example: Example) -> bool:
        return example.label == NEGATIVE or bool(example.tally)

    def problems(self, data: Dataset) -> list[Problem]:
        marked = count_marked_targets(data)
        if (data.train or data.validation) and marked < MIN_MARKS:
            message = (
                f"The training slides have {counted(marked, 'marked object')} of {listed(data.targets)}, and it takes "
                f"at least {MIN_MARKS}. Accept some suggestions, or mark them with points or outlines."
            )
            return [Problem(message, "draw", data.train[0].id if data.train else None)]
        return mixed_scales(data)

    def plan(self, data: Dataset, request: Request) -> Plan:
        if not data.train:
            return plan_suggestions()
        kind = choose_kind(request)
        effort = EFFORT[request.preset] if kind == FORESTS else {}
        return plan_training(data, request, kind, effort)

    def fit(self, data: Dataset, plan: Plan, folder: Path, report: Reporter) -> None:
        from training.methods.focal_stack.trainer import fit_forests, fit_networks

        settings = dict(plan.settings)
        kind = settings.pop("kind")
        if kind == SUGGESTIONS:
            write_card(folder, ClassNames.from_labels(data, set()))
        elif kind == FORESTS:
            fit_forests(data, plan.mpp, folder, report, **settings)
        else:
            fit_networks(data, plan.mpp, folder, report, by_plane=kind == BY_PLANE, **settings)

    def load(self, plan: Plan, folder: Path) -> CounterPredictor:
        kind = plan.settings["kind"]
        if kind == SUGGESTIONS:
            return SuggestionPredictor(folder)
        if kind == FORESTS:
            return ForestPredictor(folder)
        return NetworkPredictor(folder)

    def evaluate(
        self, predictor: CounterPredictor, data: Dataset, pictures: Path | None, report: Reporter
    ) -> Evaluation:
        scores = [score_slide(predictor, example, data) for example in stepping(data.validation, report)]
        evaluation = summarise_scores(scores, data)
        slides = [(score.id, score) for score in scores]
        subgroups = subgroup_metrics(data, slides, lambda chosen: summarise_scores(chosen, data).metrics)
        evaluation.subgroups.update(subgroups)
        if pictures:
            evaluation.mistakes.extend(draw_mistakes(scores, data, predictor, pictures))
        return evaluation

    def describe(self, predictor: CounterPredictor, pictures: Path) -> Evaluation:
        if not predictor.card.get("types"):
            return Evaluation([])
        return Evaluation([], [typical_objects_table(predictor.card)])

    def held_out(self, predictor: CounterPredictor, fold: Dataset, report: Reporter) -> HeldOut:
        records = []
        guesses: dict[str, Guess] = {}
        for example in stepping(fold.validation, report):
            records.append(asdict(score_slide(predictor, example, fold, guesses)))
        return HeldOut(records, guesses)

    def pooled(self, repeats: Sequence[Sequence[Any]], data: Dataset) -> Evaluation:
        scores = []
        for fold in chain.from_iterable(repeats):
            scores += [SlideScore.from_json(record) for record in fold]
        return repeated(summarise_scores(scores, data), len(repeats))


METHOD = Method(
    "Focal-stack counter",
    (FungusCounter(),),
    libraries=("scikit-learn", "opencv-python-headless"),
    cell_size=CellSize("fungus", measure_cell),
    starts_untrained=True,
    options=(BASELINE,),
)
