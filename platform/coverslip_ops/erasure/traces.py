"""Removing files, and what lingers of them in memory and in the database's own file."""

import shutil
import time
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.db import connection, transaction

from coverslip.errors import CoverslipError
from coverslip.imaging.tile_pyramid import close_vanished
from coverslip.projects.access import lock
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from coverslip.slides.name_matching import NameMatcher
from coverslip.storage.checksums import record_checksums
from coverslip.storage.files import write_json
from training.methods.inference.card import CARD_FILE, write_card
from training.versions.models import ModelVersion

TABLES = (".csv", ".tsv", ".txt", ".json")
MOST_BYTES_TO_REWRITE = 250 * 10**6  # the database is locked meanwhile
CLOSING_SECONDS = 30
_closed_at = time.monotonic()


def remove(path: Path) -> None:
    """Never follows a link, so a laboratory's own files are safe."""
    with suppress(FileNotFoundError):
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


def remove_slide_folder(project: Project, digest: str) -> None:
    """Unless the same file has been imported again meanwhile."""
    folder = Slide(project=project, sha256=digest).folder
    remove(aside := folder.with_name(f".{digest[:32]}"))
    with transaction.atomic():
        lock(project)
        if folder.exists() and not project.slides.filter(sha256=digest).exists():
            folder.rename(aside)
    remove(aside)


def clean_version(version: ModelVersion) -> None:
    """Its files follow its row. Stored evaluations only save time, and are worked out again when needed."""
    folder, shown = version.folder, {each.picture for each in version.evaluation.mistakes}
    touched = [folder / "evaluations", *folder.glob("*/**/*.png")]
    touched = [path for path in touched if not (path.parent == folder / "pictures" and path.name in shown)]
    for path in touched:
        remove(path)
    with suppress(CoverslipError):  # its method is no longer installed, so nobody can name its files
        for part in version.card.parts:
            for name, stand_in in part.about_slides.items():
                for path in list((folder / part.name).rglob(name)):
                    write_json(path, stand_in)
                    touched.append(path)
    write_card(folder, version.card)
    record_checksums(folder, CARD_FILE, *(path.relative_to(folder).as_posix() for path in touched))


def clean_uploads(folder: Path, matcher: NameMatcher) -> None:
    """Other slides' files stay, so that their import can be tried again."""
    for path in sorted(folder.rglob("*")):
        if matcher.occurs_in(path.name) or (path.is_file() and _holds(path, matcher)):
            remove(path)


def _holds(file: Path, matcher: NameMatcher) -> bool:
    suffix = file.suffix.lower()
    if suffix == ".zip" and zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as packed:
            return any(map(matcher.occurs_in, packed.namelist()))
    if suffix in TABLES:
        return matcher.occurs_in(file.read_bytes().replace(b"\0", b"").decode(errors="replace"))
    return suffix == ".xlsx"  # a manifest, whose rows are in its job


def compact_database() -> None:
    """`secure_delete` zeroes what SQLite frees, but neither its log nor old copies of rows that it has moved."""
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            if Path(connection.settings_dict["NAME"]).stat().st_size <= MOST_BYTES_TO_REWRITE:
                cursor.execute("VACUUM")
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def let_go_of_erased_slides(**signal: Any) -> None:
    """For every process, now and then: a deleted file lives on while any of them has it open."""
    global _closed_at
    if time.monotonic() - _closed_at > CLOSING_SECONDS:
        _closed_at = time.monotonic()
        close_vanished()
