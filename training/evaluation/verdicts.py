"""Slides and cases with their truth and their call, and the shares that are counted among them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from coverslip.stats import roc
from coverslip.stats.estimates import Estimate
from coverslip.stats.intervals import Array
from training.evaluation.records import SlideCall
from training.evaluation.shares import share_over_cases
from training.methods.calls.rule import UNDETERMINED, combine_slide_calls, is_screening_task
from training.methods.cases import case_numbers
from training.methods.data import NEGATIVE

SLIDE = "slide"
CASE = "case"


class Verdict(NamedTuple):
    """The truth and the call of one slide, or of one case."""

    case: str
    truth: str
    call: str
    score: float | None

    @property
    def is_positive(self) -> bool:
        return self.truth != NEGATIVE

    @property
    def is_decided(self) -> bool:
        return self.call != UNDETERMINED

    @property
    def called_positive(self) -> bool:
        return self.call not in (NEGATIVE, UNDETERMINED)

    @property
    def called_negative(self) -> bool:
        return self.call == NEGATIVE


class Share(NamedTuple):
    """The share of the verdicts `among` some that are a `hit`. In the `sentence`, `{of}` is such as "9 of 10"."""

    key: str
    title: str
    among: Callable[[Verdict], bool]
    hit: Callable[[Verdict], bool]
    sentence: str
    lacking: str


SCREENING_SHARES = (
    Share(
        "sensitivity",
        "Sensitivity",
        lambda verdict: verdict.is_positive,
        lambda verdict: verdict.called_positive,
        "It called {of} positive {unit}s positive",
        "no {unit} is positive",
    ),
    Share(
        "specificity",
        "Specificity",
        lambda verdict: not verdict.is_positive,
        lambda verdict: verdict.called_negative,
        "It called {of} negative {unit}s negative",
        "no {unit} is negative",
    ),
    Share(
        "ppv",
        "Positive predictive value",
        lambda verdict: verdict.called_positive,
        lambda verdict: verdict.is_positive,
        "{of} {unit}s that it called positive were so. This depends on how many are positive here",
        "it called no {unit} positive",
    ),
    Share(
        "npv",
        "Negative predictive value",
        lambda verdict: verdict.called_negative,
        lambda verdict: not verdict.is_positive,
        "{of} {unit}s that it called negative were so. This depends on how many are positive here",
        "it called no {unit} negative",
    ),
    Share(
        "sensitivity_decided",
        "Sensitivity without the undetermined",
        lambda verdict: verdict.is_positive and verdict.is_decided,
        lambda verdict: verdict.called_positive,
        "It was right on {of} positive {unit}s that it decided",
        "it decided no positive {unit}",
    ),
    Share(
        "specificity_decided",
        "Specificity without the undetermined",
        lambda verdict: not verdict.is_positive and verdict.is_decided,
        lambda verdict: verdict.called_negative,
        "It was right on {of} negative {unit}s that it decided",
        "it decided no negative {unit}",
    ),
)
ACCURACY = Share(
    "accuracy",
    "Accuracy",
    lambda verdict: True,
    lambda verdict: verdict.call == verdict.truth,
    "It gave {of} {unit}s their label",
    "no {unit} has a label",
)


def undetermined_word(answers: Sequence[str]) -> str:
    return UNDETERMINED if is_screening_task(answers) else "not judged"


def shares_for(answers: Sequence[str]) -> tuple[Share, ...]:
    word = undetermined_word(answers)
    undetermined = Share(
        "undetermined",
        word.capitalize(),
        lambda verdict: True,
        lambda verdict: not verdict.is_decided,
        "{of} {unit}s were " + word,
        "no {unit} has a label",
    )
    screening = SCREENING_SHARES if is_screening_task(answers) else ()
    return (*screening, ACCURACY, undetermined)


def verdicts_by_unit(calls: Sequence[SlideCall]) -> dict[str, list[Verdict]]:
    """The verdicts of the slides, and of the cases whose label is decided. A case has its slides' highest score."""
    by_case = defaultdict(list)
    for call in calls:
        if call.case_truth:
            by_case[call.case].append(call)
    cases = []
    for case, slides in by_case.items():
        combined = combine_slide_calls([(slide.call, slide.class_scores) for slide in slides])
        score = max((slide.score for slide in slides if slide.score is not None), default=None)
        cases.append(Verdict(case, slides[0].case_truth, combined, score))
    return {SLIDE: [Verdict(call.case, call.truth, call.call, call.score) for call in calls], CASE: cases}


def scored(verdicts: Sequence[Verdict]) -> tuple[Array, Array, Array | None]:
    """Scores, truths and patients as `roc` takes them. There are no patients where every case has one verdict."""
    with_score = [verdict for verdict in verdicts if verdict.score is not None]
    patients = case_numbers(verdict.case for verdict in with_score)
    scores = np.array([verdict.score for verdict in with_score], float)
    positive = np.array([verdict.is_positive for verdict in with_score], bool)
    return scores, positive, patients if len(set(patients)) < len(patients) else None


def area_under_curve(scores: Array, positive: Array) -> float:
    return float(roc.placements(scores, positive)[positive].mean())


def share_value(share: Share, verdicts: Sequence[Verdict], unit: str) -> Estimate:
    hits = [(verdict.case, share.hit(verdict)) for verdict in verdicts if share.among(verdict)]
    return share_over_cases(hits, undefined=share.lacking.format(unit=unit))
