"""Calibrating a rule for calls on held-out slides. Slides of one case are alike, so each case counts once."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import scipy

from coverslip.stats.screening import ONE_SIDED, positives_needed, threshold_at_sensitivity, vouched_sensitivity
from coverslip.wording import counted
from training.methods.calls.evidence import Evidence
from training.methods.calls.rule import GUESSED, CallRule
from training.methods.inference.summary import Summary

# The highest of the negative cases are left out, at least one of two or more: a wrong label must not excuse infections.
NEGATIVE_PERCENTILE = 90
FAINTEST_EVIDENCE = 0.2  # a spot with less confidence is no evidence of anything
# Another device gives a slightly different score. The slide that sets the threshold must reach it there too.
ROUNDING_MARGIN = 0.001


@dataclass(frozen=True)
class HeldOutSlide:
    """A slide with a score. It `vouches` for the sensitivity if its label and the model are independent."""

    case: str
    positive: bool
    summary: Summary
    vouches: bool = True

    @property
    def score(self) -> float:
        return self.summary.score or 0.0


Cases = list[list[HeldOutSlide]]


def calibrate(start: CallRule, slides: Sequence[HeldOutSlide], *, sensitivity: float, highest: float) -> CallRule:
    """`start` has the method's starting threshold, and `highest` is the most that it allows."""
    positive_slides = [slide for slide in slides if slide.positive]
    negative_slides = [slide for slide in slides if not slide.positive]
    positives = _group_by_case(positive_slides)
    negatives = _group_by_case(negative_slides)
    threshold = _choose_threshold(positives, negatives, sensitivity, start.threshold)
    rule = replace(start, threshold=min(highest, threshold or start.threshold), calibrated=threshold is not None)

    # Small findings may be passed over only if enough independent positive cases are caught all the same.
    tolerant = replace(rule, supported=True, negative_evidence=_most_evidence(negatives))
    vouching = _group_by_case(slide for slide in positive_slides if slide.vouches)
    if vouching and vouched_sensitivity(_count_caught(tolerant, vouching), len(vouching)) >= sensitivity:
        rule = tolerant
    else:
        without_findings = _group_by_case(slide for slide in negative_slides if not slide.summary.count)
        rule = replace(rule, supported=False, negative_evidence=_most_evidence(without_findings))

    caught = _count_caught(rule, positives)
    chance_of_so_few = scipy.special.bdtr(caught, len(positives), sensitivity)
    rule = replace(rule, misses_positives=bool(chance_of_so_few <= ONE_SIDED + 1e-9))
    about_threshold = _explain_threshold(rule, positives, negatives)
    about_negative_calls = _explain_negative_calls(rule, positives, negatives, sensitivity)
    return replace(rule, explanation=f"{about_threshold} {about_negative_calls}")


def _group_by_case(slides: Iterable[HeldOutSlide]) -> Cases:
    cases = defaultdict[str, list[HeldOutSlide]](list)
    for slide in slides:
        cases[slide.case].append(slide)
    return list(cases.values())


def _choose_threshold(positives: Cases, negatives: Cases, sensitivity: float, start: float) -> float | None:
    """Low enough for each positive case's lightest slide, and never higher than the negative cases call for."""
    lightest = []
    for case in positives:
        scores = [slide.score for slide in case if slide.score > 0]
        if scores:
            lightest.append(min(scores))
    if not lightest:
        return None
    above_negatives = math.nextafter(_usual_maximum(negatives, lambda slide: slide.score), math.inf)
    below_positives = threshold_at_sensitivity(np.array(lightest), sensitivity) * (1 - ROUNDING_MARGIN)
    return min(below_positives, max(start, above_negatives))


def _usual_maximum(cases: Cases, measure: Callable[[HeldOutSlide], float]) -> float:
    """A high percentile of the cases' highest values."""
    highest = [max(map(measure, case)) for case in cases]
    return float(np.percentile(highest or [0], NEGATIVE_PERCENTILE, method="lower"))


def _most_evidence(negatives: Cases) -> Evidence | None:
    if not negatives:
        return None
    confidence = _usual_maximum(negatives, lambda slide: slide.summary.evidence.confidence)
    if not _scores_whole_slides(negatives):
        confidence = max(confidence, FAINTEST_EVIDENCE)
    return Evidence(
        confidence=confidence,
        count=int(_usual_maximum(negatives, lambda slide: slide.summary.count)),
        area=_usual_maximum(negatives, lambda slide: slide.summary.evidence.area),
    )


def _scores_whole_slides(cases: Cases) -> bool:
    return any(slide.summary.class_scores for slide in chain.from_iterable(cases))


def _count_caught(rule: CallRule, cases: Cases) -> int:
    """How many cases have a slide with too much evidence for a negative call."""

    def is_caught(slide: HeldOutSlide) -> bool:
        return slide.score >= rule.threshold or bool(rule.doubt_about_evidence(slide.summary))

    return sum(any(map(is_caught, case)) for case in cases)


def _called_positive(rule: CallRule, cases: Cases, label: str) -> str:
    """In words, how many of their slides reach the threshold."""
    slides = list(chain.from_iterable(cases))
    called = sum(slide.score >= rule.threshold for slide in slides)
    return f"{called} of {counted(len(slides), f'{label} slide')}"


def _explain_threshold(rule: CallRule, positives: Cases, negatives: Cases) -> str:
    if not positives:
        return f"{GUESSED}, as no validation or calibration case is known to be positive."
    if not rule.calibrated:
        return f"{GUESSED}, as it found nothing in {counted(len(positives), 'positive case')}."
    case_count = len({case[0].case for case in positives + negatives})
    called = _called_positive(rule, positives, "positive")
    if negatives:
        called += f" and {_called_positive(rule, negatives, 'negative')}"
    return f"That was set on {counted(case_count, 'validation or calibration case')}. There it calls {called} positive."


def _explain_negative_calls(rule: CallRule, positives: Cases, negatives: Cases, sensitivity: float) -> str:
    if rule.misses_positives:
        missed = len(positives) - _count_caught(rule, positives)
        return f"It missed {missed} of {counted(len(positives), 'positive case')}, so it calls nothing negative."
    if rule.negative_evidence and (rule.supported or _scores_whole_slides(negatives)):
        return "A slide is negative only if it shows no more than the held-out negative cases do."
    return explain_unsupported(sensitivity)


def explain_unsupported(sensitivity: float) -> str:
    """The explanation of a rule that too few cases support."""
    return (
        "A slide with a finding is never called negative. To pass over small findings, it would need negative cases "
        f"to compare with, and {positives_needed(sensitivity):,} positive cases that had no part in its training."
    )
