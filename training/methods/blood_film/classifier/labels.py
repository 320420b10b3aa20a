"""The labelled objects that the classifier is trained and evaluated on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from training.methods.arrays import Features
from training.methods.blood_film.classifier.features import object_features
from training.methods.blood_film.recipes import StageRecipe
from training.methods.data import Dataset, Example, Mark
from training.methods.interface import Reporter
from training.methods.progress import stage, stepping
from training.methods.sameness import once_each

OBJECT_KINDS = frozenset({"outline", "box", "point"})


@dataclass(frozen=True)
class LabelledObjects:
    """Each list has an entry for each row of `features`. `labels` are the classes in the forest's own terms."""

    examples: list[Example]
    marks: list[Mark]
    labels: list[str]
    features: Features

    @property
    def cases(self) -> list[str]:
        return [example.case for example in self.examples]


def _agreed_objects(example: Example, data: Dataset) -> list[Mark]:
    """One mark for each object whose class people agree on."""
    marks = [mark for mark in example.marks if mark.name and mark.kind in OBJECT_KINDS]
    return [mark for mark in once_each(marks, data.targets, data.provisional) if not mark.tied]


def count_classes(data: Dataset) -> Counter[str]:
    """The number of training objects of each class.

    The provisional class counts only until the first stage is labelled. Until then, the task is parasite or not.
    """
    counts = Counter[str]()
    for example in data.train:
        for mark in _agreed_objects(example, data):
            counts[str(mark.name)] += 1
    stages = set(data.targets) - {data.provisional}
    if counts.keys() & stages:
        del counts[data.provisional]
    return counts


def measure_labelled_objects(
    examples: Sequence[Example], data: Dataset, recipe: StageRecipe, report: Reporter
) -> LabelledObjects:
    """The examples' objects with their features. For a recipe without stages, all targets are provisional."""
    has_stages = data.provisional not in recipe.classes
    sources = []
    marks = []
    tables = []
    for example in stepping(examples, stage(report, 0, 0.9), "Measuring objects"):
        objects = _agreed_objects(example, data)
        if has_stages:
            objects = [mark for mark in objects if mark.name != data.provisional]
        if objects:
            tables.append(object_features(example.image, [mark.geometry for mark in objects], recipe))
            sources += [example] * len(objects)
            marks += objects

    def label(mark: Mark) -> str:
        return data.provisional if mark.name in data.targets and not has_stages else str(mark.name)

    features = np.concatenate(tables) if tables else np.zeros((0, 0), np.float32)
    return LabelledObjects(sources, marks, [label(mark) for mark in marks], features)
