"""Bringing one slide in, and changing what is known about it."""

import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import transaction
from PIL import Image

from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.imaging.coordinates import Window
from coverslip.imaging.links import altered_file, link_files, stamp_of
from coverslip.imaging.preparation import look_over, prepare
from coverslip.imaging.reader import SlideReader
from coverslip.imaging.sources import Source
from coverslip.imaging.stacks import Progress
from coverslip.imaging.tiff_planes import UnclearPages
from coverslip.projects.access import lock
from coverslip.projects.cases import update_case
from coverslip.projects.models import Case, Project
from coverslip.slides.manifest import Row, check_mpp, name_key
from coverslip.slides.models import Slide
from coverslip.slides.pixel_size import choose_pixel_size
from coverslip.slides.uploads import link_or_copy
from coverslip.storage.checksums import record_checksums
from coverslip.storage.disk_space import require_disk_space
from coverslip.storage.files import replacing
from coverslip.wording import counted

THUMBNAIL_FILE = "thumbnail.jpg"
THUMBNAIL_PX = 320


def open_source(source: Source, pyramid: Path, progress: Progress = lambda _: None) -> SlideReader:
    def within_the_disk(fraction: float) -> None:
        require_disk_space()
        progress(fraction)

    source.check(max_bytes=settings.MAX_SLIDE_BYTES)
    return prepare(source, pyramid, max_pixels=settings.MAX_UNTILED_PIXELS, progress=within_the_disk)


def import_slide(
    *, project: Project, source: Source, row: Row, by: User | None, in_place: bool = False,
    fallback_mpp: float | None = None,
    progress: Progress = lambda _: None, tell: Callable[[str], None] = lambda _: None,
) -> tuple[Slide, bool]:  # fmt: skip
    """The slide with these bytes, and whether it is new. Its files are in place before its row exists.

    `tell` gets what the person should know about how the file was understood.
    """
    source.check(max_bytes=settings.MAX_SLIDE_BYTES)  # these two before the time that hashing takes
    with suppress(UnclearPages):  # a slide that is there already needs no answer
        look_over(source, max_pixels=settings.MAX_UNTILED_PIXELS)
    stamps = list(map(stamp_of, source.files))
    slide = Slide(project=project, name=source.name, sha256=source.sha256())
    if (existing := project.slides.filter(sha256=slide.sha256).first()) and _has_pixels(existing):
        return existing, False

    (settings.HOME / "slides" / str(project.pk)).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=settings.HOME / "slides", prefix=".") as scratch:
        staging = Path(scratch) / "slide"
        reader = _stage(source, staging, progress)
        _keep_originals(source, staging, in_place)
        if stamps != list(map(stamp_of, source.files)):
            raise CoverslipError("it changed while it was read; import it again when it is complete")
        record_checksums(staging, known={} if source.companions else {f"original/{source.path.name}": slide.sha256})
        converted = reader.path != source.path
        slide.pixels_file = reader.path.relative_to(staging).as_posix() if converted else f"original/{slide.name}"
        slide.width, slide.height, slide.bounds = reader.width, reader.height, list(reader.bounds)
        slide.planes = reader.planes
        slide.mpp = choose_pixel_size(manifest=row.mpp, in_file=reader.mpp, fallback=fallback_mpp).mpp
        slide.stain, slide.caveat = row.stain or project.stain, reader.caveat
        with transaction.atomic():
            lock(project)
            if existing := project.slides.filter(sha256=slide.sha256).first():
                if not _has_pixels(existing):
                    _restore(existing, slide, staging)
                    record(by, "restored slide", existing)
                    tell(f"{existing.name} has its picture again.")
                return existing, False
            slide.case = _case_for(project, row, by) if row.case else _own_case(slide, row, by)
            slide.save()
            record(by, "imported slide", slide)
            _move_in(staging, slide)
    if note := f"{reader.note} {reader.caveat}".strip():
        tell(f"{slide.name}: {note}")
    return slide, True


