"""Exporting a project's shapes as files: one for each annotated slide or, in COCO, one for all."""

import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import shapely
from django.db.models import QuerySet

from annotations.formats import coco, file_writer, masks
from annotations.formats.records import IGNORE, REJECTED, REVIEWED, AnnotationItem, AnnotationSet, ShapeReport
from annotations.import_export.jobs import EXPORT_ANNOTATIONS, AnnotationExportArguments
from annotations.import_export.slide_matching import image_keys
from annotations.shapes.models import GEOMETRY_TEXT, MEASUREMENT_KINDS, Revision, RevisionQuerySet, ShapeKind
from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.jobs.batches import Batch
from coverslip.jobs.files import offer_download, output_folder
from coverslip.jobs.models import Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.projects.models import Project
from coverslip.slides.embargoes import hidden_slide_notes, slides_open_to
from coverslip.slides.models import Slide
from coverslip.storage.files import OutputNames, file_sha256, fitting_stem
from coverslip.wording import counted, listed

SUFFIXES = file_writer.SUFFIXES | {"mask": ".mask.png"}
FORMATS = tuple(SUFFIXES)
COCO_FILE = "annotations.coco.json"


def start_annotation_export(*, project: Project, file_format: str, by: User | None, out: Path | None = None) -> Job:
    record_event(by, "exported annotations", project, format=file_format)
    arguments = AnnotationExportArguments(format=file_format, out=str(out.absolute()) if out else None)
    return submit(EXPORT_ANNOTATIONS, project=project, title="Export annotations", arguments=arguments, by=by)


def run_export_annotations(run: Run, arguments: AnnotationExportArguments) -> dict[str, Any]:
    project = run.job.project
    folder = output_folder(run.job)
    file_format = arguments["format"]
    classes = list(project.classes.values_list("name", flat=True))
    open_slides = slides_open_to(run.job.created_by, project)
    slides = list(open_slides.filter(pk__in=_exported(file_format).values("slide")))
    progress = Batch(run, len(slides))
    progress.notes += hidden_slide_notes(run.job.created_by, project)
    progress.notes += _omission_notes(open_slides, file_format)
    backups: list[str] = []
    if file_format == "coco":
        with _back_up_existing(folder / COCO_FILE, backups):
            coco.write(folder / COCO_FILE, _coco_images(slides, run, progress.notes), classes)
    else:
        mask_values = {}
        if file_format == "mask":
            mask_values = masks.legend(classes)
            _write_mask_legend(folder, mask_values)
        for slide, stem in _file_stems(project, slides, SUFFIXES[file_format]).items():
            path = folder / f"{stem}{SUFFIXES[file_format]}"
            with progress.item(slide.name, slide.pk), _back_up_existing(path, backups):
                _write_slide(slide, path, file_format, mask_values, progress.notes)
    if backups:
        progress.notes.append(f"Files that were there already and held something else are kept as {listed(backups)}.")
    summary = f"Exported the shapes of {counted(len(slides) - len(progress.failed), 'slide')}."
    return progress.result(summary, **offer_download(run.job, "annotations"))


def _exported(file_format: str) -> RevisionQuerySet:
    """In other formats than GeoJSON, distances and measuring regions would pass for annotations."""
    if file_format == "geojson":
        return Revision.objects.with_measurements().filter(deleted=False)
    return Revision.objects.live()


def _omission_notes(slides: QuerySet[Slide], file_format: str) -> list[str]:
    notes = []
    measurements = Revision.objects.measurements().filter(slide__in=slides).count()
    if measurements and file_format != "geojson":
        notes.append(
            f"{counted(measurements, 'shape')} left out, as only GeoJSON holds distances and measuring regions."
        )
    unapproved = Revision.objects.unapproved().filter(slide__in=slides).count()
    if unapproved:
        notes.append(f"{counted(unapproved, 'shape')} of trainees left out, as nobody has approved them yet.")
    return notes


