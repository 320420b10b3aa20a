"""Builds the demo through the same functions that people use. Each step can be repeated after an interruption."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from django.db import transaction

from coverslip.accounts.models import User
from coverslip.accounts.users import DEMO_USERNAME
from coverslip.errors import CoverslipError
from coverslip.jobs.models import ACTIVE_STATES, Job
from coverslip.projects.models import Project, Role
from coverslip_site.demo import cells, films, fluorescence, nail_slides, patterns, skin, stacks
from coverslip_site.demo.seeding import FinishJob, WriteSlides, get_or_create_demo_project, import_synthetic_slides
from coverslip_site.demo.studies import add_studies
from training import priorities
from training.rounds.lifecycle import request_round, start_round

NAIL_PROJECT_NAME = "Nail demo (synthetic)"


@dataclass(frozen=True)
class SmallProject:
    """Without `classes`, it has those of its template."""

    name: str
    template: str
    write_slides: WriteSlides
    classes: Sequence[str] = ()

    def get_or_create(self) -> Project:
        return get_or_create_demo_project(self.name, self.template, self.classes)


SMALL_PROJECTS = [
    SmallProject("Skin layers demo (synthetic)", "tissue-regions", skin.write_slides, skin.CLASSES),
    SmallProject("Cells demo (synthetic)", "cells", cells.write_slides, cells.CLASSES),
    SmallProject("Growth patterns demo (synthetic)", "image-labels", patterns.write_slides, patterns.CLASSES),
    SmallProject("Malaria demo (synthetic)", "malaria-film", films.write_slides),
    SmallProject("Screening demo (synthetic)", "fungal-screening", fluorescence.write_slides),
    SmallProject("Focal stack demo (synthetic)", "focal-stack", stacks.write_slides),
]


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
    for small_project in SMALL_PROJECTS:
        project = small_project.get_or_create()
        if not project.rounds.filter(effort__gt=0).exists():
            import_synthetic_slides(project, small_project.write_slides, finish)
            with suppress(CoverslipError):  # its page of rounds says what stands in the way
                queue_idle_round(project)


def queue_idle_round(project: Project) -> None:
    """Queue a quick round that gives way to all else, or the visitor's own first round would wait for all of these."""
    round_ = request_round(project=project, by=None, preset="quick")
    Job.objects.filter(pk=round_.job_id).update(priority=priorities.DEMO)


@transaction.atomic
def _get_or_create_demo_user(main_project: Project) -> User:
    """The site admin, and the admin of all demo projects."""
    projects = [main_project, *(small_project.get_or_create() for small_project in SMALL_PROJECTS)]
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
