"""Deleting a project that was made by mistake."""

from functools import partial
from pathlib import Path

from django.conf import settings
from django.db import transaction

from annotations.labels.models import Label
from annotations.shapes.models import Shape
from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.jobs.models import ACTIVE_STATES
from coverslip.projects.access import lock_project
from coverslip.projects.models import Project
from coverslip.wording import listed
from coverslip_ops.archive.contents import FOLDERS
from coverslip_ops.backup.leftovers import remove_leftover_copies
from coverslip_ops.erasure import file_cleanup
from coverslip_ops.erasure.incoming_files import preview_folders, upload_folders_of


@transaction.atomic
def delete_project(*, project: Project, by: User | None) -> None:
    """Delete a project with its slides. One that holds anybody's work is refused."""
    lock_project(project)
    _require_no_work(project)
    if project.jobs.filter(state__in=ACTIVE_STATES).exists():
        raise CoverslipError("Some of its jobs have not ended. Wait for them, or cancel them under Jobs.")
    remove_project(project=project, by=by)


@transaction.atomic
def remove_project(*, project: Project, by: User | None) -> None:
    """Delete a project, whatever it holds."""
    paths = [settings.HOME / top / str(project.pk) for top in FOLDERS.values()]
    paths += [job.folder for job in project.jobs.only("project")]
    paths += [upload.path for upload in project.uploads.all()]
    paths += upload_folders_of(project.jobs.all(), project.annotation_imports.all())
    paths += preview_folders(project.import_previews.all())
    record_event(by, "deleted project", project, name=project.name)
    digests = list(project.slides.values_list("sha256", flat=True))
    project.delete()
    transaction.on_commit(partial(remove_leftover_copies, digests))
    transaction.on_commit(partial(_remove_paths, paths))


def _require_no_work(project: Project) -> None:
    work = {
        "shapes": Shape.objects.filter(slide__project=project),
        "people's labels": Label.objects.filter(slide__project=project, author__isnull=False),
        "notes": project.notes.filter(deleted=False),
        "trained models": project.versions.exclude(round__effort=0),
        "studies": project.studies.all(),
        "blind outlining": project.assignments.all(),
    }
    held = [noun for noun, rows in work.items() if rows.exists()]
    if held:
        raise CoverslipError(f"{project} holds work that would be lost ({listed(held)}), so it cannot be deleted.")


def _remove_paths(paths: list[Path]) -> None:
    for path in paths:
        file_cleanup.remove(path)
