"""Exporting slides, shapes and tables as one zip that names nobody."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from django.db.models import QuerySet

from annotations.formats import file_writer
from annotations.formats.records import ShapeReport
from annotations.import_export.exporter import slide_items
from annotations.shapes.models import Revision
from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.imaging.errors import UnreadableSlide
from coverslip.imaging.reader import SlideReader
from coverslip.jobs.batches import Batch
from coverslip.jobs.models import Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.projects.models import Project
from coverslip.slides.embargoes import hidden_slide_notes, slides_open_to
from coverslip.slides.models import Slide
from coverslip.storage.disk_space import require_disk_space
from coverslip.storage.files import atomic_write, remove_folder
from coverslip.wording import counted
from coverslip_ops.sharing.choices import chosen_columns
from coverslip_ops.sharing.jobs import EXPORT_PSEUDONYMOUS, SharingArguments
from coverslip_ops.sharing.slide_writer import SlideWriter
from coverslip_ops.sharing.tables import SharedTables

DOWNLOAD = "slides-under-pseudonyms.zip"
PRIORITY = -1  # it can take hours, so imports and other exports go first
PIXELS_WARNING = "Any writing that was scanned with the tissue is still in the pixels. Look before you send it."


def start_pseudonymous_export(
    *,
    project: Project,
    by: User | None,
    split: str = "",
    columns: Sequence[str] = (),
    lab_names: bool = False,
    scanner_names: bool = False,
    channel_names: bool = False,
    out: Path | None = None,
) -> Job:
    if not _chosen_slides(project, by, split).exists():
        raise CoverslipError(f"There are no {split} slides to export." if split else "There are no slides to export.")
    arguments = SharingArguments(
        split=split,
        columns=[column.title for column in chosen_columns(project, columns)],
        lab_names=lab_names,
        scanner_names=scanner_names,
        channel_names=channel_names,
        out=str(out.absolute()) if out else None,
    )
    record_event(by, "exported under pseudonyms", project, **EXPORT_PSEUDONYMOUS.without_file_arguments(arguments))
    title = "Export under pseudonyms"
    return submit(EXPORT_PSEUDONYMOUS, project=project, title=title, arguments=arguments, by=by, priority=PRIORITY)


def _chosen_slides(project: Project, by: User | None, split: str) -> QuerySet[Slide]:
    """In the order of their pseudonyms, since that of their ids is often the order of their names."""
    slides = slides_open_to(by, project).select_related("case", "project").order_by("pseudonym")
    return slides.filter(case__split=split) if split else slides


def run_pseudonymous_export(run: Run, arguments: SharingArguments) -> dict[str, Any]:
    job = run.job
    remove_folder(job.folder)  # what an interrupted attempt has left
    path = Path(arguments["out"] or job.folder / DOWNLOAD)
    slides = list(_chosen_slides(job.project, job.created_by, arguments["split"]))
    batch = Batch(run, len(slides))
    batch.notes += hidden_slide_notes(job.created_by, job.project)
    with _new_zip(path) as package:
        _require_room(run, slides, package.folder)
        files = {}
        for slide in slides:
            with batch.item(slide.reference), _writer_of(slide) as writer:
                _write_slide(run, batch, writer, slide, package.folder, arguments["channel_names"])
                _write_shapes(batch, slide, package.folder)
                files[slide] = slide.pseudonym + writer.suffix
            package.take_files(discard=slide not in files)
        if not files:
            raise CoverslipError(" ".join(["No slide could be exported.", *_first_failure(batch)]))
        SharedTables(job.project, files, arguments).write(package.folder)
        package.take_files()
    batch.notes += _unapproved_notes(files)
    batch.notes.append(PIXELS_WARNING)
    cases = counted(len({slide.case_id for slide in files}), "case")
    download = {} if arguments["out"] else {"download": DOWNLOAD}
    return batch.result(f"Exported {counted(len(files), 'slide')} of {cases} under pseudonyms.", **download)


class _Package:
    """A zip that is filled from a folder, so that the disk holds only one slide twice."""

    def __init__(self, archive: zipfile.ZipFile, folder: Path) -> None:
        self._archive = archive
        self.folder = folder

    def take_files(self, *, discard: bool = False) -> None:
        for file in sorted(filter(Path.is_file, self.folder.rglob("*"))):
            if not discard:
                self._add(file)
            file.unlink()

    def _add(self, file: Path) -> None:
        member = zipfile.ZipInfo(file.relative_to(self.folder).as_posix())  # which has no date
        member.compress_type = zipfile.ZIP_STORED if file.suffix == ".tif" else zipfile.ZIP_DEFLATED
        member.file_size = file.stat().st_size
        member.external_attr = 0o644 << 16
        with file.open("rb") as source, self._archive.open(member, "w") as target:
            shutil.copyfileobj(source, target, 2**20)


@contextmanager
def _new_zip(path: Path) -> Iterator[_Package]:
    try:
        with (
            atomic_write(path) as scratch,
            zipfile.ZipFile(scratch, "w") as archive,
            tempfile.TemporaryDirectory(dir=path.parent, prefix=".", ignore_cleanup_errors=True) as folder,
        ):
            yield _Package(archive, Path(folder))
    except OSError as error:
        raise CoverslipError(f"{path.name} could not be written: {error.strerror}.") from error


@contextmanager
def _writer_of(slide: Slide) -> Iterator[SlideWriter]:
    if not slide.path.exists():
        raise UnreadableSlide("its file is missing; import it again")
    with closing(SlideReader(slide.path)) as reader:
        yield SlideWriter(reader)


def _require_room(run: Run, slides: list[Slide], folder: Path) -> None:
    sizes = [0]
    for slide in slides:
        run.report(0, "Working out its size")
        with suppress(CoverslipError), _writer_of(slide) as writer:  # a broken slide is named when its turn comes
            sizes.append(writer.expected_bytes())
    try:
        require_disk_space(sum(sizes) + max(sizes), folder)
    except CoverslipError as error:
        raise CoverslipError(f"Nothing was exported, because {error}. Free some, or export one split.") from error


def _write_slide(run: Run, batch: Batch, writer: SlideWriter, slide: Slide, folder: Path, channel_names: bool) -> None:
    def report(fraction: float) -> None:
        batch.report(fraction)
        run.run_urgent_jobs()

    require_disk_space(2 * writer.expected_bytes(), folder)  # others may have filled it since
    with atomic_write(folder / "slides" / f"{slide.pseudonym}{writer.suffix}") as scratch:
        writer.write(scratch, slide.pseudonym, mpp=slide.mpp, channel_names=channel_names, progress=report)
    if slide.caveat:
        batch.notes.append(f"{slide.reference} has only what Coverslip shows of its file. {slide.caveat}")
    if writer.drops_colour_profile:
        batch.notes.append(f"{slide.reference} keeps its values but not its colour profile, so its colours may differ.")


def _write_shapes(batch: Batch, slide: Slide, folder: Path) -> None:
    """The new file is upright and has no scanned area of its own, so the shapes stay in the slide's coordinates."""
    report = ShapeReport()
    items = [replace(item, id="", version=None, remark="") for item in slide_items(slide, "geojson", report)]
    if items:
        path = folder / "shapes" / f"{slide.pseudonym}.geojson"
        file_writer.write(path, "geojson", items, (0, 0), report, slide.planes)
    batch.notes += [f"{slide.reference}: {sentence}" for sentence in report.sentences()]


def _first_failure(batch: Batch) -> list[str]:
    return [f"{failure['file']}: {failure['cause']}." for failure in batch.failed[:1]]


def _unapproved_notes(files: dict[Slide, str]) -> list[str]:
    exported_ids = {slide.pk for slide in files}
    project_id = next(iter(files)).project_id
    slide_ids = Revision.objects.unapproved().filter(slide__project=project_id).values_list("slide", flat=True)
    count = sum(slide_id in exported_ids for slide_id in slide_ids)
    return [f"{counted(count, 'shape')} of trainees left out, as nobody has approved them."] if count else []
