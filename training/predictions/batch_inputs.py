"""The slides of a batch inference job: its files, matched with the rows of its manifest."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import NamedTuple

from coverslip.errors import CoverslipError
from coverslip.imaging.sources import Source
from coverslip.slides.file_matching import FileIndex
from coverslip.slides.manifest import ManifestRow, merge_rows, name_key
from coverslip.slides.manifest_choices import Choices
from coverslip.slides.manifest_plan import Planner
from coverslip.slides.manifest_tables import read_manifest_table
from coverslip.slides.numbered_planes import find_stacks


class InputSlide(NamedTuple):
    """A file or a stack of numbered planes. `resolve` raises if it cannot be matched with its manifest rows."""

    name: str
    case: str
    resolve: Callable[[], tuple[Source, ManifestRow]]


def read_manifest_rows(manifest: Path) -> list[ManifestRow]:
    """The rows, whose files `match_manifest` finds later."""
    planner = Planner(FileIndex(()), (), Choices(), ignoring=("label", "split"))
    plan = planner.plan([read_manifest_table(manifest)])
    plan.check()
    rows = [replace(row, details={}, private_details={}) for _, row in plan.merged_rows]
    if not any(row.case or row.plane is not None or row.mpp or row.stain for row in rows):
        raise CoverslipError(f"{manifest.name} names no case. It needs the column file, and case, plane, mpp or stain.")
    return rows


def match_manifest(sources: list[Source], manifest: list[ManifestRow]) -> tuple[list[InputSlide], Counter[str]]:
    """The slides to predict, and how many listed slides are missing from each case, by the case's `name_key`."""
    found = FileIndex(sources).find_all([row.file for row in manifest])
    rows = []
    rows_by_path: dict[Path, list[ManifestRow]] = defaultdict(list)
    missing = Counter[str]()
    for listed_row, paths in zip(manifest, found, strict=True):
        row = replace(listed_row, file=paths[0].name, path=str(paths[0])) if len(paths) == 1 else listed_row
        rows.append(row)
        for path in paths:
            rows_by_path[path].append(row)
        if not paths and row.plane is None:
            missing[name_key(row.case)] += 1
    slides = []
    for stack in find_stacks(rows):
        if stack.has_files:
            slides.append(InputSlide(stack.name, stack.case, stack.source_and_row))
        else:
            missing[name_key(stack.case)] += 1
    for source in sources:
        own_rows = rows_by_path[source.path] or [ManifestRow(path=str(source.path))]
        if own_rows[0].plane is None or not own_rows[0].path:
            slides.append(InputSlide(source.name, own_rows[0].case, partial(_resolve_file, source, own_rows)))
    return slides, missing


def _resolve_file(source: Source, rows: Sequence[ManifestRow]) -> tuple[Source, ManifestRow]:
    row = reduce(merge_rows, rows)
    if not row.path and (row.mpp or row.plane is not None):
        raise CoverslipError("several files have this name, so the manifest's row could mean any of them")
    return source, row
