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

from annotations.formats import feature_classes, qupath, rings
from annotations.formats.documents import (
    FLAG_ATTRIBUTES,
    count_json_pairs,
    get_object,
    load_json,
    parse_flag,
    parse_name,
    parse_plane,
    prefix_errors,
)
from annotations.formats.limits import Limits
from annotations.formats.records import (
    DISTANCE,
    FLAGS,
    LATER_TIME_POINT,
    MEASURING,
    NO_GEOMETRY,
    AnnotationItem,
    AnnotationSet,
    CoordinateOrigin,
)
from annotations.shapes.geometry import to_geojson
from coverslip.errors import CoverslipError
from coverslip.storage.files import atomic_write

ALL_PLANES = "all"
# Stands for `ALL_PLANES` while a file is read, when None still means that a feature names no plane.
ALL_PLANES_INDEX = -1
# Not tiles and cells, whose rectangles are areas. Version 0.2 has the type in the id.
BOX_OBJECT_TYPES = ("annotation", "detection", "PathAnnotationObject", "PathDetectionObject")
UUID_LENGTH = 36
# With those that only say how it is displayed.
USED_PROPERTIES = {"objectType", "object_type", "childObjects", "metadata", "color", "isLocked", *FLAG_ATTRIBUTES}
USED_METADATA = {"kind", "plane", "class", "flag", "version"}
MEASUREMENT_KIND_OF = {"line": DISTANCE, "outline": MEASURING}
MAX_BOX_COORDINATES = 9  # of a turned box whose four corners are cut off


def parse(data: bytes, limits: Limits) -> list[AnnotationSet]:
    limits.prescan(data, shape_marker=b'"geometry"', separator=b"{", count_vertices=count_json_pairs)
    annotation_set = AnnotationSet(origin=CoordinateOrigin.SCANNED_AREA)
    parser = _FeatureParser(annotation_set, limits)
    document = load_json(data, parser.object_hook)
    items = parser.parse_features(_top_level_features(document))
    annotation_set.items = _resolve_planes(items)
    return [annotation_set]


def _top_level_features(document: Any) -> list[Any]:
    if isinstance(document, dict):
        if "geometry" in document or "coordinates" in document:
            return [document]
        document = document.get("features")
    if isinstance(document, tuple):  # a single feature, already parsed
        return [document]
    if not isinstance(document, list):
        raise CoverslipError("it is not GeoJSON: a Feature, a list of them or a FeatureCollection")
    return document


def _resolve_planes(items: list[AnnotationItem]) -> list[AnnotationItem]:
    """QuPath names every plane but the first. So where a file names a later one, a shape without is on the first."""
    stated = {item.plane for item in items} - {None}
    if not stated:
        return items
    has_later_planes = bool(stated - {0, ALL_PLANES_INDEX})
    meanings = {ALL_PLANES_INDEX: None, None: 0 if has_later_planes else None}
    return [replace(item, plane=meanings.get(item.plane, item.plane)) for item in items]


