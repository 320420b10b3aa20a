"""What QuPath's GeoJSON reader demands of a file, from reading its source. QuPath itself is not run.

The rules are those of `PathIO`, `GsonTools`, `QuPathTypeAdapters`, `ROITypeAdapters` and `PathClass`. A file that
breaks one is refused whole, or loses something without a word.
"""

import json
import uuid
from typing import NamedTuple

import numpy as np
import shapely

GEOMETRY_TYPES = ("Point", "MultiPoint", "LineString", "MultiLineString", "Polygon", "MultiPolygon")


class Loaded(NamedTuple):
    object_type: str
    name: str | None
    colour: str | None
    geometry: shapely.Geometry


def load_as_qupath(path):
    """The objects that QuPath would make of the file. A broken rule is an AssertionError."""
    data = path.read_bytes()
    assert data.isascii(), "some versions decode in the system's code page"
    document = json.loads(data, parse_constant=_refuse_constant)
    assert document["type"] == "FeatureCollection"  # of its other members, only the features are looked at
    return [_load_feature(feature) for feature in document["features"]]


def _refuse_constant(word):
    raise AssertionError(f"{word} is read as text, where a number is needed")


def _load_feature(feature):
    if "id" in feature:
        assert str(uuid.UUID(feature["id"])) == feature["id"]
    properties = feature["properties"]
    assert None not in properties.values(), "a member is left out, never null"
    assert properties["objectType"] in ("annotation", "detection")
    assert isinstance(properties.get("name", ""), str)
    assert all(type(value) in (int, float) for value in properties.get("measurements", {}).values())
    assert all(isinstance(value, str) for value in properties.get("metadata", {}).values())
    name, colour = _load_class(properties["classification"]) if "classification" in properties else (None, None)
    return Loaded(properties["objectType"], name, colour, _load_geometry(feature["geometry"]))


def _load_class(classification):
    assert "color" in classification, "a class needs a colour"
    assert [type(part) for part in classification["color"]] == [int] * 3
    levels = [level.strip() for level in classification["name"].split(":")]
    assert all(levels), "no level of a class may be blank"
    assert not set("\r\n") & set("".join(levels)), "a class has one line"
    return ": ".join(levels), "#" + bytes(classification["color"]).hex()


def _load_geometry(document):
    assert document["type"] in GEOMETRY_TYPES, "a geometry needs coordinates of its own"
    plane = document.get("plane", {})
    assert plane.keys() <= {"c", "z", "t"}
    assert all(type(number) is int for number in plane.values())
    geometry = shapely.from_geojson(json.dumps(document))  # which also refuses a ring that is not closed
    assert not geometry.is_empty, "a geometry needs coordinates of its own"
    if document["type"].endswith("Polygon"):
        single = shapely.transform(geometry, lambda xy: xy.astype(np.float32).astype(float))
        assert single.is_valid, "an area must be valid in single precision"
    return geometry
