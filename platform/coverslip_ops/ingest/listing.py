"""The slides and tables among the files of an import, also those in zips, before anything is unpacked."""

import re
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from django.conf import settings

from coverslip.errors import CoverslipError
from coverslip.imaging.sources import SLIDE_SUFFIXES, Source, find_sources
from coverslip.slides.folders import require_allowed
from coverslip.slides.manifest_tables import ManifestTable
from coverslip.slides.zips import member_names, unpack_member
from coverslip.storage.files import files_under, storable_text
from coverslip.tables.reader import UNSUPPORTED_SUFFIXES, WORKBOOK_SUFFIXES

TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES, *UNSUPPORTED_SUFFIXES})
MANIFEST_NAME = re.compile("manifest|patient|cases|labels|diagnos|metadata|clinical|fälle", re.IGNORECASE)
MAX_TABLE_BYTES = 50 * 10**6


@dataclass(frozen=True)
class TableFile:
    """The `path` of a zip's member is that of the zip, followed by its name."""

    path: Path
    name: str
    zip_path: Path | None = None

    def read(self, read_file: Callable[[Path], ManifestTable]) -> ManifestTable:
        if self.zip_path is None:
            table = read_file(self.path)
        else:
            with tempfile.TemporaryDirectory(dir=settings.HOME / "uploads") as scratch:
                copy = Path(scratch) / self.path.name
                unpack_member(self.zip_path, self.path.relative_to(self.zip_path), copy, MAX_TABLE_BYTES)
                table = read_file(copy)
        return replace(table, name=self.name, folder=self.path.parent)


@dataclass
class Listing:
    """`paths` are the given ones without the tables. With `roots`, no zip or table outside those is opened."""

    roots: Sequence[Path] | None = None
    paths: list[Path] = field(default_factory=list)
    tables: list[TableFile] = field(default_factory=list)
    _zipped_sources: list[Source] = field(default_factory=list)

    def add(self, paths: Iterable[Path]) -> None:
        for path in paths:
            if path.is_dir():
                self.add_tables_under(path)
            elif is_given_table(path):
                self._add_table(path, path.name)
                continue
            elif is_zip(path) and self._is_allowed(path):
                self._add_zip(path)
            self.paths.append(path)

    def add_tables_under(self, folder: Path) -> None:
        for file in filter(is_table, files_under(folder, TABLE_SUFFIXES)):
            self._add_table(file, str(file.relative_to(folder.parent)))

    def sources(self) -> list[Source]:
        """This may read the headers of many files, so it is only for imports that have a table."""
        found = find_sources(path for path in self.paths if not is_zip(path))
        return [source for source in (*found, *self._zipped_sources) if _is_storable(source.path)]

    def _add_table(self, path: Path, name: str) -> None:
        if self._is_allowed(path):
            self.tables.append(TableFile(path, storable_text(name)))

    def _add_zip(self, path: Path) -> None:
        with suppress(CoverslipError):  # the import's job names a bad zip, and goes on with the other files
            for name in member_names(path):
                member = path / name
                if is_table(member):
                    self.tables.append(TableFile(member, storable_text(f"{path.name}/{name}"), path))
                elif member.suffix.lower() in SLIDE_SUFFIXES or not member.suffix:
                    self._zipped_sources.append(Source(member))

    def _is_allowed(self, path: Path) -> bool:
        try:
            if self.roots is not None:
                require_allowed([path], self.roots)
        except CoverslipError:
            return False
        return True


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def is_given_table(path: Path) -> bool:
    """For a file that is given by itself, and not found in a folder."""
    return path.suffix.lower() in TABLE_SUFFIXES and not path.is_dir()


def is_table(path: Path) -> bool:
    """Most text files are none, and `~$` begins the name of the file with which Excel locks an open workbook."""
    suffix = path.suffix.lower()
    if suffix == ".txt":
        return bool(MANIFEST_NAME.search(path.stem))
    return suffix in TABLE_SUFFIXES and not path.name.startswith("~$")


def _is_storable(path: Path) -> bool:
    return storable_text(str(path)) == str(path)
