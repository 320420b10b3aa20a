"""Unpacking a zip of slides, without writing outside its folder or filling the disk."""

import os
import shutil
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath

from django.conf import settings

from coverslip.errors import CoverslipError
from coverslip.storage.disk_space import require_disk_space

MAX_FILES = 100_000
# Pictures hardly shrink. Only blank, uncompressed ones do, and nobody has gigabytes of those.
MAX_COMPRESSION_RATIO = 100
HARMLESS_BYTES = 10**9
ENCRYPTED_FLAG = 1
DAMAGE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError)


def safe_relative_path(name: str) -> PurePosixPath:
    """The name from a zip or an upload as a path. One that would lead out of its folder is refused."""
    path = PureWindowsPath(name)  # which takes both kinds of slash
    if path.anchor or ".." in path.parts or "\0" in name:
        raise CoverslipError(f"the name {name} leads outside its folder")
    if not path.parts or any(len(part.encode()) > 255 for part in path.parts):
        raise CoverslipError("a file's name is empty or too long")
    return PurePosixPath(*path.parts)


def unpack(path: Path, folder: Path, progress: Callable[[float], None]) -> dict[str, str]:
    """Unpack into `folder`, and return the cause for each file that could not be unpacked. Links become plain files."""
    packed_at = path.stat().st_mtime
    failures = {}
    with _open_zip(path) as archive:
        files = _visible_files(archive)
        total_bytes = _checked_size(list(files), path)
        done_bytes = 0
        for member, name in files.items():
            progress(done_bytes / max(total_bytes, 1))
            done_bytes += member.file_size
            try:
                _extract(archive, member, folder / name)
                os.utime(folder / name, (packed_at, packed_at))  # so that `crash_guard` knows the file again
            except CoverslipError as error:
                failures[f"{name} in {path.name}"] = str(error)
    return failures


def member_names(path: Path) -> list[PurePosixPath]:
    """The files that `unpack` would write."""
    with _open_zip(path) as archive:
        files = _visible_files(archive)
    _checked_size(list(files), path)
    return list(files.values())


def unpack_member(path: Path, name: PurePath, target: Path, max_bytes: int) -> None:
    with _open_zip(path) as archive:
        members = {member_name: member for member, member_name in _visible_files(archive).items()}
        member = members[PurePosixPath(name)]
        try:
            if member.file_size > max_bytes:
                raise CoverslipError(f"it has more than {max_bytes / 1e6:g} MB")
            _extract(archive, member, target)
        except CoverslipError as error:
            raise CoverslipError(f"{name} in {path.name} cannot be read: {error}.") from error


def _visible_files(archive: zipfile.ZipFile) -> dict[zipfile.ZipInfo, PurePosixPath]:
    """The path of each member that is a file, without hidden files and those in hidden folders."""
    files = {}
    for member in archive.infolist():
        if member.is_dir():
            continue
        name = safe_relative_path(member.filename)
        if not any(part.startswith(".") for part in name.parts):
            files[member] = name
    return files


def _open_zip(path: Path) -> zipfile.ZipFile:
    try:
        try:
            return zipfile.ZipFile(path, metadata_encoding="utf-8")  # macOS writes it without saying so
        except UnicodeDecodeError:
            return zipfile.ZipFile(path)
    except DAMAGE_ERRORS as error:
        raise CoverslipError("it is damaged, incomplete or no zip file") from error


def _checked_size(members: list[zipfile.ZipInfo], path: Path) -> int:
    """The unpacked size, if the zip is within the limits. zipfile never gives more than a member's stated size."""
    total = sum(member.file_size for member in members)
    if len(members) > MAX_FILES:
        raise CoverslipError(f"it holds {len(members):,} files; the limit is {MAX_FILES:,}")
    if any(member.flag_bits & ENCRYPTED_FLAG for member in members):
        raise CoverslipError("it is protected by a password; unpack it first")
    if total > max(HARMLESS_BYTES, MAX_COMPRESSION_RATIO * path.stat().st_size):
        raise CoverslipError(
            f"it would swell to {total / 1e9:,.1f} GB; the limit is {MAX_COMPRESSION_RATIO} times its size"
        )
    require_disk_space(total)
    return total


def _extract(archive: zipfile.ZipFile, member: zipfile.ZipInfo, target: Path) -> None:
    if member.file_size > settings.MAX_SLIDE_BYTES:
        raise CoverslipError(
            f"it has {member.file_size / 1e9:.1f} GB; the limit is {settings.MAX_SLIDE_BYTES / 1e9:g} GB"
        )
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # others are unpacked in one piece
        raise CoverslipError("it is packed in an unusual way; unpack the zip first")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with archive.open(member) as packed, target.open("xb") as file:
            shutil.copyfileobj(packed, file, 2**20)
    except (FileExistsError, NotADirectoryError) as error:
        raise CoverslipError("the zip has this name twice") from error
    except DAMAGE_ERRORS as error:
        target.unlink(missing_ok=True)
        raise CoverslipError(f"it is damaged ({error})") from error
