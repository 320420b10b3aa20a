"""The folders that the home folder should hold, according to the database."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS
from django.db.models import Q
from tqdm import tqdm

from annotations.import_export.models import AnnotationImport, ImportState
from coverslip.jobs.models import ACTIVE_STATES, Job, JobState
from coverslip.projects.models import Project
from coverslip.slides.models import ImportPreview, Slide, Upload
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
    return [*_project_folders(database), *_download_folders(database), *_upload_folders(database)]


def progress_bar(items: Sequence[Item], description: str) -> Iterator[Item]:
    """The items, with a progress bar if there is a terminal and they take more than a second."""
    yield from tqdm(items, desc=description, leave=False, delay=1, disable=None)


def _project_folders(database: str) -> Iterator[StoredFolder]:
    """Projects that are being imported are left out. They have rows before files, and start afresh if interrupted."""
    for project in Project.objects.using(database).ready().order_by("pk"):
        slides = {slide.pk: slide for slide in project.slides.only("project", "name", "sha256", "mpp")}
        for slide in slides.values():
            yield StoredFolder("slide", slide.pk, slide.folder, f"Slide {slide.name} in {project}", finished=True)
        for version in project.versions.only("project", "number"):
            yield StoredFolder("version", version.pk, version.folder, f"{version} of {project}", finished=True)
        for round_ in Round.objects.using(database).filter(project=project, version=None).only("number"):
            folder = ModelVersion(project_id=project.pk, number=round_.number).folder
            if folder.exists():
                yield StoredFolder("work", round_.pk, folder, f"{round_} of {project}")
        yield from _prediction_folders(database, project, slides)


def _prediction_folders(database: str, project: Project, slides: dict[int, Slide]) -> Iterator[StoredFolder]:
    started = Prediction.objects.using(database).filter(slide__project=project).exclude(call="", regions_done=0)
    for pk, slide_id, number, call in started.order_by("pk").values_list("pk", "slide", "version__number", "call"):
        slide = slides.get(slide_id)
        if slide:  # unless it has been imported just now
            folder = prediction_folder(project.pk, number, slide_id, slide.mpp)
            title = f"The prediction of version {number} for {slide.name} in {project}"
            yield StoredFolder("prediction", pk, folder, title, finished=bool(call))


def _download_folders(database: str) -> Iterator[StoredFolder]:
    ids = [int(folder.name) for folder in (settings.HOME / "jobs").glob("*") if folder.name.isdecimal()]
    for job in Job.objects.using(database).filter(state=JobState.DONE).only("title").in_bulk(ids).values():
        yield StoredFolder("work", job.pk, job.folder, f"The download of '{job}'")


def _upload_folders(database: str) -> Iterator[StoredFolder]:
    """Unfinished uploads, and the uploaded files that a job or a pending import has yet to read."""
    for upload in Upload.objects.using(database).all():
        yield StoredFolder("work", upload.pk, upload.path, f"The upload of {upload}")
    awaits_confirmation = Q(arguments__confirm=True)
    jobs = Job.objects.using(database).filter(~Q(state=JobState.DONE) | awaits_confirmation)
    imports = AnnotationImport.objects.using(database).filter(state=ImportState.PENDING)
    rows = [*jobs.values_list("title", "state", "arguments"), *imports.values_list("title", "job__state", "paths")]
    for preview in ImportPreview.objects.using(database).all():
        rows.append((str(preview), "", [preview.paths, preview.manifests]))
    start_in_json = json.dumps(f"{settings.HOME}/uploads/").removesuffix('"')
    folder_name = re.compile(re.escape(start_in_json) + "([0-9a-f]{32})")
    for title, state, document in rows:
        for name in set(folder_name.findall(json.dumps(document))):
            folder = settings.HOME / "uploads" / name
            if folder.exists() or state in ACTIVE_STATES:  # the uploads of ended jobs are cleared away in time
                yield StoredFolder("work", name, folder, f"The upload for '{title}'")
