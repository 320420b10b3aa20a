"""Slides that nobody has labelled, in the order in which the promoted model would have them looked at.

Those of a case that is likely negative as a whole are set aside, once held-out cases support that.
"""

from dataclasses import dataclass

from django.db.models import Case, F, Prefetch, Q, QuerySet, When

from coverslip.accounts.models import User
from coverslip.projects.access import visible
from coverslip.projects.models import Project
from coverslip.slides.crops import Frame
from coverslip.slides.models import DISPUTED, LABELLED_BLIND, Slide
from training.methods.calls.rule import UNDETERMINED
from training.methods.data import NEGATIVE, POSITIVE
from training.predictions.models import Finding, Prediction

SPOTS = 10


@dataclass(frozen=True)
class Suspect:
    frame: Frame
    score: float
    faint: bool


def awaiting_label(project: Project, user: User) -> QuerySet[Slide]:
    """Test and calibration slides stay out: their labels must be made without the model."""
    return (
        visible(user, Slide).filter(project=project, label__in=["", DISPUTED]).exclude(case__split__in=LABELLED_BLIND)
    )


def _likely_negative(project: Project, user: User, threshold: float | None) -> Q:
    """Every slide of the case is labelled negative, or has no label and is called negative below the threshold."""
    if threshold is None:
        return Q(pk=0)
    low = Prediction.objects.filter(version__promoted=True, call=NEGATIVE, score__lt=threshold).values("slide")
    cleared = visible(user, Slide).filter(Q(label=NEGATIVE) | Q(label="", pk__in=low), project=project)
    return ~Q(slide__case__in=project.slides.exclude(pk__in=cleared).values("case"))


def worklist(project: Project, user: User, threshold: float | None) -> QuerySet[Prediction]:
    """`threshold` is that of `triage.support_of`. Each row says whether it is `likely_negative`; those come last."""
    urgency = Case(When(call=POSITIVE, then=0), When(call=UNDETERMINED, then=1), When(call=NEGATIVE, then=3), default=2)
    strongest = Prefetch(
        "findings", Finding.objects.filter(shape_class__is_target=True).defer("geometry")[:SPOTS], to_attr="strongest"
    )
    called = Prediction.objects.filter(slide__in=awaiting_label(project, user), version__promoted=True).exclude(call="")
    aside = Case(When(_likely_negative(project, user, threshold), then=True), default=False)
    ranked = called.annotate(likely_negative=aside).order_by(
        "likely_negative", urgency, F("score").desc(nulls_first=True), "slide"
    )
    return ranked.select_related("slide__case").defer("grounds", "named").prefetch_related(strongest)


def suspects(prediction: Prediction) -> list[Suspect]:
    """The most suspicious spots of a prediction from `worklist`."""
    return [
        Suspect(Frame.around(prediction.slide, (each.x0, each.y0, each.x1, each.y1)), each.score, each.faint)
        for each in prediction.strongest  # type: ignore[attr-defined]
    ]
