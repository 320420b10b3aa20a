"""Folders on the server that a site admin allows a project to import slides from."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from django.conf import settings
from django.db import transaction

from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.projects.models import Project
from coverslip.slides.models import Folder


@transaction.atomic
def allow_folder(*, project: Project, path: Path, by: User | None, watched: bool = False) -> Folder:
    """The caller has made sure that `by` is a site admin. A command has no user."""
    if not path.is_absolute() or not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises where it may not look)
        raise CoverslipError(f"The server has no folder {path}.")
    if path.resolve().is_relative_to(settings.HOME.resolve()):
        raise CoverslipError(f"{path} is Coverslip's own folder.")
    folder, _ = project.folders.update_or_create(path=str(path.resolve()), defaults={"watched": watched})
    record_event(by, "allowed folder", folder, watched=watched)
    return folder


@transaction.atomic
def forbid_folder(*, folder: Folder, by: User | None) -> None:
    """Take the permission back. Slides that came from the folder stay."""
    record_event(by, "forbade folder", folder)
    folder.delete()


def allowed_roots(project: Project) -> list[Path]:
    return [Path(folder.path) for folder in project.folders.all()]


def require_allowed(paths: Iterable[Path], roots: Sequence[Path]) -> None:
    """Refuse paths outside the roots, after following links. The home folder, with all projects' slides, is outside."""
    for path in paths:
        real_path = Path(os.path.realpath(path))
        is_in_home = real_path.is_relative_to(settings.HOME.resolve())
        is_in_a_root = any(map(real_path.is_relative_to, roots))
        if is_in_home or not is_in_a_root:
            raise CoverslipError(
                f"{path.name} lies outside the folders that a site admin has allowed for this project "
                "(coverslip allow-folder)"
            )


def list_entries(folder: Folder) -> list[str]:
    """The names of the files and folders directly in it, without hidden ones."""
    try:
        return sorted(path.name for path in Path(folder.path).iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise CoverslipError(f"The folder cannot be read: {error.strerror}.") from error
