"""The zip files of project archives and models. Each has a label that states its kind, and is read as untrusted."""

import json
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any, NoReturn

from coverslip.errors import CoverslipError, DamagedFile
from coverslip.storage.disk_space import require_disk_space
from coverslip.storage.files import atomic_write

LABEL_FILE = "coverslip.json"
KIND_NAMES = {"project": "project archive", "model": "model file"}
TEXT_SUFFIXES = (".json", ".jsonl")
MAX_DOCUMENT_BYTES = 200 * 10**6
# Outlines shrink to about a fifth and nothing else of any size is deflated, so only a bomb comes near this.
MAX_COMPRESSION_RATIO = 100
ALWAYS_ALLOWED_BYTES = 10**8
DISK_BLOCK_BYTES = 4096
PLAIN_NAME = re.compile(r"(?!\.\.?\Z)[^/\\\x00]{1,255}\Z")


class DamagedZip(CoverslipError):
    """The file itself is at fault, so reading it again cannot help."""


def is_plain_name(name: object) -> bool:
    """Whether it names something inside a folder, and no path."""
    return isinstance(name, str) and bool(PLAIN_NAME.match(name))


def is_inner_path(path: object) -> bool:
    """Whether it is a relative path that cannot lead out of its folder."""
    return isinstance(path, str) and all(map(is_plain_name, path.split("/")))


class SafeZipWriter:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive

    def add_json(self, name: str, document: Any) -> None:
        self._archive.writestr(name, json.dumps(document, allow_nan=False), zipfile.ZIP_DEFLATED)

    def add_file(self, name: str, path: Path) -> None:
        compression = zipfile.ZIP_DEFLATED if name.endswith(TEXT_SUFFIXES) else zipfile.ZIP_STORED
        self._archive.write(path, name, compression)


@contextmanager
def write_zip(path: Path, kind: str, format_number: int, **label_fields: Any) -> Iterator[SafeZipWriter]:
    """Write a zip atomically. Its label has the kind, the format, Coverslip's version and any further fields."""
    label = {"kind": kind, "format": format_number, "coverslip": metadata.version("coverslip"), **label_fields}
    try:
        with atomic_write(path) as scratch, zipfile.ZipFile(scratch, "w", strict_timestamps=False) as archive:
            writer = SafeZipWriter(archive)
            writer.add_json(LABEL_FILE, label)
            yield writer
    except OSError as error:
        raise CoverslipError(f"{path.name} could not be written: {error.strerror}.") from error


class SafeZipReader:
    """`sizes` has the unpacked size of each file by its name, and `label` what the zip says about itself."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self.sizes = {member.filename: member.file_size for member in archive.infolist() if not member.is_dir()}
        self.label: dict[str, Any] = {}

    def json(self, name: str) -> Any:
        if name not in self.sizes:
            raise DamagedFile(f"{name} is missing")
        if self.sizes[name] > MAX_DOCUMENT_BYTES:
            raise DamagedFile(f"{name} is over {MAX_DOCUMENT_BYTES // 10**6} MB")
        with self._archive.open(name) as file:
            return parse_json(file.read(self.sizes[name] + 1), name)

    def lines(self, name: str) -> Iterator[Any]:
        """The documents of a file that has one on each line."""
        with self._archive.open(name) as file:
            while line := file.readline(MAX_DOCUMENT_BYTES):
                yield parse_json(line, name)

    def unpack(self, wanted: Callable[[str], bool], folder: Path, report: Callable[[float], None]) -> None:
        """Unpack the wanted names as plain files, without links or permissions. `report` gets the share done."""
        sizes = {name: size for name, size in self.sizes.items() if wanted(name)}
        total = sum(sizes.values()) or 1
        done = 0
        for name, size in sizes.items():
            report(done / total)
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            with self._archive.open(name) as source, path.open("xb") as target:
                shutil.copyfileobj(source, target, 2**20)
            done += size


def parse_json(text: bytes, name: str) -> Any:
    """Strict JSON, without NaN and Infinity. `name` is the file's, for the error."""

    def refuse(constant: str) -> NoReturn:
        raise ValueError(constant)

    try:
        return json.loads(text, parse_constant=refuse)
    except (ValueError, RecursionError) as error:
        raise DamagedFile(f"{name} is not valid JSON") from error


@contextmanager
def open_zip(path: Path, kind: str, newest_format: int) -> Iterator[SafeZipReader]:
    """Refuses, before anything is unpacked, what would not fit or would land outside its folder."""
    not_ours = CoverslipError(f"{path.name} is not a {KIND_NAMES[kind]} of Coverslip, or it was cut off on its way.")
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise not_ours from error
    except OSError as error:
        raise CoverslipError(f"{path.name}: {error.strerror}.") from error
    try:
        with archive:
            reader = SafeZipReader(archive)
            if LABEL_FILE not in reader.sizes:
                raise not_ours
            _check_members(archive, path)
            label = reader.json(LABEL_FILE)
            _check_label(label, path, kind, newest_format)
            reader.label = label
            yield reader
    except DamagedFile as error:
        raise DamagedZip(f"{path.name} is damaged: {str(error).rstrip('.')}. Nothing was imported.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, FileExistsError, NotADirectoryError) as error:
        raise DamagedZip(f"{path.name} is damaged. Copy it again. Nothing was imported.") from error


def _check_members(archive: zipfile.ZipFile, path: Path) -> None:
    needed = 0
    for member in archive.infolist():
        if not is_inner_path(member.filename.removesuffix("/")):
            raise DamagedFile(f"{member.filename[:100]!r} would lie outside its folder")
        is_encrypted = member.flag_bits & 1
        # zipfile stops deflated data at the stated size, but inflates the other kinds without any bound.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or is_encrypted:
            raise DamagedFile("it is encrypted, or packed otherwise than by Coverslip")
        needed += member.file_size + DISK_BLOCK_BYTES * (1 + member.filename.count("/"))
    if needed > ALWAYS_ALLOWED_BYTES + MAX_COMPRESSION_RATIO * path.stat().st_size:
        raise DamagedFile(f"it would unpack to {needed / 1e9:,.1f} GB, over {MAX_COMPRESSION_RATIO} times its size")
    try:
        require_disk_space(needed)
    except CoverslipError as error:
        raise CoverslipError(f"{path.name} cannot be imported, as {error}.") from error


def _check_label(label: Any, path: Path, kind: str, newest_format: int) -> None:
    match label:
        case {"kind": str(stated_kind), "format": int(format_number)} if stated_kind in KIND_NAMES:
            if stated_kind != kind:
                raise CoverslipError(f"{path.name} is a {KIND_NAMES[stated_kind]}, not a {KIND_NAMES[kind]}.")
            if format_number > newest_format:
                raise CoverslipError(f"{path.name} was made by a newer Coverslip. Update this installation first.")
        case _:
            raise DamagedFile(f"{LABEL_FILE} does not say what it holds")
