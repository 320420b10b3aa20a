"""What the simulated annotator of benchmarks.gestures does, and how many gestures that takes.

She looks at the data set's mask to choose her clicks and keys. What she stores is what the tools give her.
"""

import socket
import uuid
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy
import shapely
from django.conf import settings
from django.test import Client
from shapely.geometry.base import BaseGeometry

from annotations.shapes.editing import save_shape
from annotations.shapes.geometry import from_geojson, to_geojson
from annotations.shapes.models import Origin, Revision
from benchmarks.annotator_run import annotator, draw, fungi_in, project
from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import rasterize, valid_polygons
from coverslip.slides.models import Slide
from training.assist.server import AssistantServer
from training.assist.service import LOOPBACK
from training.review.answers import answer_review_items
from training.review.handout import take_review_items
from training.review.models import Answer, ReviewItem
from training.review.spots import Spots

SMALLEST_PX = 20  # she overlooks smaller bits of fungus, with either tool
POLYGON_TOLERANCE_PX = 2
MOST_CLICKS = 4
GOOD_IOU = 0.7  # she stops correcting an outline
USABLE_IOU = 0.5  # below this she deletes it, and takes the polygon
GOOD_DICE = 0.8  # she accepts what the model proposes in a square
VIEW_SCALE = 0.46  # the queue's zoom
VIEW_PX = (1000, 700)  # on the screen
KEYS_TO_FALL_BACK = 3  # delete, take the polygon, take the click tool again


@dataclass
class Effort:
    """Her gestures so far, by kind."""

    clicks: int = 0
    vertices: int = 0
    keys: int = 0
    squares: int = 0
    """The squares or tiles that she has finished. They are no gestures."""
    areas: list[float] = field(default_factory=lambda: [0.0, 0.0])
    """Within those: twice the overlap of her outlines with the mask, and the sum of both."""

    @property
    def gestures(self) -> int:
        return self.clicks + self.vertices + self.keys

    def finish(self, slide: Slide, square: BaseGeometry) -> None:
        stored = outlined(slide) & square
        truth = shapely.union_all(fungi_in(slide, square))
        self.squares += 1
        self.areas[0] += 2 * (stored & truth).area
        self.areas[1] += stored.area + truth.area


def outlined(slide: Slide) -> BaseGeometry:
    revisions = Revision.objects.live().filter(slide=slide, kind="outline", shape_class__is_target=True)
    return union([from_geojson(geometry) for geometry in revisions.values_list("geometry", flat=True)])


def union(areas: list[Any]) -> BaseGeometry:
    return shapely.union_all([shapely.Polygon(), *areas])


def objects_in(slide: Slide, square: BaseGeometry) -> list[shapely.Polygon]:
    """The largest first."""
    visible = [outline for outline in fungi_in(slide, square) if outline.area >= SMALLEST_PX]
    return sorted(visible, key=lambda outline: -outline.area)


def iou(first: BaseGeometry, second: BaseGeometry) -> float:
    return (first & second).area / (first | second).area


def dice(first: BaseGeometry, second: BaseGeometry) -> float:
    total = first.area + second.area
    return 2 * (first & second).area / total if total else 1.0


def draw_polygon(slide: Slide, outline: shapely.Polygon, effort: Effort) -> None:
    """A click for each vertex, and a key that closes each ring."""
    polygon = outline.simplify(POLYGON_TOLERANCE_PX)
    for ring in shapely.get_rings(polygon):
        effort.vertices += len(ring.coords) - 1
        effort.keys += 1
    draw(slide, "outline", polygon)


def annotate_with_polygons(slide: Slide, square: BaseGeometry, effort: Effort) -> None:
    for outline in objects_in(slide, square):
        draw_polygon(slide, outline, effort)
    mark_as_annotated(slide, square, effort)


def mark_as_annotated(slide: Slide, square: BaseGeometry, effort: Effort) -> None:
    """One key marks the view, and another goes to the next."""
    draw(slide, "reviewed", square)
    effort.keys += 2
    effort.finish(slide, square)


