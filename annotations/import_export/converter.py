"""One annotation file into another format. Nothing is stored."""

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from django.conf import settings

from annotations.formats import coco, file_reader, file_writer
from annotations.formats.documents import located
from annotations.formats.items import Frame, Item, Sheet, Zero
from annotations.formats.repair import EXACT_DECIMALS
from annotations.import_export.class_mapping import ALL_OTHERS, SKIP, key_of, parse_pairs
from annotations.import_export.jobs import CONVERT_ANNOTATIONS, ConversionArguments
from annotations.import_export.slide_matching import (
    SlideFinder,
    frame_of,
    frame_of_file,
    keys_of_image,
    limits,
    notes_on,
)
from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.imaging.sources import find_sources
from coverslip.jobs.models import Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.jobs.transfer import discard_uploads, offer_download, output_folder
from coverslip.projects.models import Project
from coverslip.slides.importer import open_source
from coverslip.wording import counted, listed

FORMATS = tuple(file_writer.SUFFIXES)
CROPPED_BY_QUPATH = (".mrxs", ".scn")
ORIGIN_ASSUMED = (
    "The shapes keep their coordinates. That is wrong on MRXS and SCN slides, where QuPath counts from another corner "
    "than other programs; for those, name the slide (--slide)."
)


def convert(
    file: Path, out: Path, file_format: str, *, frame: Frame | None = None, image: str = "", mapping: str = "",
    skip_outside: bool = False,
) -> dict[str, Any]:  # fmt: skip
    """`image` picks one image of a COCO file, or names the image in one that is written."""
    if out.resolve() in (file.resolve(), frame and frame.path and frame.path.resolve()):
        raise CoverslipError(f"The result would replace {out.name}, which it is made from. Give it another name.")
    meanings = {key_of(source): target for source, target in parse_pairs(mapping).items()}
    name = image or (frame.name if frame else "")
    try:
        with located(file.name):
            sheets = file_reader.read(file, limits(), meanings)
            if len(sheets) != 1 or (image and sheets[0].image and file_format != "coco"):
                sheets = _chosen(sheets, name, file_format)
            crosses = not frame and any(
                (each.zero == Zero.SCANNED_AREA) != (file_format == "geojson") for each in sheets
            )
            if crosses:
                _refuse_if_cropped(file, [name, *(each.image for each in sheets)])
            for sheet in sheets:
                items = file_reader.place(sheet, frame, skip_outside=skip_outside, decimals=EXACT_DECIMALS)
                sheet.items = _renamed(items, meanings, sheet)
        accounted_for = sum(len(sheet.items) + sheet.report.left_out for sheet in sheets)
        if file_format == "coco":
            size = (frame.width, frame.height) if frame else None
            coco.write(
                out, [replace(each, image=name or each.image or file.stem, size=size or each.size) for each in sheets]
            )
        else:
            file_writer.write(out, file_format, sheets[0].items, frame.corner if frame else (0, 0), sheets[0].report)
    except OSError as error:
        raise CoverslipError(f"{file.name} was not converted: {error.strerror} ({error.filename}).") from error
    shapes = accounted_for - sum(sheet.report.left_out for sheet in sheets)
    notes = [note for sheet in sheets for note in notes_on(file, sheet)] + [ORIGIN_ASSUMED] * crosses
    return {"summary": f"Converted {counted(shapes, 'shape')} into {out.name}.", "shapes": shapes, "notes": notes}


def _refuse_if_cropped(file: Path, images: list[str]) -> None:
    """No format says what it was drawn on, so this goes by the names of images and by the files beside it."""
    beside = (file.with_suffix(spelt) for suffix in CROPPED_BY_QUPATH for spelt in (suffix, suffix.upper()))
    for name in (*images, file.stem, *(path.name for path in beside if path.exists())):
        if name.lower().endswith(CROPPED_BY_QUPATH):
            raise CoverslipError(
                f"it is about {name}, on which QuPath counts from another corner than other programs, so every shape "
                "would be shifted. Name the slide (--slide)"
            )


def _chosen(sheets: list[Sheet], image: str, file_format: str) -> list[Sheet]:
    if not image and file_format == "coco":
        return sheets
    names = listed(sheet.image for sheet in sheets) or "none"
    if not image:
        raise CoverslipError(f"it is about {counted(len(sheets), 'image')} ({names}). Choose one with --image")
    for key in keys_of_image(Path(image).name):
        if len(found := [sheet for sheet in sheets if key in keys_of_image(sheet.image)]) == 1:
            return found
    raise CoverslipError(f"not exactly one of its images ({names}) is named '{image}'. Choose one with --image")


def _renamed(items: list[Item], meanings: Mapping[str, str], sheet: Sheet) -> list[Item]:
    kept = []
    for item in items:
        name = item.name if item.mapped else meanings.get(key_of(item.name), meanings.get(ALL_OTHERS, item.name))
        if name != item.name and key_of(name) == SKIP:
            sheet.report.add(f"left out, being marked '{SKIP}'")
        else:
            kept.append(item if name == item.name else replace(item, name=name))
    return kept


def frame_of_slide_file(path: Path) -> Frame:
    with located(path.name), tempfile.TemporaryDirectory(dir=settings.HOME / "uploads") as scratch:
        [source] = find_sources([path])
        return frame_of_file(path, open_source(source, Path(scratch) / "pyramid.tif"))


def start_conversion(
    *, project: Project, path: str, file_format: str, by: User | None, slide: str = "", image: str = ""
) -> Job:
    """For the browser, where `slide` names one of the project's. Where the origin matters, the file's name does."""
    record(by, "converted annotations", project)
    arguments = ConversionArguments(path=path, format=file_format, slide=slide, image=image)
    return submit(CONVERT_ANNOTATIONS, project=project, title="Convert annotations", arguments=arguments, by=by)


def run_convert_annotations(run: Run, arguments: ConversionArguments) -> dict[str, Any]:
    options, file = run.job.arguments, Path(arguments["path"])
    finder = SlideFinder(run.job.project, options["slide"])
    cropped = [each for each in finder.named_by(file) if any(each.bounds[:2])]
    slide = finder.given or (cropped[0] if len(cropped) == 1 else None)
    out = output_folder(run.job) / (file.stem + file_writer.SUFFIXES[options["format"]])
    result = convert(file, out, options["format"], frame=frame_of(slide) if slide else None, image=options["image"])
    run.when_done(lambda: discard_uploads([str(file)]))
    result["summary"] = f"Converted {counted(result['shapes'], 'shape')}."  # a stored summary names no file
    return result | offer_download(run.job, "converted")
