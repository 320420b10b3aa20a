"""The JSON of HistomicsUI and the Digital Slide Archive: pixels from the corner of the scanned area."""

from contextlib import suppress
from typing import Any

from PIL import ImageColor
from shapely.geometry.base import BaseGeometry

from annotations.formats import rings
from annotations.formats.documents import (
    count_json_pairs,
    get_object,
    get_objects,
    load_json,
    parse_colour,
    parse_name,
    prefix_errors,
)
from annotations.formats.limits import Limits
from annotations.formats.records import AnnotationItem, AnnotationSet, CoordinateOrigin
from coverslip.errors import CoverslipError

OVERLAY_TYPES = ("heatmap", "griddata", "image", "pixelmap")
DEFAULT_GROUP = "default"
# With those that only say how it is displayed.
USED_KEYS = {"type", "id", "group", "label", "lineColor", "lineWidth", "fillColor"}
USED_KEYS |= {"points", "closed", "holes", "center", "radius", "width", "height", "rotation", "normal"}


def parse(data: bytes, limits: Limits) -> list[AnnotationSet]:
    limits.prescan(data, shape_marker=b'"type"', separator=b"{", count_vertices=count_json_pairs)
    document = load_json(data)
    annotation_set = AnnotationSet(origin=CoordinateOrigin.SCANNED_AREA)
    count = 0
    for record in get_objects(document if isinstance(document, list) else [document], "annotations"):
        layer = get_object(record, "annotation") or record  # the server wraps it in a record of its own
        annotation_set.report.add_unused(layer, {"name", "elements", "display"})
        for element in get_objects(layer.get("elements"), "elements"):
            count += 1
            with prefix_errors(f"element {count}"):
                _add_element(element, parse_name(layer.get("name")), annotation_set)
    return [annotation_set]


def _add_element(element: dict[str, Any], layer_name: str, annotation_set: AnnotationSet) -> None:
    """The class is the element's group, else its label, else the name of its annotation."""
    report = annotation_set.report
    if element.get("type") in OVERLAY_TYPES:
        report.add(f"left out, being an overlay of the kind '{element['type']}'")
        return
    kind, geometry = _parse_shape(element)
    group = "" if element.get("group") == DEFAULT_GROUP else parse_name(element.get("group"))
    label = parse_name(get_object(element, "label").get("value"))
    name = group or label or layer_name
    report.add_unused(element, USED_KEYS)
    if label and label != name:
        report.unused.add("label")
    annotation_set.items.append(AnnotationItem(kind, name, geometry, colour=_parse_css_colour(element)))


def _parse_shape(element: dict[str, Any]) -> tuple[str, BaseGeometry]:
    match element:
        case {"type": "polyline", "points": points, "closed": True}:
            holes = element.get("holes") or []
            if not isinstance(holes, list):
                raise CoverslipError("its holes are not lists of points")
            return "outline", rings.polygon(*map(rings.parse_vertices, [points, *holes]))
        case {"type": "polyline" | "arrow", "points": points}:
            return "line", rings.line(rings.parse_vertices(points))
        case {"type": "point", "center": [x, y, *_]}:
            return "point", rings.points(rings.parse_vertices([[x, y]]))[0]
        case {"type": "circle", "center": [x, y, *_], "radius": radius}:
            return "outline", rings.ellipse(rings.corners_around(x, y, radius, radius))
        case {"type": "rectangle" | "rectanglegrid" | "ellipse", "center": [x, y, *_]}:
            [size] = rings.parse_vertices([[element.get("width"), element.get("height")]])
            corners = rings.corners_around(x, y, *(size / 2))
            is_ellipse = element["type"] == "ellipse"
            upright = rings.ellipse(corners) if is_ellipse else rings.box(corners)
            return "outline" if is_ellipse else "box", rings.rotated(upright, element.get("rotation"), in_radians=True)
    raise CoverslipError("it is none of HistomicsUI's shapes, or lacks a coordinate")


def _parse_css_colour(element: dict[str, Any]) -> str:
    with suppress(ValueError):
        return parse_colour(ImageColor.getrgb(str(element.get("lineColor")))[:3])
    return ""