def deepest_point(area: BaseGeometry) -> tuple[float, float]:
    x0, y0, x1, y1 = map(int, area.bounds)
    window = Window(x0 - 1, y0 - 1, x1 - x0 + 3, y1 - y0 + 3)
    mask = np.zeros((window.height, window.width), bool)
    part, inside = rasterize(area, window)
    mask[part] = inside
    if not mask.any():
        return area.representative_point().x, area.representative_point().y
    row, column = np.unravel_index(scipy.ndimage.distance_transform_edt(mask).argmax(), mask.shape)
    return window.x + int(column) + 0.5, window.y + int(row) + 0.5


class ToolUser:
    """She has the click tool and the queue. Her clicks go through the product's own endpoint and assistant."""

    def __init__(self, effort: Effort) -> None:
        self.effort = effort
        self.class_id = project.classes.get(name="tinea").pk
        server = AssistantServer(socket.create_server((LOOPBACK, 0)))
        settings.ASSISTANT_PORT = server.server_address[1]
        server.start()
        self.client = Client(SERVER_NAME="localhost")
        self.client.force_login(annotator)

    def annotate(self, slide: Slide, square: BaseGeometry) -> None:
        for outline in objects_in(slide, square):
            self._outline(slide, square, outline)
        mark_as_annotated(slide, square, self.effort)

    def answer_the_queue(self) -> bool:
        """She outlines what the model has worst, until its other proposals will do. False if no square is left."""
        items = take_review_items(project=project, by=annotator)
        if not items or items[0].kind != ReviewItem.Kind.PLACE:
            return False
        [item] = items
        square = from_geojson(item.geometry)
        waiting = objects_in(item.slide, square)
        truth = union(waiting)
        answer = Answer.DRAWN if waiting else Answer.REJECT
        while waiting:
            spot = Spots(project, annotator).of(item)
            proposals = [from_geojson(proposal["geometry"]) for proposal in spot.proposals]
            shown = union([outlined(item.slide), *proposals]) & square
            if dice(shown, truth) >= GOOD_DICE:
                answer = Answer.ACCEPT
                break
            worst = max(waiting, key=lambda outline: (outline - shown).area)
            waiting.remove(worst)
            self._outline(item.slide, square, worst)
        answer_review_items(project=project, spots=[item.pk], answer=answer, by=annotator)
        self.effort.keys += 1
        self.effort.finish(item.slide, square)
        return True

    def _outline(self, slide: Slide, square: BaseGeometry, wanted: shapely.Polygon) -> None:
        """A click into the object, and further ones into the largest error. Only errors in the square matter."""
        stored = outlined(slide)
        if (wanted & stored).area >= GOOD_IOU * wanted.area:
            return
        other_fungi = union(fungi_in(slide, square)) - wanted
        points = []
        error = wanted
        inside = True
        for _ in range(MOST_CLICKS):
            x, y = deepest_point(error)
            points.append({"x": x, "y": y, "inside": inside})
            self.effort.clicks += 1
            answer = self._click(slide, square, points)
            found = from_geojson(answer["geometry"]) if answer["geometry"] else shapely.Polygon()
            judged = (found & square) - other_fungi
            if iou(judged, wanted) >= GOOD_IOU:
                break
            missing = max(valid_polygons(wanted - judged), key=shapely.area, default=shapely.Polygon())
            surplus = max(valid_polygons(judged - wanted), key=shapely.area, default=shapely.Polygon())
            inside = missing.area >= surplus.area
            error = missing if inside else surplus
        if iou(judged, wanted) < USABLE_IOU:
            self.effort.keys += KEYS_TO_FALL_BACK
            draw_polygon(slide, wanted, self.effort)
            return
        save_shape(
            slide=slide,
            shape_id=uuid.uuid4(),
            base_version=0,
            by=annotator,
            kind="outline",
            geometry=to_geojson(found),
            class_id=self.class_id,
            origin=Origin.CLICKED,
            model_version=answer["model_version"],
        )

    def _click(self, slide: Slide, square: BaseGeometry, points: list[dict[str, Any]]) -> dict[str, Any]:
        centre = np.array(square.centroid.coords[0])
        reach = np.array(VIEW_PX) * VIEW_SCALE / 2
        view = {"bounds": [*(centre - reach).tolist(), *(centre + reach).tolist()], "scale": VIEW_SCALE}
        body = {"view": view, "class_id": self.class_id, "points": points}
        response = self.client.post(f"/api/slides/{slide.pk}/outline/", body, content_type="application/json")
        assert response.status_code == 200, response.content
        return response.json()
