"""Folders that a scanner writes to. A slide is imported once its files have stopped changing."""

import hashlib
import logging
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from coverslip.errors import CoverslipError
from coverslip.imaging.links import stamp_of
from coverslip.imaging.sources import Source, find_sources
from coverslip.projects.access import lock
from coverslip.slides.models import Arrival, Folder
from coverslip.storage.files import printable
from coverslip_ops.ingest.slide_import import start_slide_import

logger = logging.getLogger(__name__)
ERASED = "/erased/"
"""With its stamp, the name of an arrival whose slide has been erased. No path within a folder begins so."""


def look_at_watched_folders() -> None:
    for folder in Folder.objects.filter(watched=True).select_related("project"):
        try:
            _look_at(folder)
        except (OSError, CoverslipError):  # a share that is down, or a file that went just now
            logger.warning("The watched folder %s could not be read", folder.pk, exc_info=True)


def _look_at(folder: Folder) -> None:
    root, now = Path(folder.path), timezone.now()
    sources = find_sources([root]) if root.is_dir() else []
    found = {printable(str(source.path.relative_to(root)))[-1000:]: source for source in sources}
    stamps = {name: _stamp(source) for name, source in found.items()}
    known = dict(folder.arrivals.values_list("name", "stamp"))
    changed = [name for name in found if known.get(name) != stamps[name] and ERASED + stamps[name] not in known]
    Arrival.objects.bulk_create(
        [Arrival(folder=folder, name=name, stamp=stamps[name], since=now) for name in changed],
        update_conflicts=True,
        unique_fields=["folder", "name"],
        update_fields=["stamp", "since", "taken"],
    )
    settled = folder.arrivals.filter(taken=False, since__lt=now - timedelta(seconds=settings.WATCH_SECONDS))
    if not settled.exists():
        return
    with transaction.atomic():
        lock(folder.project)
        names = list(settled.values_list("name", flat=True))
        settled.update(taken=True)
        if gone := [name for name in names if name not in found]:
            folder.arrivals.filter(name__in=gone).delete()
        if paths := [str(found[name].path) for name in names if name in found]:
            title = "Import slides from a watched folder"
            start_slide_import(project=folder.project, paths=paths, by=None, confined=True, title=title)


def _stamp(source: Source) -> str:
    return hashlib.sha256(repr([(file.name, stamp_of(file)) for file in source.files]).encode()).hexdigest()
