"""Archives whose import has failed or not begun. Each has a hidden project, from which nobody could erase."""

from pathlib import Path

from django.db import transaction

from coverslip.jobs.files import discard_uploads
from coverslip.jobs.models import Job, JobState
from coverslip.projects.access import lock_project
from coverslip.projects.models import ProjectState
from coverslip.slides.name_matching import NameMatcher
from coverslip_ops.archive.cleanup import discard_imported_data
from coverslip_ops.archive.jobs import IMPORT_PROJECT, project_imports
from coverslip_ops.erasure.file_search import FileSearch
from coverslip_ops.erasure.target import ErasureTarget


def drop_archive_imports(target: ErasureTarget, matcher: NameMatcher) -> None:
    """Delete those that hold the target, with their job, hidden project and upload."""
    unfinished = project_imports().filter(project__state=ProjectState.IMPORTING).exclude(state=JobState.RUNNING)
    for job in unfinished.select_related("project"):
        if _may_hold_target(job, target, matcher):
            _drop_unless_taken_up(job)


def _may_hold_target(job: Job, target: ErasureTarget, matcher: NameMatcher) -> bool:
    """One that is about to run goes only for the target's own files, as its cases may have the same names."""
    path = Path(IMPORT_PROJECT.typed_arguments(job)["path"])
    if job.active:
        return FileSearch(NameMatcher({}, []), target.digests, target.sizes).may_be_in(path)
    if not path.exists():  # it cannot be tried again, and its cause may be about anybody
        return True
    if any(map(matcher.occurs_in, [path.name, job.cause, job.project.name])):
        return True
    return FileSearch(matcher, target.digests, target.sizes).may_be_in(path)


@transaction.atomic
def _drop_unless_taken_up(job: Job) -> None:
    lock_project(job.project)
    unchanged = Job.objects.filter(pk=job.pk, attempt=job.attempt, state=job.state)
    if unchanged.select_for_update(no_key=True):
        discard_imported_data(job, transaction.atomic)
        discard_uploads([IMPORT_PROJECT.typed_arguments(job)["path"]])
        job.project.delete()
