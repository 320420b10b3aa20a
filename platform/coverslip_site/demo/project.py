"""Builds the demo through the same functions that people use. Each step can be repeated after an interruption."""

import secrets
import tempfile
from collections.abc import Callable
from pathlib import Path

import shapely
from django.conf import settings
from django.db import transaction

from annotations.formats import geojson
from annotations.formats.items import REVIEWED, Item
from annotations.importing import start_annotation_import
from coverslip.accounts.models import User
from coverslip.accounts.users import DEMO_USERNAME
from coverslip.errors import CoverslipError
from coverslip.jobs.models import ACTIVE, Job
from coverslip.projects.creation import create_project
from coverslip.projects.models import Project, Role
from coverslip.tables import write_table
from coverslip_site.demo.nail import make_section
from coverslip_site.demo.studies import add_studies, study_fields
from coverslip_site.intake import start_slide_import
from training.starting import start_round

NAME = "Nail demo (synthetic)"
# Split, and how many hyphae to try to place. Slides without a split come unlabelled, for the visitor to work on.
SLIDES = [
    ("", 45), ("", 0), ("train", 70), ("train", 40), ("train", 90), ("train", 0), ("train", 0),
    ("validation", 8), ("validation", 0),
]  # fmt: skip
REVIEWED_AREA = shapely.box(700, 300, 2400, 1600)
Finish = Callable[[Job], object]


def build_demo(finish: Finish, say: Callable[[str], None]) -> Project:
    project = Project.objects.filter(synthetic=True, template="nail-histology").first() or _create()
    if not project.rounds.exists():
        say("Making synthetic slides ...")
        _add_slides(project, finish)
    if not project.versions.filter(promoted=True).exists():
        say("Training a first model ...")
        try:
            under_way = project.rounds.filter(job__state__in=ACTIVE).first()
            job = (under_way or start_round(project=project, by=None, preset="quick")).job
            finish(job)
            say("Making overlays ...")
            for child in job.children.all():
                finish(child)
        except CoverslipError as error:
            say(f"The demo starts without a model. {error}")
    if not project.studies.exists():
        try:
            add_studies(project, _demo_user(project))
        except CoverslipError as error:
            say(f"The demo starts without reader studies. {error}")
    return project


@transaction.atomic
def _create() -> Project:
    project = create_project(name=NAME, template="nail-histology", by=None)
    project.synthetic = True
    project.save()
    return project


def _add_slides(project: Project, finish: Finish) -> None:
    with tempfile.TemporaryDirectory(dir=settings.HOME, prefix=".") as scratch:
        folder, rows = Path(scratch), []
        for number, (split, hyphae) in enumerate(SLIDES, 1):
            section, name = make_section(number, hyphae=hyphae), f"synthetic-nail-{number:02}"
            section.save(folder / f"{name}.tif")
            rows.append(
                [f"{name}.tif", f"synthetic-{number:02}", split, split and ("positive" if hyphae else "negative")]
            )
            if split:
                items = [item for item in section.items if item.geometry.intersects(REVIEWED_AREA)]
                geojson.write(
                    folder / "shapes" / f"{name}.geojson", [Item("reviewed", REVIEWED, REVIEWED_AREA), *items]
                )
        for name, section in study_fields():
            section.save(folder / f"{name}.tif")
            positive = any(item.name == "tinea" for item in section.items)
            rows.append([f"{name}.tif", name, "test", "positive" if positive else "negative"])
            whole = Item("reviewed", REVIEWED, shapely.box(0, 0, *section.pixels.shape[1::-1]))
            geojson.write(folder / "shapes" / f"{name}.geojson", [whole, *section.items])
        with (manifest := folder / "manifest.csv").open("w", newline="") as file:
            write_table(file, ["file", "case", "split", "label"], rows)
        finish(start_slide_import(project=project, paths=[scratch], by=None, manifest=manifest))
        finish(start_annotation_import(project=project, paths=[str(folder / "shapes")], by=None))


@transaction.atomic
def _demo_user(project: Project) -> User:
    """She is a site admin only in an installation that holds nothing but the demo."""
    alone = not User.objects.exclude(username=DEMO_USERNAME).exists() and Project.objects.count() == 1
    user, _ = User.objects.get_or_create(username=DEMO_USERNAME, defaults={"is_superuser": alone})
    project.memberships.get_or_create(user=user, defaults={"role": Role.ADMIN})
    return user


def new_demo_password(project: Project) -> str:
    user = _demo_user(project)
    user.set_password(password := secrets.token_hex(8))
    user.save()
    return password
