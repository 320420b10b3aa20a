"""What takes geometry to work out about a slide's objects, kept until its shapes or predictions change.

A census names the state of the slide that it was taken at, so no process can mistake an old one for current.
It is the same for everybody: whoever reads it must leave out what the person may not see.
"""

import hashlib
import json
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple
from uuid import UUID

from django.db import transaction
from django.db.models import Case, F, Q, QuerySet, When
from shapely.geometry.base import BaseGeometry

from annotations.shapes.geometry import from_stored
from annotations.shapes.models import DRAWN_BY, GEOMETRY_TEXT, LAST_CHANGED_BY, OBJECT_KINDS, Revision
from coverslip.projects.models import Project, ShapeClass
from coverslip.slides.models import Slide
from training.gallery.model_objects import Settled
from training.gallery.models import GalleryIndexRow, GalleryObject
from training.measurements.models import SlideObjectCounts
from training.methods.data import Mark
from training.methods.sameness import once_each
from training.predictions.models import Finding, Prediction
from training.predictions.scheduling import active_presences

FORMAT = 1  # raise it when a census comes to hold anything else, and all are taken again
TURN_SECONDS = 1
UNCHANGED = Q(object_counts__edits=F("edits"), object_counts__predicted=F("predicted"))
Targets = dict[int, bool]
"""Whether each target class is provisional."""


class Drawn(NamedTuple):
    geometry: BaseGeometry
    shape: UUID
    kind: str
    class_id: Any
    tied: Any
    sequence: int
    editor: int | None
    drawn_by: int | None
    plane: int | None


def refresh_object_counts(project: Project, slides: QuerySet[Slide], *, seconds: float = float("inf")) -> None:
    deadline = time.monotonic() + seconds
    targets = dict(project.classes.filter(is_target=True).values_list("id", "provisional"))
    signature = _signature(targets)
    current = slides.filter(UNCHANGED, object_counts__targets=signature)
    # In random order, so that several processes that catch up at once share the work.
    for pk, edits, predicted in slides.exclude(pk__in=current).order_by("?").values_list("pk", "edits", "predicted"):
        state = {"slide_id": pk, "edits": edits, "predicted": predicted, "targets": signature}
        if not SlideObjectCounts.objects.filter(**state).exists():
            _take(SlideObjectCounts(**state), targets)
        if time.monotonic() > deadline:
            return


def catch_up() -> None:
    """Workers call this every few seconds, so that pages seldom wait. Slides that are open would only change again."""
    for project in Project.objects.ready().filter(pk__in=_projects_behind()):
        refresh_object_counts(
            project, project.slides.exclude(pk__in=active_presences().values("slide")), seconds=TURN_SECONDS
        )


def _signature(targets: Targets) -> str:
    return hashlib.sha256(repr([FORMAT, *sorted(targets.items())]).encode()).hexdigest()


def _projects_behind() -> set[int]:
    """In two queries, however many projects there are."""
    targets = defaultdict[int, Targets](dict)
    for project, pk, provisional in ShapeClass.objects.filter(is_target=True).values_list(
        "project", "id", "provisional"
    ):
        targets[project][pk] = provisional
    taken = (
        Slide.objects.values_list("project", Case(When(UNCHANGED, then="object_counts__targets"))).order_by().distinct()
    )
    return {project for project, signature in taken if signature != _signature(targets[project])}


