"""Calibrating a rule for calls on held-out slides. Slides of one case are alike, so each case counts once."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy

from coverslip.stats.screening import ONE_SIDED, positives_needed, threshold_for, vouched_sensitivity
from coverslip.wording import counted
from training.methods.calls.evidence import Evidence
from training.methods.calls.rule import GUESSED, CallRule
from training.methods.inference.scan import Summary

# The highest of the negative cases are left out, at least one of two or more: a wrong label must not excuse infections.
NEGATIVE_PERCENTILE = 90
FAINTEST_EVIDENCE = 0.2  # a spot with less confidence is no evidence of anything


@dataclass(frozen=True)
class HeldOutSlide:
    """A slide with a score. It `vouches` if neither its label nor the model was swayed by the other."""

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
    positives = _by_case(slide for slide in slides if slide.positive)
    negatives = _by_case(slide for slide in slides if not slide.positive)
    threshold = _threshold(positives, negatives, sensitivity, start.threshold)
    rule = replace(start, threshold=min(highest, threshold or start.threshold), calibrated=threshold is not None)

    tolerant = replace(rule, supported=True, negative_evidence=_most_evidence(negatives))
    vouching = _by_case(slide for slide in slides if slide.positive and slide.vouches)
    if vouching and vouched_sensitivity(_caught(tolerant, vouching), len(vouching)) >= sensitivity:
        rule = tolerant
    else:
        without_findings = _by_case(slide for slide in slides if not slide.positive and not slide.summary.count)
        rule = replace(rule, supported=False, negative_evidence=_most_evidence(without_findings))

    caught = _caught(rule, positives)
    chance_of_so_few = scipy.special.bdtr(caught, len(positives), sensitivity)
    rule = replace(rule, misses_positives=bool(chance_of_so_few <= ONE_SIDED + 1e-9))
    return replace(rule, explanation=_explanation(rule, positives, negatives, sensitivity))


def _by_case(slides: Iterable[HeldOutSlide]) -> Cases:
    cases = defaultdict[str, list[HeldOutSlide]](list)
    for slide in slides:
        cases[slide.case].append(slide)
    return list(cases.values())


def _threshold(positives: Cases, negatives: Cases, sensitivity: float, start: float) -> float | None:
    """Low enough for each positive case's lightest slide, and never higher than the negative cases call for."""
    scored = [[slide.score for slide in case if slide.score > 0] for case in positives]
    lightest = [min(scores) for scores in scored if scores]
    if not lightest:
        return None
    above_negatives = math.nextafter(_usual_most(negatives, lambda slide: slide.score), math.inf)
    return min(threshold_for(np.array(lightest), sensitivity), max(start, above_negatives))


def _usual_most(cases: Cases, measure: Callable[[HeldOutSlide], float]) -> float:
    highest = [max(map(measure, case)) for case in cases]
    return float(np.percentile(highest or [0], NEGATIVE_PERCENTILE, method="lower"))


def _most_evidence(negatives: Cases) -> Evidence | None:
    if not negatives:
        return None
    confidence = _usual_most(negatives, lambda slide: slide.summary.evidence.confidence)
    return Evidence(
        confidence=confidence if _scores_whole_slides(negatives) else max(confidence, FAINTEST_EVIDENCE),
        count=int(_usual_most(negatives, lambda slide: slide.summary.count)),
        area=_usual_most(negatives, lambda slide: slide.summary.evidence.area),
    )


def _scores_whole_slides(cases: Cases) -> bool:
    return any(slide.summary.class_scores for case in cases for slide in case)


def _caught(rule: CallRule, cases: Cases) -> int:
    """How many have a slide with too much evidence for a negative call."""

    def is_caught(slide: HeldOutSlide) -> bool:
        return slide.score >= rule.threshold or bool(rule.doubt_about_evidence(slide.summary))

    return sum(any(map(is_caught, case)) for case in cases)


def _called_positive(rule: CallRule, cases: Cases, label: str) -> str:
    slides = [slide for case in cases for slide in case]
    return f"{sum(slide.score >= rule.threshold for slide in slides)} of {counted(len(slides), f'{label} slide')}"


def _explanation(rule: CallRule, positives: Cases, negatives: Cases, sensitivity: float) -> str:
    positive_cases = counted(len(positives), "positive case")
    if not positives:
        sentences = [f"{GUESSED}, as no validation or calibration case is known to be positive."]
    elif not rule.calibrated:
        sentences = [f"{GUESSED}, as it found nothing in {positive_cases}."]
    else:
        cases = counted(len({case[0].case for case in positives + negatives}), "validation or calibration case")
        alarms = f" and {_called_positive(rule, negatives, 'negative')}" if negatives else ""
        sentences = [
            f"That was set on {cases}. There it calls {_called_positive(rule, positives, 'positive')}{alarms} positive."
        ]
    if rule.misses_positives:
        missed = len(positives) - _caught(rule, positives)
        sentences.append(f"It missed {missed} of {positive_cases}, so it calls nothing negative.")
    elif rule.negative_evidence and (rule.supported or _scores_whole_slides(negatives)):
        sentences.append("A slide is negative only if it shows no more than the held-out negative cases do.")
    else:
        sentences.append(unsupported(sensitivity))
    return " ".join(sentences)


def unsupported(sensitivity: float) -> str:
    return (
        "A slide with a finding is never called negative. To pass over small findings, it would need negative cases "
        f"to compare with, and {positives_needed(sensitivity):,} positive cases that had no part in its training."
    )
