"""Putting a backup's files into the home folder."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.db import connection

from coverslip.slides.uploads import link_or_copy
from coverslip.storage.files import atomic_write, file_sha256
from coverslip_ops.backup.inventory import TOP_FOLDERS, progress_bar
from coverslip_ops.backup.manifest import FileEntry, Listing, Manifest
from coverslip_ops.backup.store import BackupStore

ASIDE = "before-restore"
SQLITE_FILES = ("coverslip.sqlite3", "coverslip.sqlite3-wal", "coverslip.sqlite3-shm", "coverslip.sqlite3-journal")


def set_aside() -> None:
    """Empty the home folder without losing anything. A later round would take a stray model's files for its own."""
    for top in TOP_FOLDERS:
        _set_folder_aside(top)
    for path in unused_sqlite_files():
        path.rename(settings.HOME / ASIDE / path.name)


def unused_sqlite_files() -> list[Path]:
    """The SQLite files in the home folder of an installation that now uses another database."""
    if connection.vendor == "sqlite":
        return []
    paths = [settings.HOME / name for name in SQLITE_FILES]
    return list(filter(Path.exists, paths))


def _set_folder_aside(top: str) -> None:
    paths = list((settings.HOME / top).glob("*"))
    aside = settings.HOME / ASIDE / top
    if aside.exists():  # then whatever the top folder holds is from an interrupted restore
        for path in paths:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
        return
    moving = aside.with_name(f"{top}.moving")
    moving.mkdir(parents=True, exist_ok=True)
    for path in paths:  # one by one, as a top folder may be a disk of its own
        shutil.move(path, moving / path.name)
    moving.rename(aside)


def remove_empty_aside_folders() -> None:
    for folder, _, _ in os.walk(settings.HOME / ASIDE, topdown=False):
        with suppress(OSError):
            Path(folder).rmdir()


def place_files(store: BackupStore, manifest: Manifest) -> tuple[int, list[str]]:
    """Returns the number of files, and the targets of links that lead nowhere."""
    placed_weights: dict[str, Path] = {}
    links: dict[Path, str] = {}
    count = 0
    for folder, listing in read_listings(store, manifest, "Restoring files"):
        for name, entry in listing.items():
            path = settings.HOME / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(entry, str):
                links[path] = entry
                continue
            aside = _identical_file_aside(folder, name, entry)
            identical = placed_weights.get(entry["sha256"]) or aside
            if identical:
                link_or_copy(identical, path)
            else:
                place_file(store, entry, path)
            if aside:  # or an erasure would miss this copy
                aside.unlink()
            if folder.startswith("models/") and path.suffix == ".safetensors":
                placed_weights.setdefault(entry["sha256"], path)
            count += 1
    for path, target in links.items():  # last, so that no file is written through one
        path.symlink_to(target)
    return count, [target for path, target in links.items() if not path.exists()]


def read_listings(store: BackupStore, manifest: Manifest, description: str) -> Iterator[tuple[str, Listing]]:
    """The name and the listing of each folder in the backup, with a progress bar."""
    for folder, digest in progress_bar(list(manifest.folders.items()), description):
        yield folder, store.document(digest)


def _identical_file_aside(folder: str, name: str, entry: FileEntry) -> Path | None:
    """The file that the home folder had there, if it has the same content."""
    path = settings.HOME / ASIDE / folder / name
    if path.is_file() and file_sha256(path) == entry["sha256"]:
        return path
    return None


def place_file(store: BackupStore, entry: FileEntry, path: Path) -> None:
    """Restore one file with its time of change, by which the next backup knows a file that has no recorded hash."""
    with atomic_write(path) as scratch:
        with scratch.open("wb") as file:
            file.writelines(store.blocks(entry["sha256"]))
        os.utime(scratch, ns=(entry["modified_ns"], entry["modified_ns"]))
