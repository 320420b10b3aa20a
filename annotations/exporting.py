"""A project's shapes as files: one for each annotated slide or, in COCO, one for all."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import shapely
from django.db.models import TextField
from django.db.models.functions import Cast

from annotations.exchange.files import keys_of_image
from annotations.formats import coco, masks, writing
from annotations.formats.items import IGNORE, REJECTED, REVIEWED, Item, Report, Sheet
from annotations.models import Kind, Revision
from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.files import OutputNames
from coverslip.jobs.batches import Batch
from coverslip.jobs.models import Job, Queue
from coverslip.jobs.queue import job_kind, submit
from coverslip.jobs.running import Run
from coverslip.jobs.transfer import offer_download, output_folder
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from coverslip.wording import counted

FORMATS = (*writing.SUFFIXES, "mask")
COCO_FILE = "annotations.coco.json"


def start_annotation_export(*, project: Project, file_format: str, by: User | None, out: Path | None = None) -> Job:
    record(by, "exported annotations", project, format=file_format)
    arguments = {"format": file_format, "out": out and str(out.absolute())}
    return submit(export_job, project=project, title="Export annotations", arguments=arguments, by=by)


@job_kind("export-annotations", Queue.SHORT)
def export_job(run: Run) -> dict[str, Any]:
    project, folder, file_format = run.job.project, output_folder(run.job), run.job.arguments["format"]
    classes = list(project.classes.values_list("name", flat=True))
    allowed = project.slides.exclude(embargoes__user=by) if (by := run.job.created_by) else project.slides.all()
    slides = list(allowed.filter(pk__in=Revision.objects.live().values("slide")))
    batch, names = Batch(run, len(slides)), OutputNames()
    if hidden := project.slides.count() - allowed.count():  # with shapes or not, which she must not learn
        batch.notes.append(f"{counted(hidden, 'slide')} left out, which you are to judge blind.")
    if file_format == "coco":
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
            with batch.item(slide.name):
                _write(slide, folder / names.stem_for(name), file_format, values, batch.notes)
    summary = f"Exported the shapes of {counted(len(slides) - len(batch.failed), 'slide')}."
    return batch.result(summary, **offer_download(run.job, "annotations"))


def _sheets(slides: list[Slide], run: Run, notes: list[str]) -> Iterator[Sheet]:
    for index, slide in enumerate(slides):
        run.report(index / len(slides), slide.name)
        report = Report()
        yield Sheet(items_of(slide, report), slide.name, (slide.width, slide.height), report=report)
        notes += [f"{slide.name}: {sentence}" for sentence in report.sentences()]


def _write(slide: Slide, stem: Path, file_format: str, values: dict[str, int], notes: list[str]) -> None:
    items = items_of(slide, report := Report())
    if file_format == "mask":
        masks.write(Path(f"{stem}.mask.png"), items, (slide.width, slide.height), values, report)
    else:
        x, y = slide.bounds[:2]
        writing.write(Path(f"{stem}{writing.SUFFIXES[file_format]}"), file_format, items, (x, y), report, slide.planes)
    notes += [f"{slide.name}: {sentence}" for sentence in report.sentences()]


def items_of(slide: Slide, report: Report) -> list[Item]:
    """Its shared shapes, in level-0 pixels. One whose class is tied is `ignore`, with a remark that says so."""
    classes = {pk: (name, colour) for pk, name, colour in slide.project.classes.values_list("pk", "name", "colour")}
    live = Revision.objects.live().filter(slide=slide).annotate(text=Cast("geometry", TextField()))
    rows = list(live.order_by("sequence").values_list("text", "shape", "kind", "shape_class", "plane", "tied"))
    items = []
    for geometry, (_, pk, kind, class_id, plane, tied) in zip(
        shapely.from_geojson([row[0] for row in rows]), rows, strict=True
    ):
        name, colour = classes.get(class_id, (REVIEWED if kind == Kind.REVIEWED else REJECTED, ""))
        remark = ""
        if tied:
            name, colour = IGNORE, ""
            remark = "Disputed: " + " or ".join(classes.get(each, (REJECTED,))[0] for each in tied)
            report.add(f"exported as '{IGNORE}', as people are evenly split about the class", geometry)
        items.append(Item(kind, name, geometry, str(pk), colour, plane=plane, remark=remark))
    return items
