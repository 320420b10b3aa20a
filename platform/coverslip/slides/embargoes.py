"""Who is judging slides blind, and what a job may touch for her."""

from django.db.models import QuerySet

from coverslip.accounts.models import User
from coverslip.projects.models import Project
from coverslip.slides.models import Embargo, Slide
from coverslip.wording import counted


def slides_open_to(by: User | None, project: Project) -> QuerySet[Slide]:
    """Nothing is hidden from a command."""
    return project.slides.exclude(embargoes__user=by) if by else project.slides.all()


def notes_on_hidden(by: User | None, project: Project) -> list[str]:
    """Counts all her hidden slides, or the number would tell her which of them have shapes or labels."""
    hidden = project.slides.count() - slides_open_to(by, project).count()
    return [f"{counted(hidden, 'slide')} left out, which you are to judge blind."] if hidden else []


def judges_blind(user: User, project_id: int) -> bool:
    return Embargo.objects.filter(user=user, slide__project=project_id).exists()
