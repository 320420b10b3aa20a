"""The cache of each slide's object counts and gallery index rows, kept until its shapes or predictions change.

A `SlideObjectCounts` row names the state of the slide that it counted, so no process can mistake an old one for
current. It is the same for everybody: whoever reads it must leave out what the user may not see.
"""

import hashlib
import json
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any
from uuid import UUID

import shapely
from django.db import transaction
from django.db.models import Case, Count, F, Q, QuerySet, When

from annotations.shapes.geometry import from_stored
from annotations.shapes.models import GEOMETRY_TEXT, OBJECT_KINDS
from coverslip.projects.models import Project, ShapeClass
from coverslip.slides.models import Slide
from training.gallery.model_objects import SettledAreas
from training.gallery.models import GalleryIndexRow, GalleryObject
from training.gallery.shape_tally import tally_shapes
from training.measurements.geometry.corrections import Corrections, CountingRule, distinct_marks
from training.measurements.models import SlideObjectCounts
from training.measurements.slide_objects import (
    LiveShape,
    as_marks,
    counted_findings,
    counting_rule,
    finding_batches,
    live_shapes,
    near,
)
from training.methods.data import Mark
from training.predictions.models import Prediction
from training.predictions.scheduling import active_presences

FORMAT = 5  # raise it when the cache comes to hold anything else, and all slides are counted again
SECONDS_PER_PROJECT = 1
SLIDE_IS_UNCHANGED = Q(object_counts__edits=F("edits"), object_counts__predicted=F("predicted"))
Guess = tuple[int | None, float]
"""The class id that the model gives a drawn object, and its probability."""
UNGUESSED: Guess = (None, 0.0)


def refresh_object_counts(project: Project, slides: QuerySet[Slide], *, seconds: float = float("inf")) -> None:
    """Count those of the slides whose cached counts are missing or outdated, for about `seconds` at most."""
    deadline = time.monotonic() + seconds
    classes = list(project.classes.all())
    rule = counting_rule(project, classes)
    signature = _signature(classes)
    up_to_date = slides.filter(SLIDE_IS_UNCHANGED, object_counts__targets=signature)
    # In random order, so that several processes that catch up at once share the work.
    outdated = slides.exclude(pk__in=up_to_date).order_by("?")
    for slide_id, edits, predicted in outdated.values_list("pk", "edits", "predicted"):
        state = {"slide_id": slide_id, "edits": edits, "predicted": predicted, "targets": signature}
        if not SlideObjectCounts.objects.filter(**state).exists():
            _count_slide(SlideObjectCounts(**state), rule)
        if time.monotonic() > deadline:
            return


def refresh_outdated_counts() -> None:
    """Refresh some outdated counts. Workers call this every few seconds, so that pages seldom wait."""
    for project in Project.objects.ready().filter(pk__in=_outdated_project_ids()):
        open_slides = active_presences().values("slide")  # they would only change again
        refresh_object_counts(project, project.slides.exclude(pk__in=open_slides), seconds=SECONDS_PER_PROJECT)


def _signature(classes: Iterable[ShapeClass]) -> str:
    """A hash of all that the counting rule takes from the classes. One that is not learnt changes no count."""
    roles = []
    for shape_class in classes:
        if shape_class.is_target or shape_class.is_learnt:
            roles.append((shape_class.pk, shape_class.is_target, shape_class.provisional))
    return hashlib.sha256(repr([FORMAT, sorted(roles)]).encode()).hexdigest()


def _outdated_project_ids() -> set[int]:
    """The projects that have a slide to count. Takes two queries, however many projects there are."""
    classes = defaultdict[int, list[ShapeClass]](list)
    for shape_class in ShapeClass.objects.all():
        classes[shape_class.project_id].append(shape_class)
    cached_signature = Case(When(SLIDE_IS_UNCHANGED, then="object_counts__targets"))
    signatures = Slide.objects.values_list("project", cached_signature).order_by().distinct()
    return {project_id for project_id, signature in signatures if signature != _signature(classes[project_id])}


