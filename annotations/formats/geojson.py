"""GeoJSON as QuPath reads and writes it: pixels from the corner of the scanned area."""

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from annotations.formats import qupath, rings
from annotations.formats.documents import class_name, colour_of, load_json, located, member, plane_number
from annotations.formats.items import Item, Sheet, Zero
from annotations.formats.limits import Limits
from annotations.shapes.geometry import to_geojson
from coverslip.errors import CoverslipError
from coverslip.storage.files import replacing

ALL_PLANES, SAID_TO_BE_ALL = "all", -1
# Not tiles and cells, whose rectangles are areas. Version 0.2 has the type in the id.
MAY_BE_BOXES = ("annotation", "detection", "PathAnnotationObject", "PathDetectionObject")


def parse(data: bytes, limits: Limits) -> list[Sheet]:
    limits.screen(data, shape=b'"geometry"', parting=b"{", vertices=_count_vertices)
    features = _Features(limits)
    document = load_json(data, lambda each: features.take(each) if each.get("type") == "Feature" else each)
    if isinstance(document, dict):
        document = [document] if {"geometry", "coordinates"} & document.keys() else document.get("features")
    if not isinstance(document, list | tuple):
        raise CoverslipError("it is neither GeoJSON (a Feature, a list of them or a FeatureCollection) nor COCO")
    features.sheet.items = features.flattened(document if isinstance(document, list) else [document])
    if stated := {item.plane for item in features.sheet.items} - {None}:
        # QuPath names every plane but the first.
        meant = {SAID_TO_BE_ALL: None, None: 0 if stated - {0, SAID_TO_BE_ALL} else None}
        features.sheet.items = [replace(each, plane=meant.get(each.plane, each.plane)) for each in features.sheet.items]
    return [features.sheet]


def _count_vertices(stretch: bytes) -> int:
    return stretch.translate(None, b" \t\r\n").count(b"],[") + 1


class _Features:
    """Turns each feature into a tuple of items, which JSON itself never yields."""

    def __init__(self, limits: Limits) -> None:
        self.sheet, self._limits = Sheet(zero=Zero.SCANNED_AREA), limits
        self._features = self._shapes = 0

    def flattened(self, features: list[Any]) -> list[Item]:
        return [item for each in features for item in (each if isinstance(each, tuple) else self.take(each))]

    def take(self, feature: Any) -> tuple[Item, ...]:
        self._features += 1
        with located(f"feature {self._features}"):
            if isinstance(feature, dict) and "coordinates" in feature:
                feature = {"geometry": feature}
            if not isinstance(feature, dict) or "geometry" not in feature:
                raise CoverslipError("it has no geometry")
            items = self._items(feature, properties := member(feature, "properties"))
        self._shapes += len(items)
        self._limits.check_shapes(self._shapes)
        children = properties.get("childObjects")
        return (*items, *self.flattened(children if isinstance(children, list) else []))

    def _items(self, feature: dict[str, Any], properties: dict[str, Any]) -> list[Item]:
        geometry, report = feature["geometry"], self.sheet.report
        if geometry is None or geometry == {}:
            if "childObjects" not in properties:  # the root of QuPath's hierarchy has none
                report.add("left out, for having no geometry")
            return []
        parts = list(_parts(geometry))
        if member(geometry, "plane").get("t"):
            report.add("left out, for belonging to a later time point")
            return []
        if not parts:
            report.add("left out, for having no geometry")
        if feature.get("nucleusGeometry"):
            report.add("read as the cell alone, without its nucleus")
        metadata, (name, colour) = member(properties, "metadata"), _class_of(properties)
        stated = member(geometry, "plane").get("z", metadata.get("plane"))
        plane = SAID_TO_BE_ALL if stated == ALL_PLANES else plane_number(stated)
        area = "box" if len(parts) == 1 and _is_box(feature, parts[0][1]) else "outline"
        own_id = feature.get("id") if len(parts) == 1 else ""
        own_id = own_id if isinstance(own_id, str) and len(own_id) == 36 else ""  # old ones name the object's type
        return [Item(kind or area, name, part, own_id, colour, plane=plane) for kind, part in parts]


def _is_box(feature: dict[str, Any], geometry: BaseGeometry) -> bool:
    """QuPath saves a rectangle as its four corners, unmarked, and by them alone knows it again."""
    properties = member(feature, "properties")
    if (stated := member(properties, "metadata").get("kind")) in ("box", "outline"):
        return bool(stated == "box")
    object_type = properties.get("objectType") or properties.get("object_type") or feature.get("id")
    return object_type in MAY_BE_BOXES and _is_upright_rectangle(geometry)


