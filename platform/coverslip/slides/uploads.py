"""Files that arrive in pieces. The row says how much is safe on the disk; whatever lies beyond is written anew."""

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

from django.conf import settings
from django.db import transaction
from django.db.models import F, Sum
from django.utils import timezone
from filelock import FileLock

from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.projects.access import lock
from coverslip.projects.models import Project
from coverslip.slides.models import Upload
from coverslip.slides.zips import inner_path
from coverslip.storage.disk_space import require_disk_space

KEPT_FOR = timedelta(days=7)


class WrongOffset(Exception):
    """The piece does not begin where the upload stands."""


class WrongChecksum(Exception):
    """The piece was changed on its way."""


def begin_upload(*, project: Project, by: User, name: str, size: int, stamp: str = "") -> Upload:
    try:
        name = str(inner_path(name))
        if size > settings.MAX_SLIDE_BYTES:
            raise CoverslipError(f"it has {size / 1e9:.1f} GB; the limit is {settings.MAX_SLIDE_BYTES / 1e9:g} GB")
        under_way = Upload.objects.filter(touched_at__gt=timezone.now() - timedelta(hours=1))
        require_disk_space(size + (under_way.aggregate(left=Sum(F("size") - F("received")))["left"] or 0))
    except CoverslipError as error:
        raise CoverslipError(f"{name} cannot be uploaded: {error}.") from error
    upload = Upload(project=project, user=by, name=name, size=size, stamp=stamp)
    upload.path.touch()
    upload.save()
    return upload


def add_piece(*, upload: Upload, offset: int, blocks: Iterable[bytes], checksum: tuple[str, bytes] | None) -> Upload:
    """`checksum` is an algorithm and the piece's digest."""
    digest = hashlib.new(checksum[0]) if checksum else None
    with FileLock(upload.path.with_suffix(".lock")), upload.path.open("r+b") as file:
        upload.refresh_from_db()
        if offset != upload.received:
            raise WrongOffset
        file.truncate(offset)
        file.seek(offset)
        for block in blocks:
            if file.tell() + len(block) > upload.size:
                raise CoverslipError("That is more than the length that the upload began with.")
            require_disk_space(len(block))
            file.write(block)
            if digest:
                digest.update(block)
        if checksum and digest and digest.digest() != checksum[1]:
            raise WrongChecksum
        file.flush()
        fsync(file.fileno())
        upload.received = file.tell()
        upload.save(update_fields=["received", "touched_at"])
    return upload


def discard_upload(upload: Upload) -> None:
    files = upload.path, upload.path.with_suffix(".lock")
    upload.delete()
    for file in files:
        transaction.on_commit(partial(file.unlink, missing_ok=True))


def require_complete(upload: Upload) -> Upload:
    if upload.received < upload.size:
        raise CoverslipError(f"{upload} has not arrived whole. Upload the rest first.")
    return upload


@contextmanager
def gathered(project: Project, uploads: Sequence[Upload]) -> Iterator[list[str]]:
    """The uploads as a tree of files for a job, given by what lies at its top. If the block fails, they stay."""
    names = Counter(require_complete(upload).name for upload in uploads)
    folders = {str(parent) for name in names for parent in Path(name).parents}
    if twice := [name for name, count in names.items() if count > 1 or name in folders]:
        raise CoverslipError(f"Two of the files are named {twice[0]}.")
    folder = settings.HOME / "uploads" / uuid.uuid4().hex
    try:
        with transaction.atomic():
            lock(project)
            for upload in uploads:
                if not Upload.objects.filter(pk=upload.pk).exists():
                    raise CoverslipError(f"{upload} is being imported already.")
                (folder / upload.name).parent.mkdir(parents=True, exist_ok=True)
                link_or_copy(upload.path, folder / upload.name)
                discard_upload(upload)
            yield sorted(map(str, folder.iterdir()))
    except Exception:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def link_or_copy(source: Path, target: Path) -> None:
    """For files in the home folder, which nobody changes: a second name costs neither time nor room."""
    try:
        target.hardlink_to(source)
    except OSError:
        require_disk_space(source.stat().st_size)
        shutil.copyfile(source, target)


def clear_abandoned() -> None:
    """Uploads that nobody went on with, and what failed or killed imports have left."""
    for upload in Upload.objects.filter(touched_at__lt=timezone.now() - KEPT_FOR):
        discard_upload(upload)
    for path in [*(settings.HOME / "uploads").iterdir(), *(settings.HOME / "slides").glob(".*")]:
        with suppress(OSError):  # another worker may be at it too
            if path.stat().st_mtime < time.time() - KEPT_FOR.total_seconds() - 3600:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
