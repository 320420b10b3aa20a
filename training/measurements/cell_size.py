"""The size of a typical cell on a slide, for methods that scale by one: measured, unless somebody has entered it."""

from django.db import transaction

from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.projects.access import lock
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from training.methods.registry import get_method
from training.predictions.scheduling import delete_predictions, request_predictions
from training.rounds.snapshots import image_of


def measured_cell_size(project: Project, slide: Slide) -> float | None:
    cell = get_method(project.method).cell_size
    return cell.measure(image_of(slide)) if cell else None


def cell_size(project: Project, slide: Slide) -> float | None:
    return slide.cell_px or measured_cell_size(project, slide)


@transaction.atomic
def enter_cell_size(*, slide: Slide, cell_px: float | None, by: User | None, alike: bool = False) -> None:
    """None goes back to measuring. `alike` takes in every slide of the same size, as from the same camera."""
    project = slide.project
    lock(project)
    slides = project.slides.filter(**{"width": slide.width, "height": slide.height} if alike else {"pk": slide.pk})
    for each in slides.exclude(cell_px=cell_px):
        delete_predictions(each)
        record(by, "changed slide", each, cell_px=cell_px)
    slides.update(cell_px=cell_px)
    request_predictions(project, parent=None)
