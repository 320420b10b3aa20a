"""Synthetic slides with rods and rings, and short ways to search them."""

import uuid

import cv2
import shapely

from annotations.shapes.geometry import to_geojson
from tests.support.helpers import DARK, add_slide, class_id, picture, work

RODS = [(60, 60, 140, 76), (250, 150, 266, 230)]
RINGS = [(300, 60), (100, 200)]
JSON = "application/json"


def rods_and_rings(project, name, rods=RODS, **row):
    pixels = picture(384, 288, rods)
    for centre in RINGS:
        cv2.circle(pixels, centre, 13, DARK, 5)
    return add_slide(project, name, pixels, **{"mpp": 0.25} | row)


def is_on_rod(place):
    return any(shapely.box(*rod).dwithin(shapely.Point(place["x"], place["y"]), 3) for rod in RODS)


class Searcher:
    """Somebody who searches for the first rod of a slide."""

    def __init__(self, client, slide, name="tinea", kind="outline", geometry=None):
        self.client = client
        self.slide = slide
        geometry = to_geojson(geometry or shapely.box(*RODS[0]))
        self.example = {"class_id": class_id(slide.project, name), "kind": kind, "geometry": geometry}
        self.name = "0" * 32

    def ask(self, **fields):
        return self.client.post(f"/api/slides/{self.slide.pk}/similar/", self.example | fields, JSON)

    def search(self, count=4):
        """Waits for the slides to be prepared."""
        matches = self.ask(count=count).json()
        if matches["coverage"]["working"]:
            work()
            matches = self.ask(count=count).json()
        self.name = matches["search"]
        return matches["places"]

    def propose(self, slide, x, y):
        place = {"slide_id": slide.pk, "x": x, "y": y}
        return self.client.post(f"/api/slides/{self.slide.pk}/similar/proposal/", self.example | {"place": place}, JSON)

    def answer(self, place, verdict, answer_id=None):
        square = shapely.Point(place["x"], place["y"]).buffer(8, cap_style="square")
        body = {"verdict": verdict, "search": self.name, "class_id": self.example["class_id"], "kind": "outline"}
        body |= {"x": place["x"], "y": place["y"], "geometry": to_geojson(square)}
        url = f"/api/slides/{place['slide_id']}/similar/answers/{answer_id or uuid.uuid4()}/"
        return self.client.put(url, body, JSON)