def _is_upright_rectangle(geometry: BaseGeometry) -> bool:
    if shapely.get_num_coordinates(geometry) != 5 or geometry.geom_type != "Polygon":
        return False
    return bool((np.diff(shapely.get_coordinates(geometry), axis=0) == 0).any(axis=1).all())


def _class_of(properties: dict[str, Any]) -> tuple[str, str]:
    """Its name and colour. Some people put the class in the object's name."""
    given = properties.get("classification")
    if not isinstance(given, dict):
        return class_name(given or properties.get("name")), ""
    names, parent = given.get("names"), given
    if not isinstance(names, list):  # before version 0.4, a derived class holds the one it is derived from
        names = []
        while parent:
            names.insert(0, parent.get("name"))
            parent = member(parent, "parentClass")
    name = ": ".join(filter(None, map(class_name, names))) or class_name(properties.get("name"))
    exact_name = class_name(member(properties, "metadata").get("class"))
    if exact_name and qupath.shown_name(exact_name) == qupath.shown_name(name):  # or somebody has changed the class
        name = exact_name
    return name, colour_of(given.get("color", given.get("colorRGB")))


def _parts(geometry: Any) -> Iterator[tuple[str, BaseGeometry]]:
    """Each with its kind, which for an area is left open."""
    match geometry:
        case {"type": "Polygon", "coordinates": list(outline)}:
            yield "", _polygon(outline)
        case {"type": "MultiPolygon", "coordinates": list(outlines)}:
            yield "", shapely.MultiPolygon([_polygon(each) for each in outlines])
        case {"type": "Point", "coordinates": list(place)}:
            yield from (("point", each) for each in rings.points(rings.vertices_of([place])))
        case {"type": "MultiPoint", "coordinates": list(places)}:
            yield from (("point", each) for each in rings.points(rings.vertices_of(places)))
        case {"type": "LineString", "coordinates": list(places)}:
            yield "line", rings.line(rings.vertices_of(places))
        case {"type": "MultiLineString", "coordinates": list(lines)}:
            yield from (("line", rings.line(rings.vertices_of(each))) for each in lines)
        case {"type": "GeometryCollection", "geometries": list(members)}:
            for each in members:
                yield from _parts(each)
        case _:
            raise CoverslipError("its geometry is not one of GeoJSON's")


def _polygon(outline: Any) -> shapely.Polygon:
    if not isinstance(outline, list):
        raise CoverslipError("its coordinates are not pairs of numbers")
    return rings.polygon(*map(rings.vertices_of, outline or [[]]))


def write(
    path: Path, items: Iterable[Item], *, object_type: str = "annotation", stacked: bool = False, **members: Any
) -> None:
    """Feature by feature, so that a whole slide's findings are never one string. `stacked`: there are planes."""
    drawn = (item for item in items if not item.geometry.is_empty)
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.write(json.dumps({"type": "FeatureCollection", **members})[:-1] + ', "features": [')
        for index, item in enumerate(drawn):
            file.write(("," if index else "") + "\n" + json.dumps(_feature(item, object_type, stacked)))
        file.write("\n]}\n")


def _feature(item: Item, object_type: str, stacked: bool) -> dict[str, Any]:
    item = replace(item, geometry=qupath.loadable(item.geometry))
    geometry = to_geojson(item.geometry)
    if item.plane is not None:
        geometry["plane"] = {"c": -1, "z": item.plane, "t": 0}
    properties: dict[str, Any] = {"objectType": object_type}
    if item.name:
        properties["classification"] = qupath.classification(item.name, item.colour)
    if item.remark:
        properties["name"] = item.remark
    if item.score is not None and math.isfinite(item.score):  # JSON has no NaN
        properties["measurements"] = {"score": round(float(item.score), 4)}
    if metadata := _metadata(item, stacked):
        properties["metadata"] = metadata
    identity = {"id": item.id} if item.id else {}
    return {"type": "Feature", **identity, "geometry": geometry, "properties": properties}


def _metadata(item: Item, stacked: bool) -> dict[str, str]:
    """What would be lost in QuPath: it has no word for a box or for all planes, and respells some classes."""
    metadata = {}
    if item.kind == "box":
        metadata["kind"] = "box"
    elif _is_upright_rectangle(item.geometry):
        metadata["kind"] = "outline"
    if item.plane == 0:  # QuPath drops the first plane's number
        metadata["plane"] = "0"
    elif item.plane is None and stacked:
        metadata["plane"] = ALL_PLANES
    if item.name and qupath.shown_name(item.name) != item.name:
        metadata["class"] = item.name
    return metadata
