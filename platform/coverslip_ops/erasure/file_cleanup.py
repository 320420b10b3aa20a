"""Removing erased files, closing them in running processes, and clearing deleted rows out of SQLite's file."""

import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.db import connection, transaction

from coverslip.errors import CoverslipError
from coverslip.imaging.tile_pyramid import close_deleted_slides
from coverslip.projects.access import lock_project
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from coverslip.storage.checksums import record_checksums
from coverslip.storage.files import write_json
from training.methods.inference.card import CARD_FILE, write_card
from training.versions.cards import STORED_EVALUATIONS
from training.versions.models import ModelVersion

MAX_VACUUM_BYTES = 250 * 10**6  # the database is locked meanwhile
CLOSE_INTERVAL_SECONDS = 30
_closed_at = time.monotonic()


def remove(path: Path) -> None:
    """Remove a file or a folder. No link is followed, so a laboratory's own files are safe."""
    with suppress(FileNotFoundError):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def remove_slide_folder(project: Project, digest: str) -> None:
    """Remove an erased slide's folder, unless the same file has been imported again meanwhile."""
    folder = Slide(project=project, sha256=digest).folder
    aside = folder.with_name(f".{digest[:32]}")
    remove(aside)
    with transaction.atomic():
        lock_project(project)
        if folder.exists() and not project.slides.filter(sha256=digest).exists():
            folder.rename(aside)
    remove(aside)


def clean_version(version: ModelVersion) -> None:
    """Make a model version's files match its cleaned row. Cached evaluations go, and are computed again if needed."""
    folder = version.folder
    changed = [folder / "evaluations", *_unused_pictures(version)]
    for path in changed:
        remove(path)
    changed += _blank_files_about_slides(version)
    write_card(folder, version.card)
    changed_names = [path.relative_to(folder).as_posix() for path in changed]
    record_checksums(folder, CARD_FILE, *changed_names)


def remove_legacy_names(version: ModelVersion) -> None:
    """The card and evaluations that 0.1.0 wrote hold names, also those that their cases have lost since."""
    folder = version.folder
    by_id = folder / STORED_EVALUATIONS
    legacy_evaluations = [path for path in by_id.parent.glob("*") if path != by_id]
    changed_names = [path.relative_to(folder).as_posix() for path in legacy_evaluations]
    for path in legacy_evaluations:
        remove(path)
    if version.card.format == 1 and folder.exists():
        write_card(folder, version.card)
        changed_names.append(CARD_FILE)
    if changed_names:
        record_checksums(folder, *changed_names)


def _unused_pictures(version: ModelVersion) -> list[Path]:
    """All pictures but those of the mistakes that the version's evaluation still lists."""
    shown = {version.folder / "pictures" / mistake.picture for mistake in version.evaluation.mistakes}
    return [path for path in version.folder.glob("*/**/*.png") if path not in shown]


def _blank_files_about_slides(version: ModelVersion) -> list[Path]:
    """Overwrite the files in which the method keeps data of single slides. Returns their paths."""
    blanked = []
    with suppress(CoverslipError):  # its method is no longer installed, so nobody can name its files
        for part in version.card.parts:
            for name, blank in part.about_slides.items():
                for path in list((version.folder / part.name).rglob(name)):
                    write_json(path, blank)
                    blanked.append(path)
    return blanked


def compact_database() -> None:
    """Rewrite SQLite's file and log. `secure_delete` zeroes neither the log nor old copies of rows that were moved."""
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            if Path(connection.settings_dict["NAME"]).stat().st_size <= MAX_VACUUM_BYTES:
                cursor.execute("VACUUM")
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def close_erased_slides(**signal: Any) -> None:
    """Close deleted slides. Every process calls this now and then, as a file lives on while any has it open."""
    global _closed_at
    if time.monotonic() - _closed_at > CLOSE_INTERVAL_SECONDS:
        _closed_at = time.monotonic()
        close_deleted_slides()
