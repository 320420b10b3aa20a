"""The slides that may be searched, and those from which a search may start."""

from django.db.models import QuerySet

from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.projects.access import visible
from coverslip.projects.models import Project, Split
from coverslip.slides.models import LABELLED_BLIND, Slide

SEARCHED_SPLITS = (Split.TRAIN, "")


def training_slides(project: Project, user: User | None = None) -> QuerySet[Slide]:
    """The slides of cases that are in training or not yet assigned, less those that are hidden from the user."""
    slides = visible(user, Slide) if user else Slide.objects.all()
    return slides.filter(project=project, case__split__in=SEARCHED_SPLITS).prefetch_related("project").order_by("id")


def require_start(slide: Slide) -> None:
    if slide.case.split in LABELLED_BLIND:
        raise CoverslipError(
            f"This slide belongs to a {slide.case.split} case, which must not steer what the model learns. "
            "Start from a shape on a training slide."
        )


def require_searched(slide: Slide) -> None:
    if not training_slides(slide.project).filter(pk=slide.pk).exists():
        raise CoverslipError("This slide's case has been set aside for judging the model, so it takes no suggestions.")
