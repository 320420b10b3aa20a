"""Slides imported in place, as symbolic links.

The size and time of each target are recorded, so that shapes never lie on other pixels than they were drawn on.
"""

from collections.abc import Mapping
from pathlib import Path

from coverslip.storage.files import atomic_write, read_json, write_json

STAMPS_FILE = "linked.json"


def file_stamp(file: Path) -> list[int]:
    """The file's size and modification time."""
    status = file.stat()
    return [status.st_size, status.st_mtime_ns]


def link_files(folder: Path, targets: Mapping[Path, Path]) -> None:
    """Make links in a slide's `folder`, and record the stamps of their targets beside it."""
    stamps = {}
    for name, target in targets.items():
        link = folder / name
        with atomic_write(link) as scratch:
            scratch.symlink_to(target.resolve())
        stamps[name.as_posix()] = file_stamp(link)
    write_json(folder.with_name(STAMPS_FILE), stamps)


def altered_file(path: Path) -> str | None:
    """The name of a file of the linked slide at `path` that has changed or gone since its import, if any has."""
    if not path.is_symlink():
        return None
    stamps_file = path.parent.parent / STAMPS_FILE
    if not stamps_file.is_file():
        return None
    for name, stamp in read_json(stamps_file).items():
        file = path.parent / name
        if not file.is_file() or file_stamp(file) != stamp:
            return name
    return None
