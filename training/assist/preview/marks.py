"""People's shapes as the preview needs them: those of a tile, and the places where they have drawn last."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import shapely
from django.db.models import Max, QuerySet
from shapely.geometry.base import BaseGeometry

from annotations.shapes.geometry import from_stored
from annotations.shapes.models import GEOMETRY_TEXT, LAST_CHANGED_BY, Revision, ShapeKind
from coverslip.slides.models import Slide
from training.assist.preview.tiles import Tile
from training.assist.resources import Memory
from training.methods.arrays import Values
from training.methods.data import Mark

RECENT_OF_A_CLASS = 24
BYTES_PER_MARK = 600
BYTES_PER_VERTEX = 24
MEGABYTES = 150


@dataclass(frozen=True)
class SlideMarks:
    """A slide's shared shapes after so many `edits`, oldest first.

    A mark's name is the id of its class as text, and its `id` that of its revision.
    """

    edits: int
    by_shape: dict[object, Mark]
    bounds: Values
    nbytes: int


@dataclass(frozen=True)
class Place:
    """A point on a shape. `width` is that of an area, in level-0 pixels, and None for a point or a line."""

    slide_id: int
    plane: int | None
    class_id: int | None
    x: float
    y: float
    width: float | None


_slides = Memory[SlideMarks](MEGABYTES, lambda marks: min(marks.nbytes, MEGABYTES * 2**20))
_places = Memory[Place](2, lambda _: BYTES_PER_MARK)


def marks_in(tile: Tile) -> list[Mark]:
    """Those whose boxes meet the tile and that lie in its plane, oldest first."""
    slide_marks = _current_marks(tile.slide)
    x0, y0, x1, y1 = tile.window.bounds
    left, top, right, bottom = slide_marks.bounds.T
    indices = np.flatnonzero((left <= x1) & (right >= x0) & (top <= y1) & (bottom >= y0))
    every_mark = list(slide_marks.by_shape.values())
    marks = [every_mark[index] for index in indices]
    return [mark for mark in marks if tile.plane is None or mark.plane in (None, tile.plane)]


def _current_marks(slide: Slide) -> SlideMarks:
    """Only the edits since the last time are read."""
    key = (slide.pk, slide.sha256)
    before = _slides.get(key)
    if before and before.edits >= slide.edits:
        return before
    annotations = Revision.objects.with_unapproved().annotations().filter(slide=slide)
    changed = annotations.filter(sequence__gt=before.edits if before else 0)
    columns = ("shape", "deleted", "approved", "id", "kind", "shape_class", LAST_CHANGED_BY, "plane", "tied")
    rows = list(changed.order_by("sequence").values_list(GEOMETRY_TEXT, *columns))
    by_shape = dict(before.by_shape) if before else {}
    for geometry, row in zip(from_stored(row[0] for row in rows), rows, strict=True):
        _, shape_id, deleted, approved, pk, kind, class_id, editor, plane, tied = row
        by_shape.pop(shape_id, None)
        if approved and not deleted:
            tied_names = tuple(map(class_name, tied or ()))
            by_shape[shape_id] = Mark(kind, class_name(class_id), geometry, editor, str(pk), plane, tied_names)
    geometries = np.array([mark.geometry for mark in by_shape.values()], object)
    nbytes = BYTES_PER_MARK * (len(geometries) + 1) + BYTES_PER_VERTEX * shapely.get_num_coordinates(geometries).sum()
    return _slides.put(key, SlideMarks(slide.edits, by_shape, shapely.bounds(geometries), int(nbytes)))


def class_name(class_id: int | None) -> str | None:
    return None if class_id is None else str(class_id)


def recent_places(slides: QuerySet[Slide]) -> list[Place]:
    """The latest shapes of each class, and the latest on each slide. The classes take turns, newest first."""
    live = Revision.objects.live().filter(slide__in=slides)
    latest_on_slides = defaultdict[int | None, list[int]](list)
    for _, class_id, pk in live.values_list("slide", "shape_class").annotate(latest=Max("id")).order_by("-latest"):
        latest_on_slides[class_id].append(pk)
    queues = []
    for class_id, ids in latest_on_slides.items():
        latest = live.filter(shape_class=class_id).order_by("-id").values_list("id", flat=True)
        queues += [list(latest[:RECENT_OF_A_CLASS]), ids[:RECENT_OF_A_CLASS]]
    in_turns: list[int] = []
    for turn in zip_longest(*queues):
        in_turns += filter(None, turn)
    return _places_of(list(dict.fromkeys(in_turns)))


def _places_of(revision_ids: list[int]) -> list[Place]:
    """Revisions never change, so their geometries are read once."""
    places = {pk: _places.get(pk) for pk in revision_ids}
    new = Revision.objects.filter(pk__in=[pk for pk, place in places.items() if place is None])
    for pk, text, slide_id, plane, class_id, kind in new.values_list(
        "id", GEOMETRY_TEXT, "slide", "plane", "shape_class", "kind"
    ):
        geometry = shapely.from_geojson(text)
        point = geometry.representative_point()
        places[pk] = _places.put(pk, Place(slide_id, plane, class_id, point.x, point.y, _width(geometry, kind)))
    return [place for place in places.values() if place]


def _width(geometry: BaseGeometry, kind: str) -> float | None:
    """Of a long shape, its thickness. Of a round one, its radius."""
    if kind == ShapeKind.REVIEWED or not geometry.area:
        return None
    return 2 * geometry.area / geometry.length
