"""A small project for each of the other templates. The workers train their first models while the demo is served."""

import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.db import transaction

from annotations.import_export.importer import start_annotation_import
from coverslip.errors import CoverslipError
from coverslip.jobs.models import Job
from coverslip.projects.lifecycle import create_project
from coverslip.projects.models import Project
from coverslip_ops.ingest.slide_import import start_slide_import
from coverslip_site.demo import films, fluorescence, stacks
from training.rounds.lifecycle import request_round

Finish = Callable[[Job], object]
Fill = Callable[[Path], None]
"""Writes images, `manifest.csv` and any `shapes/STEM.geojson` into a folder."""
OTHERS: dict[str, tuple[str, Fill]] = {
    "malaria-film": ("Malaria demo (synthetic)", films.fill),
    "fungal-screening": ("Screening demo (synthetic)", fluorescence.fill),
    "focal-stack": ("Focal stack demo (synthetic)", stacks.fill),
}


@transaction.atomic
def demo_project(name: str, template: str) -> Project:
    if project := Project.objects.filter(synthetic=True, template=template).order_by("id").first():
        return project
    project = create_project(name=name, template=template, by=None)
    project.synthetic = True
    project.save()
    return project


def add_slides(project: Project, fill: Fill, finish: Finish) -> None:
    with tempfile.TemporaryDirectory(dir=settings.HOME, prefix=".") as scratch:
        fill(folder := Path(scratch))
        finish(start_slide_import(project=project, paths=[scratch], by=None, manifest=folder / "manifest.csv"))
        if (folder / "shapes").exists():
            finish(start_annotation_import(project=project, paths=[str(folder / "shapes")], by=None))


def add_other_projects(finish: Finish) -> None:
    for template, (name, fill) in OTHERS.items():
        project = demo_project(name, template)
        if not project.rounds.filter(effort__gt=0).exists():
            add_slides(project, fill, finish)
            with suppress(CoverslipError):  # its page of rounds says what stands in the way
                request_round(project=project, by=None, preset="quick")
