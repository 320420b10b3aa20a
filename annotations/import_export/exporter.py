"""A project's shapes as files: one for each annotated slide or, in COCO, one for all."""

import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import shapely

from annotations.formats import coco, file_writer, masks
from annotations.formats.items import IGNORE, REJECTED, REVIEWED, Item, Report, Sheet
from annotations.import_export.jobs import EXPORT_ANNOTATIONS, AnnotationExportArguments
from annotations.import_export.slide_matching import keys_of_image
from annotations.shapes.models import GEOMETRY_TEXT, Revision, ShapeKind
from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.jobs.batches import Batch
from coverslip.jobs.models import Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.jobs.transfer import offer_download, output_folder
from coverslip.projects.models import Project
from coverslip.slides.embargoes import notes_on_hidden, slides_open_to
from coverslip.slides.models import Slide
from coverslip.storage.files import OutputNames, sha256_of
from coverslip.wording import counted, listed

SUFFIXES = file_writer.SUFFIXES | {"mask": ".mask.png"}
FORMATS = tuple(SUFFIXES)
COCO_FILE = "annotations.coco.json"


def start_annotation_export(*, project: Project, file_format: str, by: User | None, out: Path | None = None) -> Job:
    record(by, "exported annotations", project, format=file_format)
    arguments = AnnotationExportArguments(format=file_format, out=str(out.absolute()) if out else None)
    return submit(EXPORT_ANNOTATIONS, project=project, title="Export annotations", arguments=arguments, by=by)


def run_export_annotations(run: Run, arguments: AnnotationExportArguments) -> dict[str, Any]:
    project, folder, file_format = run.job.project, output_folder(run.job), arguments["format"]
    classes = list(project.classes.values_list("name", flat=True))
    slides = list(slides_open_to(run.job.created_by, project).filter(pk__in=Revision.objects.live().values("slide")))
    batch, names, spared = Batch(run, len(slides)), OutputNames(), list[str]()
    batch.notes += notes_on_hidden(run.job.created_by, project)
    if file_format == "coco":
        with _sparing(folder / COCO_FILE, spared):
            coco.write(folder / COCO_FILE, _sheets(slides, run, batch.notes), classes)
    else:
        values = masks.legend(classes) if file_format == "mask" else {}
        if values:
            mapping = ",".join(f"{value}={name}" for name, value in values.items())
            (folder / "mask-values.txt").write_text(mapping + "\n", encoding="utf-8")
        stems = Counter(keys_of_image(name)[-1] for name in project.slides.values_list("name", flat=True))
        for slide in slides:
            # A stem that several slides have would not tell whose shapes these are, so the ending stays.
            name = slide.name + ".shapes" * (stems[keys_of_image(slide.name)[-1]] > 1)
            path = folder / f"{names.stem_for(name)}{SUFFIXES[file_format]}"
            with batch.item(slide.name, slide.pk), _sparing(path, spared):
                _write(slide, path, file_format, values, batch.notes)
    if spared:
        batch.notes.append(f"Files that were there already and held something else are kept as {listed(spared)}.")
    summary = f"Exported the shapes of {counted(len(slides) - len(batch.failed), 'slide')}."
    return batch.result(summary, **offer_download(run.job, "annotations"))


@contextmanager
def _sparing(path: Path, spared: list[str]) -> Iterator[None]:
    """A file of that name may be somebody's own work. The copy's ending keeps it out of imports."""
    digest = sha256_of(path) if path.is_file() else ""
    copy = path.with_name(f"{path.name}.before-{digest[:8]}")
    if digest:
        shutil.copy2(path, copy)
    yield
    if digest and digest == sha256_of(path):
        copy.unlink()
    elif digest:
        spared.append(copy.name)


def _sheets(slides: list[Slide], run: Run, notes: list[str]) -> Iterator[Sheet]:
    for index, slide in enumerate(slides):
        run.report(index / len(slides), slide.name)
        report = Report()
        yield Sheet(items_of(slide, report), slide.name, (slide.width, slide.height), report=report)
        notes += [f"{slide.name}: {sentence}" for sentence in report.sentences()]


def _write(slide: Slide, path: Path, file_format: str, values: dict[str, int], notes: list[str]) -> None:
    items = items_of(slide, report := Report())
    if file_format == "mask":
        masks.write(path, items, (slide.width, slide.height), values, report)
    else:
        x, y = slide.bounds[:2]
        file_writer.write(path, file_format, items, (x, y), report, slide.planes)
    notes += [f"{slide.name}: {sentence}" for sentence in report.sentences()]


def items_of(slide: Slide, report: Report) -> list[Item]:
    """Its shared shapes, in level-0 pixels. One whose class is tied is `ignore`, with a remark that says so."""
    classes = {pk: (name, colour) for pk, name, colour in slide.project.classes.values_list("pk", "name", "colour")}
    live = Revision.objects.live().filter(slide=slide).annotate(text=GEOMETRY_TEXT)
    rows = list(live.order_by("sequence").values_list("text", "shape", "kind", "shape_class", "plane", "tied"))
    items = []
    for geometry, (_, pk, kind, class_id, plane, tied) in zip(
        shapely.from_geojson([row[0] for row in rows]), rows, strict=True
    ):
        name, colour = classes.get(class_id, (REVIEWED if kind == ShapeKind.REVIEWED else REJECTED, ""))
        remark = ""
        if tied:
            name, colour = IGNORE, ""
            remark = "Disputed: " + " or ".join(classes.get(each, (REJECTED,))[0] for each in tied)
            report.add(f"exported as '{IGNORE}', as people are evenly split about the class", geometry)
        items.append(Item(kind, name, geometry, str(pk), colour, plane=plane, remark=remark))
    return items
