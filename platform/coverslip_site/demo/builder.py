"""Builds the demo through the same functions that people use. Each step can be repeated after an interruption."""

import secrets
from collections.abc import Callable
from contextlib import suppress

from django.db import transaction

from coverslip.accounts.models import User
from coverslip.accounts.users import DEMO_USERNAME
from coverslip.errors import CoverslipError
from coverslip.jobs.models import ACTIVE_STATES
from coverslip.projects.models import Project, Role
from coverslip_site.demo import films, fluorescence, nail_slides, stacks
from coverslip_site.demo.seeding import FinishJob, WriteSlides, get_or_create_demo_project, import_synthetic_slides
from coverslip_site.demo.studies import add_studies
from training.rounds.lifecycle import request_round, start_round

NAIL_PROJECT_NAME = "Nail demo (synthetic)"
# By template: the project's name, and the function that writes its slides.
SMALL_PROJECTS: dict[str, tuple[str, WriteSlides]] = {
    "malaria-film": ("Malaria demo (synthetic)", films.write_slides),
    "fungal-screening": ("Screening demo (synthetic)", fluorescence.write_slides),
    "focal-stack": ("Focal stack demo (synthetic)", stacks.write_slides),
}


def build_demo(finish: FinishJob, say: Callable[[str], None]) -> Project:
    """Create whatever the demo still lacks, and return its main project."""
    project = get_or_create_demo_project(NAIL_PROJECT_NAME, "nail-histology")
    if not project.rounds.exists():
        say("Making synthetic slides ...")
        import_synthetic_slides(project, nail_slides.write_slides, finish)
    if not project.versions.filter(promoted=True).exists():
        try:
            _train_first_model(project, finish, say)
        except CoverslipError as error:
            say(f"The demo starts without a model. {error}")
    if not project.studies.exists():
        try:
            add_studies(project, _get_or_create_demo_user(project))
        except CoverslipError as error:
            say(f"The demo starts without reader studies. {error}")
    _add_small_projects(finish)
    return project


def _train_first_model(project: Project, finish: FinishJob, say: Callable[[str], None]) -> None:
    say("Training a first model ...")
    round_ = project.rounds.filter(job__state__in=ACTIVE_STATES).first()
    if round_ is None:
        round_ = start_round(project=project, by=None, preset="quick")
    finish(round_.job)
    say("Making overlays ...")
    for child in round_.job.children.all():
        finish(child)


def _add_small_projects(finish: FinishJob) -> None:
    """Add a project for each other template. The workers train their first models while the demo is served."""
    for template, (name, write_slides) in SMALL_PROJECTS.items():
        project = get_or_create_demo_project(name, template)
        if not project.rounds.filter(effort__gt=0).exists():
            import_synthetic_slides(project, write_slides, finish)
            with suppress(CoverslipError):  # its page of rounds says what stands in the way
                request_round(project=project, by=None, preset="quick")


@transaction.atomic
def _get_or_create_demo_user(main_project: Project) -> User:
    """The site admin, and the admin of all demo projects."""
    projects = [main_project]
    for template, (name, _) in SMALL_PROJECTS.items():
        projects.append(get_or_create_demo_project(name, template))
    user, _ = User.objects.get_or_create(username=DEMO_USERNAME, defaults={"is_superuser": True})
    for project in projects:
        project.memberships.get_or_create(user=user, defaults={"role": Role.ADMIN})
    return user


def new_demo_password(project: Project) -> str:
    """Give the demo's user a new random password, and return it."""
    user = _get_or_create_demo_user(project)
    password = secrets.token_hex(8)
    user.set_password(password)
    user.save()
    return password
