"""What the promoted version's scores on held-out cases allow: setting images aside, and the time that this saves."""

from dataclasses import dataclass, replace

import numpy as np
from django.db.models import Exists, OuterRef, QuerySet

from annotations.labels.models import Label
from coverslip.projects.models import Project, Split
from coverslip.slides.models import DISPUTED, Slide
from coverslip.stats.screening import positives_needed, supported_threshold, vouched_sensitivity
from coverslip.wording import counted
from training.methods.calls.rule import UNDETERMINED
from training.methods.data import NEGATIVE
from training.methods.results import Evaluation, Metric, percent
from training.methods.saved_time import Scored, saved_time_report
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


def _labelled(project: Project, splits: tuple[str, ...]) -> QuerySet[Slide]:
    return project.slides.filter(case__split__in=splits).exclude(label__in=["", DISPUTED])


def _unassisted(slides: QuerySet[Slide]) -> QuerySet[Slide]:
    own = Label.objects.filter(slide=OuterRef("pk"), shape=None, current=True, answer=OuterRef("label"))
    return slides.filter(Exists(own.filter(assisted=False)))


def _scored(version: ModelVersion | None, slides: QuerySet[Slide], *, as_evidence: bool = False) -> Scored:
    """A slide without a call is never set aside, so it counts as looked at, but not as evidence."""
    called = Prediction.objects.filter(slide__in=slides, version=version).exclude(call="")
    rows = list(
        (called.exclude(score=None) if as_evidence else called).values_list(
            "score", "call", "slide__label", "slide__case"
        )
    )
    return Scored(
        np.array([1.0 if call == UNDETERMINED and not as_evidence else score for score, call, _, _ in rows], float),
        np.array([label != NEGATIVE for _, _, label, _ in rows], bool),
        [str(case) for *_, case in rows],
        ceiling=version.card.call_rule.threshold if version else 1.0,
    )


def _held_out(project: Project, version: ModelVersion | None) -> QuerySet[Slide]:
    """Without the cases that stopped its training, or that it learnt from where it was made."""
    slides = _labelled(project, HELD_OUT)
    if version is None:
        return slides
    card = version.card
    slides = slides.exclude(case__in=project.slides.filter(sha256__in=card.seen_files).values("case"))
    if any(part.is_tuned_on_validation(card.plans[part.name]) for part in card.parts):
        slides = slides.exclude(case__split=Split.VALIDATION, case__in=version.seen_cases)
    return slides


def vouching_slides(version: ModelVersion) -> QuerySet[Slide]:
    """The held-out slides that may vouch for its sensitivity."""
    return _unassisted(_held_out(version.project, version))


def _cases(slides: QuerySet[Slide]) -> int:
    return slides.values("case").distinct().count()


def support_of(project: Project) -> Support:
    """Images of one case are not independent, so each case counts once, with its most suspicious positive image.

    Positives that were labelled with the model in view do not count: they are the ones that it had found.
    """
    version, sensitivity = project.versions.filter(promoted=True).first(), project.sensitivity
    positive = _held_out(project, version).exclude(label=NEGATIVE)
    scored = _scored(version, _unassisted(positive), as_evidence=True)
    highest = np.zeros(count := len(set(scored.cases)))
    np.maximum.at(highest, scored.case_codes, scored.scores)
    threshold, needed = supported_threshold(highest, sensitivity), positives_needed(sensitivity)
    wanted = percent(sensitivity)
    if threshold is None:
        blind = _cases(_unassisted(positive))
        all_positive = _cases(_labelled(project, HELD_OUT).exclude(label=NEGATIVE))
        uncounted = {
            "used in its training": all_positive - _cases(positive),
            "labelled with the model in view": _cases(positive) - blind,
            "without a score from it": blind - count,
        }
        reasons = " and ".join(f"{number:,} {reason}" for reason, number in uncounted.items() if number)
        explanation = (
            f"No slide can be skipped yet. To show that the model finds {wanted} takes {needed:,} positive cases that "
            f"had no part in its training. You have {count:,}."
        )
        return Support(
            sensitivity, None, count, needed - count, explanation + f" Not counted: {reasons}." * bool(reasons)
        )
    threshold = min(threshold, scored.ceiling)
    found = int((highest >= threshold).sum())
    explanation = (
        f"Cases whose images all score below {100 * threshold:.3g}% are likely negative. That leaves {found:,} of "
        f"{counted(count, 'held-out positive case')} to be looked at, which vouches for finding "
        f"{vouched_sensitivity(found, count):.1%} (one-sided 95%; you asked for {wanted})."
    )
    return Support(sensitivity, threshold, count, 0, explanation)


def saved_time_of_promoted(project: Project) -> tuple[str, Evaluation]:
    """Which cases it rests on, and the report. Test cases, where there are any, with thresholds from the others."""
    version = project.versions.filter(promoted=True).first()
    asked, others = {"sensitivity": project.sensitivity, "incidence": project.incidence}, _labelled(project, HELD_OUT)
    scored = _scored(version, _unassisted(_labelled(project, (Split.TEST,))))
    if scored.has_both:
        positives = _scored(version, others.exclude(label=NEGATIVE), as_evidence=True).scores
        split, report = (
            "test",
            saved_time_report(scored, earlier=positives if len(positives) else None, by_calls=True, **asked),
        )
    else:
        # The version's own threshold was set on these very cases, so it must not catch what the others' would miss.
        ceiling = version.card.trained_method.highest_threshold if version else 1.0
        scored = replace(_scored(version, others), ceiling=ceiling)
        caveat = "These cases also helped to choose the version. Labelled test cases would give a figure free of that."
        split, report = "validation and calibration", saved_time_report(scored, earlier=None, by_calls=True, **asked)
        report.caveats.extend([caveat] * scored.has_both)
    if scored.has_both and (threshold := support_of(project).threshold) is not None:
        report.metrics.append(_saved_by_worklist(scored, threshold, project.incidence))
    return split, report


def _saved_by_worklist(scored: Scored, threshold: float, incidence: float) -> Metric:
    saved = scored.saved(np.bincount(scored.case_codes, scored.scores >= threshold)[scored.case_codes] > 0, incidence)
    sentence = f"The worklist sets only whole cases aside, and spares you {saved.estimate:.0%} of the images"
    return Metric("saved_by_worklist", "Saved by the worklist", saved, sentence)
