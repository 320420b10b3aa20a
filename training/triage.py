"""What the promoted version's scores on held-out cases allow: setting images aside, and the time that this saves."""

from dataclasses import dataclass, replace

import numpy as np
from django.db.models import Exists, OuterRef, QuerySet

from annotations.models import Label
from coverslip.projects.models import Project, Split
from coverslip.slides.models import DISPUTED, Slide
from coverslip.stats.screening import positives_needed, supported_threshold, vouched_sensitivity
from coverslip.wording import counted
from training.methods.calls import UNDETERMINED, is_yes_or_no
from training.methods.data import NEGATIVE
from training.methods.results import Evaluation
from training.methods.saved_time import Scored, saved_time_report
from training.models import Prediction

HELD_OUT = (Split.VALIDATION, Split.CALIBRATION)


@dataclass(frozen=True)
class Support:
    """Cases whose images all score below `threshold` may be set aside. It is None until `more_needed` is 0."""

    sensitivity: float
    threshold: float | None
    positives: int
    more_needed: int
    explanation: str


def _labelled(project: Project, splits: tuple[str, ...]) -> QuerySet[Slide]:
    return project.slides.filter(case__split__in=splits).exclude(label__in=["", DISPUTED])


def _unassisted(slides: QuerySet[Slide]) -> QuerySet[Slide]:
    own = Label.objects.filter(slide=OuterRef("pk"), shape=None, current=True, answer=OuterRef("label"))
    return slides.filter(Exists(own.filter(assisted=False)))


def _scored(project: Project, slides: QuerySet[Slide]) -> Scored:
    """A slide without a call is never set aside, whatever its score."""
    called = Prediction.objects.filter(slide__in=slides, version__promoted=True).exclude(call="")
    rows = list(called.values_list("score", "call", "slide__label", "slide__case"))
    card = project.versions.filter(promoted=True).values_list("card", flat=True).first()
    return Scored(
        np.array([1.0 if call == UNDETERMINED or score is None else score for score, call, _, _ in rows]),
        np.array([label != NEGATIVE for _, _, label, _ in rows], bool),
        [str(case) for *_, case in rows],
        ceiling=card["call_rule"]["threshold"] if card and is_yes_or_no(project.answers) else 1.0,
    )


def support_of(project: Project) -> Support:
    """Images of one case are not independent, so each case counts once, with its most suspicious positive image."""
    slides = _labelled(project, HELD_OUT).exclude(label=NEGATIVE)
    scored, sensitivity = _scored(project, slides), project.sensitivity
    highest = np.zeros(count := len(set(scored.cases)))
    np.maximum.at(highest, scored.case_codes, scored.scores)
    threshold, needed = supported_threshold(highest, sensitivity), positives_needed(sensitivity)
    wanted, cases = f"{100 * sensitivity:.4g}%", slides.values("case").distinct().count()
    if threshold is None:
        explanation = (
            f"Nothing is set aside yet. To vouch for finding {wanted} of positive cases takes {needed:,} that the "
            f"model did not learn from. There are {count:,}, so it needs {needed - count:,} more"
            + (f", of which {cases - count:,} are labelled and wait to be predicted." if cases > count else ".")
        )
        return Support(sensitivity, None, count, needed - count, explanation)
    threshold = min(threshold, scored.ceiling)
    found = int((highest >= threshold).sum())
    explanation = (
        f"Cases whose images all score below {100 * threshold:.3g}% are likely negative. That leaves {found:,} of "
        f"{counted(count, 'held-out positive case')} to be looked at, which vouches for finding "
        f"{vouched_sensitivity(found, count):.1%} (one-sided 95%; you asked for {wanted})."
    )
    if assisted := cases - _unassisted(slides).values("case").distinct().count():
        explanation += f" {assisted:,} of them were labelled with the model in view, which may flatter it."
    return Support(sensitivity, threshold, count, 0, explanation)


def saved_time_of_promoted(project: Project) -> tuple[str, Evaluation]:
    """Which cases it rests on, and the report. Test cases, where there are any, with thresholds from the others."""
    held_out = _scored(project, _labelled(project, HELD_OUT))
    tested = _scored(project, _unassisted(_labelled(project, (Split.TEST,))))
    asked = {"sensitivity": project.sensitivity, "incidence": project.incidence}
    if not tested.has_both:
        report = saved_time_report(held_out, earlier=None, **asked)
        caveat = "These cases also helped to choose the version. Labelled test cases would give a figure free of that."
        return "validation and calibration", replace(report, caveats=[caveat] * held_out.has_both)
    earlier = held_out.scores[held_out.positive] if held_out.positive.any() else None
    return "test", saved_time_report(tested, earlier=earlier, **asked)
