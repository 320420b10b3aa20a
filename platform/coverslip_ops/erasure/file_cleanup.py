"""Removing erased files, closing them in running processes, and clearing deleted rows out of SQLite's file."""

import shutil
import time
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.db import connection, transaction

from coverslip.errors import CoverslipError
from coverslip.imaging.tile_pyramid import close_deleted_slides
from coverslip.projects.access import lock_project
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from coverslip.slides.name_matching import NameMatcher
from coverslip.storage.checksums import record_checksums
from coverslip.storage.files import write_json
from training.methods.inference.card import CARD_FILE, write_card
from training.versions.models import ModelVersion

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".json")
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


def clean_uploads(folder: Path, matcher: NameMatcher) -> None:
    """Remove the uploaded files that name the target. Others stay, so that their import can be tried again."""
    for path in sorted(folder.rglob("*")):
        if matcher.occurs_in(path.name) or (path.is_file() and _content_may_match(path, matcher)):
            remove(path)


def _content_may_match(file: Path, matcher: NameMatcher) -> bool:
    suffix = file.suffix.lower()
    if suffix == ".zip" and zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            return any(map(matcher.occurs_in, archive.namelist()))
    if suffix in TEXT_SUFFIXES:
        return matcher.occurs_in(file.read_bytes().replace(b"\0", b"").decode(errors="replace"))
    return suffix == ".xlsx"  # a manifest, whose rows are in its job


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
