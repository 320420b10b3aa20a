"""The work of one job that imports slides: unpack zips, pair files with the manifest's rows, and import each slide."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from coverslip.errors import CoverslipError
from coverslip.imaging.conversion.tiff_pages import UnclearPages
from coverslip.imaging.reader import SlideReader
from coverslip.imaging.sources import Source, find_side_files, find_sources, find_unsupported_files
from coverslip.jobs.batches import Batch
from coverslip.jobs.crash_guard import crash_guard
from coverslip.jobs.runner import Run
from coverslip.projects.lifecycle import expects_stacks
from coverslip.slides.case_details import store_details
from coverslip.slides.folders import allowed_roots, require_allowed
from coverslip.slides.importer import FileFindings, import_slide
from coverslip.slides.manifest import ManifestRow, name_key
from coverslip.slides.models import Slide
from coverslip.slides.pixel_size import SharedNotes, choose_pixel_size
from coverslip.slides.zips import unpack
from coverslip.storage.files import storable_text
from coverslip.wording import counted, listed
from coverslip_ops.catalog.corrections import apply_row
from coverslip_ops.ingest.jobs import ImportSlidesArguments
from coverslip_ops.ingest.listing import is_given_table, is_zip
from coverslip_ops.ingest.row_pairing import RowPairing
from training.versions.erased_files import lock_returning_slide


class SlideBatchImporter:
    """Imports the files of one job. Zips are unpacked into `scratch`."""

    def __init__(self, run: Run, arguments: ImportSlidesArguments, scratch: Path) -> None:
        self.run = run
        self.arguments = arguments
        self.scratch = scratch
        self.project = run.job.project
        self.by = run.job.created_by
        self.allowed_roots = allowed_roots(self.project)
        self.zip_folders: dict[Path, Path] = {}
        self.imported: list[str] = []
        self.skipped: list[str] = []
        self.unclear: list[str] = []
        self.notes: list[str] = []
        self.shared_notes = SharedNotes()
        self.without_pixel_size = 0

    def import_all(self) -> dict[str, Any]:
        """Returns the job's result."""
        paths, failures = self._unpack_zips()
        pairing = RowPairing(self.arguments, find_sources(paths), self.zip_folders)
        pending = pairing.pending_slides()
        is_repeat = "only" in self.arguments  # the first job has reported on everything else
        if is_repeat:
            pending = [slide for slide in pending if slide.name in self.arguments["only"]]
            failures = []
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
        return self._result(batch, None if is_repeat else pairing)

    def _unpack_zips(self) -> tuple[list[Path], list[dict[str, str]]]:
        """The job's paths with folders in place of zips, and the files that could not be unpacked."""
        paths = []
        zips = []
        for path in map(Path, self.arguments["paths"]):
            if is_zip(path):
                zips.append(path)
            elif not is_given_table(path):
                paths.append(path)
        batch = Batch(self.run, len(zips))
        for number, path in enumerate(zips):
            folder = self.scratch / str(number)
            with batch.item(path.name):
                self._unpack_zip(path, folder, batch)
                paths.append(folder)
                self.zip_folders[path] = folder
        return paths, batch.failed

    def _unpack_zip(self, path: Path, folder: Path, batch: Batch) -> None:
        self._require_allowed([path])
        folder.mkdir()
        failures = unpack(path, folder, batch.report)
        for name, cause in failures.items():
            batch.failed.append({"file": storable_text(name), "cause": cause})
        if not failures and not find_sources([folder]):
            raise CoverslipError("it holds no slides or images")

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
        self.shared_notes.add(slide.name, store_details(slide, row))
        if batch_stain and not row.stain and name_key(stain) != name_key(batch_stain):
            kept = f"The slide was there already and keeps its stain {stain}, not {batch_stain}"
            self.shared_notes.add(slide.name, f"{kept}. Change it with a manifest, or in the viewer under Details.")

    def _note_unsupported_files(self, paths: list[Path]) -> None:
        names = [storable_text(file.name) for file in find_unsupported_files(paths)]
        if names:
            advice = "Give a zip by itself, and save other pictures as OME-TIFF or PNG"
            self.notes.append(f"Left out: {listed(names, most=20)}. {advice}.")
        side_files = [storable_text(file.name) for file in find_side_files(paths)]
        if side_files:
            self.notes.append(f"Left out, as labels, overviews or other parts of scans: {listed(side_files, most=20)}.")

    def _result(self, batch: Batch, pairing: RowPairing | None) -> dict[str, Any]:
        self.notes += self.shared_notes.sentences()
        if pairing:
            self.notes += [*pairing.notes(), *self.arguments.get("notes", ())]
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
            unmatched=pairing.unmatched() if pairing else [],
            unlisted=pairing.unlisted() if pairing else [],
            unclear=self.unclear,
            unscaled=self.without_pixel_size,
        )
