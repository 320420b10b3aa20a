"""Zip files that say what they hold, and are opened as if a stranger had made them."""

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

from coverslip.errors import CoverslipError, Damaged
from coverslip.storage.disk_space import require_disk_space
from coverslip.storage.files import replacing

LABEL_FILE = "coverslip.json"
KINDS = {"project": "project archive", "model": "model file"}
TEXT_SUFFIXES = (".json", ".jsonl")
MOST_DOCUMENT_BYTES = 200 * 10**6
# Outlines shrink to about a fifth and nothing else of any size is deflated, so only a bomb comes near this.
MOST_GROWTH, GROWTH_ALLOWANCE = 100, 10**8
BLOCK_BYTES = 4096
PLAIN_NAME = re.compile(r"(?!\.\.?\Z)[^/\\\x00]{1,255}\Z")


def is_plain_name(name: object) -> bool:
    """Whether it names something inside a folder, and no path."""
    return isinstance(name, str) and bool(PLAIN_NAME.match(name))


def is_inner_path(path: object) -> bool:
    return isinstance(path, str) and all(map(is_plain_name, path.split("/")))


class SafeZipWriter:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive

    def add_json(self, name: str, document: Any) -> None:
        self._archive.writestr(name, json.dumps(document, allow_nan=False), zipfile.ZIP_DEFLATED)

    def add_file(self, name: str, path: Path) -> None:
        self._archive.write(path, name, zipfile.ZIP_DEFLATED if name.endswith(TEXT_SUFFIXES) else zipfile.ZIP_STORED)


@contextmanager
def write_zip(path: Path, kind: str, format_number: int, **about: Any) -> Iterator[SafeZipWriter]:
    try:
        with replacing(path) as scratch, zipfile.ZipFile(scratch, "w", strict_timestamps=False) as archive:
            packer, release = SafeZipWriter(archive), metadata.version("coverslip")
            packer.add_json(LABEL_FILE, {"kind": kind, "format": format_number, "coverslip": release, **about})
            yield packer
    except OSError as error:
        raise CoverslipError(f"{path.name} could not be written: {error.strerror}.") from error


class SafeZipReader:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self.sizes = {each.filename: each.file_size for each in archive.infolist() if not each.is_dir()}
        self.label: dict[str, Any] = {}

    def json(self, name: str) -> Any:
        if name not in self.sizes:
            raise Damaged(f"{name} is missing")
        if self.sizes[name] > MOST_DOCUMENT_BYTES:
            raise Damaged(f"{name} is over {MOST_DOCUMENT_BYTES // 10**6} MB")
        with self._archive.open(name) as file:
            return parse_json(file.read(self.sizes[name] + 1), name)

    def lines(self, name: str) -> Iterator[Any]:
        """The documents of a file that has one on each line."""
        with self._archive.open(name) as file:
            while line := file.readline(MOST_DOCUMENT_BYTES):
                yield parse_json(line, name)

    def unpack(self, wanted: Callable[[str], bool], folder: Path, report: Callable[[float], None]) -> None:
        """Links and permissions are not restored: everything becomes a plain file."""
        sizes, done = {name: size for name, size in self.sizes.items() if wanted(name)}, 0
        total = sum(sizes.values()) or 1
        for name, size in sizes.items():
            report(done / total)
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with self._archive.open(name) as source, (folder / name).open("xb") as target:
                shutil.copyfileobj(source, target, 2**20)
            done += size


def parse_json(text: bytes, name: str) -> Any:
    def refuse(constant: str) -> NoReturn:
        raise ValueError(constant)

    try:
        return json.loads(text, parse_constant=refuse)
    except (ValueError, RecursionError) as error:
        raise Damaged(f"{name} is not valid JSON") from error


@contextmanager
def open_zip(path: Path, kind: str, newest_format: int) -> Iterator[SafeZipReader]:
    """Refuses, before anything is unpacked, what would not fit or would land outside its folder."""
    foreign = CoverslipError(f"{path.name} is not a {KINDS[kind]} of Coverslip, or it was cut off on its way.")
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise foreign from error
    except OSError as error:
        raise CoverslipError(f"{path.name}: {error.strerror}.") from error
    try:
        with archive:
            parcel = SafeZipReader(archive)
            if LABEL_FILE not in parcel.sizes:
                raise foreign
            _check_members(archive, path)
            parcel.label = _checked_label(parcel.json(LABEL_FILE), path, kind, newest_format)
            yield parcel
    except Damaged as error:
        raise CoverslipError(f"{path.name} is damaged: {str(error).rstrip('.')}. Nothing was imported.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, FileExistsError, NotADirectoryError) as error:
        raise CoverslipError(f"{path.name} is damaged. Copy it again. Nothing was imported.") from error


def _check_members(archive: zipfile.ZipFile, path: Path) -> None:
    needed = 0
    for member in archive.infolist():
        if not is_inner_path(member.filename.removesuffix("/")):
            raise Damaged(f"{member.filename[:100]!r} would lie outside its folder")
        # zipfile stops deflated data at the stated size, but inflates the other kinds without any bound.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or member.flag_bits & 1:
            raise Damaged("it is encrypted, or packed otherwise than by Coverslip")
        needed += member.file_size + BLOCK_BYTES * (1 + member.filename.count("/"))
    if needed > GROWTH_ALLOWANCE + MOST_GROWTH * path.stat().st_size:
        raise Damaged(f"it would unpack to {needed / 1e9:,.1f} GB, over {MOST_GROWTH} times its size")
    try:
        require_disk_space(needed)
    except CoverslipError as error:
        raise CoverslipError(f"{path.name} cannot be imported, as {error}.") from error


def _checked_label(label: Any, path: Path, kind: str, newest_format: int) -> dict[str, Any]:
    if not isinstance(label, dict) or label.get("kind") not in list(KINDS) or not isinstance(label.get("format"), int):
        raise Damaged(f"{LABEL_FILE} does not say what it holds")
    if label["kind"] != kind:
        raise CoverslipError(f"{path.name} is a {KINDS[label['kind']]}, not a {KINDS[kind]}.")
    if label["format"] > newest_format:
        raise CoverslipError(f"{path.name} was made by a newer Coverslip. Update this installation first.")
    return label
