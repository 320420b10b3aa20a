"""Pairs the rows of a job's manifest with its sources, once its zips are unpacked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import NamedTuple

from coverslip.imaging.sources import Source
from coverslip.slides.file_matching import FileIndex
from coverslip.slides.manifest import ManifestRow, merge_rows
from coverslip.slides.numbered_planes import find_stacks
from coverslip.wording import counted, listed
from coverslip_ops.ingest.jobs import ImportSlidesArguments


class PendingSlide(NamedTuple):
    """A slide to import. `resolve` returns its files and its row, or raises the reason why it cannot be imported."""

    name: str
    resolve: Callable[[], tuple[Source, ManifestRow]]


class RowPairing:
    """`zip_folders` has the folder into which each zip was unpacked."""

    def __init__(
        self, arguments: ImportSlidesArguments, sources: Sequence[Source], zip_folders: Mapping[Path, Path]
    ) -> None:
        rows = [ManifestRow(**fields) for fields in arguments["rows"]]
        if "notes" not in arguments:
            rows = _matched_by_name(rows, sources)
        files = {str(file) for source in sources for file in source.files}
        self._rows = [_at_unpacked_file(row, zip_folders, files) for row in rows]
        self._sources = sources
        self._stacks = find_stacks(self._rows)
        self._rows_by_path = {row.path: row for row in self._rows if row.path}

    def pending_slides(self) -> list[PendingSlide]:
        """Listed files go first, so that an unlisted file's own case never takes a name that the manifest uses."""
        pending = [PendingSlide(stack.name, stack.source_and_row) for stack in self._stacks if stack.has_files]
        for source in sorted(self._sources, key=lambda source: not self._rows_of(source)):
            rows = self._rows_of(source)
            if all(row.plane is None for row in rows):
                pending.append(PendingSlide(source.name, partial(_with_merged_row, source, rows)))
        return pending

    def unmatched(self) -> list[str]:
        """The files that rows name in vain. A missing plane is the failure of its stack instead."""
        planes = {row for stack in self._stacks if stack.has_files for row in stack.rows}
        return [row.file for row in self._rows if not row.path and row not in planes]

    def unlisted(self) -> list[str]:
        """The files without a row, if there is a manifest."""
        return [source.name for source in self._sources if self._rows and not self._rows_of(source)]

    def notes(self) -> list[str]:
        notes = []
        most_planes = max((len(stack.rows) for stack in self._stacks), default=0)
        if short := [stack.name for stack in self._stacks if len(stack.rows) < most_planes]:
            notes.append(f"The manifest lists {most_planes} planes for some stacks, but fewer for {listed(short)}.")
        if unmatched := self.unmatched():
            rows = counted(len(unmatched), "row")
            notes.append(f"No file was given for {rows} of the manifest: {listed(unmatched, most=20)}.")
        if unlisted := self.unlisted():
            notes.append(f"The manifest has no row for {counted(len(unlisted), 'file')}: {listed(unlisted, most=20)}.")
        without_case = [row.file for row in self._rows if row.path and row.plane is None and not row.case]
        if without_case and any(row.case for row in self._rows):
            notes.append(f"The manifest names no case for {listed(without_case, most=20)}.")
        return notes

    def _rows_of(self, source: Source) -> list[ManifestRow]:
        return list(filter(None, (self._rows_by_path.get(str(file)) for file in source.files)))


def _with_merged_row(source: Source, rows: list[ManifestRow]) -> tuple[Source, ManifestRow]:
    return source, reduce(merge_rows, rows) if rows else ManifestRow()


def _at_unpacked_file(row: ManifestRow, zip_folders: Mapping[Path, Path], files: set[str]) -> ManifestRow:
    """The row with the path at which its file lies now, or with none if the file is not there."""
    path = Path(row.path)
    for parent in path.parents:
        if parent in zip_folders:
            path = zip_folders[parent] / path.relative_to(parent)
            break
    return replace(row, path=str(path) if str(path) in files else "")


def _matched_by_name(rows: list[ManifestRow], sources: Sequence[Source]) -> list[ManifestRow]:
    """For a job that 0.1.0 has queued."""
    found = FileIndex(sources).find_all([row.file for row in rows])
    matched = []
    for row, paths in zip(rows, found, strict=True):
        matched.append(replace(row, path=str(paths[0])) if len(paths) == 1 else row)
    return matched
