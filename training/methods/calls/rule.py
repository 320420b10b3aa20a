"""A slide's call. Negative has to be earned; without that it is undetermined, with the reason."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from coverslip.imaging.conversion.stack_writer import Progress
from coverslip.wording import listed
from training.methods.calls.evidence import Evidence
from training.methods.data import NEGATIVE, POSITIVE, SlideImage
from training.methods.inference.summary import Summary
from training.methods.interface import Predictor
from training.methods.quality.appearance import measure_appearance
from training.methods.quality.flaws import find_flaws
from training.methods.quality.reference import Reference

UNDETERMINED = "undetermined"
NOT_ASKED = "not asked"  # stands for the call where a project makes none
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


def is_screening_task(answers: Collection[str]) -> bool:
    """Whether these answers ask if anything is there at all, and not merely which of several things it is."""
    return NEGATIVE in answers or set(answers) == {POSITIVE}


def combine_slide_calls(slides: Sequence[tuple[str, Mapping[str, float]]]) -> str:
    """A case's call from each slide's call and class scores.

    It is negative only if all its slides are. Of several positive calls, the one with the highest total score wins.
    """

    def total_score(name: str) -> float:
        return sum(scores.get(name, 0) for _, scores in slides)

    calls = {call for call, _ in slides}
    if NOT_ASKED in calls:
        return NOT_ASKED
    positive_calls = sorted(calls - {NEGATIVE, UNDETERMINED})
    if positive_calls:
        return max(positive_calls, key=total_score)
    return UNDETERMINED if UNDETERMINED in calls else NEGATIVE


@dataclass(frozen=True)
class CallRule:
    """How a version calls a slide: positive from `threshold` up. The other fields say what a negative call takes."""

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
    untaught_classes: Sequence[str] = ()
    """The further classes of which it was shown no example."""
    asked: bool = True
    """False where there is no target, so that slides are only measured."""

    def name_today(self, card_name: str) -> str:
        """What a reason calls one of the version's classes."""
        return card_name

    def call(self, summary: Summary) -> tuple[str, str]:
        """The call and any reason to doubt it."""
        if not self.asked:
            return NOT_ASKED, summary.objection or " ".join(summary.flaws)
        if summary.score is None:
            return UNDETERMINED, summary.objection
        if self.untrained:
            return UNDETERMINED, UNTRAINED
        positive_scores = {name: score for name, score in summary.class_scores.items() if name != NEGATIVE}
        has_no_negative_answer = bool(positive_scores) and not is_screening_task(summary.class_scores)
        if summary.score >= self.threshold or has_no_negative_answer:
            return self._positive_call(summary, positive_scores)
        return self._negative_call(summary, scores_slides=bool(positive_scores))

    def _positive_call(self, summary: Summary, positive_scores: Mapping[str, float]) -> tuple[str, str]:
        former = [self.name_today(name) for name in self.former_targets if summary.counts[name]]
        if former:
            return UNDETERMINED, f"It has findings of {listed(former)}, which is no longer a target. Train again."
        likeliest = max(positive_scores, key=lambda name: positive_scores[name], default=POSITIVE)
        doubts = list(summary.flaws)
        if self.unknown_targets and positive_scores and not is_screening_task(summary.class_scores):
            doubts.append(f"This version has not learnt {listed(self.unknown_targets)}, so it never gives that label.")
        return likeliest, " ".join(doubts)

    def _negative_call(self, summary: Summary, scores_slides: bool) -> tuple[str, str]:
        doubts = [self.doubt_about_evidence(summary), *summary.flaws, self.doubt_about_version(scores_slides)]
        if any(doubts):
            return UNDETERMINED, " ".join(filter(None, doubts))
        if not summary.inspected:
            return UNDETERMINED, NOT_INSPECTED
        return NEGATIVE, ""

    def inspect(self, summary: Summary, slide: SlideImage, predictor: Predictor, report: Progress) -> None:
        """Put the slide's flaws in its summary. Only a negative call takes a look at all the tissue."""
        if self.reference is None or summary.score is None:
            return
        _, reason = self.call(summary)
        may_be_negative = reason == NOT_INSPECTED
        appearance = measure_appearance(slide, predictor, report, complete=may_be_negative)
        summary.flaws = find_flaws(slide, appearance, self.reference)
        if caveat := predictor.caveat(slide):
            summary.flaws.insert(0, caveat)
        summary.inspected = appearance.complete

    def doubt_about_evidence(self, summary: Summary) -> str:
        """Why what was found on the slide rules out a negative call, or empty if it does not."""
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
