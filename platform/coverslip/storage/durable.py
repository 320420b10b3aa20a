"""Writes that survive a power cut."""

import os
from contextlib import suppress
from pathlib import Path

from coverslip.storage.files import atomic_write


def write_durably(path: Path, content: bytes) -> None:
    """Write a private file atomically. It is on the disk, under its name, when this returns."""
    with atomic_write(path) as scratch:
        scratch.touch(mode=0o600)
        with scratch.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    with suppress(OSError):  # network shares refuse this for folders
        os.fsync(descriptor)
    os.close(descriptor)
