"""A project's shapes as files, one for each annotated slide."""

from pathlib import Path
from typing import Any

import shapely

from annotations.formats import geojson
from annotations.formats.items import BACKGROUND, IGNORE, REJECTED, REVIEWED, Item
from annotations.geometry import from_geojson
from annotations.models import Kind, Revision
from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.files import OutputNames
from coverslip.imaging.raster import write_mask
from coverslip.jobs.batches import Batch
from coverslip.jobs.models import Job, Queue
from coverslip.jobs.queue import job_kind, submit
from coverslip.jobs.running import Run
from coverslip.jobs.transfer import offer_download, output_folder
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from coverslip.wording import counted

FORMATS = ("geojson", "mask")
# Unknown is 0, so that a whole slide's mask stays sparse; classes count up from 1.
UNKNOWN_VALUE, BACKGROUND_VALUE = 0, 255


def start_annotation_export(*, project: Project, file_format: str, by: User | None, out: Path | None = None) -> Job:
    record(by, "exported annotations", project, format=file_format)
    arguments = {"format": file_format, "out": out and str(out.absolute())}
    return submit(export_job, project=project, title="Export annotations", arguments=arguments, by=by)


@job_kind("export-annotations", Queue.SHORT)
def export_job(run: Run) -> dict[str, Any]:
    project, folder = run.job.project, output_folder(run.job)
    values = {shape_class.name: value for value, shape_class in enumerate(project.classes.all(), 1)}
    annotated = project.slides.filter(pk__in=Revision.objects.live().values("slide"))
    slides = list(annotated.exclude(embargoes__user=by) if (by := run.job.created_by) else annotated)
    batch, names = Batch(run, len(slides)), OutputNames()
    if hidden := annotated.count() - len(slides):
        batch.notes.append(f"{counted(hidden, 'slide')} left out, which you are to judge blind.")
    as_masks = run.job.arguments["format"] == "mask"
    if as_masks:
        if len(values) >= BACKGROUND_VALUE:
            raise CoverslipError(f"A mask holds {BACKGROUND_VALUE - 1} classes at most. Export GeoJSON instead.")
        legend = {IGNORE: UNKNOWN_VALUE, **values, BACKGROUND: BACKGROUND_VALUE}
        mapping = ",".join(f"{value}={name}" for name, value in legend.items())
        (folder / "mask-values.txt").write_text(mapping + "\n", encoding="utf-8")
    for slide in slides:
        with batch.item(slide.name):
            items, stem = _items(slide), names.stem_for(slide.name)
            if not as_masks:
                x, y = slide.bounds[:2]
                geojson.write(folder / f"{stem}.geojson", (item.shifted(-x, -y) for item in items))
            elif left_out := _write_mask(folder / f"{stem}.mask.png", slide, items, values):
                batch.notes.append(f"{slide.name}: {counted(left_out, 'shape')} left out, as masks hold outlines only.")
    summary = f"Exported the shapes of {counted(len(slides) - len(batch.failed), 'slide')}."
    return batch.result(summary, **offer_download(run.job, "annotations"))


def _items(slide: Slide) -> list[Item]:
    items = []
    for revision in Revision.objects.live().filter(slide=slide).select_related("shape_class").order_by("sequence"):
        unclassed = REVIEWED if revision.kind == Kind.REVIEWED else REJECTED
        name, colour = (each.name, each.colour) if (each := revision.shape_class) else (unclassed, "")
        items.append(Item(revision.kind, name, from_geojson(revision.geometry), str(revision.shape_id), colour))
    return items


def _write_mask(path: Path, slide: Slide, items: list[Item], values: dict[str, int]) -> int:
    """A box is painted as unknown: its object is in there somewhere. Returns how many shapes are no outlines."""
    areas = [item for item in items if shapely.get_dimensions(item.geometry) == 2]
    areas.sort(key=lambda item: (item.kind != Kind.REVIEWED, -item.geometry.area))
    painted = [
        (item.geometry, UNKNOWN_VALUE if item.kind == Kind.BOX else values.get(item.name, BACKGROUND_VALUE))
        for item in areas
    ]
    write_mask(path, slide.width, slide.height, painted)
    return sum(item.kind not in (Kind.OUTLINE, Kind.REVIEWED) for item in items)
