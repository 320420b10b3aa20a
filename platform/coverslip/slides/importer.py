"""Importing one slide: its files are prepared in a staging folder, and moved into place with its new row."""

import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from django.conf import settings
from django.db import transaction
from PIL import Image

from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.imaging.backends.stack_backend import STACK_SUFFIX
from coverslip.imaging.colour import RGB
from coverslip.imaging.conversion.eight_bits import write_8_bit_copy
from coverslip.imaging.conversion.preparation import check_headers, prepare
from coverslip.imaging.conversion.stack_writer import Progress
from coverslip.imaging.conversion.tiff_pages import UnclearPages
from coverslip.imaging.coordinates import Window
from coverslip.imaging.links import altered_file, file_stamp, link_files
from coverslip.imaging.reader import SlideReader
from coverslip.imaging.sources import Source
from coverslip.projects.access import lock_project
from coverslip.projects.models import Project
from coverslip.slides.details import create_assumed_case, get_or_create_named_case
from coverslip.slides.manifest import ManifestRow
from coverslip.slides.models import Slide
from coverslip.slides.pixel_size import choose_pixel_size
from coverslip.slides.uploads import link_or_copy
from coverslip.slides.windows import add_missing_windows
from coverslip.storage.checksums import record_checksums
from coverslip.storage.disk_space import require_disk_space
from coverslip.storage.files import atomic_write
from coverslip.wording import counted

THUMBNAIL_FILE = "thumbnail.jpg"
THUMBNAIL_PX = 320
FROZEN_FACTS = ("width", "height", "planes", "caveat")


@dataclass
class FileFindings:
    """What `import_slide` has learnt from a file: notes for the user, and the pixel size that the file states."""

    notes: list[str] = field(default_factory=list)
    mpp: float | None = None


def open_source(source: Source, pyramid: Path, progress: Progress = lambda _: None) -> SlideReader:
    """A reader of the source, within the limits on size and disk space. Any conversion is written to `pyramid`."""

    def check_disk_and_report(fraction: float) -> None:
        require_disk_space()
        progress(fraction)

    source.check(max_bytes=settings.MAX_SLIDE_BYTES)
    return prepare(source, pyramid, max_pixels=settings.MAX_UNTILED_PIXELS, progress=check_disk_and_report)


def import_slide(
    *,
    project: Project,
    source: Source,
    row: ManifestRow,
    by: User | None,
    in_place: bool = False,
    fallback_mpp: float | None = None,
    progress: Progress = lambda _: None,
    findings: FileFindings | None = None,
    admit: Callable[[Slide], None] = lambda _: None,
) -> tuple[Slide, bool]:
    """The slide with these bytes, and whether it is new. Its files are in place before its row exists.

    `findings` is filled in, unless the project has the slide with its pixels already: then the file is not read.
    `admit` is given a new slide in the transaction that stores it, and refuses it by raising.
    """
    findings = findings or FileFindings()
    _check_before_hashing(source)
    stamps = list(map(file_stamp, source.files))
    slide = Slide(project=project, name=source.name, sha256=source.sha256())
    existing = project.slides.filter(sha256=slide.sha256).first()
    if existing and _has_pixels(existing):
        return existing, False
    if existing:
        source = _as_read_before(source, existing)

    (settings.HOME / "slides" / str(project.pk)).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=settings.HOME / "slides", prefix=".") as scratch:
        staging = Path(scratch) / "slide"
        reader = _stage_pictures(source, staging, progress, in_8_bits=bool(existing and not existing.channels))
        _stage_originals(source, staging, in_place)
        if stamps != list(map(file_stamp, source.files)):
            raise CoverslipError("it changed while it was read; import it again when it is complete")
        known_checksums = {} if source.companions else {f"original/{source.path.name}": slide.sha256}
        record_checksums(staging, known=known_checksums)
        _copy_image_fields(slide, reader, source, staging)
        findings.mpp = reader.mpp
        slide.mpp = choose_pixel_size(manifest=row.mpp, in_file=reader.mpp, fallback=fallback_mpp).mpp
        slide.stain = row.stain or project.stain
        slide, created = _save_staged(slide, staging, row, by, findings, admit)
    reading_note = f"{reader.note} {reader.caveat}".strip()
    if created and reading_note:
        findings.notes.append(f"{slide.name}: {reading_note}")
    return slide, created


def _check_before_hashing(source: Source) -> None:
    """Refuse what can be refused quickly, since hashing a large file takes long."""
    source.check(max_bytes=settings.MAX_SLIDE_BYTES)
    with suppress(UnclearPages):  # a slide that is there already needs no answer
        check_headers(source, max_pixels=settings.MAX_UNTILED_PIXELS)


