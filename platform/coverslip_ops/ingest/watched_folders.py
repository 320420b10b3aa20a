"""Folders that a scanner writes to. A slide is imported once its files have stopped changing."""

import hashlib
import logging
from datetime import datetime, timedelta
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from coverslip.errors import CoverslipError
from coverslip.imaging.links import file_stamp
from coverslip.imaging.sources import Source, find_sources
from coverslip.projects.access import lock_project
from coverslip.recency import outdated
from coverslip.slides.models import Arrival, Folder
from coverslip.storage.files import storable_text
from coverslip_ops.ingest.slide_import import start_slide_import

logger = logging.getLogger(__name__)
ERASED = "/erased/"
"""An arrival whose slide has been erased is renamed to this and its stamp. No path within a folder begins so."""


def scan_watched_folders() -> None:
    for folder in Folder.objects.filter(watched=True).select_related("project"):
        try:
            _scan_folder(folder)
        except (OSError, CoverslipError):  # a share that is down, or a file that went just now
            logger.warning("The watched folder %s could not be read", folder.pk, exc_info=True)


def _scan_folder(folder: Folder) -> None:
    now = timezone.now()
    sources = _sources_by_name(Path(folder.path))
    _record_arrivals(folder, sources, now)
    settled = folder.arrivals.filter(outdated("since", timedelta(seconds=settings.WATCH_SECONDS), now), taken=False)
    if settled.exists():
        _import_settled(folder, settled, sources)


def _sources_by_name(root: Path) -> dict[str, Source]:
    """The slides in the folder, by the names that their arrivals have."""
    if not root.is_dir():
        return {}
    sources = {}
    for source in find_sources([root]):
        name = storable_text(str(source.path.relative_to(root)))
        sources[name[-1000:]] = source
    return sources


def _record_arrivals(folder: Folder, sources: dict[str, Source], now: datetime) -> None:
    """Start the waiting time for each slide that is new or has changed, unless it is one that was erased."""
    stamps = {name: _stamp(source) for name, source in sources.items()}
    known_stamps = dict(folder.arrivals.values_list("name", "stamp"))
    arrivals = []
    for name, stamp in stamps.items():
        was_erased = ERASED + stamp in known_stamps
        if known_stamps.get(name) != stamp and not was_erased:
            arrivals.append(Arrival(folder=folder, name=name, stamp=stamp, since=now))
    Arrival.objects.bulk_create(
        arrivals, update_conflicts=True, unique_fields=["folder", "name"], update_fields=["stamp", "since", "taken"]
    )


@transaction.atomic
def _import_settled(folder: Folder, settled: QuerySet[Arrival], sources: dict[str, Source]) -> None:
    lock_project(folder.project)
    names = list(settled.values_list("name", flat=True))
    settled.update(taken=True)
    vanished = [name for name in names if name not in sources]
    if vanished:
        folder.arrivals.filter(name__in=vanished).delete()
    paths = [str(sources[name].path) for name in names if name in sources]
    if paths:
        title = "Import slides from a watched folder"
        start_slide_import(project=folder.project, paths=paths, by=None, confined=True, title=title)


def _stamp(source: Source) -> str:
    """A hash that changes when any of the source's files does."""
    file_stamps = [(file.name, file_stamp(file)) for file in source.files]
    return hashlib.sha256(repr(file_stamps).encode()).hexdigest()
