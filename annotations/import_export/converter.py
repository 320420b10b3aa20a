"""Converting one annotation file into another format. Nothing is stored."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from django.conf import settings

from annotations.formats import coco, containers, file_reader, file_writer, yolo
from annotations.formats.documents import prefix_errors
from annotations.formats.records import (
    AnnotationItem,
    AnnotationSet,
    CoordinateOrigin,
    ShapeReport,
    SlideFrame,
    without_measurements,
)
from annotations.formats.repair import EXACT_DECIMALS
from annotations.import_export.class_mapping import ALL_OTHERS, SKIP, class_key, parse_mapping
from annotations.import_export.jobs import CONVERT_ANNOTATIONS, ConversionArguments
from annotations.import_export.slide_matching import (
    SlideFinder,
    file_limits,
    image_keys,
    reader_frame,
    report_notes,
    slide_frame,
    unread_member_notes,
)
from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.imaging.reader import SlideReader
from coverslip.imaging.sources import find_sources
from coverslip.jobs.files import discard_uploads, offer_download, output_folder
from coverslip.jobs.kinds import JobKind
from coverslip.jobs.models import Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.projects.models import Project
from coverslip.slides.importer import open_source
from coverslip.slides.models import Slide
from coverslip.wording import counted, listed

FORMATS = tuple(file_writer.SUFFIXES)
CROPPED_BY_QUPATH = (".mrxs", ".scn")
ORIGIN_ASSUMED = (
    "The shapes keep their coordinates. That is wrong on MRXS and SCN slides, where QuPath counts from another corner "
    "than other programs; for those, name the slide (--slide)."
)

ItemEditor = Callable[[list[AnnotationItem], ShapeReport], list[AnnotationItem]]


def convert(
    file: Path,
    out: Path,
    file_format: str,
    *,
    frame: SlideFrame | None = None,
    image: str = "",
    mapping: str = "",
    skip_outside: bool = False,
    edit: ItemEditor | None = None,
) -> dict[str, Any]:
    """Write `file` as `out`. `image` picks one of a file's several images, or names the image in COCO.

    `edit` may change the shapes once they lie on the slide and have their new names.
    """
    _refuse_to_overwrite_inputs(out, file, frame)
    class_map = {class_key(source): target for source, target in parse_mapping(mapping).items()}
    image_name = image or (frame.name if frame else "")
    try:
        with prefix_errors(file.name):
            annotation_sets = file_reader.read(file, file_limits(), class_map)
            if _needs_choice(annotation_sets, image, file_format):
                annotation_sets = _choose_image(annotation_sets, image_name, file_format)
            origin_assumed = not frame and _changes_origin(annotation_sets, file_format)
            if origin_assumed:
                _refuse_if_cropped(file, image_name, annotation_sets)
            for annotation_set in annotation_sets:
                items = file_reader.place_on_slide(
                    annotation_set, frame, skip_outside=skip_outside, decimals=EXACT_DECIMALS
                )
                annotation_set.items = _rename_classes(items, class_map, annotation_set.report)
        if edit:
            for annotation_set in annotation_sets:
                annotation_set.items = edit(annotation_set.items, annotation_set.report)
        shape_count = _write(annotation_sets, file, out, file_format, frame, image_name)
    except OSError as error:
        raise CoverslipError(f"{file.name} was not converted: {error.strerror} ({error.filename}).") from error
    notes = unread_member_notes(file, annotation_sets)
    for annotation_set in annotation_sets:
        notes += report_notes(file, annotation_set)
    if origin_assumed:
        notes.append(ORIGIN_ASSUMED)
    summary = f"Converted {counted(shape_count, 'shape')} into {out.name}."
    return {"summary": summary, "shapes": shape_count, "notes": notes}


def _refuse_to_overwrite_inputs(out: Path, file: Path, frame: SlideFrame | None) -> None:
    inputs = [file.resolve()]
    if frame and frame.path:
        inputs.append(frame.path.resolve())
    if out.resolve() in inputs:
        raise CoverslipError(f"The result would replace {out.name}, which it is made from. Give it another name.")


def _needs_choice(annotation_sets: list[AnnotationSet], image: str, file_format: str) -> bool:
    """A file about one image needs none, but a name that is given must fit, unless it is for a new COCO file."""
    if len(annotation_sets) != 1:
        return True
    return bool(image and annotation_sets[0].image) and file_format != "coco"


def _choose_image(annotation_sets: list[AnnotationSet], image: str, file_format: str) -> list[AnnotationSet]:
    if not image and file_format == "coco":
        return annotation_sets
    names = listed(annotation_set.image for annotation_set in annotation_sets) or "none"
    if not image:
        raise CoverslipError(f"it is about {counted(len(annotation_sets), 'image')} ({names}). Choose one with --image")
    for key in image_keys(Path(image).name):
        matches = [annotation_set for annotation_set in annotation_sets if key in image_keys(annotation_set.image)]
        if len(matches) == 1:
            return matches
    raise CoverslipError(f"not exactly one of its images ({names}) is named '{image}'. Choose one with --image")


def _changes_origin(annotation_sets: list[AnnotationSet], file_format: str) -> bool:
    """Whether just one of the two formats counts from the corner of the scanned area, as QuPath's GeoJSON does."""
    output_is_cropped = file_format == "geojson"
    for annotation_set in annotation_sets:
        input_is_cropped = annotation_set.origin == CoordinateOrigin.SCANNED_AREA
        if input_is_cropped != output_is_cropped or annotation_set.origin == CoordinateOrigin.SCANNED_TILE:
            return True
    return False


