"""The size of a typical cell on a slide, for methods that scale by one: measured, unless somebody has entered it."""

from django.db import transaction

from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.projects.access import lock_project
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from training.methods.registry import get_method
from training.predictions.scheduling import delete_predictions, request_predictions
from training.rounds.snapshots import to_slide_image


def measured_cell_size(project: Project, slide: Slide) -> float | None:
    """The diameter in pixels, or None if the project's method does not scale by one."""
    estimator = get_method(project.method).cell_size
    return estimator.measure(to_slide_image(slide)) if estimator else None


def cell_size(project: Project, slide: Slide) -> float | None:
    return slide.cell_px or measured_cell_size(project, slide)


@transaction.atomic
def enter_cell_size(*, slide: Slide, cell_px: float | None, by: User | None, alike: bool = False) -> None:
    """Store a cell size, or None to measure it again. `alike` applies it to all slides of the same dimensions."""
    project = slide.project
    lock_project(project)
    if alike:
        slides = project.slides.filter(width=slide.width, height=slide.height)
    else:
        slides = project.slides.filter(pk=slide.pk)
    for changed_slide in slides.exclude(cell_px=cell_px):
        delete_predictions(changed_slide)
        record_event(by, "changed slide", changed_slide, cell_px=cell_px)
    slides.update(cell_px=cell_px)
    request_predictions(project, parent=None)
