"""A slide's call. Negative has to be earned; without that it is undetermined, with the reason."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from coverslip.wording import listed
from training.methods.calls.evidence import Evidence
from training.methods.data import NEGATIVE, POSITIVE, SlideImage
from training.methods.inference.scan import Summary
from training.methods.interface import Predictor
from training.methods.quality.appearance import Progress, appearance_of
from training.methods.quality.flaws import find_flaws
from training.methods.quality.reference import Reference

UNDETERMINED = "undetermined"
GUESSED = "The threshold for a positive call is still a first guess"
# A spot that is dropped only for being too small scores just under one half.
NEARLY_A_FINDING = 0.45

UNTRAINED = "This version has learnt from no labels, so its findings are only suggestions."
HAS_FINDINGS = "Too little for a positive call, but there are findings. Please look."
SUSPICIOUS = "Too little for a positive call, but too suspicious for a negative one. Please look."
NOT_VALIDATED = "This version was trained without a validation case, so it calls nothing negative."
MISSES_POSITIVES = "This version missed too many known positive cases, so it calls nothing negative."
NO_NEGATIVE_CASES = "This version had no negative validation case, so it calls nothing negative. Add some, and retrain."
NO_REFERENCE = "This version has no record of how its training slides look, so it calls nothing negative. Train again."
NOT_INSPECTED = "It has yet to be checked for blur, ink and other flaws."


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
    """Positive from `threshold` up. The rest says what a negative call takes."""

    threshold: float
    calibrated: bool = False
    supported: bool = False
    """Whether enough held-out positive cases vouch for the sensitivity. Until then no finding is passed over."""
    explanation: str = ""
    untrained: bool = False
    validated: bool = False
    misses_positives: bool = False
    negative_evidence: Evidence | None = None
    """The most that held-out negative cases show."""
    reference: Reference | None = None
    unknown_targets: Sequence[str] = ()
    former_targets: Sequence[str] = ()

    def call(self, summary: Summary) -> tuple[str, str]:
        """The call and any reason to doubt it."""
        if summary.score is None:
            return UNDETERMINED, summary.objection
        if self.untrained:
            return UNDETERMINED, UNTRAINED
        finds = {name: score for name, score in summary.class_scores.items() if name != NEGATIVE}
        if summary.score >= self.threshold or (finds and not screens(summary.class_scores)):
            if former := [name for name in self.former_targets if summary.counts[name]]:
                return UNDETERMINED, f"It has findings of {listed(former)}, which is no longer a target. Train again."
            return max(finds, key=finds.__getitem__, default=POSITIVE), " ".join(summary.flaws)
        doubts = [self.doubt_about_evidence(summary), *summary.flaws, self.doubt_about_version(bool(finds))]
        if any(doubts):
            return UNDETERMINED, " ".join(filter(None, doubts))
        return (NEGATIVE, "") if summary.inspected else (UNDETERMINED, NOT_INSPECTED)

    def inspect(self, summary: Summary, slide: SlideImage, predictor: Predictor, report: Progress) -> None:
        """Put the slide's flaws in its summary. Only a negative call takes a look at all the tissue."""
        if self.reference is None or summary.score is None:
            return
        _, reason = self.call(summary)
        appearance = appearance_of(slide, predictor, report, complete=reason == NOT_INSPECTED)
        summary.flaws = find_flaws(slide, appearance, self.reference)
        summary.inspected = appearance.complete

    def doubt_about_evidence(self, summary: Summary) -> str:
        limit = self.negative_evidence
        if self.supported and limit:
            return SUSPICIOUS if summary.evidence.exceeds(limit) else ""
        if summary.count:
            return HAS_FINDINGS
        tolerated = min(NEARLY_A_FINDING, limit.confidence if limit else 1.0)
        return SUSPICIOUS if summary.evidence.confidence > tolerated else ""

    def doubt_about_version(self, scores_slides: bool) -> str:
        """Why it calls no slide at all negative, if that is so."""
        if self.unknown_targets:
            names = listed(self.unknown_targets)
            return f"This version has not learnt {names}, so it calls nothing negative. Add examples and train again."
        if not self.validated:
            return NOT_VALIDATED
        if self.misses_positives:
            return MISSES_POSITIVES
        if scores_slides and self.negative_evidence is None:
            return NO_NEGATIVE_CASES
        return "" if self.reference else NO_REFERENCE
