"""The description of one generation of a backup."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import TypedDict

from django.utils import timezone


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
    """The fields with defaults are missing in format 1."""

    version: str
    made_at: str
    secret_key: str
    last_event: int
    migrations: list[str]
    tables: dict[str, TableDump]
    highest_ids: dict[str, int]
    folders: dict[str, str]
    """The hash of each folder's listing, by the folder's path in the home folder."""
    home: str = ""
    line: str = ""
    """Tells the installation from those that are restored from it, which share its secret key."""
    known_lines: list[str] = field(default_factory=list)
    """Its own line, and those that it came after."""
    side_lines: list[str] = field(default_factory=list)
    """Installations that were restored from this folder while this one went on, as for a drill."""
    erasures: list[str] | None = None
    """The ledger's erasures that it has behind it. None if it may still hold what one of them erased."""

    @property
    def row_count(self) -> int:
        return sum(table["rows"] for table in self.tables.values())


@dataclass(frozen=True)
class Generation:
    """`manifest` is the hash of its manifest."""

    number: int
    made_at: str
    manifest: str


def local_time(moment: str) -> str:
    return f"{timezone.localtime(datetime.fromisoformat(moment)):%Y-%m-%d %H:%M %Z}"
