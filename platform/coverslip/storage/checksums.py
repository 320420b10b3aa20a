"""The hashes of the files in a finished folder: a slide's, a version's or a prediction's.

`doctor` and `backup` take a file that differs from its hash for damaged, and a backup keeps the old content. So whoever
rewrites, adds or deletes a file in such a folder calls `record_checksums(folder, NAME)` afterwards.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from coverslip.storage.files import file_sha256, read_json, write_json

CHECKSUMS_FILE = ".checksums.json"
CACHE_FOLDER = "cache"
SCRATCH_NAME = re.compile(r"\.[0-9a-f]{32}(\.[^.]*)?")
"""The names under which files and folders are written or removed."""
Stamps = tuple[tuple[str | int, ...], ...]


def stored_files(path: Path) -> Iterator[Path]:
    """The files and links at or under `path`, without scratch files and without a `cache` folder at the top.

    Names come in reverse, so that in a running scan a region is met before the map tiles that were written before it.
    """
    if path.is_symlink() or path.is_file():
        yield path
    for folder, subfolders, file_names in os.walk(path, onerror=_raise_unless_gone):
        if folder == str(path) and CACHE_FOLDER in subfolders:
            subfolders.remove(CACHE_FOLDER)
        subfolders[:] = _reversed_without_scratch(subfolders)
        for name in _reversed_without_scratch(file_names):
            yield Path(folder, name)


def _reversed_without_scratch(names: list[str]) -> list[str]:
    kept = [name for name in names if not SCRATCH_NAME.fullmatch(name)]
    return sorted(kept, reverse=True)


def _raise_unless_gone(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise error


def record_checksums(folder: Path, *names: str, known: Mapping[str, str] | None = None) -> None:
    """Hash the whole folder, or only the files and folders in it that are named, which may have been deleted.

    Name them if you can: hashing the rest again would accept any damage to it. `known` hashes are not worked out again.
    """
    paths = [folder / name for name in names] if names else [folder]
    checksums = _hash_files(folder, paths, known or {})
    if names:
        earlier = read_checksums(folder) or {}
        for name, digest in earlier.items():
            if not _is_under_any(folder / name, paths):
                checksums.setdefault(name, digest)
    write_json(folder / CHECKSUMS_FILE, dict(sorted(checksums.items())))


def _hash_files(folder: Path, paths: list[Path], known: Mapping[str, str]) -> dict[str, str]:
    checksums = {}
    for path in paths:
        for file in stored_files(path):
            name = file.relative_to(folder).as_posix()
            if name != CHECKSUMS_FILE:
                _flush_to_disk(file)
                checksums[name] = known.get(name) or file_sha256(file)
    return checksums


def _flush_to_disk(path: Path) -> None:
    """A row will point to the file next, so it has to be on the disk first, or a power cut could leave it half."""
    if not path.is_symlink():  # a laboratory's own file may lie on a read-only share
        with path.open("rb") as file:
            os.fsync(file.fileno())


def _is_under_any(path: Path, parents: Iterable[str | Path]) -> bool:
    return any(path.is_relative_to(parent) for parent in parents)


def read_checksums(folder: Path) -> dict[str, str] | None:
    """SHA-256 by each file's path in the folder. None if the list is lost or damaged."""
    try:
        recorded = read_json(folder / CHECKSUMS_FILE)
    except (OSError, ValueError):
        return None
    return recorded if isinstance(recorded, dict) else None


def damaged_files(folder: Path, *names: str) -> list[str]:
    """The files that are missing or differ from their hashes: of the whole folder, or at and under the names."""
    recorded = read_checksums(folder)
    if recorded is None:
        return [CHECKSUMS_FILE]
    damaged = []
    for name, digest in recorded.items():
        if names and not _is_under_any(Path(name), names):
            continue
        file = folder / name
        if not file.is_file() or file_sha256(file) != digest:
            damaged.append(name)
    return damaged


def should_hold(folder: Path, file: Path) -> bool:
    """Whether a finished folder had this file. Where its list of hashes is lost too, it may have had any."""
    try:
        names = _recorded_names(folder, (folder / CHECKSUMS_FILE).stat().st_mtime_ns)
    except FileNotFoundError:
        return True
    return names is None or file.relative_to(folder).as_posix() in names


@lru_cache(maxsize=16)
def _recorded_names(folder: Path, written_at_ns: int) -> frozenset[str] | None:
    recorded = read_checksums(folder)
    return None if recorded is None else frozenset(recorded)


def file_stamps(path: Path) -> Stamps:
    """A cheap stand-in for hashes: it changes whenever a file at or under `path` is written, replaced or lost."""
    stamps = []
    for file in stored_files(path):
        with suppress(OSError):  # a link whose file has gone
            status = file.stat()
            stamps.append((str(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return tuple(stamps)
