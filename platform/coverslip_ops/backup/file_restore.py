"""Putting a backup's files into the home folder."""

import os
import shutil
from pathlib import Path

from django.conf import settings
from django.db import connection

from coverslip.slides.uploads import link_or_copy
from coverslip.storage.files import replacing, sha256_of
from coverslip_ops.backup.inventory import TOP_FOLDERS, with_bar
from coverslip_ops.backup.store import File, Manifest, Store

ASIDE = "before-restore"
SQLITE_FILES = tuple(f"coverslip.sqlite3{suffix}" for suffix in ("", "-wal", "-shm", "-journal"))


def set_aside() -> None:
    """Empty the home folder without losing anything. A later round would take a stray model's files for its own.

    Once a top folder has its counterpart aside, whatever it holds is from an interrupted restore.
    """
    home, aside = settings.HOME, settings.HOME / ASIDE
    for top in TOP_FOLDERS:
        moving, paths = aside / f"{top}.moving", list((home / top).glob("*"))
        if (aside / top).exists():
            for path in paths:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            continue
        moving.mkdir(parents=True, exist_ok=True)
        for path in paths:  # one by one, as a top folder may be a disk of its own
            shutil.move(path, moving / path.name)
        moving.rename(aside / top)
    for name in SQLITE_FILES:
        if connection.vendor != "sqlite" and (home / name).exists():
            (home / name).rename(aside / name)


def place_files(store: Store, manifest: Manifest) -> tuple[int, list[str]]:
    """Returns the number of files, and the targets of links that lead nowhere."""
    weights, links, count = dict[str, Path](), dict[Path, str](), 0
    for folder, listing in with_bar(list(manifest.folders.items()), "Restoring files"):
        for name, entry in store.document(listing).items():
            path, former = settings.HOME / folder / name, settings.HOME / ASIDE / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(entry, str):
                links[path] = entry
                continue
            if twin := weights.get(entry["sha256"]):
                link_or_copy(twin, path)
            elif not folder.startswith("uploads/") and former.is_file() and sha256_of(former) == entry["sha256"]:
                link_or_copy(former, path)
            else:
                place_file(store, entry, path)
            if folder.startswith("models/") and path.suffix == ".safetensors":
                weights.setdefault(entry["sha256"], path)
            count += 1
    for path, target in links.items():  # last, so that no file is written through one
        path.symlink_to(target)
    return count, [target for path, target in links.items() if not path.exists()]


def place_file(store: Store, entry: File, path: Path) -> None:
    """With its time of change, by which the next backup knows a file that has no recorded hash."""
    with replacing(path) as scratch:
        shutil.copyfile(store.path(entry["sha256"]), scratch)
        os.utime(scratch, ns=(entry["modified_ns"],) * 2)
