"""The server's own folders. A site admin decides which of them a project may read."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from django.conf import settings
from django.db import transaction

from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.projects.models import Project
from coverslip.slides.models import Folder


@transaction.atomic
def allow_folder(*, project: Project, path: Path, by: User | None, watched: bool = False) -> Folder:
    """The caller has made sure that `by` is a site admin, or sits at the server's command line."""
    if not path.is_absolute() or not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises where it may not look)
        raise CoverslipError(f"The server has no folder {path}.")
    if path.resolve().is_relative_to(settings.HOME.resolve()):
        raise CoverslipError(f"{path} is Coverslip's own folder.")
    folder = project.folders.update_or_create(path=str(path.resolve()), defaults={"watched": watched})[0]
    record(by, "allowed folder", folder, watched=watched)
    return folder


@transaction.atomic
def forbid_folder(*, folder: Folder, by: User | None) -> None:
    """Slides that came from it stay."""
    record(by, "forbade folder", folder)
    folder.delete()


def allowed_roots(project: Project) -> list[Path]:
    return [Path(folder.path) for folder in project.folders.all()]


def require_allowed(paths: Iterable[Path], roots: Sequence[Path]) -> None:
    """Links count as what they lead to. Coverslip's own folder, with other projects' slides, is never allowed."""
    for path in paths:
        real = Path(os.path.realpath(path))
        if real.is_relative_to(settings.HOME.resolve()) or not any(map(real.is_relative_to, roots)):
            raise CoverslipError(
                f"{path.name} lies outside the folders that a site admin has allowed for this project "
                "(coverslip allow-folder)"
            )


def entries_of(folder: Folder) -> list[str]:
    """What lies at its top, for choosing from."""
    try:
        return sorted(path.name for path in Path(folder.path).iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise CoverslipError(f"The folder cannot be read: {error.strerror}.") from error
