"""Copying the home folder's files into a backup while they come, change and go."""

import os
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from coverslip.errors import CoverslipError
from coverslip.storage.checksums import CHECKSUMS_FILE, read_checksums, stored_files
from coverslip.storage.files import file_sha256
from coverslip_ops.backup.inventory import StoredFolder
from coverslip_ops.backup.manifest import FileEntry, Listing
from coverslip_ops.backup.store import BackupStore

BLOCK_BYTES = 2**20
THREADS = 8


class _Unreadable(Exception):
    """A file in the home folder cannot be read, which must not stop the backup of all else."""


@dataclass(frozen=True)
class FolderCopy:
    listing: str
    """The hash of its listing in the backup."""
    checksums: str | None
    """The hash of the folder's own list of hashes."""
    flaws: list[str]
    """The names of its files that are missing or damaged."""
    files: int
    links: int


class FileCopier:
    """`earlier` has the listings of the backup that is there. With `verify`, its objects are read before they count."""

    def __init__(self, store: BackupStore, earlier: Mapping[str, str], *, verify: bool) -> None:
        self._store = store
        self._earlier = earlier
        self._verify = verify
        self.copied: dict[StoredFolder, FolderCopy] = {}
        self.new_bytes = 0
        self._new_bytes_lock = threading.Lock()

    def bytes_to_copy(self, folder: StoredFolder, counted: set[str]) -> int:
        """`counted` collects the hashes of large files, so that the same content counts only once."""
        recorded = _recorded_hashes(folder) or {}
        earlier = self._earlier_listing(folder)
        total = 0
        with suppress(OSError):
            for file in stored_files(folder.path):
                if file.is_symlink():
                    continue
                name = file.relative_to(folder.path).as_posix()
                status = file.stat()
                digest = recorded.get(name) or _hash_if_unchanged(status, earlier.get(name))
                if digest and (digest in counted or self._store.size_of(digest) is not None):
                    continue
                total += status.st_size
                if digest and status.st_size > BLOCK_BYTES:
                    counted.add(digest)
        return total

    def bring_up_to_date(self, folder: StoredFolder) -> bool:
        """Copy what is new in the folder. Returns whether a finished folder has been rewritten since it was copied."""
        before = self.copied.get(folder)
        if before is None or before.flaws or not folder.finished:
            self.copied[folder] = self._copy_folder(folder)
            return False
        with suppress(OSError):  # it has been pruned or erased since, and the copy is what the snapshot needs
            if file_sha256(folder.path / CHECKSUMS_FILE) != before.checksums:
                self.copied[folder] = self._copy_folder(folder)
                return True
        return False

    def _copy_folder(self, folder: StoredFolder) -> FolderCopy:
        """Where the home folder is damaged, what the earlier backup has of it stays."""
        recorded = _recorded_hashes(folder)
        earlier = self._earlier_listing(folder)
        listing, flaws = self._copy_files(folder.path, recorded or {}, earlier)
        if recorded is None or not folder.path.exists():
            flaws = [CHECKSUMS_FILE if listing else "all of it"]
            listing |= earlier
        for name, digest in (recorded or {}).items():
            if not _matches(listing.get(name), digest):
                flaws.append(name)
                if _matches(earlier.get(name), digest):
                    listing[name] = earlier[name]
        checksums = listing.get(CHECKSUMS_FILE)
        links = sum(isinstance(entry, str) for entry in listing.values())
        return FolderCopy(
            listing=self._store.add_document(listing),
            checksums=checksums["sha256"] if isinstance(checksums, dict) else None,
            flaws=sorted(set(flaws)),
            files=len(listing) - links,
            links=links,
        )

    def _copy_files(self, path: Path, recorded: Mapping[str, str], earlier: Listing) -> tuple[Listing, list[str]]:
        """Returns the listing, and the names of unreadable files. Threads help, as small files wait for the disk."""
        listing: Listing = {}
        unreadable = []
        pool = ThreadPoolExecutor(THREADS)
        try:
            futures = {}
            for file in stored_files(path):
                name = file.relative_to(path).as_posix()
                futures[name] = pool.submit(self._copy_file, path / name, recorded.get(name), earlier.get(name))
            for name, future in futures.items():
                try:
                    listing[name] = future.result()
                except _Unreadable:
                    unreadable.append(name)
        finally:
            pool.shutdown(cancel_futures=True)
        return listing, unreadable

    def _copy_file(self, file: Path, recorded: str | None, earlier: FileEntry | str | None) -> FileEntry | str:
        """Returns its entry for the listing."""
        try:
            if file.is_symlink():
                return str(file.readlink())
            status = file.stat()
        except OSError as error:
            raise _Unreadable from error
        digest = recorded or _hash_if_unchanged(status, earlier)
        size = status.st_size
        if not digest or not self._is_stored(digest, size):
            digest, size = self._store.add(_read_blocks(file))
            with self._new_bytes_lock:
                self.new_bytes += size
        return FileEntry(sha256=digest, bytes=size, modified_ns=status.st_mtime_ns)

    def _is_stored(self, digest: str, size: int) -> bool:
        if not self._store.has(digest, size):
            return False
        return not self._verify or self._store.is_whole(digest)

    def _earlier_listing(self, folder: StoredFolder) -> Listing:
        """The folder's latest listing. One from this run saves copying an unfinished folder twice."""
        digest = self.copied[folder].listing if folder in self.copied else self._earlier.get(folder.name)
        if not digest:
            return {}
        try:
            return self._store.document(digest)
        except CoverslipError:  # a damaged listing only costs the time that it would have saved
            return {}


def _recorded_hashes(folder: StoredFolder) -> dict[str, str] | None:
    """None if a finished folder has lost its list of hashes."""
    return read_checksums(folder.path) if folder.finished else {}


def _matches(entry: FileEntry | str | None, digest: str) -> bool:
    """Whether the entry has this hash, or is a link, whose target is not backed up."""
    if entry is None:
        return False
    return isinstance(entry, str) or entry["sha256"] == digest


def _hash_if_unchanged(status: os.stat_result, earlier: FileEntry | str | None) -> str | None:
    """The earlier hash, if the file has the size and the time of change that it had then."""
    if not isinstance(earlier, dict):
        return None
    unchanged = earlier["bytes"] == status.st_size and earlier["modified_ns"] == status.st_mtime_ns
    return earlier["sha256"] if unchanged else None


def _read_blocks(path: Path) -> Iterator[bytes]:
    try:
        with path.open("rb") as file:
            while block := file.read(BLOCK_BYTES):
                yield block
    except OSError as error:
        raise _Unreadable from error