def _refuse_if_cropped(file: Path, image_name: str, annotation_sets: list[AnnotationSet]) -> None:
    """No format says what it was drawn on, so this goes by the names of images and by the files beside it."""
    names_in_file = [annotation_set.image or annotation_set.image_hint for annotation_set in annotation_sets]
    for name in (image_name, *names_in_file, file.stem, *_cropped_slides_beside(file)):
        if name.lower().endswith(CROPPED_BY_QUPATH):
            raise CoverslipError(
                f"it is about {name}, on which QuPath counts from another corner than other programs, so every shape "
                "would be shifted. Name the slide (--slide)"
            )


def _cropped_slides_beside(file: Path) -> list[str]:
    candidates = []
    for suffix in CROPPED_BY_QUPATH:
        candidates += [file.with_suffix(suffix), file.with_suffix(suffix.upper())]
    return [path.name for path in candidates if path.exists()]


def _rename_classes(
    items: list[AnnotationItem], class_map: Mapping[str, str], report: ShapeReport
) -> list[AnnotationItem]:
    """The items under their mapped names, without those that are mapped to `skip`."""
    kept = []
    for item in items:
        name = item.name
        if not item.mapped and not item.is_measurement:
            name = class_map.get(class_key(name), class_map.get(ALL_OTHERS, name))
        if item.flag and class_key(item.flagged_name) in class_map:
            name = class_map[class_key(item.flagged_name)]
            item = replace(item, flag="")
        if name == item.name:
            kept.append(item)
        elif class_key(name) == SKIP:
            report.add(f"left out, being marked '{SKIP}'")
        else:
            kept.append(replace(item, name=name))
    return kept


def _write(
    annotation_sets: list[AnnotationSet],
    file: Path,
    out: Path,
    file_format: str,
    frame: SlideFrame | None,
    image_name: str,
) -> int:
    """Returns the number of shapes written. A writer leaves out, and reports, those that its format cannot hold."""
    item_count = sum(len(annotation_set.items) for annotation_set in annotation_sets)
    left_out_before = _count_left_out(annotation_sets)
    if file_format != "geojson":
        for annotation_set in annotation_sets:
            annotation_set.items = without_measurements(annotation_set.items, annotation_set.report)
    if file_format == "coco":
        images = []
        for annotation_set in annotation_sets:
            name = image_name or annotation_set.image or annotation_set.image_hint or file.stem
            size = (frame.width, frame.height) if frame else annotation_set.size
            images.append(replace(annotation_set, image=name, size=size))
        coco.write(out, images)
    else:
        corner = frame.corner if frame else (0, 0)
        grid = frame.file_grid if frame else None
        items = [item.in_file(grid) for item in annotation_sets[0].items]
        file_writer.write(out, file_format, items, corner, annotation_sets[0].report)
    left_out_by_writer = _count_left_out(annotation_sets) - left_out_before
    return item_count - left_out_by_writer


def _count_left_out(annotation_sets: list[AnnotationSet]) -> int:
    return sum(annotation_set.report.left_out for annotation_set in annotation_sets)


@contextmanager
def opened_slide(path: Path) -> Iterator[SlideReader]:
    """A reader of a file that is in no project."""
    with tempfile.TemporaryDirectory(dir=settings.HOME / "uploads") as scratch:
        with prefix_errors(path.name):
            [source] = find_sources([path])
            reader = open_source(source, Path(scratch) / "pyramid.tif")
        yield reader


def read_slide_frame(path: Path) -> SlideFrame:
    with opened_slide(path) as reader:
        return reader_frame(path, reader)


def start_conversion(
    *,
    project: Project,
    path: str,
    file_format: str,
    by: User | None,
    slide: str = "",
    image: str = "",
    kind: JobKind[ConversionArguments] = CONVERT_ANNOTATIONS,
) -> Job:
    """Convert an uploaded file. `slide` names one of the project's; without it, the file's own name may do so."""
    record_event(by, "converted annotations", project)
    arguments = ConversionArguments(path=path, format=file_format, slide=slide, image=image)
    return submit(kind, project=project, title="Convert annotations", arguments=arguments, by=by)


def run_convert_annotations(run: Run, arguments: ConversionArguments) -> dict[str, Any]:
    file = Path(arguments["path"])
    finder = SlideFinder(run.job.project, arguments["slide"])
    return convert_upload(run, arguments, finder.given or _needed_slide(file, finder.candidates_for(file)))


def convert_upload(
    run: Run, arguments: ConversionArguments, slide: Slide | None, edit: ItemEditor | None = None
) -> dict[str, Any]:
    file = Path(arguments["path"])
    frame = slide_frame(slide) if slide else None
    out = output_folder(run.job) / (containers.unpacked_name(file).stem + file_writer.SUFFIXES[arguments["format"]])
    result = convert(file, out, arguments["format"], frame=frame, image=arguments["image"], edit=edit)
    run.when_done(lambda: discard_uploads([str(file)]))
    result["summary"] = f"Converted {counted(result['shapes'], 'shape')}."  # a stored summary names no file
    return result | offer_download(run.job, "converted")


def _needed_slide(file: Path, slides: list[Slide]) -> Slide | None:
    """The one slide that the file is named after, if YOLO's fractions or a scanned area's corner need it."""
    needed = [slide for slide in slides if any(slide.bounds[:2]) or file.suffix.lower() == yolo.SUFFIX]
    return needed[0] if len(needed) == 1 else None
