"""A batch of slides coming in, with the manifest's cases and labels, and predictions if there is a model."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import transaction

from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.imaging.reader import SlideReader
from coverslip.imaging.sources import Source, find_sources, passed_over
from coverslip.imaging.tiff_planes import UnclearPages, check_answer
from coverslip.jobs.batches import Batch
from coverslip.jobs.crash_guard import crash_guard
from coverslip.jobs.models import Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.jobs.transfer import discard_uploads
from coverslip.projects.access import lock
from coverslip.projects.lifecycle import expects_stacks
from coverslip.projects.models import Project
from coverslip.slides.folders import allowed_roots, require_allowed
from coverslip.slides.importer import import_slide
from coverslip.slides.manifest import Row, check_mpp, name_key, read_manifest
from coverslip.slides.models import Slide
from coverslip.slides.numbered_planes import find_stacks, paths_by_name
from coverslip.slides.pixel_size import SharedNotes, choose_pixel_size
from coverslip.slides.zips import unpack
from coverslip.storage.files import printable
from coverslip.wording import counted, listed
from coverslip_ops.catalog.corrections import apply_row
from coverslip_ops.ingest.jobs import IMPORT_SLIDES
from training.predictions.scheduling import request_predictions
from training.rounds.lifecycle import suggest_from_the_start

Item = tuple[str, Callable[[], tuple[Source, Row]]]  # a slide's name, and how to get it or the reason why not


def start_slide_import(
    *, project: Project, paths: list[str], by: User | None, manifest: Path | None = None, mpp: float | None = None,
    stain: str = "", pages: str = "", in_place: bool = False, confined: bool = False, title: str = "Import slides",
) -> Job:  # fmt: skip
    """`mpp` and `stain` only fill in what the manifest, the file and a slide that is there already leave open.

    A `confined` import, like one in place, reads nothing outside the project's allowed folders.
    """
    if in_place:
        require_allowed(map(Path, paths), allowed_roots(project))
    rows = read_manifest(manifest, project.answers) if manifest else {}
    arguments = {"paths": paths, "rows": [asdict(row) for row in rows.values()], "pages": check_answer(pages)}
    arguments |= {"mpp": None if mpp is None else check_mpp(mpp), "stain": stain.strip()[:40]}
    arguments |= {"in_place": in_place, "confined": confined or in_place}
    return submit(IMPORT_SLIDES, project=project, title=title, arguments=arguments, by=by)


@transaction.atomic
def answer_about_pages(*, job: Job, pages: str, by: User) -> Job:
    """Import those files of a finished import again of which it could not tell what their pictures are."""
    lock(job.project)
    job.refresh_from_db()
    if job.kind != IMPORT_SLIDES.name or not job.result.get("unclear") or job.result.get("answered"):
        raise CoverslipError("This job has no open question.")
    arguments = job.arguments | {"pages": check_answer(pages)}
    job.arguments = IMPORT_SLIDES.without_file_arguments(job.arguments)
    job.result["answered"] = True
    job.save(update_fields=["arguments", "result"])
    return submit(IMPORT_SLIDES, project=job.project, title=job.title, arguments=arguments, by=by)


def run_import_slides(run: Run, arguments: dict[str, Any]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(dir=settings.HOME / "uploads") as scratch:
        result = _Intake(run, Path(scratch)).carry_out()
    request_predictions(run.job.project, parent=run.job)
    suggest_from_the_start(run.job.project)
    if result["unclear"]:
        run.keep_arguments(arguments | {"only": result["unclear"]})
    else:
        run.when_done(lambda: discard_uploads(arguments["paths"]))
    return result


class _Intake:
    def __init__(self, run: Run, scratch: Path) -> None:
        self.run, self.scratch = run, scratch
        self.project, self.by, self.options = run.job.project, run.job.created_by, run.job.arguments
        self.rows = {name_key(row["file"]): Row(**row) for row in self.options["rows"]}
        self.unmatched, self.roots = dict(self.rows), allowed_roots(self.project)
        self.imported: list[str] = []
        self.skipped: list[str] = []
        self.unclear: list[str] = []
        self.notes: list[str] = []
        self.shared_notes = SharedNotes()
        self.unscaled = 0

    def carry_out(self) -> dict[str, Any]:
        paths, failed = self._unpacked()
        items = list(self._items(find_sources(paths)))
        if "only" in self.options:
            items, failed, self.unmatched = [item for item in items if item[0] in self.options["only"]], [], {}
        elif others := [printable(file.name) for file in passed_over(paths)]:
            advice = "Give a zip by itself, and save other pictures as OME-TIFF or PNG"
            self.notes.append(f"Left out: {listed(others, most=20)}. {advice}.")
        if not items and not failed:
            raise CoverslipError(" ".join(["There are no slides or images to import.", *self.notes]))
        batch = Batch(self.run, len(items))
        batch.failed, batch.notes = failed, self.notes
        for name, get in items:
            with batch.item(name):
                self._take(*get(), batch)
        self.notes += self.shared_notes.sentences()
        unmatched = [row.file for row in self.unmatched.values()]
        if unmatched:
            rows = counted(len(unmatched), "row")
            self.notes.append(f"No file was given for {rows} of the manifest: {listed(unmatched, most=20)}.")
        if self.unscaled and self.by is None:  # a job's page asks for it by itself
            ask = "Give it with --mpp or in the manifest, or enter it on the page Import and export"
            self.notes.append(f"{counted(self.unscaled, 'slide')} came without a usable pixel size. {ask}.")
        there = f"; {len(self.skipped)} already there." if self.skipped else "."
        return batch.result(
            f"Imported {counted(len(self.imported), 'slide')}{there}", imported=self.imported, skipped=self.skipped,
            unmatched=unmatched, unclear=self.unclear, unscaled=self.unscaled,
        )  # fmt: skip

    def _unpacked(self) -> tuple[list[Path], list[dict[str, str]]]:
        """The paths with folders in place of zips, and what could not be unpacked."""
        given = list(map(Path, self.options["paths"]))
        zips = [path for path in given if path.suffix.lower() == ".zip" and path.is_file()]
        paths, batch = [path for path in given if path not in zips], Batch(self.run, len(zips))
        for number, path in enumerate(zips):
            with batch.item(path.name):
                self._require_allowed([path])
                (folder := self.scratch / str(number)).mkdir()
                spoilt = unpack(path, folder, batch.report)
                batch.failed += [{"file": printable(name), "cause": cause} for name, cause in spoilt.items()]
                if not spoilt and not find_sources([folder]):
                    raise CoverslipError("it holds no slides or images")
                paths.append(folder)
        return paths, batch.failed

    def _items(self, sources: list[Source]) -> Iterator[Item]:
        paths, stacks = paths_by_name(sources), find_stacks(self.rows.values())
        most = max((len(stack.rows) for stack in stacks), default=0)
        if short := [stack.name for stack in stacks if len(stack.rows) < most]:
            self.notes.append(f"The manifest lists {most} planes for some stacks, but fewer for {listed(short)}.")
        for stack in stacks:
            if stack.is_among(paths):
                for row in stack.rows:
                    del self.unmatched[name_key(row.file)]
                yield stack.name, partial(stack.source_and_row, paths)
        # Listed files go first, so that an unlisted file's own case never takes a name that the manifest uses.
        for source in sorted(sources, key=lambda source: name_key(source.path.name) not in self.rows):
            key = name_key(source.path.name)
            if self.rows.get(key, Row()).plane is None:
                yield source.name, partial(self._with_row, source, len(paths[key]))

    def _with_row(self, source: Source, namesakes: int) -> tuple[Source, Row]:
        listed_as = [key for key in (name_key(file.name) for file in source.files) if key in self.rows]
        for key in listed_as:
            self.unmatched.pop(key, None)
        if listed_as and namesakes > 1:
            raise CoverslipError("several files have this name, so the manifest's row could mean any of them")
        return source, self.rows[listed_as[0]] if listed_as else Row()

    def _require_allowed(self, files: list[Path]) -> None:
        if self.options["confined"]:
            require_allowed([file for file in files if not file.is_relative_to(self.scratch)], self.roots)

    def _take(self, source: Source, row: Row, batch: Batch) -> None:
        options = self.options
        self._require_allowed(list(source.files))
        source = replace(source, pages=options["pages"], presume_planes=expects_stacks(self.project))
        filled = replace(row, stain=row.stain or options["stain"])
        in_place = options["in_place"] and not any(file.is_relative_to(self.scratch) for file in source.files)
        try:
            with crash_guard(source, self.run):
                slide, created = import_slide(
                    project=self.project, source=source, row=filled, by=self.by, in_place=in_place,
                    fallback_mpp=options["mpp"], progress=batch.report, tell=self.notes.append,
                )  # fmt: skip
                mpp_in_file = SlideReader(slide.path).mpp
        except UnclearPages as error:
            self.unclear.append(source.name)
            raise CoverslipError(error.finding if self.by else str(error)) from error
        batch.slide_id = slide.pk
        if not created and name_key(slide.name) != name_key(source.name):
            self.notes.append(f"{source.name} was skipped: it is the same file as {slide.name}.")
        else:
            self._describe(slide, row, mpp_in_file, created)
        if not created and slide.caveat:
            self.notes.append(f"{slide.name} was there already, and stays as it is. {slide.caveat}")
        (self.imported if created else self.skipped).append(source.name)
        self.unscaled += created and not slide.mpp

    def _describe(self, slide: Slide, row: Row, mpp_in_file: float | None, created: bool) -> None:
        """Apply the manifest's row, fill in what is still missing from the batch's options, and note what lost."""
        stored_mpp = None if created else slide.mpp
        pixel_size = choose_pixel_size(
            manifest=row.mpp, stored=stored_mpp, in_file=mpp_in_file, fallback=self.options["mpp"]
        )
        batch_stain = self.options["stain"]
        stain = row.stain or slide.stain or batch_stain
        apply_row(slide, replace(row, mpp=pixel_size.mpp, stain=stain), self.by)
        self.shared_notes.add(slide.name, pixel_size.note)
        if batch_stain and not row.stain and name_key(stain) != name_key(batch_stain):
            kept = f"The slide was there already and keeps its stain {stain}, not {batch_stain}"
            self.shared_notes.add(slide.name, f"{kept}. Change it with a manifest, or in the viewer under Details.")
