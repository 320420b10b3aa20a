"""The jobs that preview and save an outlining."""

from collections.abc import Iterator
from typing import Any, cast

import numpy as np
from django.db.models import Count, Exists, OuterRef, QuerySet
from shapely.geometry.base import BaseGeometry

from annotations.formats.records import ShapeReport
from annotations.import_export.importer import fetch_import
from annotations.import_export.jobs import ImportIdArguments
from annotations.import_export.models import AnnotationImport
from annotations.shapes.editing import append_revisions, fit_to_slide, lock_slide
from annotations.shapes.geometry import from_geojson, from_stored, to_geojson
from annotations.shapes.models import GEOMETRY_TEXT, Origin, Revision, ShapeKind
from coverslip.audit.events import record_activity
from coverslip.jobs.runner import Run
from coverslip.slides.models import Slide
from coverslip.wording import counted
from training.assist.jobs import OutliningArguments
from training.assist.outline.bulk import (
    MARK_KINDS,
    OutliningPreview,
    PreviewedSlide,
    Sample,
    chosen_marks,
    imported_marks,
)
from training.assist.outline.marks import Mark, outline_marks, own_network
from training.assist.outline.sam import Sam
from training.assist.view import open_picture

SAMPLES = 12
SHAPES_IN_A_TRANSACTION = 50
NOT_FOUND = "left alone, as no object was found there"
CHANGED = "left alone, for having been changed since the preview"


