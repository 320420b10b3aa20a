"""The objects of a backup. Each goes by the SHA-256 of its content, so adding some never harms those that are there."""

import hashlib
import io
import json
import os
import re
import shutil
import uuid
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from cryptography.exceptions import InvalidTag

from coverslip.errors import CoverslipError
from coverslip.storage.durable import sync_folder

if TYPE_CHECKING:
    from coverslip_ops.backup.encryption import Cipher

OBJECTS = "coverslip-objects"
OBJECT_NAME = re.compile(r"[0-9a-f]{64}")
BLOCK_BYTES = 2**20


class DamagedBackup(CoverslipError):
    """A part of the backup is missing or has changed."""


class ObjectWriter:
    """A file to write to. `digest` and `size` are those of the content before any encryption."""

    def __init__(self, file: IO[bytes], cipher: "Cipher | None") -> None:
        self._file = file
        self._encryptor = cipher.encryptor() if cipher else None
        self._hash = hashlib.sha256()
        self.size = 0

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()

    def write(self, block: bytes) -> int:
        self._hash.update(block)
        self.size += len(block)
        self._file.write(self._encryptor.update(block) if self._encryptor else block)
        return len(block)

    def flush(self) -> None:
        self._file.flush()

    def finish(self) -> None:
        if self._encryptor:
            self._file.write(self._encryptor.finalize())
        self.flush()
        os.fsync(self._file.fileno())


class _BlockReader(io.RawIOBase):
    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._blocks = filter(None, blocks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._rest:
            self._rest = memoryview(next(self._blocks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size] = self._rest[:size]
        self._rest = self._rest[size:]
        return size


class ObjectStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.cipher: Cipher | None = None
        self._objects = folder / OBJECTS

    def path(self, digest: str) -> Path:
        name = self.cipher.hidden_name(digest) if self.cipher else digest
        return self._objects / name[:2] / name

    def size_of(self, digest: str) -> int | None:
        """On the disk."""
        try:
            return self.path(digest).stat().st_size
        except FileNotFoundError:
            return None

    def has(self, digest: str, size: int) -> bool:
        """Whether there is an object of the right size. It is not read."""
        return self.size_of(digest) == (self.cipher.encrypted_size(size) if self.cipher else size)

    def is_whole(self, digest: str) -> bool:
        try:
            for _ in self.blocks(digest):
                pass
        except DamagedBackup:
            return False
        return True

    def blocks(self, digest: str) -> Iterator[bytes]:
        """An object's content. Raises `DamagedBackup`, at the latest after the last block."""
        found = hashlib.sha256()
        try:
            for block in self._decrypted_blocks(self.path(digest)):
                found.update(block)
                yield block
        except (FileNotFoundError, InvalidTag) as error:
            raise self.damaged_error("a part of it is missing or has changed") from error
        if found.hexdigest() != digest:
            raise self.damaged_error("a part of it is missing or has changed")

    def _decrypted_blocks(self, path: Path) -> Iterator[bytes]:
        decryptor = self.cipher.decryptor() if self.cipher else None
        with path.open("rb") as file:
            while block := file.read(BLOCK_BYTES):
                yield decryptor.update(block) if decryptor else block
        if decryptor:
            yield decryptor.finalize()

    def open(self, digest: str) -> IO[bytes]:
        return io.BufferedReader(_BlockReader(self.blocks(digest)), BLOCK_BYTES)

    def document(self, digest: str) -> Any:
        return json.loads(b"".join(self.blocks(digest)))

    def damaged_error(self, how: str) -> DamagedBackup:
        return DamagedBackup(f"The backup in {self.folder} is damaged: {how}. Use another folder.")

    def prepare(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._objects.mkdir(mode=0o700, exist_ok=True)

    def scratch_path(self) -> Path:
        return self._objects / f"new-{uuid.uuid4().hex}"

    @contextmanager
    def new_object(self) -> Iterator[ObjectWriter]:
        """What is written becomes an object. It is on the disk before it has the name that later backups trust."""
        scratch = self.scratch_path()
        try:
            with open(scratch, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                writer = ObjectWriter(file, self.cipher)
                yield writer
                writer.finish()
            path = self.path(writer.digest)
            path.parent.mkdir(mode=0o700, exist_ok=True)
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)

    def add(self, blocks: Iterable[bytes]) -> tuple[str, int]:
        """Store an object. Returns its hash and its size."""
        with self.new_object() as writer:
            for block in blocks:
                writer.write(block)
        return writer.digest, writer.size

    def add_document(self, document: Any) -> str:
        content = json.dumps(document, sort_keys=True).encode()
        digest = hashlib.sha256(content).hexdigest()
        if not self.is_whole(digest):
            self.add([content])
        return digest

    def sync_objects(self) -> None:
        for folder in (*self._objects.glob("??"), self._objects):
            sync_folder(folder)

    def delete_objects_except(self, digests: Collection[str]) -> None:
        needed = {self.path(digest).name for digest in digests}
        for folder in self._objects.glob("??"):
            for path in folder.iterdir():
                if OBJECT_NAME.fullmatch(path.name) and path.name not in needed:
                    path.unlink()

    def clear_scratch(self) -> None:
        for path in self._objects.glob("new-*"):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
