"""Slides that nobody has labelled, in the order in which the promoted model would have them looked at.

Those of a case that is likely negative as a whole are set aside, once held-out cases support that.
"""

from dataclasses import dataclass

from django.db.models import Case, F, Prefetch, Q, QuerySet, When

from coverslip.accounts.models import User
from coverslip.projects.access import visible
from coverslip.projects.models import Project
from coverslip.slides.crops import CropSquare
from coverslip.slides.models import DISPUTED, LABELLED_BLIND, Slide
from coverslip.slides.names import shown_name
from training.methods.calls.rule import UNDETERMINED, is_screening_task
from training.methods.data import NEGATIVE, POSITIVE
from training.predictions.class_names import current_names, renamed_counts
from training.predictions.models import Finding, Prediction
from training.versions.models import ModelVersion

MAX_SUSPECTS = 10
URGENCY = Case(When(call=POSITIVE, then=0), When(call=UNDETERMINED, then=1), When(call=NEGATIVE, then=3), default=2)


@dataclass(frozen=True)
class Suspect:
    """A finding that the worklist shows a picture of."""

    frame: CropSquare
    score: float
    faint: bool


def awaiting_label(project: Project, user: User) -> QuerySet[Slide]:
    """The slides without a label. Test and calibration slides stay out: they must be labelled without the model."""
    if not project.makes_calls:
        return Slide.objects.none()
    unlabelled = visible(user, Slide).filter(project=project, label__in=["", DISPUTED])
    return unlabelled.exclude(case__split__in=LABELLED_BLIND)


def _likely_negative(project: Project, user: User, threshold: float | None) -> Q:
    """Matches where each slide of the case is labelled negative, or unlabelled and negative below the threshold."""
    if threshold is None:
        return Q(pk=0)
    low = Prediction.objects.filter(version__promoted=True, call=NEGATIVE, score__lt=threshold).values("slide")
    cleared = visible(user, Slide).filter(Q(label=NEGATIVE) | Q(label="", pk__in=low), project=project)
    return ~Q(slide__case__in=project.slides.exclude(pk__in=cleared).values("case"))


def worklist(project: Project, user: User, threshold: float | None) -> QuerySet[Prediction]:
    """The promoted version's predictions of unlabelled slides, most urgent or least sure first.

    Each says whether it is `likely_negative` at the `threshold` of the project's `Support`. Those come last.
    """
    called = Prediction.objects.filter(slide__in=awaiting_label(project, user), version__promoted=True).finished()
    likely_negative = Case(When(_likely_negative(project, user, threshold), then=True), default=False)
    called = called.annotate(likely_negative=likely_negative)
    by_slide = (shown_name(user, "slide__"), "slide_id")
    if is_screening_task(project.answers):
        ranked = called.order_by("likely_negative", URGENCY, F("score").desc(nulls_first=True), *by_slide)
    else:
        ranked = called.order_by(F("score").asc(nulls_first=True), *by_slide)
    findings = Finding.objects.filter(shape_class__is_target=True).defer("geometry")
    strongest = Prefetch("findings", findings[:MAX_SUSPECTS], to_attr="strongest")
    return ranked.select_related("slide__case").defer("grounds", "named").prefetch_related(strongest)


def top_suspects(prediction: Prediction) -> list[Suspect]:
    """The most suspicious findings of a prediction that came from `worklist`."""
    suspects = []
    for finding in prediction.strongest:  # type: ignore[attr-defined]
        frame = CropSquare.around(prediction.slide, (finding.x0, finding.y0, finding.x1, finding.y1))
        suspects.append(Suspect(frame, finding.score, finding.faint))
    return suspects


class FindingCounts:
    """A version's findings on a slide, by today's class names."""

    def __init__(self, version: ModelVersion) -> None:
        self._names = current_names(version)
        self._untrained = version.untrained

    def of(self, prediction: Prediction) -> dict[str, int]:
        """Empty for mere suggestions, and where the whole slide is scored: its spots show where the model looked."""
        if self._untrained or prediction.class_scores:
            return {}
        return renamed_counts(prediction.counts, self._names)