def _stage(source: Source, staging: Path, progress: Progress) -> SlideReader:
    staging.mkdir()
    reader = open_source(source, staging / "pyramid.tif", progress)
    x, y, width, height = reader.bounds
    scale = max(1.0, max(width, height) / THUMBNAIL_PX)
    thumbnail = reader.read(Window(x, y, max(1, int(width / scale)), max(1, int(height / scale)), scale))
    for fraction in (0, 0.5, 1):  # a cut-off file may still have a whole overview
        reader.read(Window(x + int((width - 1) * fraction), y + int((height - 1) * fraction), 1, 1))
    Image.fromarray(thumbnail).save(staging / THUMBNAIL_FILE, quality=85)
    return reader


def _keep_originals(source: Source, folder: Path, in_place: bool) -> None:
    common = os.path.commonpath([file.parent for file in source.files])
    files = {file.relative_to(common): file for file in source.files}
    if in_place:
        link_files(folder / "original", files)
        return
    for name, file in files.items():
        with replacing(folder / "original" / name) as copy:
            if file.is_relative_to(settings.HOME / "uploads"):
                link_or_copy(file, copy)
            else:
                require_disk_space(file.stat().st_size)
                shutil.copyfile(file, copy)


def _has_pixels(slide: Slide) -> bool:
    return slide.path.is_file() and not altered_file(slide.path)


def _restore(slide: Slide, staged: Slide, staging: Path) -> None:
    """For a slide that came in an archive without its files, or whose files in place have gone."""
    if any(getattr(slide, fact) != getattr(staged, fact) for fact in ("width", "height", "planes", "caveat")):
        was = slide.caveat or f"It has {counted(slide.planes, 'plane')}."
        raise CoverslipError(f"it is the file of {slide.name}, but has to be read as it was before. {was}")
    slide.pixels_file = staged.pixels_file
    slide.save(update_fields=["pixels_file"])
    _move_in(staging, slide)


def _move_in(staging: Path, slide: Slide) -> None:
    shutil.rmtree(slide.folder, ignore_errors=True)  # an import may have died just here
    staging.rename(slide.folder)


def _case_for(project: Project, row: Row, by: User | None) -> Case:
    case = project.cases.get_or_create(key=name_key(row.case), defaults={"name": row.case})[0]
    if case.assumed:
        case.assumed = False
        case.save(update_fields=["assumed"])
    return _describe_case(case, row, by)


def _own_case(slide: Slide, row: Row, by: User | None) -> Case:
    name, number = Path(slide.name).stem[:245], 1
    while slide.project.cases.filter(key=name_key(name)).exists():
        number += 1
        name = f"{Path(slide.name).stem[:245]} ({number})"
    return _describe_case(slide.project.cases.create(name=name, key=name_key(name), assumed=True), row, by)


def _describe_case(case: Case, row: Row, by: User | None) -> Case:
    if row.split and case.split not in ("", row.split):
        raise CoverslipError(f"its case {case.name} is in {case.split}, but the manifest says {row.split}")
    stated = {field: getattr(row, field) for field in ("split", "lab", "scanner") if getattr(row, field)}
    return update_case(case=case, by=by, **stated)


@transaction.atomic
def describe_slide(*, slide: Slide, row: Row, by: User | None) -> Slide:
    """Take over whatever the row states: case, split, laboratory, scanner, stain and pixel size."""
    lock(slide.project)
    slide.refresh_from_db()
    former = slide.case
    case = _case_for(slide.project, row, by) if row.case else _describe_case(former, row, by)
    if case != former and former.split_fixed:
        # The slide takes its past along: whatever case it joins can never be in another split.
        if case.split not in ("", former.split):
            raise CoverslipError(f"A round has used {slide.name} in {former.split}, but {case} is in {case.split}.")
        Case.objects.filter(pk=case.pk).update(split=former.split, split_fixed=True)
    elif case != former and not case.split:
        update_case(case=case, by=by, split=former.split)
    if case != former:
        update_case(case=case, by=by, lab=case.lab or former.lab, scanner=case.scanner or former.scanner)
    stated: dict[str, Any] = {"case_id": case.pk, "stain": row.stain, "mpp": row.mpp and check_mpp(row.mpp)}
    if changes := {field: value for field, value in stated.items() if value and value != getattr(slide, field)}:
        Slide.objects.filter(pk=slide.pk).update(**changes)
        record(by, "changed slide", slide, **changes)
        Case.objects.filter(pk=former.pk, slides=None).delete()
    slide.refresh_from_db()
    return slide