def _take(census: SlideObjectCounts, targets: Targets) -> None:
    """The slide's state was read before its objects are, so a change in between leaves the census outdated."""
    live = Revision.objects.live().filter(slide=census.slide_id).order_by("id")
    rows = list(
        live.values_list(
            GEOMETRY_TEXT, "shape", "kind", "shape_class", "tied", "sequence", LAST_CHANGED_BY, DRAWN_BY, "plane"
        )
    )
    shapes = [Drawn(place, *row[1:]) for place, row in zip(from_stored(row[0] for row in rows), rows, strict=True)]
    # Sorted out here: asked for those without a shape, SQLite would read all that any slide has.
    columns = ("pk", "shape", "current", "shape_class", "sureness", "edits")
    seen = list(GalleryObject.objects.filter(slide=census.slide_id).values_list(*columns, named=True))
    guesses = {row.shape: (row.shape_class, row.sureness) if row.current else (None, 0.0) for row in seen if row.shape}
    loose = {row.pk: row for row in seen if row.current and not row.shape}
    census.overtaken = _drawn_over(census.slide_id, loose, [each for each in shapes if each.shape not in guesses])
    census.loose = Counter(loose[pk].shape_class for pk in loose.keys() - census.overtaken)
    census.marked = Counter(json.dumps(mark.tied or mark.name) for mark in _once_each(shapes, targets))
    census.unsettled = _unsettled(census.slide_id, shapes) if shapes else {}
    exhibits = [
        GalleryIndexRow(slide_id=census.slide_id, shape=each.shape, label=each.class_id, tied=bool(each.tied))
        for each in shapes
        if each.kind in OBJECT_KINDS
    ]
    for each in exhibits:
        each.guess, each.sureness = guesses.get(each.shape, (None, 0.0))
    _store(census, exhibits)


@transaction.atomic
def _store(census: SlideObjectCounts, exhibits: list[GalleryIndexRow]) -> None:
    """Unless the slide has been erased meanwhile, or a faster process has counted a later state of it."""
    exists = bool(Slide.objects.select_for_update(no_key=True).filter(pk=census.slide_id).values_list("pk"))
    as_recent = {"edits__gte": census.edits, "predicted__gte": census.predicted, "targets": census.targets}
    if exists and not SlideObjectCounts.objects.filter(slide=census.slide_id, **as_recent).exists():
        census.save()
        GalleryIndexRow.objects.filter(slide=census.slide_id).delete()
        GalleryIndexRow.objects.bulk_create(exhibits, 500)


def _settled_by(shapes: Iterable[Drawn]) -> Settled:
    return Settled((each.kind, each.geometry) for each in shapes)


def _drawn_over(slide_id: int, loose: dict[int, Any], shapes: Sequence[Drawn]) -> list[int]:
    """Those that somebody has settled in the viewer or the queue since they were found."""
    found_at = min((row.edits for row in loose.values()), default=None)
    if found_at is None or not (since := [each for each in shapes if each.sequence > found_at]):
        return []
    found = GalleryObject.objects.filter(slide=slide_id, current=True).values_list("pk", GEOMETRY_TEXT)
    rows = [(pk, text) for pk, text in found if pk in loose and text]
    settled = _settled_by(since).which(from_stored(text for _, text in rows))
    return [pk for (pk, _), over in zip(rows, settled, strict=True) if over]


def _unsettled(slide_id: int, shapes: Sequence[Drawn]) -> dict[int, Counter[int]]:
    by_version, settled = {}, _settled_by(shapes)
    for pk, number in (
        Prediction.objects.filter(slide=slide_id).exclude(score=None).values_list("pk", "version__number")
    ):
        rows = list(
            Finding.objects.filter(prediction=pk, faint=False).order_by().values_list("shape_class", GEOMETRY_TEXT)
        )
        pairs = zip(rows, settled.which(from_stored(text for _, text in rows)), strict=True)
        by_version[number] = Counter(class_id for (class_id, _), over in pairs if not over)
    return by_version


def _once_each(shapes: Iterable[Drawn], targets: dict[Any, bool]) -> list[Mark]:
    """The ids of classes stand in for their names."""
    marks = [
        Mark(
            each.kind,
            each.class_id,
            each.geometry,
            each.editor,
            plane=each.plane,
            tied=tuple(each.tied or ()),
            drawn_by=each.drawn_by,
        )
        for each in shapes
        if each.kind in OBJECT_KINDS and each.class_id
    ]
    return once_each(marks, targets, next((pk for pk, provisional in targets.items() if provisional), ""))
