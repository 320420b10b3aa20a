"""Bringing the home folder's files into a backup while they come, change and go."""

import os
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from coverslip.errors import CoverslipError
from coverslip.storage.checksums import CHECKSUMS_FILE, read_checksums, stored_files
from coverslip.storage.files import sha256_of
from coverslip_ops.backup.inventory import StoredFolder
from coverslip_ops.backup.store import File, Listing, Store

BLOCK_BYTES, THREADS = 2**20, 8


class _Unreadable(Exception):
    """A fault of the home folder, which must not stop the backup of all else."""


@dataclass(frozen=True)
class Copied:
    listing: str
    checksums: str | None
    """The hash of the folder's own list of hashes."""
    flaws: list[str]
    files: int
    links: int


class Copier:
    """`earlier` has the listings of the backup that is there. With `verify`, its objects are read before they count."""

    def __init__(self, store: Store, earlier: Mapping[str, str], *, verify: bool) -> None:
        self._store, self._earlier, self._verify = store, earlier, verify
        self.copied: dict[StoredFolder, Copied] = {}
        self.new_bytes, self._counting = 0, threading.Lock()

    def bytes_to_copy(self, holding: StoredFolder, counted: set[str]) -> int:
        """`counted` keeps files with the same content from counting twice."""
        recorded, earlier, total = self._recorded(holding) or {}, self._earlier_listing(holding), 0
        with suppress(OSError):
            for file in (file for file in stored_files(holding.path) if not file.is_symlink()):
                name, status = file.relative_to(holding.path).as_posix(), file.stat()
                digest = recorded.get(name) or _unchanged(status, earlier.get(name))
                if not digest or (digest not in counted and self._store.size_of(digest) is None):
                    total += status.st_size
                    counted.update([digest] if digest and status.st_size > BLOCK_BYTES else [])
        return total

    def bring_up_to_date(self, holding: StoredFolder) -> bool:
        """Returns whether a finished folder has been rewritten since it was copied."""
        before = self.copied.get(holding)
        if not (before and holding.finished and not before.flaws):
            self.copied[holding] = self._copy(holding)
            return False
        with suppress(OSError):  # it has been pruned or erased since, and the copy is what the snapshot needs
            if sha256_of(holding.path / CHECKSUMS_FILE) != before.checksums:
                self.copied[holding] = self._copy(holding)
                return True
        return False

    def _copy(self, holding: StoredFolder) -> Copied:
        """Where the home folder is damaged, what the earlier backup has of it stays."""
        recorded, earlier = self._recorded(holding), self._earlier_listing(holding)
        listing, flaws = self._list(holding.path, recorded or {}, earlier)
        if recorded is None or not holding.path.exists():
            flaws, listing = [CHECKSUMS_FILE if listing else "all of it"], listing | earlier
        for name, digest in (recorded or {}).items():
            if not _matches(listing.get(name), digest):
                flaws.append(name)
                listing |= {name: earlier[name]} if _matches(earlier.get(name), digest) else {}
        checksums, links = listing.get(CHECKSUMS_FILE), sum(isinstance(entry, str) for entry in listing.values())
        return Copied(
            self._store.add_document(listing),
            checksums["sha256"] if isinstance(checksums, dict) else None,
            sorted(set(flaws)),
            len(listing) - links,
            links,
        )

    def _list(self, path: Path, recorded: Mapping[str, str], earlier: Listing) -> tuple[Listing, list[str]]:
        """Several files at once, since a small one's time goes into waiting for the disk."""
        listing, flaws, pool = Listing(), [], ThreadPoolExecutor(THREADS)
        try:
            names = (file.relative_to(path).as_posix() for file in stored_files(path))
            begun = {
                name: pool.submit(self._entry, path / name, recorded.get(name), earlier.get(name)) for name in names
            }
            for name, entry in begun.items():
                try:
                    listing[name] = entry.result()
                except _Unreadable:
                    flaws.append(name)
        finally:
            pool.shutdown(cancel_futures=True)
        return listing, flaws

    def _entry(self, file: Path, recorded: str | None, earlier: File | str | None) -> File | str:
        try:
            if file.is_symlink():
                return str(file.readlink())
            status = file.stat()
        except OSError as error:
            raise _Unreadable from error
        digest, size = recorded or _unchanged(status, earlier), status.st_size
        if not digest or self._store.size_of(digest) != size or (self._verify and not self._store.is_whole(digest)):
            digest, size = self._store.add(_blocks(file))
            with self._counting:
                self.new_bytes += size
        return File(sha256=digest, bytes=size, modified_ns=status.st_mtime_ns)

    @staticmethod
    def _recorded(holding: StoredFolder) -> dict[str, str] | None:
        return read_checksums(holding.path) if holding.finished else {}

    def _earlier_listing(self, holding: StoredFolder) -> Listing:
        """This run's own is the newer, and spares copying an unfinished folder twice."""
        digest = self.copied[holding].listing if holding in self.copied else self._earlier.get(holding.name)
        with suppress(CoverslipError):  # a damaged listing only costs the time that it would have saved
            return self._store.document(digest) if digest else {}
        return {}


def _matches(entry: File | str | None, digest: str) -> bool:
    return isinstance(entry, str) or (entry is not None and entry["sha256"] == digest)


def _unchanged(status: os.stat_result, earlier: File | str | None) -> str | None:
    """The earlier hash, if the file looks as it did then."""
    if isinstance(earlier, dict) and (earlier["bytes"], earlier["modified_ns"]) == (status.st_size, status.st_mtime_ns):
        return earlier["sha256"]
    return None


def _blocks(path: Path) -> Iterator[bytes]:
    try:
        with path.open("rb") as file:
            while block := file.read(BLOCK_BYTES):
                yield block
    except OSError as error:
        raise _Unreadable from error
