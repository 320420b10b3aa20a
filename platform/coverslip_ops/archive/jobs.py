"""The job kinds of project archives."""

from typing import NotRequired, TypedDict

from django.db.models import QuerySet

from coverslip.jobs.kinds import JobKind, NoArguments
from coverslip.jobs.models import Job, Queue


class ProjectExportArguments(TypedDict):
    slides: bool
    out: str | None


class ProjectImportArguments(TypedDict):
    path: str
    name: str
    people: str
    guests: NotRequired[list[int]]
    """The accounts that the import has made for people who have none here. They are deleted if it fails."""


EXPORT_PROJECT = JobKind[ProjectExportArguments](
    "export-project",
    Queue.SHORT,
    "coverslip_ops.archive.exporter:run_export_project",
    names_files=True,
    file_arguments=("out",),
)
IMPORT_PROJECT = JobKind[ProjectImportArguments](
    "import-project", Queue.SHORT, "coverslip_ops.archive.importer:run_import_project", file_arguments=("path",)
)
ARCHIVED = JobKind[NoArguments]("archived", Queue.SHORT, "coverslip_ops.archive.importer:run_archived")


def project_imports() -> QuerySet[Job]:
    return Job.objects.filter(kind=IMPORT_PROJECT.name)