class _FeatureParser:
    """Turns each feature into a tuple of items while the JSON is decoded. JSON itself never yields a tuple."""

    def __init__(self, annotation_set: AnnotationSet, limits: Limits) -> None:
        self._report = annotation_set.report
        self._limits = limits
        self._feature_count = 0
        self._shape_count = 0

    def object_hook(self, json_object: dict[str, Any]) -> Any:
        return self._parse_feature(json_object) if json_object.get("type") == "Feature" else json_object

    def parse_features(self, features: list[Any]) -> list[AnnotationItem]:
        items: list[AnnotationItem] = []
        for feature in features:
            is_parsed = isinstance(feature, tuple)
            items += feature if is_parsed else self._parse_feature(feature)
        return items

    def _parse_feature(self, feature: Any) -> tuple[AnnotationItem, ...]:
        """The items of a feature and of its children."""
        self._feature_count += 1
        with prefix_errors(f"feature {self._feature_count}"):
            if isinstance(feature, dict) and "coordinates" in feature:
                feature = {"geometry": feature}
            if not isinstance(feature, dict) or "geometry" not in feature:
                raise CoverslipError("it has no geometry")
            properties = get_object(feature, "properties")
            items = self._own_items(feature, properties)
        self._shape_count += len(items)
        self._limits.check_shapes(self._shape_count)
        children = properties.get("childObjects")
        if isinstance(children, list):
            items += self.parse_features(children)
        return tuple(items)

    def _own_items(self, feature: dict[str, Any], properties: dict[str, Any]) -> list[AnnotationItem]:
        geometry = feature["geometry"]
        if geometry is None or geometry == {}:
            if "childObjects" not in properties:  # the root of QuPath's hierarchy has none
                self._report.add(NO_GEOMETRY)
            return []
        parts = list(_parse_geometry(geometry))
        if get_object(geometry, "plane").get("t"):
            self._report.add(LATER_TIME_POINT)
            return []
        if not parts:
            self._report.add(NO_GEOMETRY)
        if feature.get("nucleusGeometry"):
            self._report.add("read as the cell alone, without its nucleus")
        name, colour, class_key = feature_classes.parse(properties)
        metadata = get_object(properties, "metadata")
        self._report.add_unused(properties, USED_PROPERTIES | {class_key})
        self._report.add_unused(metadata, USED_METADATA)
        flag = metadata["flag"] if metadata.get("flag") in FLAGS else parse_flag(properties)
        version = _parse_version(metadata)
        score = get_object(properties, "measurements").get("score")
        if not isinstance(score, float):
            score = None
        plane = _parse_feature_plane(geometry, properties)
        is_single = len(parts) == 1
        uuid = _parse_uuid(feature) if is_single else ""
        items = []
        for kind, part in parts:
            item = AnnotationItem(kind, name, part, uuid, colour, score, plane=plane, flag=flag, version=version)
            items.append(_with_exact_kind(item, feature, is_single))
        return items


def _with_exact_kind(item: AnnotationItem, feature: dict[str, Any], is_single: bool) -> AnnotationItem:
    """A line or an outline may be a measurement, and an outline a box."""
    properties = get_object(feature, "properties")
    stated_kind = get_object(properties, "metadata").get("kind")
    if stated_kind in (DISTANCE, MEASURING) and item.kind in MEASUREMENT_KIND_OF:
        kind = MEASUREMENT_KIND_OF[item.kind]
        return replace(item, kind=kind, name="", colour="", flag="", remark=parse_name(properties.get("name")))
    if item.kind == "outline" and is_single and _is_box(feature, item.geometry):
        return replace(item, kind="box")
    return replace(item, is_stated_outline=True) if stated_kind == "outline" else item


def _parse_feature_plane(geometry: dict[str, Any], properties: dict[str, Any]) -> int | None:
    in_metadata = get_object(properties, "metadata").get("plane")
    stated = get_object(geometry, "plane").get("z", in_metadata)
    return ALL_PLANES_INDEX if stated == ALL_PLANES else parse_plane(stated)


def _parse_uuid(feature: dict[str, Any]) -> str:
    """Empty if the id is no UUID. Old files have the object's type there."""
    feature_id = feature.get("id")
    return feature_id if isinstance(feature_id, str) and len(feature_id) == UUID_LENGTH else ""


def _parse_version(metadata: dict[str, Any]) -> int | None:
    text = str(metadata.get("version"))
    return int(text) if text.isdecimal() and len(text) < 10 else None


def _is_box(feature: dict[str, Any], geometry: BaseGeometry) -> bool:
    """QuPath saves a rectangle as its four corners, unmarked, and by them alone knows it again."""
    properties = get_object(feature, "properties")
    stated_kind = get_object(properties, "metadata").get("kind")
    if stated_kind == "outline":
        return False
    if stated_kind == "box":  # QuPath keeps the mark when a brush makes an outline of the box
        return bool(shapely.get_num_coordinates(geometry) <= MAX_BOX_COORDINATES)
    object_type = properties.get("objectType") or properties.get("object_type") or feature.get("id")
    return object_type in BOX_OBJECT_TYPES and is_upright_rectangle(geometry)


def is_upright_rectangle(geometry: BaseGeometry) -> bool:
    if shapely.get_num_coordinates(geometry) != 5 or geometry.geom_type != "Polygon":
        return False
    edges = np.diff(shapely.get_coordinates(geometry), axis=0)
    follows_an_axis = (edges == 0).any(axis=1)
    return bool(follows_an_axis.all())


