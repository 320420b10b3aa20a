"""The work of one job that imports slides: unpack zips, pair files with the manifest's rows, and import each slide."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from coverslip.errors import CoverslipError
from coverslip.imaging.conversion.tiff_pages import UnclearPages
from coverslip.imaging.reader import SlideReader
from coverslip.imaging.sources import Source, find_sources, find_unsupported_files
from coverslip.jobs.batches import Batch
from coverslip.jobs.crash_guard import crash_guard
from coverslip.jobs.runner import Run
from coverslip.projects.lifecycle import expects_stacks
from coverslip.slides.folders import allowed_roots, require_allowed
from coverslip.slides.importer import FileFindings, import_slide
from coverslip.slides.manifest import ManifestRow, name_key
from coverslip.slides.models import Slide
from coverslip.slides.numbered_planes import Stack, find_stacks, paths_by_name
from coverslip.slides.pixel_size import SharedNotes, choose_pixel_size
from coverslip.slides.zips import unpack
from coverslip.storage.files import storable_text
from coverslip.wording import counted, listed
from coverslip_ops.catalog.corrections import apply_row
from coverslip_ops.ingest.jobs import ImportSlidesArguments
from training.versions.erased_files import lock_returning_slide


class PendingSlide(NamedTuple):
    """A slide to import. `resolve` returns its files and its row, or raises the reason why it cannot be imported."""

    name: str
    resolve: Callable[[], tuple[Source, ManifestRow]]


class SlideBatchImporter:
    """Imports the files of one job. Zips are unpacked into `scratch`."""

    def __init__(self, run: Run, arguments: ImportSlidesArguments, scratch: Path) -> None:
        self.run = run
        self.arguments = arguments
        self.scratch = scratch
        self.project = run.job.project
        self.by = run.job.created_by
        self.allowed_roots = allowed_roots(self.project)
        self.rows = {name_key(fields["file"]): ManifestRow(**fields) for fields in arguments["rows"]}
        self.unmatched_rows = dict(self.rows)
        self.imported: list[str] = []
        self.skipped: list[str] = []
        self.unclear: list[str] = []
        self.notes: list[str] = []
        self.shared_notes = SharedNotes()
        self.without_pixel_size = 0

    def import_all(self) -> dict[str, Any]:
        """Returns the job's result."""
        paths, failures = self._unpack_zips()
        pending = self._pending_slides(find_sources(paths))
        if "only" in self.arguments:  # the first job has reported on everything else
            pending = [slide for slide in pending if slide.name in self.arguments["only"]]
            failures = []
            self.unmatched_rows = {}
        else:
            self._note_unsupported_files(paths)
        if not pending and not failures:
            raise CoverslipError(" ".join(["There are no slides or images to import.", *self.notes]))
        batch = Batch(self.run, len(pending))
        batch.failed = failures
        batch.notes = self.notes
        for pending_slide in pending:
            with batch.item(pending_slide.name):
                source, row = pending_slide.resolve()
                self._import_one(source, row, batch)
        return self._result(batch)

    def _unpack_zips(self) -> tuple[list[Path], list[dict[str, str]]]:
        """The job's paths with folders in place of zips, and the files that could not be unpacked."""
        paths = []
        zips = []
        for path in map(Path, self.arguments["paths"]):
            if path.suffix.lower() == ".zip" and path.is_file():
                zips.append(path)
            else:
                paths.append(path)
        batch = Batch(self.run, len(zips))
        for number, path in enumerate(zips):
            folder = self.scratch / str(number)
            with batch.item(path.name):
                self._unpack_zip(path, folder, batch)
                paths.append(folder)
        return paths, batch.failed

    def _unpack_zip(self, path: Path, folder: Path, batch: Batch) -> None:
        self._require_allowed([path])
        folder.mkdir()
        failures = unpack(path, folder, batch.report)
        for name, cause in failures.items():
            batch.failed.append({"file": storable_text(name), "cause": cause})
        if not failures and not find_sources([folder]):
            raise CoverslipError("it holds no slides or images")

    def _pending_slides(self, sources: list[Source]) -> list[PendingSlide]:
        """First the stacks that have a file for each plane, then all other sources."""
        paths = paths_by_name(sources)
        stacks = find_stacks(self.rows.values())
        self._note_short_stacks(stacks)
        pending = []
        for stack in stacks:
            if stack.is_among(paths):
                for row in stack.rows:
                    del self.unmatched_rows[name_key(row.file)]
                pending.append(PendingSlide(stack.name, partial(stack.source_and_row, paths)))
        # Listed files go first, so that an unlisted file's own case never takes a name that the manifest uses.
        for source in sorted(sources, key=lambda source: name_key(source.path.name) not in self.rows):
            key = name_key(source.path.name)
            is_plane_of_stack = key in self.rows and self.rows[key].plane is not None
            if not is_plane_of_stack:
                resolve = partial(self._match_row, source, is_name_unique=len(paths[key]) == 1)
                pending.append(PendingSlide(source.name, resolve))
        return pending

    def _match_row(self, source: Source, *, is_name_unique: bool) -> tuple[Source, ManifestRow]:
        """The source with the first row that names one of its files, or with an empty row."""
        rows = []
        for file in source.files:
            key = name_key(file.name)
            if key in self.rows:
                rows.append(self.rows[key])
                self.unmatched_rows.pop(key, None)
        if not rows:
            return source, ManifestRow()
        if not is_name_unique:
            raise CoverslipError("several files have this name, so the manifest's row could mean any of them")
        return source, rows[0]

    def _is_from_zip(self, file: Path) -> bool:
        return file.is_relative_to(self.scratch)

    def _require_allowed(self, files: list[Path]) -> None:
        if self.arguments["confined"]:
            server_files = [file for file in files if not self._is_from_zip(file)]
            require_allowed(server_files, self.allowed_roots)

    def _import_one(self, source: Source, row: ManifestRow, batch: Batch) -> None:
        self._require_allowed(list(source.files))
        source = replace(source, pages=self.arguments["pages"], presume_planes=expects_stacks(self.project))
        try:
            with crash_guard(source, self.run):
                slide, created, mpp_in_file = self._store(source, row, batch)
        except UnclearPages as error:
            self.unclear.append(source.name)
            # A job's page asks the question itself. A command's message has to say how to answer it.
            raise CoverslipError(error.finding if self.by else str(error)) from error
        batch.slide_id = slide.pk
        if not created and name_key(slide.name) != name_key(source.name):
            self.notes.append(f"{source.name} was skipped: it is the same file as {slide.name}.")
        else:
            self._apply_row_and_defaults(slide, row, mpp_in_file, created)
        if created:
            self.imported.append(source.name)
            if not slide.mpp:
                self.without_pixel_size += 1
        else:
            self.skipped.append(source.name)
            if slide.caveat:
                self.notes.append(f"{slide.name} was there already, and stays as it is. {slide.caveat}")

    def _store(self, source: Source, row: ManifestRow, batch: Batch) -> tuple[Slide, bool, float | None]:
        """The slide, whether it is new, and the pixel size that its file states."""
        findings = FileFindings()
        slide, created = import_slide(
            project=self.project,
            source=source,
            row=replace(row, stain=row.stain or self.arguments["stain"]),
            by=self.by,
            in_place=self.arguments["in_place"] and not any(map(self._is_from_zip, source.files)),
            fallback_mpp=self.arguments["mpp"],
            progress=batch.report,
            findings=findings,
            admit=self._admit,
        )
        self.notes += findings.notes
        mpp_in_file = findings.mpp if created else SlideReader(slide.path).mpp
        return slide, created, mpp_in_file

    def _admit(self, slide: Slide) -> None:
        if split := lock_returning_slide(slide):
            self.notes.append(f"A model used {slide.name} before it was erased, so its case stays in {split}.")

    def _apply_row_and_defaults(self, slide: Slide, row: ManifestRow, mpp_in_file: float | None, created: bool) -> None:
        """Apply the manifest's row, fill in what is still missing from the arguments, and note what was overruled."""
        stored_mpp = None if created else slide.mpp
        pixel_size = choose_pixel_size(
            manifest=row.mpp, stored=stored_mpp, in_file=mpp_in_file, fallback=self.arguments["mpp"]
        )
        batch_stain = self.arguments["stain"]
        stain = row.stain or slide.stain or batch_stain
        apply_row(slide, replace(row, mpp=pixel_size.mpp, stain=stain), self.by)
        self.shared_notes.add(slide.name, pixel_size.note)
        if batch_stain and not row.stain and name_key(stain) != name_key(batch_stain):
            kept = f"The slide was there already and keeps its stain {stain}, not {batch_stain}"
            self.shared_notes.add(slide.name, f"{kept}. Change it with a manifest, or in the viewer under Details.")

    def _note_short_stacks(self, stacks: list[Stack]) -> None:
        most_planes = max((len(stack.rows) for stack in stacks), default=0)
        short = [stack.name for stack in stacks if len(stack.rows) < most_planes]
        if short:
            self.notes.append(
                f"The manifest lists {most_planes} planes for some stacks, but fewer for {listed(short)}."
            )

    def _note_unsupported_files(self, paths: list[Path]) -> None:
        names = [storable_text(file.name) for file in find_unsupported_files(paths)]
        if names:
            advice = "Give a zip by itself, and save other pictures as OME-TIFF or PNG"
            self.notes.append(f"Left out: {listed(names, most=20)}. {advice}.")

    def _result(self, batch: Batch) -> dict[str, Any]:
        self.notes += self.shared_notes.sentences()
        unmatched = [row.file for row in self.unmatched_rows.values()]
        if unmatched:
            rows = counted(len(unmatched), "row")
            self.notes.append(f"No file was given for {rows} of the manifest: {listed(unmatched, most=20)}.")
        if self.without_pixel_size and self.by is None:  # a job's page asks for it by itself
            slides = counted(self.without_pixel_size, "slide")
            advice = "Give it with --mpp or in the manifest, or enter it on the page Import and export"
            self.notes.append(f"{slides} came without a usable pixel size. {advice}.")
        summary = f"Imported {counted(len(self.imported), 'slide')}"
        if self.skipped:
            summary += f"; {len(self.skipped)} already there"
        return batch.result(
            f"{summary}.",
            imported=self.imported,
            skipped=self.skipped,
            unmatched=unmatched,
            unclear=self.unclear,
            unscaled=self.without_pixel_size,
        )
