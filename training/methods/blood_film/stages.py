"""The part that tells life stages, white cells and debris apart."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from coverslip.errors import CoverslipError
from coverslip.wording import counted, duration, listed
from training.methods.arrays import Features
from training.methods.blood_film import measures
from training.methods.blood_film.evaluation import importance_tables
from training.methods.blood_film.film import mostly_in_colour, usual_cell_px
from training.methods.blood_film.objects import features_of
from training.methods.blood_film.recipes import STAGE_RECIPES, StageRecipe
from training.methods.blood_film.segmenter import caveats_of
from training.methods.confusion import Answer, accuracy_metrics, balanced_accuracy, confusion_table, merged
from training.methods.data import Dataset, Example, Mark
from training.methods.interface import Part, Plan, Problem, Reporter, Request
from training.methods.progress import stage, stepping
from training.methods.results import Evaluation, Guess, HeldOut, Table, repeated
from training.methods.sameness import once_each

if TYPE_CHECKING:
    from training.methods.blood_film.stage_forest import StageForest

FEW_EXAMPLES, BEST_FEATURES = 5, 11
SECONDS_FOR_A_NEW_OBJECT = 0.05


@dataclass(frozen=True)
class Labelled:
    """Objects with their features, row by row."""

    cases: list[str]
    marks: list[Mark]
    names: list[str]
    x: Features


class StageClassifier(Part["StageForest"]):
    name = "classifier"
    needs = frozenset({"outline", "box", "point"})
    gate_metric = "balanced_accuracy"
    starting_threshold = 1e-12
    finds, classifies, folds = False, True, None

    def has_labels(self, example: Example) -> bool:
        return any(kind in self.needs and name for kind, name in example.tally)

    def view(self, data: Dataset) -> Dataset:
        """Once there are stages, a field without any class but the provisional one neither teaches nor tests."""
        if data.provisional in self._sizes(data):
            return data

        def classed(example: Example) -> bool:
            return any(kind in self.needs and name not in (None, data.provisional) for kind, name in example.tally)

        return replace(data, train=[*filter(classed, data.train)], validation=[*filter(classed, data.validation)])

    def gate_value(self, counts: NDArray[np.float64]) -> float | None:
        return balanced_accuracy(counts)

    def _objects(self, example: Example, data: Dataset) -> list[Mark]:
        """Those whose class people agree on, each once."""
        marks = [mark for mark in example.marks if mark.name and mark.kind in self.needs]
        return [mark for mark in once_each(marks, data.targets, data.provisional) if not mark.tied]

    def _sizes(self, data: Dataset) -> Counter[str]:
        """The provisional class counts only until the first stage is given: till then, parasite or not is the task."""
        sizes = Counter(str(mark.name) for example in data.train for mark in self._objects(example, data))
        if sizes.keys() & set(data.targets) - {data.provisional}:
            del sizes[data.provisional]
        return sizes

    def problems(self, data: Dataset) -> list[Problem]:
        if len(sizes := self._sizes(data)) > 1 and sizes.keys() & set(data.targets):
            return []
        so_far = f"So far the training objects are only {listed(sizes)}. " if sizes else ""
        message = f"{so_far}Stages can be learnt once objects of two classes are labelled, one of them a target."
        return [Problem(message, "label", data.train[0].id if data.train else None)]

    def plan(self, data: Dataset, request: Request) -> Plan:
        sizes, images = self._sizes(data), [each.image for each in data.train]
        recipe = replace(
            STAGE_RECIPES[request.preset],
            cell_px=usual_cell_px(images, request.earlier.settings["cell_px"] if request.earlier else None),
            seed=request.seed,
            classes=tuple(name for name in data.classes if name in sizes),
            in_colour=mostly_in_colour(images),
        )
        # A version has seen the objects already, if there is one, and their features are kept.
        seconds = recipe.trees / 200 + sizes.total() * (0.002 if request.earlier else SECONDS_FOR_A_NEW_OBJECT)
        sees = "the paper's features" + " and a pretrained network's" * (not recipe.published)
        summary = (
            f"A stage forest of {counted(recipe.trees, 'tree')} on {sees}, from {counted(sizes.total(), 'object')} of "
            f"{len(sizes)} classes: about {duration(seconds)}."
        )
        few = [f"{name} ({sizes[name]})" for name in recipe.classes if sizes[name] < FEW_EXAMPLES]
        unseen = [name for name in data.classes if name not in sizes and name != data.provisional]
        caveats = [
            *caveats_of(data, recipe.in_colour),
            *[f"There are very few examples of {listed(few, 12)}, so it will seldom be right about them."] * bool(few),
            *[f"It has no example of {listed(unseen, 12)}, and will call those something else."] * bool(unseen),
        ]
        return Plan(summary, seconds, None, asdict(recipe), caveats=caveats)

    def _labelled(self, examples: Sequence[Example], data: Dataset, recipe: StageRecipe, report: Reporter) -> Labelled:
        """To a forest that knows no stages yet, every stage is the provisional class."""
        cases, marks, rows, staged = list[str](), list[Mark](), [], data.provisional not in recipe.classes
        for example in stepping(examples, stage(report, 0, 0.9), "Measuring objects"):
            if own := [mark for mark in self._objects(example, data) if not (staged and mark.name == data.provisional)]:
                rows.append(features_of(example.image, [mark.geometry for mark in own], recipe))
                cases += [example.case] * len(own)
                marks += own
        names = [data.provisional if mark.name in data.targets and not staged else str(mark.name) for mark in marks]
        return Labelled(cases, marks, names, np.concatenate(rows) if rows else np.zeros((0, 0), np.float32))

    def fit(self, data: Dataset, plan: Plan, folder: Path, report: Reporter) -> None:
        from training.methods.blood_film.stage_forest import StageForest

        recipe = StageRecipe(**plan.settings)
        taught = self._labelled(data.train, data, recipe, report)
        report(0.9, "Growing the stage forest")
        StageForest.fit(taught.x, np.array([recipe.classes.index(name) for name in taught.names]), recipe).save(folder)

    def load(self, plan: Plan, folder: Path) -> "StageForest":
        from training.methods.blood_film.stage_forest import StageForest

        forest = StageForest.load(StageRecipe(**plan.settings), folder)
        if len(forest.forest.classes) != len(plan.settings["classes"]):
            raise CoverslipError("The stage forest does not have the classes that its card names.")
        return forest

    def _tried(self, forest: "StageForest", data: Dataset, report: Reporter) -> tuple[Labelled, list[Guess]]:
        held, names = self._labelled(data.validation, data, forest.recipe, report), forest.recipe.classes
        rows = forest.probabilities(held.x) if held.names else np.zeros(0)
        return held, [Guess(names[row.argmax()], dict(zip(names, row.round(4).tolist(), strict=True))) for row in rows]

    def evaluate(self, predictor: "StageForest", data: Dataset, pictures: Path | None, report: Reporter) -> Evaluation:
        held, guesses = self._tried(predictor, data, report)
        return _report(_answers(held, guesses), data)

    def describe(self, predictor: "StageForest", pictures: Path) -> Evaluation:
        return Evaluation([], importance_tables("stage", [predictor.importances()]))

    def held_out(self, predictor: "StageForest", fold: Dataset, report: Reporter) -> HeldOut:
        held, guesses = self._tried(predictor, fold, report)
        record = {"answers": _answers(held, guesses), "importances": predictor.importances(), "variants": {}}
        if predictor.recipe.published and held.names:
            taught = self._labelled(fold.train, fold, predictor.recipe, report)
            record["variants"] = dict(_variants(predictor, taught, held, fold))
        return HeldOut(record, {f"shape-{mark.id}": guess for mark, guess in zip(held.marks, guesses, strict=True)})

    def pooled(self, repeats: Sequence[Sequence[Any]], data: Dataset) -> Evaluation:
        folds = [fold for each in repeats for fold in each]
        evaluation = _report([Answer(*each) for fold in folds for each in fold["answers"]], data)
        evaluation.tables.extend(importance_tables("stage", [each["importances"] for each in folds]))
        rows = []
        for name in dict.fromkeys(name for fold in folds for name in fold["variants"]):
            right, size = np.sum([fold["variants"].get(name, (0, 0)) for fold in folds], axis=0)
            rows.append([name, f"{right:,} of {size:,}", f"{right / size:.2f}" if size else "undefined"])
        if rows:
            note = "The paper's other analyses, on the same folds."
            evaluation.tables.append(
                Table("With fewer features or classes", note, ["Forest", "Right", "Accuracy"], rows)
            )
        return repeated(evaluation, len(repeats))


def _answers(held: Labelled, guesses: Sequence[Guess]) -> list[Answer]:
    """By the classes that people gave, so that forests which know more or fewer of them are measured alike."""
    rows = zip(held.cases, held.marks, guesses, strict=True)
    return [Answer(case, str(mark.name), guess.answer) for case, mark, guess in rows]


def _variants(full: "StageForest", taught: Labelled, held: Labelled, data: Dataset) -> Iterator[tuple[str, list[int]]]:
    """For each, how many of how many held-out objects it gets right."""
    from training.methods.forests import Forest

    everything = list(range(len(measures.NAMES)))
    choices = {
        f"The {channel} channel alone": [
            at for at, name in enumerate(measures.NAMES) if ":" not in name or name.startswith(channel)
        ]
        for channel in measures.CHANNELS
    }
    choices[f"The {BEST_FEATURES} most important features"] = np.argsort(-full.forest.importances)[
        :BEST_FEATURES
    ].tolist()
    tasks = [(name, columns, data.classes) for name, columns in choices.items()]
    if not set(taught.names) <= set(data.targets):
        tasks.append(("Parasites only, without the other classes", everything, data.targets))
    for name, columns, classes in tasks:
        (x, y), (held_x, held_y) = (
            (
                each.x[rows := np.isin(each.names, classes)][:, columns],
                np.array([data.classes.index(one) for one in each.names])[rows],
            )
            for each in (taught, held)
        )
        forest = Forest.fit(x, y, trees=full.recipe.trees, seed=full.recipe.seed)
        yield name, [int((forest.classes[forest.probabilities(held_x).argmax(axis=1)] == held_y).sum()), len(held_y)]


def _report(answers: Sequence[Answer], data: Dataset) -> Evaluation:
    evaluation, note = Evaluation(accuracy_metrics(answers, "objects")), "Held-out objects."
    if answers:
        evaluation.tables.append(confusion_table(answers, data.classes, "Which class was taken for which", note))
    if answers and (coarse := merged(answers, data.groups)) != answers:
        order = [data.groups.get(name, name) for name in data.classes]
        evaluation.metrics.extend(accuracy_metrics(coarse, "objects", "_merged", ", stages merged"))
        evaluation.tables.append(confusion_table(coarse, order, "The same with stages merged", note))
    return evaluation