def _as_read_before(source: Source, slide: Slide) -> Source:
    was_read_directly = slide.pixels_file.startswith("original/")
    return replace(source, keep_grid=slide.file_grid is None, never_convert=was_read_directly)


def _copy_image_fields(slide: Slide, reader: SlideReader, source: Source, staging: Path) -> None:
    was_converted = reader.path != source.path
    if was_converted:
        slide.pixels_file = reader.path.relative_to(staging).as_posix()
    else:
        slide.pixels_file = f"original/{slide.name}"
    slide.width = reader.width
    slide.height = reader.height
    slide.bounds = list(reader.bounds)
    slide.planes = reader.planes
    slide.channels = list(reader.channels)
    slide.caveat = reader.caveat
    slide.file_grid = reader.file_grid


@transaction.atomic
def _save_staged(
    slide: Slide,
    staging: Path,
    row: ManifestRow,
    by: User | None,
    findings: FileFindings,
    admit: Callable[[Slide], None],
) -> tuple[Slide, bool]:
    """Save the slide and move its files in. Another import may have been faster, so the hash is looked up again."""
    project = slide.project
    lock_project(project)
    existing = project.slides.filter(sha256=slide.sha256).first()
    if existing:
        if not _has_pixels(existing):
            _restore_pixels(existing, slide, staging)
            record_event(by, "restored slide", existing)
            findings.notes.append(f"{existing.name} has its picture again.")
        return existing, False
    if row.case:
        slide.case = get_or_create_named_case(project, row, by)
    else:
        slide.case = create_assumed_case(slide, row, by)
    slide.save()
    admit(slide)
    add_missing_windows(slide)
    record_event(by, "imported slide", slide)
    _move_in(staging, slide)
    return slide, True


def read_thumbnail(reader: SlideReader) -> RGB:
    x, y, width, height = reader.bounds
    scale = max(1.0, max(width, height) / THUMBNAIL_PX)
    return reader.read(Window(x, y, max(1, int(width / scale)), max(1, int(height / scale)), scale))


def _stage_pictures(source: Source, staging: Path, progress: Progress, *, in_8_bits: bool) -> SlideReader:
    """Write the thumbnail and any converted pyramid to the staging folder.

    `in_8_bits` is for a slide that has lost its files: it gets the very pixels back that its shapes were drawn on.
    """
    staging.mkdir()
    reader = open_source(source, staging / "pyramid.tif", progress)
    if in_8_bits and reader.channels:
        reader = _replace_by_8_bit_copy(reader)
    x, y, width, height = reader.bounds
    thumbnail = read_thumbnail(reader)
    for fraction in (0, 0.5, 1):  # a cut-off file may still have a whole overview
        reader.read(Window(x + int((width - 1) * fraction), y + int((height - 1) * fraction), 1, 1))
    Image.fromarray(thumbnail).save(staging / THUMBNAIL_FILE, quality=85)
    return reader


def _replace_by_8_bit_copy(reader: SlideReader) -> SlideReader:
    folder = reader.path.parent
    copy = SlideReader(write_8_bit_copy(reader.path, folder.with_suffix(STACK_SUFFIX)))
    copy.caveat = reader.caveat
    shutil.rmtree(folder)
    return copy


def _stage_originals(source: Source, staging: Path, in_place: bool) -> None:
    """Copy the source's files to the staging folder or, for an import in place, link to them."""
    common_folder = os.path.commonpath([file.parent for file in source.files])
    files = {file.relative_to(common_folder): file for file in source.files}
    if in_place:
        link_files(staging / "original", files)
        return
    for name, file in files.items():
        with atomic_write(staging / "original" / name) as copy:
            if file.is_relative_to(settings.HOME / "uploads"):
                link_or_copy(file, copy)
            else:
                require_disk_space(file.stat().st_size)
                shutil.copyfile(file, copy)


def _has_pixels(slide: Slide) -> bool:
    return slide.path.is_file() and not altered_file(slide.path)


def _restore_pixels(slide: Slide, staged: Slide, staging: Path) -> None:
    """For a slide that came in an archive without its files, or whose files in place have gone."""
    is_read_otherwise = any(getattr(slide, fact) != getattr(staged, fact) for fact in FROZEN_FACTS)
    if is_read_otherwise or len(slide.channels) != len(staged.channels):
        earlier_reading = slide.caveat or f"It has {counted(slide.planes, 'plane')}."
        raise CoverslipError(f"it is the file of {slide.name}, but has to be read as it was before. {earlier_reading}")
    slide.pixels_file = staged.pixels_file
    slide.save(update_fields=["pixels_file"])
    _move_in(staging, slide)


def _move_in(staging: Path, slide: Slide) -> None:
    shutil.rmtree(slide.folder, ignore_errors=True)  # an import may have died just here
    staging.rename(slide.folder)
