"""The job kinds of erasures."""

from typing import Any, NotRequired, TypedDict

from coverslip.jobs.kinds import JobKind, NoArguments
from coverslip.jobs.models import Queue


class FileCleanup(TypedDict):
    """What is left to do once the rows are deleted. Paths are relative to the home folder."""

    target: dict[str, Any]
    """The fields of the `Target`."""
    paths: list[str]
    """Files and folders to remove."""
    uploads: list[str]
    """Upload folders to search for the target's files."""
    versions: list[int]
    """Model versions whose files have to follow their changed rows."""
    writers: list[int]
    """Running jobs to wait for, as they may still write something about the target."""


class EraseArguments(TypedDict):
    to_do: NotRequired[FileCleanup]
    """It holds the target's names, and is deleted when the files are gone."""
    result: dict[str, Any]
    """The job's result, which is known before the job starts."""


ERASE = JobKind[EraseArguments]("erase", Queue.SHORT, "coverslip_ops.erasure.eraser:run_erase")
STOPPED_BY_ERASURE = JobKind[NoArguments](
    "spoilt", Queue.SHORT, "coverslip_ops.erasure.affected_jobs:run_stopped_by_erasure"
)
