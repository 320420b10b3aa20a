"""Slides that stay where they are. Shapes must never lie on other pixels than those they were drawn on."""

from collections.abc import Mapping
from pathlib import Path

from coverslip.storage.files import read_json, replacing, write_json

STAMPS_FILE = "linked.json"


def stamp_of(file: Path) -> list[int]:
    status = file.stat()
    return [status.st_size, status.st_mtime_ns]


def link_files(folder: Path, targets: Mapping[Path, Path]) -> None:
    """Make links in a slide's `folder`, and note beside it what their targets are like now."""
    for name, target in targets.items():
        with replacing(folder / name) as scratch:
            scratch.symlink_to(target.resolve())
    write_json(folder.with_name(STAMPS_FILE), {name.as_posix(): stamp_of(folder / name) for name in targets})


def altered_file(path: Path) -> str | None:
    """The name of a file of the linked slide at `path` that has changed or gone since."""
    if path.is_symlink() and (stamps := path.parent.parent / STAMPS_FILE).is_file():
        for name, stamp in read_json(stamps).items():
            if not (file := path.parent / name).is_file() or stamp_of(file) != stamp:
                return name
    return None
