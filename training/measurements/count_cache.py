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
from typing import Any, NamedTuple
from uuid import UUID

from django.db import transaction
from django.db.models import Case, F, Q, QuerySet, When
from shapely.geometry.base import BaseGeometry

from annotations.shapes.geometry import from_stored
from annotations.shapes.models import DRAWN_BY, GEOMETRY_TEXT, LAST_CHANGED_BY, OBJECT_KINDS, Revision
from coverslip.projects.models import Project, ShapeClass
from coverslip.slides.models import Slide
from training.gallery.model_objects import SettledAreas
from training.gallery.models import GalleryIndexRow, GalleryObject
from training.measurements.models import SlideObjectCounts
from training.methods.data import Mark
from training.methods.sameness import once_each
from training.predictions.models import Finding, Prediction
from training.predictions.scheduling import active_presences

FORMAT = 2  # raise it when the cache comes to hold anything else, and all slides are counted again
SECONDS_PER_PROJECT = 1
SLIDE_IS_UNCHANGED = Q(object_counts__edits=F("edits"), object_counts__predicted=F("predicted"))
Targets = dict[int, bool]
"""For the id of each target class, whether it is provisional."""
Guess = tuple[int | None, float]
"""The class id that the model gives a drawn object, and its probability."""
UNGUESSED: Guess = (None, 0.0)


class _LiveShape(NamedTuple):
    geometry: BaseGeometry
    shape_id: UUID
    kind: str
    class_id: Any
    tied: Any
    sequence: int
    editor: int | None
    drawn_by: int | None
    plane: int | None


def refresh_object_counts(project: Project, slides: QuerySet[Slide], *, seconds: float = float("inf")) -> None:
    """Count those of the slides whose cached counts are missing or outdated, for about `seconds` at most."""
    deadline = time.monotonic() + seconds
    targets = dict(project.classes.filter(is_target=True).values_list("id", "provisional"))
    signature = _signature(targets)
    up_to_date = slides.filter(SLIDE_IS_UNCHANGED, object_counts__targets=signature)
    # In random order, so that several processes that catch up at once share the work.
    outdated = slides.exclude(pk__in=up_to_date).order_by("?")
    for slide_id, edits, predicted in outdated.values_list("pk", "edits", "predicted"):
        state = {"slide_id": slide_id, "edits": edits, "predicted": predicted, "targets": signature}
        if not SlideObjectCounts.objects.filter(**state).exists():
            _count_slide(SlideObjectCounts(**state), targets)
        if time.monotonic() > deadline:
            return


def refresh_outdated_counts() -> None:
    """Refresh some outdated counts. Workers call this every few seconds, so that pages seldom wait."""
    for project in Project.objects.ready().filter(pk__in=_outdated_project_ids()):
        open_slides = active_presences().values("slide")  # they would only change again
        refresh_object_counts(project, project.slides.exclude(pk__in=open_slides), seconds=SECONDS_PER_PROJECT)


def _signature(targets: Targets) -> str:
    return hashlib.sha256(repr([FORMAT, *sorted(targets.items())]).encode()).hexdigest()


def _outdated_project_ids() -> set[int]:
    """The projects that have a slide to count. Takes two queries, however many projects there are."""
    targets = defaultdict[int, Targets](dict)
    target_classes = ShapeClass.objects.filter(is_target=True)
    for project_id, class_id, provisional in target_classes.values_list("project", "id", "provisional"):
        targets[project_id][class_id] = provisional
    cached_signature = Case(When(SLIDE_IS_UNCHANGED, then="object_counts__targets"))
    signatures = Slide.objects.values_list("project", cached_signature).order_by().distinct()
    return {project_id for project_id, signature in signatures if signature != _signature(targets[project_id])}


def _count_slide(counts: SlideObjectCounts, targets: Targets) -> None:
    """Fill in and store `counts`. The slide's state was read first, so a change since then leaves them outdated."""
    slide_id = counts.slide_id
    shapes = _live_shapes(slide_id)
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
    counts.marked = Counter(json.dumps(mark.tied or mark.name) for mark in _distinct_marks(shapes, targets))
    counts.unsettled = _count_unsettled_findings(slide_id, shapes) if shapes else {}
    _store(counts, _index_rows(slide_id, shapes, guesses))


def _live_shapes(slide_id: int) -> list[_LiveShape]:
    live = Revision.objects.live().filter(slide=slide_id).order_by("id")
    columns = (GEOMETRY_TEXT, "shape", "kind", "shape_class", "tied", "sequence", LAST_CHANGED_BY, DRAWN_BY, "plane")
    rows = list(live.values_list(*columns))
    geometries = from_stored(row[0] for row in rows)
    return [_LiveShape(geometry, *row[1:]) for geometry, row in zip(geometries, rows, strict=True)]


def _index_rows(slide_id: int, shapes: Iterable[_LiveShape], guesses: dict[UUID, Guess]) -> list[GalleryIndexRow]:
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


def _settled_areas(shapes: Iterable[_LiveShape]) -> SettledAreas:
    return SettledAreas((shape.kind, shape.geometry) for shape in shapes)


def _drawn_over_ids(slide_id: int, found_objects: dict[int, Any], shapes: Sequence[_LiveShape]) -> list[int]:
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


def _count_unsettled_findings(slide_id: int, shapes: Sequence[_LiveShape]) -> dict[int, Counter[int]]:
    """By version number and class id, how many findings the slide's shapes leave open."""
    areas = _settled_areas(shapes)
    predictions = Prediction.objects.filter(slide=slide_id).exclude(score=None)
    by_version = {}
    for prediction_id, version_number in predictions.values_list("pk", "version__number"):
        findings = Finding.objects.filter(prediction=prediction_id, faint=False).order_by()
        rows = list(findings.values_list("shape_class", GEOMETRY_TEXT))
        is_settled = areas.cover(from_stored(text for _, text in rows))
        class_counts = Counter(class_id for class_id, _ in rows)
        settled_counts = Counter(class_id for class_id, _ in compress(rows, is_settled))
        by_version[version_number] = class_counts - settled_counts
    return by_version


def _distinct_marks(shapes: Iterable[_LiveShape], targets: dict[Any, bool]) -> list[Mark]:
    """One mark for each object, however many people have drawn it. The ids of classes stand in for their names."""
    marks = []
    for shape in shapes:
        # In a tie between a class and "no object", the shape itself may carry either.
        class_id = shape.class_id or next(filter(None, shape.tied or ()), None)
        if shape.kind in OBJECT_KINDS and class_id:
            mark = Mark(
                kind=shape.kind,
                name=class_id,
                geometry=shape.geometry,
                author=shape.editor,
                plane=shape.plane,
                tied=tuple(shape.tied or ()),
                drawn_by=shape.drawn_by,
            )
            marks.append(mark)
    provisional_ids = [class_id for class_id, provisional in targets.items() if provisional]
    return once_each(marks, targets, provisional_ids[0] if provisional_ids else "")
