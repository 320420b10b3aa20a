"""Fills an installation with synthetic slides and simulated people who are signed in. `Site.seed` runs it."""

import json
import sys
import tempfile
import uuid
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from coverslip_site.startup import set_up_django

set_up_django()

from django.test import Client  # noqa: E402

from annotations.shapes.editing import save_shape  # noqa: E402
from annotations.shapes.geometry import to_geojson  # noqa: E402
from coverslip.accounts.models import User  # noqa: E402
from coverslip.imaging.sources import Source  # noqa: E402
from coverslip.projects.lifecycle import create_project  # noqa: E402
from coverslip.projects.models import Project, Role  # noqa: E402
from coverslip.slides.importer import import_slide  # noqa: E402
from coverslip.slides.manifest import ManifestRow  # noqa: E402
from coverslip.slides.models import Slide  # noqa: E402
from coverslip_ops.backup.schema import migrate  # noqa: E402
from coverslip_site.demo.nail import Section, make_section  # noqa: E402
from studies.design.cases import add_cases  # noqa: E402
from studies.design.drafts import create_study  # noqa: E402
from studies.design.readers import add_reader  # noqa: E402
from studies.design.stages import open_study  # noqa: E402

WIDTH = 1024
HEIGHT = 768


def seed(*, people: int, slides: int, repeats: int = 1, cases: int = 3) -> dict[str, Any]:
    """Two slides to learn from, `cases` in a study, and `slides` to draw on: one section, `repeats` times each way."""
    project = create_project(name="Synthetic", template="nail-histology", by=None)
    admin = _add_member(project, 0, Role.ADMIN)
    annotators = [_add_member(project, number, Role.ANNOTATOR) for number in range(1, people + 1)]
    class_ids = dict(project.classes.values_list("name", "id"))
    sections = [make_section(number, hyphae=8, width=WIDTH, height=HEIGHT) for number in range(2)]
    for section, split in zip(sections, ("train", "validation"), strict=True):
        slide = _add_slide(project, section, split)
        for item in section.items:
            _draw(slide, "outline", class_ids[item.name], item.geometry, admin)
        _draw(slide, "reviewed", None, shapely.box(0, 0, WIDTH, HEIGHT), admin)
    large_section = replace(sections[0], pixels=np.tile(sections[0].pixels, (repeats, repeats, 1)))
    slides_to_draw_on = [_add_slide(project, large_section, "") for _ in range(slides)]
    study_slides = [_add_slide(project, sections[1], "test") for _ in range(cases)]
    readings = _open_study(project, study_slides, annotators)
    return {
        "project": project.pk,
        "class_id": class_ids["serum"],
        "slides": [{"id": slide.pk, "width": slide.width, "height": slide.height} for slide in slides_to_draw_on],
        "cases": cases,
        "admin": _session(admin),
        "people": [{"session": _session(user), "reading": readings.get(user.pk)} for user in annotators],
    }


def _add_member(project: Project, number: int, role: Role) -> User:
    user = User.objects.create_user(f"simulated-{number}")
    project.memberships.create(user=user, role=role)
    return user


def _draw(slide: Slide, kind: str, class_id: int | None, geometry: BaseGeometry, by: User) -> None:
    shape: dict[str, Any] = {"kind": kind, "class_id": class_id, "geometry": to_geojson(geometry)}
    save_shape(slide=slide, shape_id=uuid.uuid4(), base_version=0, by=by, **shape)


def _add_slide(project: Project, section: Section, split: str) -> Slide:
    number = project.slides.count()
    section.pixels[:8, :8] = (number % 16 * 16, number // 16 * 16, 0)  # identical files would be one slide
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"synthetic-{number}.tif"
        section.save(path)
        return import_slide(project=project, source=Source(path), row=ManifestRow(split=split), by=None)[0]


def _open_study(project: Project, slides: list[Slide], readers: list[User]) -> dict[int, str]:
    """Returns the id of each reader's reading, by her user id."""
    if not slides:
        return {}
    study = create_study(project=project, name="Simulated", by=None)
    add_cases(study=study, sources=[f"slide-{slide.pk}" for slide in slides], by=None)
    added = [add_reader(study=study, by=None, username=user.username, simulated=True) for user in readers]
    open_study(study=study, by=None)
    return {user.pk: str(reader.readings.get().pk) for user, reader in zip(readers, added, strict=True)}


def _session(user: User) -> str:
    client = Client()
    client.force_login(user)
    return client.cookies["sessionid"].value


if __name__ == "__main__":
    migrate()
    print(json.dumps(seed(**json.loads(sys.argv[1]))))
