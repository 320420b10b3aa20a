import statistics
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from coverslip.wording import counted, listed
from training.methods.data import NEGATIVE, Dataset, Example
from training.methods.focal_stack import evaluation as reports
from training.methods.focal_stack.predictor import Counter, Names, write_card
from training.methods.focal_stack.published import TYPE_VALUES
from training.methods.focal_stack.scoring import Score, score_slide
from training.methods.focal_stack.sizes import measure_cell
from training.methods.interface import (
    CellSize,
    Method,
    Option,
    Part,
    Plan,
    Problem,
    Reporter,
    Request,
    mixed_scales,
)
from training.methods.progress import stepping
from training.methods.results import Evaluation, Guess, HeldOut, repeated
from training.methods.truth import counts_as_negative

SUGGESTIONS, FORESTS, TWO_STAGES, BY_PLANE = "suggestions", "forests", "two-stages", "plane-by-plane"
EFFORT = {"quick": {"trees": 40, "rows": 4000}, "standard": {"trees": 160, "rows": 20_000}}
SECONDS = {"quick": 2, "standard": 15, "paper": 5}
SECONDS_PER_MEGAPIXEL, LARGEST_MEGAPIXELS = 0.3, 100
LEAST_MARKS = 3
ONLY_YEASTS = (
    "The published filter passes only budding yeasts and chains of two or three cells, so it may count none of these "
    "targets. The standard preset learns any compact form."
)
BASELINE = Option(
    "baseline",
    "Baseline",
    "The simpler method that the paper compares itself with, in place of the preset's.",
    {BY_PLANE: "One network judges each plane, and any plane can say fungus"},
)


def _marked(examples: Sequence[Example], data: Dataset) -> int:
    return sum(count for each in examples for (_, name), count in each.tally.items() if name in data.targets)


class FungusCounter(Part[Counter]):
    name = "counter"
    needs = frozenset({"point", "outline", "box", "line", "reviewed"})
    gate_metric = "f1"
    starting_threshold = 1e-12  # of the area: one fungus makes a slide positive
    classifies = True
    folds = None

    def has_labels(self, example: Example) -> bool:
        return example.label == NEGATIVE or bool(example.tally)

    def problems(self, data: Dataset) -> list[Problem]:
        if (data.train or data.validation) and (marked := _marked(data.train, data)) < LEAST_MARKS:
            message = (
                f"The training slides have {counted(marked, 'marked object')} of {listed(data.targets)}, and it takes "
                f"at least {LEAST_MARKS}. Accept some suggestions, or mark them with points or outlines."
            )
            return [Problem(message, "draw", data.train[0].id if data.train else None)]
        return mixed_scales(data)

    def plan(self, data: Dataset, request: Request) -> Plan:
        if not data.train:
            summary = "No labels yet: it suggests compact objects that stand out, for you to accept or reject."
            return Plan(summary, 1, settings={"kind": SUGGESTIONS})
        kind = request.options.get(BASELINE.key) or (TWO_STAGES if request.preset == "paper" else FORESTS)
        how = {
            FORESTS: "It learns their sizes, how to split touching cells, and what to leave out.",
            TWO_STAGES: "The published filter, ANN-1 and ANN-2, with the pixel limits scaled to their size.",
            BY_PLANE: "The published baseline: one network judges each plane alone.",
        }[kind]
        scales = [each.image.mpp for each in (*data.train, *data.validation)]
        mpp = statistics.median_low(each.image.mpp or 0 for each in data.train) if all(scales) else None
        pixels = sum(min(LARGEST_MEGAPIXELS, each.image.width * each.image.height / 1e6) for each in data.train)
        return Plan(
            f"{counted(_marked(data.train, data), 'marked object')} on {counted(len(data.train), 'field')}. {how}",
            SECONDS[request.preset] + SECONDS_PER_MEGAPIXEL * pixels,
            mpp,
            {"kind": kind, "seed": request.seed, **(EFFORT[request.preset] if kind == FORESTS else {})},
            caveats=[
                *_caveats(data),
                *([] if kind == FORESTS or set(data.targets) & set(TYPE_VALUES) else [ONLY_YEASTS]),
            ],
        )

    def fit(self, data: Dataset, plan: Plan, folder: Path, report: Reporter) -> None:
        from training.methods.focal_stack import network, trainer

        kind, settings = plan.settings["kind"], {key: each for key, each in plan.settings.items() if key != "kind"}
        if kind == SUGGESTIONS:
            write_card(folder, Names.of(data, set()))
        elif kind == FORESTS:
            trainer.fit(data, plan.mpp, folder, report, **settings)
        else:
            network.fit(data, plan.mpp, folder, report, by_plane=kind == BY_PLANE, **settings)

    def load(self, plan: Plan, folder: Path) -> Counter:
        from training.methods.focal_stack.learnt import LearntCounter, Suggester
        from training.methods.focal_stack.network import NetworkCounter

        kind = plan.settings["kind"]
        return (Suggester if kind == SUGGESTIONS else LearntCounter if kind == FORESTS else NetworkCounter)(folder)

    def evaluate(self, predictor: Counter, data: Dataset, pictures: Path | None, report: Reporter) -> Evaluation:
        scores = _scores(predictor, data, report)
        evaluation = reports.summarise(scores, data)
        if pictures:
            evaluation.mistakes.extend(reports.mistakes(scores, data, predictor.cell_px, pictures))
        return evaluation

    def describe(self, predictor: Counter, pictures: Path) -> Evaluation:
        return Evaluation([], [reports.what_it_learnt(predictor.card)] if predictor.card.get("types") else [])

    def held_out(self, predictor: Counter, fold: Dataset, report: Reporter) -> HeldOut:
        guesses: dict[str, Guess] = {}
        return HeldOut([asdict(each) for each in _scores(predictor, fold, report, guesses)], guesses)

    def pooled(self, repeats: Sequence[Sequence[Any]], data: Dataset) -> Evaluation:
        scores = [Score(**each) for folds in repeats for fold in folds for each in fold]
        return repeated(reports.summarise(scores, data), len(repeats))


def _scores(counter: Counter, data: Dataset, report: Reporter, guesses: dict[str, Guess] | None = None) -> list[Score]:
    return [score_slide(counter, example, data, guesses) for example in stepping(data.validation, report)]


def _caveats(data: Dataset) -> list[str]:
    if any(
        counts_as_negative(each, data.targets) or any(name not in data.targets for _, name in each.tally)
        for each in data.train
    ):
        return []
    return [
        "Only targets are marked, so it cannot learn what an impurity looks like, and will count any of their size "
        "and contrast. Reject some findings, or mark a field as reviewed once all its targets are marked "
        "(import-annotations --complete)."
    ]


METHOD = Method(
    "Focal-stack counter",
    (FungusCounter(),),
    libraries=("scikit-learn", "opencv-python-headless"),
    cell_size=CellSize("fungus", measure_cell),
    starts_untrained=True,
    options=(BASELINE,),
)
