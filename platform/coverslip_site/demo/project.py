"""Builds the demo through the same functions that people use. Each step can be repeated after an interruption."""

import secrets
from collections.abc import Callable, Iterator
from pathlib import Path

import shapely
from django.db import transaction

from annotations.formats import geojson
from annotations.formats.items import REVIEWED, Item
from coverslip.accounts.models import User
from coverslip.accounts.users import DEMO_USERNAME
from coverslip.errors import CoverslipError
from coverslip.jobs.models import ACTIVE
from coverslip.projects.models import Project, Role
from coverslip.tables.writer import save_table
from coverslip_site.demo.nail import Section, make_section
from coverslip_site.demo.studies import add_studies, small_field, study_fields
from coverslip_site.demo.templates import OTHERS, Finish, add_other_projects, add_slides, demo_project
from training.rounds.lifecycle import start_round

NAME = "Nail demo (synthetic)"
# Split, and how many hyphae to try to place. Slides without a split come unlabelled, for the visitor to work on.
SLIDES = [
    ("", 45), ("", 0), ("train", 70), ("train", 40), ("train", 90), ("train", 0), ("train", 0),
    ("validation", 8), ("validation", 0),
]  # fmt: skip
SMALL_FIELDS = [("train", 0), ("train", 0), ("train", 0), ("train", 3), ("train", 5), ("validation", 1)]
REVIEWED_AREA = shapely.box(700, 300, 2400, 1600)


def build_demo(finish: Finish, say: Callable[[str], None]) -> Project:
    project = demo_project(NAME, "nail-histology")
    if not project.rounds.exists():
        say("Making synthetic slides ...")
        add_slides(project, _fill, finish)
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
    add_other_projects(finish)
    return project


def _fill(folder: Path) -> None:
    rows = []
    for number, (split, hyphae) in enumerate(SLIDES, 1):
        section, name = make_section(number, hyphae=hyphae), f"synthetic-nail-{number:02}"
        section.save(folder / f"{name}.tif")
        rows.append([f"{name}.tif", f"synthetic-{number:02}", split, split and ("positive" if hyphae else "negative")])
        if split:
            items = [item for item in section.items if item.geometry.intersects(REVIEWED_AREA)]
            geojson.write(folder / "shapes" / f"{name}.geojson", [Item("reviewed", REVIEWED, REVIEWED_AREA), *items])
    for name, split, section in _small_fields():
        section.save(folder / f"{name}.tif")
        positive = any(item.name == "tinea" for item in section.items)
        rows.append([f"{name}.tif", name, split, "positive" if positive else "negative"])
        whole = Item("reviewed", REVIEWED, shapely.box(0, 0, *section.pixels.shape[1::-1]))
        geojson.write(folder / "shapes" / f"{name}.geojson", [whole, *section.items])
    save_table(folder / "manifest.csv", ["file", "case", "split", "label"], rows)


def _small_fields() -> Iterator[tuple[str, str, Section]]:
    """Those of the studies, and a few like them, as a model cannot vouch for a kind of slide that is new to it."""
    for number, (split, hyphae) in enumerate(SMALL_FIELDS, len(SLIDES) + 1):
        yield f"synthetic-nail-{number:02}", split, small_field(number, hyphae)
    for name, section in study_fields():
        yield name, "test", section


@transaction.atomic
def _demo_user(project: Project) -> User:
    """She is a site admin only in an installation that holds nothing but the demo."""
    others = [demo_project(name, template) for template, (name, _) in OTHERS.items()]
    alone = not User.objects.exclude(username=DEMO_USERNAME).exists() and Project.objects.count() == 1 + len(others)
    user, _ = User.objects.get_or_create(username=DEMO_USERNAME, defaults={"is_superuser": alone})
    for each in (project, *others):
        each.memberships.get_or_create(user=user, defaults={"role": Role.ADMIN})
    return user


def new_demo_password(project: Project) -> str:
    user = _demo_user(project)
    user.set_password(password := secrets.token_hex(8))
    user.save()
    return password
