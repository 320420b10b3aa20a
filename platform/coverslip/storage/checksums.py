"""The hashes of the files in a finished folder: a slide's, a version's or a prediction's.

`doctor` and `backup` take a file that differs from its hash for damaged, and a backup keeps the old content. So whoever
rewrites, adds or deletes a file in such a folder calls `record_checksums(folder, NAME)` afterwards.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from coverslip.storage.files import read_json, sha256_of, write_json

CHECKSUMS_FILE = ".checksums.json"
CACHE = "cache"
SCRATCH = re.compile(r"\.[0-9a-f]{32}(\.[^.]*)?")
"""The names under which files and folders are written or removed."""
Stamps = tuple[tuple[str | int, ...], ...]


def stored_files(path: Path) -> Iterator[Path]:
    """All at or under `path` that is worth keeping, links included: no scratch files, and no `cache` at the top.

    Names come in reverse, so that in a running scan a region is met before the map tiles that were written before it.
    """
    if path.is_symlink() or path.is_file():
        yield path
    for folder, inner, names in os.walk(path, onerror=_unless_gone):
        unwanted = {CACHE} if folder == str(path) else set()
        inner[:] = sorted((name for name in set(inner) - unwanted if not SCRATCH.fullmatch(name)), reverse=True)
        yield from (Path(folder, name) for name in sorted(names, reverse=True) if not SCRATCH.fullmatch(name))


def _unless_gone(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise error


def record_checksums(folder: Path, *names: str, known: Mapping[str, str] | None = None) -> None:
    """Hash the whole folder, or only the files and folders in it that are named, which may have been deleted.

    Name them if you can: hashing the rest again would accept any damage to it. `known` hashes are not worked out again.
    """
    renewed = [folder / name for name in names] or [folder]
    found = (file.relative_to(folder).as_posix() for path in renewed for file in stored_files(path))
    new = {name: _settled_hash(folder / name, (known or {}).get(name)) for name in found if name != CHECKSUMS_FILE}
    earlier = (read_checksums(folder) if names else None) or {}
    kept = {name: digest for name, digest in earlier.items() if not any(map((folder / name).is_relative_to, renewed))}
    write_json(folder / CHECKSUMS_FILE, dict(sorted((kept | new).items())))


def _settled_hash(path: Path, known: str | None) -> str:
    """A row will point to the file next, so it has to be on the disk first, or a power cut could leave it half."""
    if not path.is_symlink():  # a laboratory's own file may lie on a read-only share
        with path.open("rb") as file:
            os.fsync(file.fileno())
    return known or sha256_of(path)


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
    wanted = [name for name in recorded if not names or any(map(Path(name).is_relative_to, names))]
    return [name for name in wanted if not (folder / name).is_file() or sha256_of(folder / name) != recorded[name]]


def file_stamps(path: Path) -> Stamps:
    """A cheap stand-in for hashes: it changes whenever a file at or under `path` is written, replaced or lost."""
    stamps = []
    for file in stored_files(path):
        with suppress(OSError):  # a link whose file has gone
            status = file.stat()
            stamps.append((str(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return tuple(stamps)