def _count_slide(counts: SlideObjectCounts, rule: CountingRule) -> None:
    """Fill in and store `counts`. The slide's state was read first, so a change since then leaves them outdated."""
    slide_id = counts.slide_id
    shapes = live_shapes(slide_id)
    marks = as_marks(shapes)
    guesses = {}
    found_objects = {}
    # Sorted out here: asked for those without a shape, SQLite would read all that any slide has.
    columns = ("pk", "shape", "current", "shape_class", "sureness", "edits")
    for row in GalleryObject.objects.filter(slide=slide_id).values_list(*columns, named=True):
        if row.shape:
            guesses[row.shape] = (row.shape_class, row.sureness) if row.current else UNGUESSED
        elif row.current:
            found_objects[row.pk] = row
    unseen_by_model = [shape for shape in shapes if shape.shape_id not in guesses]
    counts.overtaken = _drawn_over_ids(slide_id, found_objects, unseen_by_model)
    open_ids = found_objects.keys() - counts.overtaken
    counts.loose = Counter(found_objects[object_id].shape_class for object_id in open_ids)
    counts.marked = Counter(json.dumps(mark.tied or mark.name) for mark in distinct_marks(marks, rule))
    counts.unsettled = _count_unsettled_findings(slide_id, marks, rule) if marks else {}
    counts.drawn = tally_shapes(slide_id)
    _store(counts, _index_rows(slide_id, shapes, guesses))


def _index_rows(slide_id: int, shapes: Iterable[LiveShape], guesses: dict[UUID, Guess]) -> list[GalleryIndexRow]:
    rows = []
    for shape in shapes:
        if shape.kind not in OBJECT_KINDS:
            continue
        guess, sureness = guesses.get(shape.shape_id, UNGUESSED)
        row = GalleryIndexRow(
            slide_id=slide_id,
            shape=shape.shape_id,
            label=shape.class_id,
            tied=bool(shape.tied),
            guess=guess,
            sureness=sureness,
        )
        rows.append(row)
    return rows


@transaction.atomic
def _store(counts: SlideObjectCounts, index_rows: list[GalleryIndexRow]) -> None:
    """Save both, unless the slide has been erased meanwhile, or a faster process has counted a later state of it."""
    locked_slide = Slide.objects.select_for_update(no_key=True).filter(pk=counts.slide_id).values_list("pk")
    if not locked_slide:
        return
    at_least_as_recent = SlideObjectCounts.objects.filter(
        slide=counts.slide_id, edits__gte=counts.edits, predicted__gte=counts.predicted, targets=counts.targets
    )
    if at_least_as_recent.exists():
        return
    counts.save()
    GalleryIndexRow.objects.filter(slide=counts.slide_id).delete()
    GalleryIndexRow.objects.bulk_create(index_rows, 500)


def _settled_areas(shapes: Iterable[LiveShape]) -> SettledAreas:
    return SettledAreas((shape.kind, shape.geometry) for shape in shapes)


def _drawn_over_ids(slide_id: int, found_objects: dict[int, Any], shapes: Sequence[LiveShape]) -> list[int]:
    """The ids of the found objects that somebody has settled in the viewer or the queue since they were found."""
    if not found_objects:
        return []
    found_at = min(row.edits for row in found_objects.values())
    drawn_since = [shape for shape in shapes if shape.sequence > found_at]
    if not drawn_since:
        return []
    current = GalleryObject.objects.filter(slide=slide_id, current=True)
    geometry_texts = {}
    for object_id, text in current.values_list("pk", GEOMETRY_TEXT):
        if object_id in found_objects and text:
            geometry_texts[object_id] = text
    is_settled = _settled_areas(drawn_since).cover(from_stored(geometry_texts.values()))
    return list(compress(geometry_texts, is_settled))


def _count_unsettled_findings(slide_id: int, marks: Sequence[Mark], rule: CountingRule) -> dict[int, Counter[int]]:
    """By version number and class id, how many findings the slide's shapes leave open."""
    corrections = Corrections(marks, rule)
    drawn_bounds = shapely.total_bounds([mark.geometry for mark in marks])
    predictions = Prediction.objects.filter(slide=slide_id).exclude(score=None).select_related("version")
    by_version = {}
    for prediction in predictions.only("version__number", "version__card"):
        findings = counted_findings(prediction.pk, without=prediction.version.region_ids)
        nearby = near(findings, tuple(drawn_bounds.tolist()))
        counts = _count_by_class(findings) - _count_by_class(nearby)
        for batch in corrections.unsettled(finding_batches(nearby)):
            counts.update(batch.class_ids.tolist())
        by_version[prediction.version.number] = counts
    return by_version


def _count_by_class(findings: QuerySet[Any]) -> Counter[int]:
    return Counter(dict(findings.values_list("shape_class").annotate(Count("pk"))))
