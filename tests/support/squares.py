"""Answering the queue's squares as a page does, and synthetic predictions of many cells."""

import uuid

import shapely

from annotations.shapes.editing import save_shape
from annotations.shapes.geometry import from_geojson, to_geojson
from annotations.shapes.models import Revision
from tests.support.helpers import class_id
from training.methods.inference.maps import StoredMap
from training.methods.inference.summary import Summary
from training.predictions.models import Finding
from training.review.answers import answer_review_items
from training.review.handout import present_spots, take_review_items
from training.review.selection import choose_review_items, replace_review_items


def spots_on(slide, by):
    items = [item for item in take_review_items(project=slide.project, by=by, count=99) if item.slide == slide]
    return present_spots(slide.project, by, sorted(items, key=lambda item: item.rank))


def look_again(spot, by):
    spot.item.refresh_from_db()
    return present_spots(spot.item.slide.project, by, [spot.item])[0]


def reply(spot, by, answer, **options):
    item = spot.item
    seen = {str(item.pk): spot.seen}
    answer_review_items(project=item.slide.project, spots=[item.pk], answer=answer, by=by, seen=seen, **options)


def stored(slide):
    """The name of the class, or else the kind, and the geometry of each shape."""
    live = Revision.objects.live().filter(slide=slide).order_by("id")
    return [(row.shape_class.name if row.shape_class else row.kind, from_geojson(row.geometry)) for row in live]


def record_tiles_read(monkeypatch):
    """A list that gets each window that is read from a stored map."""
    windows = []
    real = StoredMap.read
    monkeypatch.setattr(StoredMap, "read", lambda self, window: windows.append(window) or real(self, window))
    return windows


def click(slide, by, name, x, y):
    point = {"kind": "point", "geometry": to_geojson(shapely.Point(x, y)), "class_id": class_id(slide.project, name)}
    return save_shape(slide=slide, shape_id=uuid.uuid4(), base_version=0, by=by, **point)


def cell(x, y, name="lymphocyte", radius=0, **fields):
    geometry = shapely.box(x - radius, y - radius, x + radius, y + radius) if radius else shapely.Point(x, y)
    return name, geometry, {"score": 0.99, "sureness": 0.99} | fields


def crowd(width, height, step, **fields):
    """Sure cells on a grid, the first at half a step."""
    return [cell(x, y, **fields) for x in range(step // 2, width, step) for y in range(step // 2, height, step)]


def pretend_found(slide, cells):
    """Replace the findings of the slide's newest prediction, and choose its review items again."""
    prediction = slide.predictions.latest("id")
    prediction.findings.all().delete()
    class_ids = prediction.version.class_ids
    findings = []
    for name, geometry, fields in cells:
        box = dict(zip(("x0", "y0", "x1", "y1"), geometry.bounds, strict=True))
        place = {"shape_class_id": class_ids[name], "geometry": to_geojson(geometry), **box}
        findings.append(Finding(prediction=prediction, **place, **fields))
    Finding.objects.bulk_create(findings)
    replace_review_items(slide, choose_review_items(prediction, Summary(score=0.0)))
    return prediction
