"""A backup's folder, with its generations.

`backup.json` names a manifest for each, which names the tables and a listing for each folder, which names the files.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

import filelock
from cryptography.exceptions import InvalidTag

from coverslip.errors import CoverslipError
from coverslip.storage.durable import write_durably
from coverslip.storage.files import read_json
from coverslip.wording import listed
from coverslip_ops.backup.manifest import Generation, Manifest
from coverslip_ops.backup.objects import OBJECTS, ObjectStore

FORMAT = 2  # format 1 has one generation and no encryption
LABEL_FILE = "backup.json"
KEY_FILE = "encryption.json"
LOCK_FILE = "backup.lock"


def is_encrypted(folder: Path) -> bool:
    return (folder / KEY_FILE).exists()


def open_store(folder: Path, passphrase: str | None = None) -> "BackupStore":
    store = BackupStore(folder.absolute())
    store.unlock(passphrase)
    return store


class BackupStore(ObjectStore):
    def unlock(self, passphrase: str | None) -> None:
        """A passphrase for a plain backup is refused, as somebody may have put that in an encrypted one's place."""
        if is_encrypted(self.folder):
            from coverslip_ops.backup.encryption import open_key_file  # other commands start without its library

            if passphrase is None:
                raise CoverslipError(f"The backup in {self.folder} is encrypted. Add --passphrase-file FILE.")
            self.cipher = open_key_file(self.folder / KEY_FILE, passphrase)
        elif passphrase is not None and self.generations():
            raise CoverslipError(
                f"The backup in {self.folder} is not encrypted, so it takes no passphrase. An encrypted one needs a "
                "folder of its own."
            )

    def begin_encrypting(self, passphrase: str) -> None:
        """For a folder without generations. Whatever an interrupted plain backup has left there is deleted."""
        from coverslip_ops.backup.encryption import create_key_file

        self.cipher = create_key_file(self.folder / KEY_FILE, passphrase)
        self.delete_objects_except(())

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other writers out. The lock lies in this folder, as the home folder may be read-only."""
        lock = filelock.FileLock(self.folder / LOCK_FILE, mode=0o600)
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout as error:
            raise CoverslipError(f"Another backup is writing to {self.folder}. Wait for it.") from error
        try:
            yield
        finally:
            lock.release()

    def generations(self) -> list[Generation]:
        """Oldest first. There is none until the first backup is complete."""
        if not (self.folder / LABEL_FILE).exists():
            return []
        try:
            return [Generation(**fields) for fields in self._read_label()]
        except (ValueError, TypeError, KeyError, InvalidTag) as error:
            raise self.damaged_error(f"its {LABEL_FILE} cannot be read or has been changed") from error

    def _read_label(self) -> Any:
        label = read_json(self.folder / LABEL_FILE)
        if label["format"] > FORMAT:
            raise self.too_new_error(label["version"])
        if self.cipher:
            return json.loads(self.cipher.decrypt(bytes.fromhex(label["encrypted"])))
        if "encrypted" in label:
            raise self.damaged_error(f"its {KEY_FILE} is missing, without which no passphrase opens it")
        if label["format"] == 1:
            return [{"number": 1, "made_at": label["made_at"], "manifest": label["manifest"]}]
        return label["generations"]

    def require_generations(self) -> list[Generation]:
        generations = self.generations()
        if generations:
            return generations
        if (self.folder / OBJECTS).exists():
            raise CoverslipError(f"The backup in {self.folder} was never completed. Use another one.")
        raise CoverslipError(f"There is no backup in {self.folder}.")

    def manifest_of(self, generation: Generation) -> Manifest:
        return Manifest(**self.document(generation.manifest))

    def manifest(self) -> Manifest | None:
        """That of the newest generation."""
        generations = self.generations()
        return self.manifest_of(generations[-1]) if generations else None

    def require_manifest(self, number: int | None = None) -> Manifest:
        """That of the generation with this number, or else of the newest."""
        by_number = {generation.number: generation for generation in self.require_generations()}
        if number is not None and number not in by_number:
            numbers = listed(map(str, by_number), len(by_number))
            raise CoverslipError(f"The backup in {self.folder} has no generation {number}, only {numbers}.")
        return self.manifest_of(by_number[number or max(by_number)])

    def too_new_error(self, version: str) -> CoverslipError:
        return CoverslipError(
            f"The backup in {self.folder} comes from a newer Coverslip ({version}) than this. Upgrade this one first."
        )

    def complete(self, manifest: Manifest) -> Generation:
        """Make this manifest the newest generation, by one rename."""
        earlier = self.generations()
        number = earlier[-1].number + 1 if earlier else 1
        generation = Generation(number, manifest.made_at, self.add_document(asdict(manifest)))
        self.sync_objects()
        self.write_label([*earlier, generation])
        return generation

    def write_label(self, generations: Sequence[Generation]) -> None:
        label: dict[str, Any] = {
            "format": FORMAT,
            "version": metadata.version("coverslip"),
            "made_at": generations[-1].made_at,
        }
        entries = list(map(asdict, generations))
        if self.cipher:
            label["encrypted"] = self.cipher.encrypt(json.dumps(entries).encode()).hex()
        else:
            label["generations"] = entries
        write_durably(self.folder / LABEL_FILE, json.dumps(label, indent=2).encode())
