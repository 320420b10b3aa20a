"""Whether the promoted version's scores on held-out cases allow slides to be set aside, and below which score."""

from dataclasses import dataclass

import numpy as np
from django.db.models import Exists, OuterRef, QuerySet

from annotations.labels.models import Label
from coverslip.projects.models import Project, Split
from coverslip.slides.models import DISPUTED, Slide
from coverslip.stats.screening import positives_needed, supported_threshold, vouched_sensitivity
from coverslip.wording import counted
from training.methods.calls.rule import UNDETERMINED, is_screening_task
from training.methods.data import NEGATIVE
from training.methods.results import percent
from training.methods.saved_time import Scored
from training.predictions.models import Prediction
from training.versions.models import ModelVersion

HELD_OUT = (Split.VALIDATION, Split.CALIBRATION)


@dataclass(frozen=True)
class Support:
    """Cases whose images all score below `threshold` may be set aside. It is None until `more_needed` is 0."""

    sensitivity: float
    threshold: float | None
    positives: int
    more_needed: int
    explanation: str


def labelled_slides(project: Project, splits: tuple[str, ...]) -> QuerySet[Slide]:
    return project.slides.filter(case__split__in=splits).exclude(label__in=["", DISPUTED])


def labelled_unassisted(slides: QuerySet[Slide]) -> QuerySet[Slide]:
    """Those of the slides whose label somebody gave without a prediction in view."""
    agreeing = Label.objects.filter(slide=OuterRef("pk"), shape=None, current=True, answer=OuterRef("label"))
    return slides.filter(Exists(agreeing.filter(approved=True, assisted=False)))


def slide_scores(version: ModelVersion | None, slides: QuerySet[Slide], *, as_evidence: bool = False) -> Scored:
    """The version's scores on these slides, with their labels and cases.

    An undetermined slide is never set aside, so it scores 1. `as_evidence` takes its real score, if it has one.
    """
    called = Prediction.objects.filter(slide__in=slides, version=version).finished()
    if as_evidence:
        called = called.exclude(score=None)
    scores = []
    is_positive = []
    cases = []
    for score, call, label, case_id in called.values_list("score", "call", "slide__label", "slide__case"):
        is_always_looked_at = call == UNDETERMINED and not as_evidence
        scores.append(1.0 if is_always_looked_at else score)
        is_positive.append(label != NEGATIVE)
        cases.append(str(case_id))
    ceiling = version.card.call_rule.threshold if version else 1.0
    return Scored(np.array(scores, float), np.array(is_positive, bool), cases, ceiling=ceiling)


def _held_out_slides(project: Project, version: ModelVersion | None) -> QuerySet[Slide]:
    """Labelled held-out slides, less the cases that stopped the version's training or that it learnt from elsewhere."""
    slides = labelled_slides(project, HELD_OUT)
    if version is None:
        return slides
    card = version.card
    slides = slides.exclude(case__in=version.cases_known_by_file)
    if any(part.is_tuned_on_validation(card.plans[part.name]) for part in card.parts):
        slides = slides.exclude(case__split=Split.VALIDATION, case__in=version.seen_cases)
    return slides


def vouching_slides(version: ModelVersion) -> QuerySet[Slide]:
    """The held-out slides that count as evidence of the version's sensitivity.

    Slides that were labelled with the model in view do not count: their positives are the ones that it had found.
    """
    return labelled_unassisted(_held_out_slides(version.project, version))


def screening_support(project: Project) -> Support:
    """The threshold that the promoted version has earned, or what it still lacks.

    Images of one case are not independent, so each case counts once, with its most suspicious positive image.
    """
    version = project.versions.filter(promoted=True).first()
    if version is None or not is_screening_task(project.answers):
        return _insufficient_support(project, None, 0)
    sensitivity = project.sensitivity
    scored = slide_scores(version, vouching_slides(version).exclude(label=NEGATIVE), as_evidence=True)
    positives = len(set(scored.cases))
    case_scores = np.zeros(positives)
    np.maximum.at(case_scores, scored.case_codes, scored.scores)
    threshold = supported_threshold(case_scores, sensitivity)
    if threshold is None:
        return _insufficient_support(project, version, positives)
    threshold = min(threshold, scored.ceiling)
    found = int((case_scores >= threshold).sum())
    explanation = (
        f"Cases whose images all score below {100 * threshold:.3g}% are likely negative. That leaves {found:,} of "
        f"{counted(positives, 'held-out positive case')} to be looked at, which vouches for finding "
        f"{vouched_sensitivity(found, positives):.1%} (one-sided 95%; you asked for {percent(sensitivity)})."
    )
    return Support(sensitivity, threshold, positives, 0, explanation)


def _insufficient_support(project: Project, version: ModelVersion | None, positives: int) -> Support:
    needed = positives_needed(project.sensitivity)
    explanation = (
        f"No slide can be skipped yet. To show that the model finds {percent(project.sensitivity)} takes {needed:,} "
        f"positive cases that had no part in its training. You have {positives:,}."
    )
    held_out = _held_out_slides(project, version)
    all_count = _count_positive_cases(labelled_slides(project, HELD_OUT))
    held_out_count = _count_positive_cases(held_out)
    unassisted_count = _count_positive_cases(labelled_unassisted(held_out))
    uncounted = {
        "used in its training": all_count - held_out_count,
        "labelled with the model in view": held_out_count - unassisted_count,
        "without a score from it": unassisted_count - positives,
    }
    reasons = [f"{count:,} {reason}" for reason, count in uncounted.items() if count]
    if reasons:
        explanation += f" Not counted: {' and '.join(reasons)}."
    return Support(project.sensitivity, None, positives, needed - positives, explanation)


def _count_positive_cases(slides: QuerySet[Slide]) -> int:
    return slides.exclude(label=NEGATIVE).values("case").distinct().count()
