"""Files that are uploaded in pieces.

`Upload.received` says how many bytes are safe on the disk. Whatever the file holds beyond them is written again.
"""

import hashlib
import shutil
import time
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from os import fsync
from pathlib import Path
from typing import BinaryIO, NamedTuple

from django.conf import settings
from django.db import transaction
from django.db.models import F, Sum
from django.http import UnreadablePostError
from django.utils import timezone
from filelock import FileLock

from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.projects.access import lock_project
from coverslip.projects.models import Project
from coverslip.recency import recent
from coverslip.slides.models import Upload
from coverslip.slides.zips import safe_relative_path
from coverslip.storage.disk_space import require_disk_space

KEPT_FOR = timedelta(days=7)
PROGRESS_BYTES = 32 * 2**20  # at most this much of one large piece is lost with the server


class WrongOffset(Exception):
    """The piece does not begin where the upload stands."""


class WrongChecksum(Exception):
    """The piece was changed on its way."""


class Checksum(NamedTuple):
    algorithm: str
    digest: bytes


def begin_upload(*, project: Project, by: User, name: str, size: int, stamp: str = "") -> Upload:
    try:
        name = str(safe_relative_path(name))
        if size > settings.MAX_SLIDE_BYTES:
            raise CoverslipError(f"it has {size / 1e9:.1f} GB; the limit is {settings.MAX_SLIDE_BYTES / 1e9:g} GB")
        require_disk_space(size + _bytes_still_expected())
    except CoverslipError as error:
        raise CoverslipError(f"{name} cannot be uploaded: {error}.") from error
    upload = Upload(project=project, user=by, name=name, size=size, stamp=stamp)
    upload.path.touch()
    upload.save()
    return upload


def _bytes_still_expected() -> int:
    """What the uploads of the last hour have yet to send."""
    under_way = Upload.objects.filter(recent("touched_at", timedelta(hours=1)))
    return under_way.aggregate(left=Sum(F("size") - F("received")))["left"] or 0


def add_piece(*, upload: Upload, offset: int, blocks: Iterable[bytes], checksum: Checksum | None) -> Upload:
    """Append a piece at `offset`. Bytes count as received once they are on the disk and fit the piece's checksum.

    Without a checksum they count as they come, so that a client who sends all in one piece can resume too.
    """
    with FileLock(upload.path.with_suffix(".lock")), upload.path.open("r+b") as file:
        upload.refresh_from_db()
        if offset != upload.received:
            raise WrongOffset
        file.truncate(offset)
        file.seek(offset)
        if checksum:
            _write_checked(upload, file, blocks, checksum)
        else:
            _write_unchecked(upload, file, blocks)
        _record_progress(upload, file)
    return upload


def _write_checked(upload: Upload, file: BinaryIO, blocks: Iterable[bytes], checksum: Checksum) -> None:
    hasher = hashlib.new(checksum.algorithm)
    for block in blocks:
        _write_block(upload, file, block)
        hasher.update(block)
    if hasher.digest() != checksum.digest:
        raise WrongChecksum


def _write_unchecked(upload: Upload, file: BinaryIO, blocks: Iterable[bytes]) -> None:
    try:
        for block in blocks:
            _write_block(upload, file, block)
            if file.tell() - upload.received >= PROGRESS_BYTES:
                _record_progress(upload, file)
    except UnreadablePostError:
        _record_progress(upload, file)
        raise


def _write_block(upload: Upload, file: BinaryIO, block: bytes) -> None:
    if file.tell() + len(block) > upload.size:
        raise CoverslipError("That is more than the length that the upload began with.")
    require_disk_space(len(block))
    file.write(block)


def _record_progress(upload: Upload, file: BinaryIO) -> None:
    file.flush()
    fsync(file.fileno())
    upload.received = file.tell()
    upload.save(update_fields=["received", "touched_at"])


def discard_upload(upload: Upload) -> None:
    files = [upload.path, upload.path.with_suffix(".lock")]  # their names need the id, which deleting clears
    upload.delete()
    for file in files:
        transaction.on_commit(partial(file.unlink, missing_ok=True))


def _require_complete(uploads: Sequence[Upload]) -> None:
    for upload in uploads:
        if upload.received < upload.size:
            raise CoverslipError(f"{upload} has not arrived whole. Upload the rest first.")


def _require_distinct_names(uploads: Sequence[Upload]) -> None:
    """No two files may have one name, and no file the name of a folder."""
    name_counts = Counter(upload.name for upload in uploads)
    folder_names: set[str] = set()
    for name in name_counts:
        folder_names.update(map(str, Path(name).parents))
    for name, count in name_counts.items():
        if count > 1 or name in folder_names:
            raise CoverslipError(f"Two of the files are named {name}.")


@contextmanager
def moved_to_job_folder(project: Project, uploads: Sequence[Upload]) -> Iterator[list[str]]:
    """Turn finished uploads into a tree of files, and yield the paths at its top. If the block fails, they stay."""
    _require_complete(uploads)
    _require_distinct_names(uploads)
    folder = settings.HOME / "uploads" / uuid.uuid4().hex
    try:
        with transaction.atomic():
            lock_project(project)
            for upload in uploads:
                if not Upload.objects.filter(pk=upload.pk).exists():
                    raise CoverslipError(f"{upload} is being imported already.")
                target = folder / upload.name
                target.parent.mkdir(parents=True, exist_ok=True)
                link_or_copy(upload.path, target)
                discard_upload(upload)
            yield sorted(map(str, folder.iterdir()))
    except Exception:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def link_or_copy(source: Path, target: Path) -> None:
    """Make a hard link, or a copy where that fails. Only for files in the home folder, which nobody changes."""
    try:
        target.hardlink_to(source)
    except OSError:
        require_disk_space(source.stat().st_size)
        shutil.copyfile(source, target)


def delete_abandoned_uploads() -> None:
    """Delete the uploads that nobody has continued, and the files that failed or killed imports have left."""
    for upload in Upload.objects.filter(touched_at__lt=timezone.now() - KEPT_FOR):
        discard_upload(upload)
    upload_files = list((settings.HOME / "uploads").iterdir())
    import_scratch = list((settings.HOME / "slides").glob(".*"))
    cutoff = time.time() - KEPT_FOR.total_seconds() - 3600
    for path in upload_files + import_scratch:
        with suppress(OSError):  # another worker may be deleting it too
            _delete_if_older(path, cutoff)


def _delete_if_older(path: Path, cutoff: float) -> None:
    if path.stat().st_mtime >= cutoff:
        return
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()