def _parse_geometry(geometry: Any) -> Iterator[tuple[str, BaseGeometry]]:
    """The kind and geometry of each shape in it. Every area counts as an outline here."""
    match geometry:
        case {"type": "Polygon", "coordinates": list(polygon)}:
            yield "outline", _parse_polygon(polygon)
        case {"type": "MultiPolygon", "coordinates": list(polygons)}:
            yield "outline", shapely.MultiPolygon([_parse_polygon(polygon) for polygon in polygons])
        case {"type": "Point", "coordinates": list(position)}:
            for point in rings.points(rings.parse_vertices([position])):
                yield "point", point
        case {"type": "MultiPoint", "coordinates": list(positions)}:
            for point in rings.points(rings.parse_vertices(positions)):
                yield "point", point
        case {"type": "LineString", "coordinates": list(positions)}:
            yield "line", rings.line(rings.parse_vertices(positions))
        case {"type": "MultiLineString", "coordinates": list(lines)}:
            for line in lines:
                yield "line", rings.line(rings.parse_vertices(line))
        case {"type": "GeometryCollection", "geometries": list(members)}:
            for member in members:
                yield from _parse_geometry(member)
        case _:
            raise CoverslipError("its geometry is not one of GeoJSON's")


def _parse_polygon(coordinates: Any) -> shapely.Polygon:
    if not isinstance(coordinates, list):
        raise CoverslipError("its coordinates are not pairs of numbers")
    if not coordinates:
        return shapely.Polygon()
    return rings.polygon(*map(rings.parse_vertices, coordinates))


def write(
    path: Path,
    items: Iterable[AnnotationItem],
    *,
    object_type: str = "annotation",
    stacked: bool = False,
    **members: Any,
) -> None:
    """Write a FeatureCollection with any further `members`. `stacked` says that the slide has focal planes.

    It goes feature by feature, so that a whole slide's findings are never one string.
    """
    opening = json.dumps({"type": "FeatureCollection", **members}).removesuffix("}")
    with atomic_write(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.write(opening + ', "features": [')
        separator = "\n"
        for item in items:
            if not item.geometry.is_empty:
                file.write(separator + json.dumps(_to_feature(item, object_type, stacked)))
                separator = ",\n"
        file.write("\n]}\n")


def _to_feature(item: AnnotationItem, object_type: str, stacked: bool) -> dict[str, Any]:
    item = replace(item, geometry=qupath.loadable_geometry(item.geometry))
    geometry = to_geojson(item.geometry)
    if item.plane is not None:
        geometry["plane"] = {"c": -1, "z": item.plane, "t": 0}
    feature: dict[str, Any] = {"type": "Feature"}
    if item.id:
        feature["id"] = item.id
    feature["geometry"] = geometry
    feature["properties"] = _properties(item, object_type, stacked)
    return feature


def _properties(item: AnnotationItem, object_type: str, stacked: bool) -> dict[str, Any]:
    properties: dict[str, Any] = {"objectType": object_type}
    if item.name:
        properties["classification"] = qupath.classification(item.name, item.colour)
    if item.remark:
        properties["name"] = item.remark
    measurements = {} if item.score is None else {"score": round(float(item.score), 4)}
    measurements.update(item.measurements or {})
    finite = {name: value for name, value in measurements.items() if math.isfinite(value)}  # JSON has no NaN
    if finite:
        properties["measurements"] = finite
    metadata = _metadata(item, stacked)
    if metadata:
        properties["metadata"] = metadata
    return properties


def _metadata(item: AnnotationItem, stacked: bool) -> dict[str, str]:
    """What QuPath would lose: it has no word for a box, a measurement or all planes, and respells some classes."""
    metadata = {}
    if item.kind == "box" or item.is_measurement:
        metadata["kind"] = item.kind
    elif is_upright_rectangle(item.geometry):
        metadata["kind"] = "outline"
    if item.plane == 0:  # QuPath drops the first plane's number
        metadata["plane"] = "0"
    elif item.plane is None and stacked:
        metadata["plane"] = ALL_PLANES
    if item.name and qupath.display_name(item.name) != item.name:
        metadata["class"] = item.name
    if item.flag:
        metadata["flag"] = item.flag
    if item.version is not None:
        metadata["version"] = str(item.version)
    return metadata
