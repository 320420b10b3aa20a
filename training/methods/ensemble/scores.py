"""The members' scores on held-out images, as they are stored for each fold and as the report reads them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self, TypedDict

import numpy as np
from numpy.typing import NDArray

from training.methods.confusion import Answer
from training.methods.data import NEGATIVE, Dataset, Example
from training.methods.ensemble.auc import Counts, area_counts
from training.methods.ensemble.recipes import short_name
from training.methods.interface import Part, Reporter
from training.methods.progress import stepping
from training.methods.saved_time import Scored

if TYPE_CHECKING:
    from training.methods.ensemble.predictor import EnsemblePredictor

ENSEMBLE = "Ensemble"


class ScoreRecord(TypedDict):
    """The scores of one validation set or fold, as JSON. `probabilities` is indexed by image, member and answer."""

    members: Sequence[str]
    cases: list[str]
    labels: list[str]
    probabilities: list[list[list[float]]]


def score_examples(
    predictor: "EnsemblePredictor", examples: Sequence[Example], data: Dataset, report: Reporter
) -> ScoreRecord:
    """An answer that the ensemble has not learnt gets the probability 0."""
    columns = [data.answers.index(label) for label in predictor.recipe.labels]
    probabilities = np.zeros((len(examples), len(predictor.members), len(data.answers)))
    for row, example in zip(probabilities, stepping(examples, report), strict=True):
        row[:, columns] = predictor.probabilities(example.image)
    return ScoreRecord(
        members=predictor.recipe.members,
        cases=[example.case for example in examples],
        labels=[example.label for example in examples],
        probabilities=probabilities.tolist(),
    )


@dataclass(frozen=True)
class HeldOutScores:
    """For each held-out image: its case, label and any fold, and each member's probability of each answer.

    A `model` is the name of a member, or `ENSEMBLE` for their mean.
    """

    members: Sequence[str]
    answers: Sequence[str]
    cases: Sequence[str]
    labels: Sequence[str]
    probabilities: NDArray[np.float64]
    folds: Sequence[int] = ()

    @classmethod
    def from_records(cls, records: Sequence[ScoreRecord], answers: Sequence[str]) -> Self:
        """The scores of one validation set, or of the folds of one repeat."""
        members = _common_members(records)
        cases: list[str] = []
        labels: list[str] = []
        folds: list[int] = []
        probabilities = []
        for fold, record in enumerate(records):
            columns = [record["members"].index(member) for member in members]
            probabilities.append(np.array(record["probabilities"])[:, columns])
            cases += record["cases"]
            labels += record["labels"]
            folds += [fold] * len(record["cases"])
        return cls(
            members=_display_names(members),
            answers=list(answers),
            cases=cases,
            labels=labels,
            probabilities=np.concatenate(probabilities),
            folds=folds if len(records) > 1 else (),
        )

    def of_rows(self, rows: list[int]) -> Self:
        """The scores of some of the images."""
        cases = [self.cases[row] for row in rows]
        labels = [self.labels[row] for row in rows]
        return replace(self, cases=cases, labels=labels, probabilities=self.probabilities[rows], folds=())

    @cached_property
    def by_model(self) -> dict[str, NDArray[np.float64]]:
        """The probabilities (image, answer) of the ensemble, then of each member."""
        by_member = dict(zip(self.members, self.probabilities.transpose(1, 0, 2), strict=True))
        return {ENSEMBLE: self.probabilities.mean(axis=1), **by_member}

    @property
    def screens(self) -> bool:
        return NEGATIVE in self.answers

    def binary_tasks(self, model: str) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Scores and truths (image, task): anything against negative, or else each answer against the rest."""
        scores = self.by_model[model]
        truth = np.array(self.labels)[:, None] == np.array(self.answers)
        if not self.screens:
            return scores, truth
        negative = [self.answers.index(NEGATIVE)]
        return 1 - scores[:, negative], ~truth[:, negative]

    def area_counts(self, model: str) -> Counts:
        scores, truth = self.binary_tasks(model)
        return area_counts(scores, truth, self.cases)

    def for_screening(self, model: str) -> Scored:
        scores, positive = self.binary_tasks(model)
        return Scored(scores[:, 0], positive[:, 0], self.cases, self.folds, Part.starting_threshold)

    def likeliest_answers(self, model: str) -> list[Answer]:
        likeliest = [self.answers[column] for column in self.by_model[model].argmax(axis=1)]
        return list(map(Answer, self.cases, self.labels, likeliest))


def concatenate(repeats: Sequence[HeldOutScores]) -> HeldOutScores:
    """The images of all repeats, one repeat after the other."""
    cases: list[str] = []
    labels: list[str] = []
    for repeat in repeats:
        cases += repeat.cases
        labels += repeat.labels
    probabilities = np.concatenate([repeat.probabilities for repeat in repeats])
    return replace(repeats[0], cases=cases, labels=labels, probabilities=probabilities, folds=())


def _common_members(records: Sequence[ScoreRecord]) -> list[str]:
    """The members that every fold has. Under a time limit, folds may differ."""
    members = list(records[0]["members"])
    for record in records[1:]:
        members = [member for member in members if member in record["members"]]
    return members


def _display_names(members: list[str]) -> list[str]:
    """The short names, unless two members have the same."""
    short_names = list(map(short_name, members))
    return short_names if len(set(short_names)) == len(members) else members
