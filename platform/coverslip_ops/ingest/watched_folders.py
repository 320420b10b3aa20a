"""Folders that a scanner writes to. A slide is imported once its files have stopped changing."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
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
from coverslip.projects.models import Project
from coverslip.recency import outdated
from coverslip.slides.case_details import CaseCodes
from coverslip.slides.manifest import ManifestRow, name_key
from coverslip.slides.manifest_choices import Choices
from coverslip.slides.manifest_plan import Plan
from coverslip.slides.models import Arrival, Folder, Slide
from coverslip.slides.numbered_planes import find_stacks
from coverslip.storage.files import storable_text
from coverslip_ops.ingest.listing import Listing
from coverslip_ops.ingest.planning import plan_slide_import
from coverslip_ops.ingest.slide_import import submit_slide_import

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
    root = Path(folder.path)
    listing = Listing(roots=[root])
    if root.is_dir():
        listing.add([root])
    sources = _by_arrival_name(root, find_sources(listing.paths))
    tables = _by_arrival_name(root, (Source(table.path) for table in listing.tables))
    _record_arrivals(folder, sources | tables, now)
    is_settled = outdated("since", timedelta(seconds=settings.WATCH_SECONDS), now)
    settled = folder.arrivals.filter(is_settled, taken=False)
    table_is_changing = folder.arrivals.filter(name__in=tables, taken=False).exclude(is_settled).exists()
    if settled.exists() and not table_is_changing:
        plan = plan_slide_import(folder.project, listing, None, Choices(), files_to_come=True) if tables else Plan()
        _import_settled(folder, settled, sources, tables, plan)


def _by_arrival_name(root: Path, sources: Iterable[Source]) -> dict[str, Source]:
    return {storable_text(str(source.path.relative_to(root)))[-1000:]: source for source in sources}


def _record_arrivals(folder: Folder, sources: dict[str, Source], now: datetime) -> None:
    """Start the waiting time for each slide or table that is new or has changed, unless it is one that was erased."""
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
def _import_settled(
    folder: Folder, settled: QuerySet[Arrival], sources: dict[str, Source], tables: dict[str, Source], plan: Plan
) -> None:
    """A table that is new or has changed also reaches the slides that came before it."""
    lock_project(folder.project)
    names = set(settled.values_list("name", flat=True))
    settled.update(taken=True)
    vanished = names - sources.keys() - tables.keys()
    if vanished:
        folder.arrivals.filter(name__in=vanished).delete()
    paths = {str(sources[name].path) for name in names & sources.keys()}
    taken_names = set(folder.arrivals.filter(taken=True).values_list("name", flat=True))
    taken_paths = {str(sources[name].path) for name in taken_names & sources.keys()}
    has_new_table = not names.isdisjoint(tables)
    if plan.problems:
        plan = Plan(questions=plan.problems)
    if has_new_table:
        paths |= _not_as_planned(folder.project, plan, taken_paths)
    if paths or (has_new_table and plan.problems):
        plan, paths = _part_of_plan(plan, paths, taken_paths)
        title = "Import slides from a watched folder"
        submit_slide_import(project=folder.project, paths=sorted(paths), plan=plan, by=None, confined=True, title=title)


def _not_as_planned(project: Project, plan: Plan, paths: set[str]) -> set[str]:
    """Those of the files for which no slide has what their row says. Importing the others again would take long."""
    slides_by_name = defaultdict(list)
    for slide in project.slides.select_related("case").prefetch_related("case_details"):
        slides_by_name[slide.name].append(slide)
    rows_by_path = {row.path: row for _, row in plan.merged_rows}
    codes = CaseCodes(project)
    outdated_paths = set()
    for path in paths:
        row = codes.without_name(rows_by_path.get(path, ManifestRow()))
        namesakes = slides_by_name[Path(path).name]
        if not namesakes or not all(_has_row(slide, row) for slide in namesakes):
            outdated_paths.add(path)
    return outdated_paths


def _has_row(slide: Slide, row: ManifestRow) -> bool:
    case = slide.case
    stated = (name_key(row.case), row.split, row.lab, row.scanner, row.label, row.stain, row.mpp)
    stored = (case.key, case.split, case.lab, case.scanner, slide.label, slide.stain, slide.mpp)
    details = {detail.title: detail.value for detail in slide.case_details.all()}
    has_details = (row.details | row.private_details).items() <= details.items()
    return has_details and all(value == own for value, own in zip(stated, stored, strict=True) if value)


def _part_of_plan(plan: Plan, paths: set[str], taken_paths: set[str]) -> tuple[Plan, set[str]]:
    """The plan for these files alone, and the files with the other planes of their stacks."""
    rows = {row for _, row in plan.merged_rows if row.path in paths}
    for stack in find_stacks(row for _, row in plan.merged_rows):
        if not rows.isdisjoint(stack.rows):
            rows.update(stack.rows)
    merged_rows = [(line, row) for line, row in plan.merged_rows if row in rows]
    return replace(plan, merged_rows=merged_rows), paths | ({row.path for row in rows} & taken_paths)


def _stamp(source: Source) -> str:
    """A hash that changes when any of the source's files does."""
    file_stamps = [(file.name, file_stamp(file)) for file in source.files]
    return hashlib.sha256(repr(file_stamps).encode()).hexdigest()
