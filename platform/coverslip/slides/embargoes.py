"""Slides that are hidden from a user who is judging them blind."""

from django.db.models import QuerySet

from coverslip.accounts.models import User
from coverslip.projects.models import Project
from coverslip.slides.models import Embargo, Slide
from coverslip.wording import counted


def slides_open_to(by: User | None, project: Project) -> QuerySet[Slide]:
    """The project's slides that are not hidden from the user. A command has no user, and gets all."""
    if by is None:
        return project.slides.all()
    return project.slides.exclude(embargoes__user=by)


def hidden_slide_notes(by: User | None, project: Project) -> list[str]:
    """A note for a job's result on how many slides it has left out, if any.

    It counts all slides hidden from the user, or the number would tell her which of them have shapes or labels.
    """
    hidden = project.slides.count() - slides_open_to(by, project).count()
    if not hidden:
        return []
    return [f"{counted(hidden, 'slide')} left out, which you are to judge blind."]


def judges_blind(user: User, project_id: int) -> bool:
    return Embargo.objects.filter(user=user, slide__project=project_id).exists()