def _write_mask_legend(folder: Path, mask_values: dict[str, int]) -> None:
    mapping = ",".join(f"{value}={name}" for name, value in mask_values.items())
    (folder / "mask-values.txt").write_text(mapping + "\n", encoding="utf-8")


def _file_stems(project: Project, slides: list[Slide], suffix: str) -> dict[Slide, str]:
    """Where several of the project's slides have one stem, their files keep the slide's ending to tell them apart."""
    stem_counts = Counter(map(_stem_key, project.slides.values_list("name", flat=True)))
    output_names = OutputNames(suffix)
    stems = {}
    for slide in slides:
        is_ambiguous = stem_counts[_stem_key(slide.name)] > 1
        stems[slide] = output_names.stem_for(f"{slide.name}.shapes" if is_ambiguous else slide.name)
    return stems


def _stem_key(slide_name: str) -> str:
    return image_keys(slide_name)[-1]


@contextmanager
def _back_up_existing(path: Path, backups: list[str]) -> Iterator[None]:
    """Keep a copy of a file that the block changes, as it may be somebody's own work. Imports skip such copies."""
    if not path.is_file():
        yield
        return
    digest = file_sha256(path)
    ending = f".before-{digest[:8]}"
    copy = path.with_name(fitting_stem(path.name, ending) + ending)
    shutil.copy2(path, copy)
    yield
    if file_sha256(path) == digest:
        copy.unlink()
    else:
        backups.append(copy.name)


def _coco_images(slides: list[Slide], run: Run, notes: list[str]) -> Iterator[AnnotationSet]:
    for index, slide in enumerate(slides):
        run.report(index / len(slides), slide.name)
        report = ShapeReport()
        yield AnnotationSet(slide_items(slide, "coco", report), slide.name, (slide.width, slide.height), report=report)
        notes += _slide_notes(slide, report)


def _write_slide(slide: Slide, path: Path, file_format: str, mask_values: dict[str, int], notes: list[str]) -> None:
    report = ShapeReport()
    items = slide_items(slide, file_format, report)
    if file_format == "mask":
        masks.write(path, items, (slide.width, slide.height), mask_values, report)
    else:
        x, y = slide.bounds[:2]
        items = [item.in_file(slide.file_grid) for item in items]
        file_writer.write(path, file_format, items, (x, y), report, slide.planes)
    notes += _slide_notes(slide, report)


def _slide_notes(slide: Slide, report: ShapeReport) -> list[str]:
    return [f"{slide.name}: {sentence}" for sentence in report.sentences()]


def slide_items(slide: Slide, file_format: str, report: ShapeReport) -> list[AnnotationItem]:
    """The slide's shared shapes, in level-0 pixels. One whose class is tied is `ignore`, with a remark that says so."""
    names: dict[int | None, str] = {}
    colours: dict[int | None, str] = {}
    for class_id, name, colour in slide.project.classes.values_list("pk", "name", "colour"):
        names[class_id] = name
        colours[class_id] = colour
    live = _exported(file_format).filter(slide=slide).order_by("sequence")
    rows = list(live.values_list(GEOMETRY_TEXT, "shape", "kind", "shape_class", "plane", "tied", "version", "name"))
    geometries = shapely.from_geojson([row[0] for row in rows])
    items = []
    for geometry, row in zip(geometries, rows, strict=True):
        _, shape_id, kind, class_id, plane, tied, version, remark = row
        name = names.get(class_id, REVIEWED if kind == ShapeKind.REVIEWED else REJECTED)
        colour = colours.get(class_id, "")
        if kind in MEASUREMENT_KINDS:
            name = ""
        elif tied:
            name = IGNORE
            colour = ""
            remark = "Disputed: " + " or ".join(names.get(tied_id, REJECTED) for tied_id in tied)
            report.add(f"exported as '{IGNORE}', as people are evenly split about the class", geometry)
        item = AnnotationItem(kind, name, geometry, str(shape_id), colour, plane=plane, remark=remark, version=version)
        items.append(item)
    return items
