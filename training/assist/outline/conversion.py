"""Converting an annotation file, with its points and boxes turned into outlines."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from annotations.formats.geojson import is_upright_rectangle
from annotations.formats.records import BACKGROUND, CROWD, IGNORE, REVIEWED, AnnotationItem, ShapeReport
from annotations.import_export.class_mapping import class_key
from annotations.import_export.converter import convert, convert_upload, opened_slide
from annotations.import_export.jobs import ConversionArguments
from annotations.import_export.slide_matching import SlideFinder, reader_frame
from coverslip.errors import CoverslipError
from coverslip.imaging.reader import SlideReader
from coverslip.jobs.runner import Run
from coverslip.wording import counted, listed
from training.assist.outline.marks import Mark, outline_marks, own_network
from training.assist.view import open_picture

REGION_NAMES = (REVIEWED, BACKGROUND, IGNORE)  # their rectangles are regions, and hold no single object
MAX_NAMED = 50


def convert_with_outlines(slide: Path, progress: Callable[[float], object], **options: Any) -> dict[str, Any]:
    """`options` are those of `convert`."""
    with opened_slide(slide) as reader:
        return convert(frame=reader_frame(slide, reader), edit=partial(outline_items, reader, progress), **options)


def run_conversion(run: Run, arguments: ConversionArguments) -> dict[str, Any]:
    finder = SlideFinder(run.job.project, arguments["slide"])
    slides = [finder.given] if finder.given else finder.candidates_for(Path(arguments["path"]))
    if len(slides) != 1:
        raise CoverslipError("Outlines need the slide's pixels. Name the slide of this project that the file is about.")

    def progress(share: float) -> None:
        run.report(share)
        run.run_urgent_jobs()

    return convert_upload(run, arguments, slides[0], partial(outline_items, open_picture(slides[0]), progress))


def outline_items(
    reader: SlideReader, progress: Callable[[float], object], items: list[AnnotationItem], report: ShapeReport
) -> list[AnnotationItem]:
    """The same items in the same order. A point or box at which no object is found stays as it is, and is named."""
    indices = [index for index, item in enumerate(items) if _is_mark(item)]
    if not indices:
        report.remarks.append("There is no point or box to outline.")
        return items
    marks = [Mark(items[index].geometry, items[index].plane) for index in indices]
    outlined = list(items)
    missed = []
    with own_network() as network:
        for done, (position, area) in enumerate(outline_marks(network, reader, marks), 1):
            index = indices[position]
            if area is None:
                missed.append(index)
            else:
                outlined[index] = replace(items[index], kind="outline", geometry=area)
            progress(done / len(marks))
    report.remarks.append(f"A model has outlined {len(marks) - len(missed):,} of {counted(len(marks), 'mark')}.")
    if missed:
        places = [_place_of(index, items[index]) for index in sorted(missed)]
        report.remarks.append(f"These stay as they were, as no object was found there: {listed(places, MAX_NAMED)}.")
    return outlined


def _is_mark(item: AnnotationItem) -> bool:
    """Many programs write a box as a polygon, so any upright rectangle is one unless its file denies that."""
    if class_key(item.name) in REGION_NAMES or item.flag == CROWD:
        return False
    if item.kind == "outline":
        return is_upright_rectangle(item.geometry) and not item.is_stated_outline
    return item.kind in ("point", "box")


def _place_of(index: int, item: AnnotationItem) -> str:
    x, y = item.geometry.centroid.coords[0]
    return f"shape {index + 1} (x {x:.0f}, y {y:.0f})"
