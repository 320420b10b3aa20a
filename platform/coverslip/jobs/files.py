"""A job's files: the uploads that it reads, the folder that it writes to, and the zip that it offers for download."""

import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings
from django.core.files.move import file_move_safe
from django.core.files.uploadedfile import TemporaryUploadedFile

from coverslip.errors import CoverslipError
from coverslip.jobs.models import Job
from coverslip.storage.files import atomic_write


@contextmanager
def saved_uploads(files: Iterable[TemporaryUploadedFile]) -> Iterator[list[str]]:
    """Move uploads to a new folder for a worker, and yield their paths. They are deleted if the block fails."""
    folder = settings.HOME / "uploads" / uuid.uuid4().hex
    folder.mkdir(parents=True)
    paths = []
    try:
        for file in files:
            path = folder / str(file.name)  # Django has stripped any folder names
            if path.exists():
                raise CoverslipError(f"Two of the files are named {file.name}.")
            file_move_safe(file.temporary_file_path(), str(path))
            paths.append(str(path))
        yield paths
    except Exception:
        shutil.rmtree(folder)
        raise


def discard_uploads(paths: Iterable[str]) -> None:
    """Delete those of the files that were uploaded. Files from elsewhere on the disk are left alone."""
    for folder in {Path(path).parent for path in paths}:
        if folder.parent == settings.HOME / "uploads":
            shutil.rmtree(folder, ignore_errors=True)


def output_folder(job: Job) -> Path:
    """The folder to write to: the one that a command has named or, for a download, an empty one for this attempt."""
    for earlier_attempt in range(job.attempt):
        shutil.rmtree(_attempt_folder(job, earlier_attempt), ignore_errors=True)
    folder = Path(job.arguments.get("out") or _attempt_folder(job, job.attempt))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CoverslipError(f"The folder {folder} cannot be written: {error.strerror}.") from error
    return folder


def offer_download(job: Job, name: str) -> dict[str, str]:
    """Pack the job's own output folder, and return what its result needs for the download."""
    if job.arguments.get("out"):
        return {}
    folder = _attempt_folder(job, job.attempt)
    try:
        with atomic_write(job.folder / f"{name}.zip") as scratch:
            shutil.make_archive(str(scratch.with_suffix("")), "zip", folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    return {"download": f"{name}.zip"}


def _attempt_folder(job: Job, attempt: int) -> Path:
    return job.folder / f"out-{attempt}"
