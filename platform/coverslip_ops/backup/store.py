"""A backup's folder. Every object is named by its SHA-256, so adding some never harms the backup that is there.

`backup.json` names the manifest, which names the tables and a listing for each folder, which names the files.
"""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, Any, TypedDict

from coverslip.errors import CoverslipError
from coverslip.storage.files import file_sha256, read_json

FORMAT = 1
LABEL_FILE = "backup.json"
OBJECTS = "coverslip-objects"
DIGEST = re.compile(r"[0-9a-f]{64}")


class FileEntry(TypedDict):
    sha256: str
    bytes: int
    modified_ns: int


class TableDump(TypedDict):
    sha256: str
    rows: int
    bytes: int


Listing = dict[str, FileEntry | str]
"""A folder's files by their paths in it. A link's entry is its target."""


@dataclass(frozen=True)
class Manifest:
    version: str
    made_at: str
    secret_key: str
    last_event: int
    migrations: list[str]
    tables: dict[str, TableDump]
    highest_ids: dict[str, int]
    folders: dict[str, str]
    """The hash of each folder's listing, by the folder's path in the home folder."""

    @property
    def row_count(self) -> int:
        return sum(table["rows"] for table in self.tables.values())


class BackupStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._objects = folder / OBJECTS

    def path(self, digest: str) -> Path:
        return self._objects / digest[:2] / digest

    def size_of(self, digest: str) -> int | None:
        try:
            return self.path(digest).stat().st_size
        except FileNotFoundError:
            return None

    def is_whole(self, digest: str) -> bool:
        return self.path(digest).is_file() and file_sha256(self.path(digest)) == digest

    def manifest(self) -> Manifest | None:
        """None until the first backup is complete."""
        if not (self.folder / LABEL_FILE).exists():
            return None
        try:
            label = read_json(self.folder / LABEL_FILE)
            if label["format"] > FORMAT:
                raise self.too_new_error(label["version"])
            return Manifest(**self.document(label["manifest"]))
        except (ValueError, TypeError, KeyError) as error:
            raise self.damaged_error(f"its {LABEL_FILE} cannot be read") from error

    def require_manifest(self) -> Manifest:
        manifest = self.manifest()
        if manifest:
            return manifest
        if self._objects.exists():
            raise CoverslipError(f"The backup in {self.folder} was never completed. Use another one.")
        raise CoverslipError(f"There is no backup in {self.folder}.")

    def document(self, digest: str) -> Any:
        if not self.is_whole(digest):
            raise self.damaged_error("a list of its contents is missing or has changed")
        return read_json(self.path(digest))

    def damaged_error(self, how: str) -> CoverslipError:
        return CoverslipError(f"The backup in {self.folder} is damaged: {how}. Use another folder.")

    def too_new_error(self, version: str) -> CoverslipError:
        return CoverslipError(
            f"The backup in {self.folder} comes from a newer Coverslip ({version}) than this. Upgrade this one first."
        )

    def prepare(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._objects.mkdir(mode=0o700, exist_ok=True)

    @contextmanager
    def scratch(self) -> Iterator[IO[bytes]]:
        """A new private file, which is deleted afterwards unless `adopt` has made it an object."""
        path = self._objects / f"new-{uuid.uuid4().hex}"
        try:
            with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                yield file
        finally:
            path.unlink(missing_ok=True)

    def adopt(self, file: IO[bytes], digest: str = "") -> str:
        """Turn a scratch file into an object. It is on the disk before it has the name that later backups trust."""
        file.flush()
        os.fsync(file.fileno())
        digest = digest or file_sha256(Path(file.name))
        self.path(digest).parent.mkdir(mode=0o700, exist_ok=True)
        Path(file.name).replace(self.path(digest))
        return digest

    def add(self, blocks: Iterable[bytes]) -> tuple[str, int]:
        """Store an object. Returns its hash and its size."""
        digest = hashlib.sha256()
        with self.scratch() as file:
            for block in blocks:
                digest.update(block)
                file.write(block)
            return self.adopt(file, digest.hexdigest()), file.tell()

    def add_document(self, document: Any) -> str:
        content = json.dumps(document, sort_keys=True).encode()
        digest = hashlib.sha256(content).hexdigest()
        if not self.is_whole(digest):
            self.add([content])
        return digest

    def complete(self, manifest: Manifest) -> None:
        """Make this manifest the backup, by one rename. Only then are the objects deleted that it does not need."""
        digest = self.add_document(asdict(manifest))
        label = {"format": FORMAT, "version": manifest.version, "made_at": manifest.made_at, "manifest": digest}
        for folder in (*self._objects.glob("??"), self._objects):
            _sync_folder(folder)
        with self.scratch() as file:
            file.write(json.dumps(label, indent=2).encode())
            file.flush()
            os.fsync(file.fileno())
            Path(file.name).replace(self.folder / LABEL_FILE)
        _sync_folder(self.folder)
        self._delete_objects_except({digest, *self._needed_objects(manifest)})

    def _needed_objects(self, manifest: Manifest) -> set[str]:
        needed = {table["sha256"] for table in manifest.tables.values()}
        for listing_digest in manifest.folders.values():
            needed.add(listing_digest)
            for entry in self.document(listing_digest).values():
                if isinstance(entry, dict):
                    needed.add(entry["sha256"])
        return needed

    def _delete_objects_except(self, needed: set[str]) -> None:
        for folder in self._objects.glob("??"):
            for path in folder.iterdir():
                if DIGEST.fullmatch(path.name) and path.name not in needed:
                    path.unlink()
        self.clear_scratch()

    def clear_scratch(self) -> None:
        for path in self._objects.glob("new-*"):
            path.unlink()


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    with suppress(OSError):  # network shares refuse this for folders
        os.fsync(descriptor)
    os.close(descriptor)
