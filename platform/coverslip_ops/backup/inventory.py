"""What the database says there is in the home folder."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS
from tqdm import tqdm

from annotations.import_export.models import AnnotationImport, ImportState
from coverslip.jobs.models import ACTIVE, Job, State
from coverslip.projects.models import Project
from coverslip.slides.models import Slide, Upload
from training.predictions.models import Prediction, prediction_folder
from training.rounds.models import Round
from training.versions.models import ModelVersion

TOP_FOLDERS = ("slides", "models", "predictions", "jobs", "uploads")
Item = TypeVar("Item")


@dataclass(frozen=True)
class StoredFolder:
    """A folder, or the one file of an upload, that belongs to a row. A `finished` one has its checksums."""

    kind: Literal["slide", "version", "prediction", "work"]
    pk: Any
    path: Path
    title: str
    finished: bool = False

    @property
    def name(self) -> str:
        return self.path.relative_to(settings.HOME).as_posix()


def stored_folders(database: str = DEFAULT_DB_ALIAS) -> list[StoredFolder]:
    return [*_of_projects(database), *_downloads(database), *_uploads(database)]


def with_bar(items: Sequence[Item], text: str) -> Iterator[Item]:
    yield from tqdm(items, desc=text, leave=False, delay=1, disable=None)


def _of_projects(database: str) -> Iterator[StoredFolder]:
    """A project that is still being imported has rows before it has files, and starts afresh if it is interrupted."""
    for project in Project.objects.using(database).ready().order_by("pk"):
        slides = {each.pk: each for each in project.slides.only("project", "name", "sha256", "mpp")}
        for slide in slides.values():
            yield StoredFolder("slide", slide.pk, slide.folder, f"Slide {slide} in {project}", True)
        for version in project.versions.only("project", "number"):
            yield StoredFolder("version", version.pk, version.folder, f"{version} of {project}", True)
        for begun in Round.objects.using(database).filter(project=project, version=None).only("number"):
            if (folder := ModelVersion(project_id=project.pk, number=begun.number).folder).exists():
                yield StoredFolder("work", begun.pk, folder, f"{begun} of {project}")
        yield from _predictions(database, project, slides)


def _predictions(database: str, project: Project, slides: dict[int, Slide]) -> Iterator[StoredFolder]:
    rows = Prediction.objects.using(database).filter(slide__project=project).exclude(call="", regions_done=0)
    for pk, slide_id, number, call in rows.order_by("pk").values_list("pk", "slide", "version__number", "call"):
        if slide := slides.get(slide_id):  # unless it has come just now
            title = f"The prediction of version {number} for {slide} in {project}"
            yield StoredFolder(
                "prediction", pk, prediction_folder(project.pk, number, slide_id, slide.mpp), title, bool(call)
            )


def _downloads(database: str) -> Iterator[StoredFolder]:
    ids = [int(folder.name) for folder in (settings.HOME / "jobs").glob("*") if folder.name.isdecimal()]
    for job in Job.objects.using(database).filter(state=State.DONE).only("title").in_bulk(ids).values():
        yield StoredFolder("work", job.pk, job.folder, f"The download of '{job}'")


def _uploads(database: str) -> Iterator[StoredFolder]:
    for upload in Upload.objects.using(database).all():
        yield StoredFolder("work", upload.pk, upload.path, f"The upload of {upload}")
    jobs = Job.objects.using(database).filter(state__in=[*ACTIVE, State.FAILED, State.CANCELLED])
    imports = AnnotationImport.objects.using(database).filter(state=ImportState.PENDING)
    folders = re.compile(re.escape(json.dumps(f"{settings.HOME}/uploads/")[:-1]) + "([0-9a-f]{32})")
    for title, state, given in (
        *jobs.values_list("title", "state", "arguments"),
        *imports.values_list("title", "job__state", "paths"),
    ):
        for name in set(folders.findall(json.dumps(given))):
            if (folder := settings.HOME / "uploads" / name).exists() or state in ACTIVE:  # or it was cleared in time
                yield StoredFolder("work", name, folder, f"The upload for '{title}'")