def run_preview(run: Run, arguments: OutliningArguments) -> dict[str, Any]:
    batch = fetch_import(run, arguments)
    edits = dict(batch.project.slides.values_list("pk", "edits"))  # before the marks are counted
    marks = chosen_marks(batch.project, arguments, run.job.created_by)
    counts = marks.filter(slide__in=edits).values_list("slide").annotate(Count("id")).order_by("slide")
    views = [PreviewedSlide(slide_id=slide_id, edits=edits[slide_id], marks=count) for slide_id, count in counts]
    ids = list(marks.order_by("slide", "id").values_list("id", flat=True))
    sampled_ids = [int(part[len(part) // 2]) for part in np.array_split(ids, SAMPLES) if len(part)]
    samples = []
    with own_network() as network:
        for slide in batch.project.slides.filter(revisions__in=sampled_ids).distinct():
            for revision_id, area in _outlines(network, slide, marks, set(sampled_ids)):
                samples.append(_sample(Revision.objects.get(pk=revision_id), area))
                run.report(len(samples) / len(sampled_ids))
    batch.preview = OutliningPreview(views=views, failed=[], class_id=arguments["class_id"], samples=samples)
    with run.fenced():
        batch.save(update_fields=["preview"])
    return {"summary": f"Outlined {counted(len(samples), 'sample')}.", "import": batch.pk}


def _sample(revision: Revision, area: BaseGeometry | None) -> Sample:
    return Sample(
        slide_id=revision.slide_id,
        plane=revision.plane,
        class_id=cast(int, revision.shape_class_id),
        mark=revision.geometry,
        outline=None if area is None else to_geojson(area),
    )


def _outlines(
    network: Sam, slide: Slide, wanted: QuerySet[Revision], only_ids: set[int] | None = None
) -> Iterator[tuple[int, BaseGeometry | None]]:
    """The id of each wanted revision on the slide, with its outline. All the slide's marks are their neighbours."""
    wanted_ids = set(wanted.filter(slide=slide).values_list("id", flat=True))
    if only_ids is not None:
        wanted_ids &= only_ids
    on_slide = imported_marks(slide.project, None).filter(slide=slide).order_by("id")
    rows = list(on_slide.values_list("id", "plane", GEOMETRY_TEXT))
    geometries = from_stored(text for _, _, text in rows)
    marks = [Mark(geometry, plane) for (_, plane, _), geometry in zip(rows, geometries, strict=True)]
    positions = [position for position, row in enumerate(rows) if row[0] in wanted_ids]
    for position, area in outline_marks(network, open_picture(slide), marks, positions):
        yield rows[position][0], area


def run_outlining(run: Run, arguments: ImportIdArguments) -> dict[str, Any]:
    """An outline is no mark any more, so a second attempt goes on where the first has ended."""
    batch = fetch_import(run, arguments)
    preview = cast(OutliningPreview, batch.preview)
    marks = imported_marks(batch.project, preview["class_id"])
    total = sum(view["marks"] for view in preview["views"])
    written = Revision.objects.filter(batch=batch)
    done = written.count()
    notes = []
    with own_network() as network:
        for view in preview["views"]:
            slide = batch.project.slides.filter(pk=view["slide_id"]).first()
            if slide is None:  # erased since
                continue
            previewed = marks.filter(slide=slide, sequence__lte=view["edits"])
            unsaved = {}
            for revision_id, area in _outlines(network, slide, previewed):
                unsaved[revision_id] = area
                if len(unsaved) == SHAPES_IN_A_TRANSACTION:
                    _store(slide, unsaved, batch, run)
                    unsaved = {}
                done += 1
                run.report(min(1, done / total))
                run.run_urgent_jobs()
            _store(slide, unsaved, batch, run)
            report = _left_alone(previewed, _changed_since(view, batch, preview["class_id"]))
            notes += [f"{slide.reference}: {sentence}" for sentence in report.sentences()]
    count = written.count()
    summary = f"Outlined {count:,} of {counted(total, 'mark')}."
    return {"summary": summary, "outlined": count, "notes": notes, "import": batch.pk}


def _store(slide: Slide, areas: dict[int, BaseGeometry | None], batch: AnnotationImport, run: Run) -> None:
    """Add an outline after each of these revisions that is still current."""
    found = {revision_id: area for revision_id, area in areas.items() if area is not None}
    with run.fenced(exclusive=True):
        edits = lock_slide(slide)
        replaced = Revision.objects.filter(pk__in=found, current=True)
        outlines = [_outline_after(mark, found[mark.pk], slide) for mark in replaced.order_by("id")]
        for outline in outlines:
            outline.editor = run.job.created_by
            outline.batch = batch
        replaced.update(current=False)
        append_revisions(slide, outlines, edits)
        record_activity(run.job.created_by, "changed shapes", slide)


def _outline_after(mark: Revision, area: BaseGeometry, slide: Slide) -> Revision:
    return Revision(
        shape_id=mark.shape_id,
        version=mark.version + 1,
        kind=ShapeKind.OUTLINE,
        geometry=to_geojson(fit_to_slide(area, ShapeKind.OUTLINE, slide)),
        plane=mark.plane,
        shape_class_id=mark.shape_class_id,
        tied=mark.tied,
    )


def _changed_since(view: PreviewedSlide, batch: AnnotationImport, class_id: int | None) -> QuerySet[Revision]:
    """The revisions that were marks at the preview, and that something other than this outlining has replaced."""
    marks = Revision.objects.filter(slide=view["slide_id"], sequence__lte=view["edits"], kind__in=MARK_KINDS)
    marks = marks.filter(shape__origin=Origin.IMPORTED, deleted=False, current=False)
    if class_id is not None:
        marks = marks.filter(shape_class=class_id)
    following = Revision.objects.filter(shape=OuterRef("shape"), version=OuterRef("version") + 1)
    return marks.filter(Exists(following.filter(sequence__gt=view["edits"]).exclude(batch=batch)))


def _left_alone(not_found: QuerySet[Revision], changed: QuerySet[Revision]) -> ShapeReport:
    report = ShapeReport()
    for outcome, revisions in ((NOT_FOUND, not_found), (CHANGED, changed)):
        for geometry in revisions.order_by("id").values_list("geometry", flat=True):
            report.add(outcome, from_geojson(geometry))
    return report
