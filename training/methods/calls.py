"""From a slide's score to its call."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from coverslip.stats.screening import threshold_for
from coverslip.wording import counted
from training.methods.appearance import Looks, flags
from training.methods.data import NEGATIVE, POSITIVE
from training.methods.scanning import Summary

UNDETERMINED = "undetermined"
CONFIDENT = 0.9
GUESSED = "The threshold for a positive call is still a first guess"


def screens(answers: Collection[str]) -> bool:
    """Whether the question is if anything is there, and not merely which of several things."""
    return NEGATIVE in answers or set(answers) <= {POSITIVE}


def call_of_case(slides: Sequence[tuple[str, Mapping[str, float]]]) -> str:
    """From each slide's call and class scores. A case is negative only if all are; of several finds, the likeliest."""
    calls = {call for call, _ in slides}
    if found := sorted(calls - {NEGATIVE, UNDETERMINED}):
        return max(found, key=lambda name: sum(scores.get(name, 0) for _, scores in slides))
    return UNDETERMINED if UNDETERMINED in calls else NEGATIVE


@dataclass(frozen=True)
class CallRule:
    """Positive from `threshold` up. Until enough positives `support` it, a confident finding rules out negative.

    So does a slide that does not look like the training slides, whose looks are `familiar`.
    """

    threshold: float
    calibrated: bool = False
    supported: bool = False
    explanation: str = ""
    familiar: Looks = field(default_factory=list)
    untrained: bool = False

    def call(self, summary: Summary) -> tuple[str, str]:
        """The call and any reason to doubt it."""
        if summary.score is None:
            return UNDETERMINED, summary.objection
        if self.untrained:
            return UNDETERMINED, "This version has learnt from no labels, so its findings are only suggestions."
        doubts = " ".join(flags(summary.looks, self.familiar))
        finds = {name: score for name, score in summary.class_scores.items() if name != NEGATIVE}
        if summary.score >= self.threshold or (finds and not screens(summary.class_scores)):
            return max(finds, key=finds.__getitem__, default=POSITIVE), doubts
        if doubts:
            return UNDETERMINED, doubts
        if not self.supported and summary.strongest >= CONFIDENT:
            return UNDETERMINED, "Too little for a positive call, but there are confident findings. Please look."
        return NEGATIVE, ""


def calibrate(scores: Sequence[tuple[float, bool]], *, sensitivity: float, start: float, most: float = 1.0) -> CallRule:
    """The highest threshold, up to `most`, that finds the wanted share of positives among (score, is positive)."""
    positives = [score for score, positive in scores if positive]
    negatives = [score for score, positive in scores if not positive]
    if not positives:
        return CallRule(start, explanation=f"{GUESSED}: no held-out slide is labelled positive yet.")
    threshold = min(most, threshold_for(np.array(positives), sensitivity))
    if threshold <= 0:
        blank = f"{positives.count(0)} of {counted(len(positives), 'positive slide')}"
        return CallRule(start, explanation=f"{GUESSED}: it found nothing on {blank}, so no threshold is enough.")
    # With fewer, the next positive slide falls below the lowest one seen more often than the sensitivity allows.
    needed = math.ceil(sensitivity / (1 - sensitivity) - 1e-9)
    found, alarms = (sum(score >= threshold for score in group) for group in (positives, negatives))
    explanation = (
        f"Set on held-out slides, where it calls {found} of {counted(len(positives), 'positive slide')} and "
        f"{alarms} of {counted(len(negatives), 'negative slide')} positive."
    )
    if len(positives) < needed:
        explanation += (
            f" Finding {sensitivity:.0%} of future positives takes {needed} to vouch for; until then, a slide with "
            "confident findings is never called negative."
        )
    return CallRule(threshold, calibrated=True, supported=len(positives) >= needed, explanation=explanation)
