"""A ledger on a disk. Each entry is a signed file that never changes, so several machines can write at once."""

import json
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import filelock
from django.conf import settings
from django.utils.crypto import constant_time_compare, salted_hmac

from coverslip.storage.durable import sync_folder, write_durably
from coverslip.storage.files import read_json
from coverslip_ops.ledger.entries import RESTORED, Entry, Row

LEDGER = "ledger"
LINE_FILE = "line"
COMMITTED = ".json"
PENDING = ".pending"
"""The suffix of an entry whose transaction is not known to have been committed."""


@dataclass
class Contents:
    """`line` is that of the installation, in a home folder. `damaged` has the ids of entries that cannot be read."""

    line: str = ""
    entries: dict[str, Entry] = field(default_factory=dict)
    damaged: set[str] = field(default_factory=set)

    @property
    def restores(self) -> list[Entry]:
        return [entry for entry in self.entries.values() if entry.action == RESTORED]

    @property
    def known_lines(self) -> set[str]:
        lines = {self.line}
        for entry in self.restores:
            lines |= {entry.line, entry.details["after"]}
        return lines - {""}


def home_ledger() -> "Ledger":
    return Ledger(settings.HOME, settings.SECRET_KEY)


class Ledger:
    """That of one installation, in a home folder or a backup's folder. Another's has another path and signature."""

    def __init__(self, parent: Path, secret_key: str) -> None:
        self._secret_key = secret_key
        self.folder = parent / LEDGER / self.keyed_hash("installation")[:16]

    def keyed_hash(self, text: str) -> str:
        return salted_hmac("coverslip.ledger", text, secret=self._secret_key, algorithm="sha256").hexdigest()

    def line(self) -> str:
        """Empty if none has begun here."""
        try:
            return (self.folder / LINE_FILE).read_text(errors="replace")
        except FileNotFoundError:
            return ""

    def ensure_line(self) -> str:
        if not self.line():
            self._prepare()
            with filelock.FileLock(self.folder / f"{LINE_FILE}.lock"):
                if not self.line():
                    self.set_line(uuid.uuid4().hex)
        return self.line()

    def set_line(self, line: str) -> None:
        write_durably(self.folder / LINE_FILE, line.encode())

    def ids(self, suffix: str = COMMITTED) -> set[str]:
        try:
            paths = list(self.folder.iterdir())
        except (FileNotFoundError, NotADirectoryError):
            return set()
        return {path.stem for path in paths if path.suffix == suffix and not path.name.startswith(".")}

    def read(self) -> Contents:
        """With the pending entries."""
        contents = Contents(self.line())
        for entry_id in self.ids(PENDING) | self.ids():
            entry = self.entry(entry_id)
            if entry:
                contents.entries[entry_id] = entry
            else:
                contents.damaged.add(entry_id)
        return contents

    def entry(self, entry_id: str) -> Entry | None:
        """None if it is missing, damaged or forged."""
        for suffix in (PENDING, COMMITTED):  # in the order of its renaming
            with suppress(OSError, ValueError, TypeError, KeyError):
                document = read_json(self.folder / f"{entry_id}{suffix}")
                fields = document["entry"]
                if constant_time_compare(document["signature"], self._signature(fields)) and fields["id"] == entry_id:
                    rows = [Row(**row) for row in fields.pop("rows")]
                    return Entry(rows=rows, **fields)
        return None

    def _signature(self, fields: dict[str, Any]) -> str:
        return self.keyed_hash(json.dumps(fields, sort_keys=True))

    def write(self, entry: Entry, suffix: str = COMMITTED) -> None:
        self._prepare()
        fields = asdict(entry)
        document = {"entry": fields, "signature": self._signature(fields)}
        write_durably(self.folder / f"{entry.id}{suffix}", json.dumps(document, indent=2).encode())

    def add_missing(self, entries: Iterable[Entry]) -> None:
        """A damaged copy counts as missing."""
        present = self.ids()
        for entry in entries:
            if entry.id not in present or not self.entry(entry.id):
                self.write(entry)
                self.discard(entry.id)

    def commit(self, entry_id: str) -> None:
        with suppress(FileNotFoundError):  # another process has settled it
            (self.folder / f"{entry_id}{PENDING}").rename(self.folder / f"{entry_id}{COMMITTED}")

    def discard(self, entry_id: str) -> None:
        """Delete a pending entry."""
        (self.folder / f"{entry_id}{PENDING}").unlink(missing_ok=True)

    def delete(self, entry_id: str) -> None:
        """For one that is beyond reading."""
        self.discard(entry_id)
        (self.folder / f"{entry_id}{COMMITTED}").unlink(missing_ok=True)

    def _prepare(self) -> None:
        """The parent is never made, as it may be the place of a disk that is away."""
        for folder in (self.folder.parent, self.folder):
            if not folder.exists():
                folder.mkdir(mode=0o700, exist_ok=True)
                sync_folder(folder.parent)
