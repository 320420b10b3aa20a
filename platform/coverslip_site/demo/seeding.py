"""Creating a demo project and importing its synthetic slides."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from django.conf import settings
from django.db import transaction

from annotations.import_export.importer import start_annotation_import
from coverslip.jobs.models import Job
from coverslip.projects.lifecycle import create_project
from coverslip.projects.models import Project
from coverslip_ops.ingest.slide_import import start_slide_import

FinishJob = Callable[[Job], object]
"""Returns once the job has ended."""
WriteSlides = Callable[[Path], None]
"""Writes images, `manifest.csv` and any `shapes/STEM.geojson` into a folder."""


@transaction.atomic
def get_or_create_demo_project(name: str, template: str, classes: Sequence[str] = ()) -> Project:
    project = Project.objects.filter(synthetic=True, template=template).order_by("id").first()
    if project is None:
        project = create_project(name=name, template=template, by=None, classes=classes)
        project.synthetic = True
        project.save()
    return project


def import_synthetic_slides(project: Project, write_slides: WriteSlides, finish: FinishJob) -> None:
    with tempfile.TemporaryDirectory(dir=settings.HOME, prefix=".") as scratch:
        folder = Path(scratch)
        write_slides(folder)
        finish(start_slide_import(project=project, paths=[scratch], by=None, manifest=folder / "manifest.csv"))
        shapes_folder = folder / "shapes"
        if shapes_folder.exists():
            finish(start_annotation_import(project=project, paths=[str(shapes_folder)], by=None))
