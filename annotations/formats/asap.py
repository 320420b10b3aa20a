"""ASAP's XML, in level-0 pixels. An annotation's group is its class.

ASAP passes over attributes that it does not know, so `Plane`, `Flag` and `Continues` keep what it has no word for.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TextIO
from xml.etree.ElementTree import Element
from xml.sax.saxutils import quoteattr

import shapely
from shapely.geometry.base import BaseGeometry

from annotations.formats import rings
from annotations.formats.documents import (
    iter_xml,
    parse_colour,
    parse_name,
    parse_number,
    parse_plane,
    parse_xy_attributes,
    prefix_errors,
)
from annotations.formats.limits import Limits
from annotations.formats.records import FLAGS, NO_GEOMETRY, AnnotationItem, AnnotationSet, ShapeReport
from coverslip.errors import CoverslipError
from coverslip.storage.files import atomic_write

ROOT = "ASAP_Annotations"
NO_GROUP = "None"
DEFAULT_COLOUR = "#f4fa58"
AUTOMATIC_NAME = re.compile(r"(Annotation)?[ _.\d]*")
USED_ATTRIBUTES = {"Name", "Type", "PartOfGroup", "Color", "Plane", "Flag", "Continues"}
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def parse(data: bytes, limits: Limits) -> list[AnnotationSet]:
    limits.prescan_xml(data, shape_tag=b"<Annotation ", vertex_tag=b"<Coordinate ")
    annotation_set = AnnotationSet()
    group_colours = {}
    count = 0
    for element in iter_xml(data, "end"):
        if element.tag == "Group":
            group_name = parse_name(element.get("Name"))
            group_colours[group_name] = parse_colour(element.get("Color"))
        elif element.tag == "Annotation":
            count += 1
            with prefix_errors(f"annotation {count}"):
                _add_annotation(element, annotation_set)
            limits.check_shapes(len(annotation_set.items))
            element.clear()
    annotation_set.items = [replace(item, colour=group_colours.get(item.name, "")) for item in annotation_set.items]
    return [annotation_set]


def _add_annotation(annotation: Element, annotation_set: AnnotationSet) -> None:
    coordinates = sorted(annotation.iter("Coordinate"), key=lambda element: parse_number(element.get("Order", "0")))
    vertices = rings.parse_vertices([parse_xy_attributes(element) for element in coordinates])
    group = parse_name(annotation.get("PartOfGroup"))
    name = "" if group == NO_GROUP else group
    plane = parse_plane(annotation.get("Plane"))
    if not len(vertices):
        annotation_set.report.add(NO_GEOMETRY)
        return
    if annotation.get("Type") == "Dot" and len(vertices) > 1:
        annotation_set.report.add("read as several points, being a dot with several positions", rings.box(vertices))
    if not AUTOMATIC_NAME.fullmatch(annotation.get("Name", "Annotation")) and annotation.get("Name") != group:
        annotation_set.report.add_unused({"Name": annotation.get("Name")})
    annotation_set.report.add_unused(annotation.attrib, USED_ATTRIBUTES)
    flag = annotation.get("Flag", "") if annotation.get("Flag") in FLAGS else ""
    items = annotation_set.items
    for kind, geometry in _parse_shapes(annotation.get("Type", "Polygon"), vertices):
        item = AnnotationItem(kind, name, geometry, plane=plane, flag=flag)
        if annotation.get("Continues") and items and _are_outlines_of_one_class(items[-1], item):
            parts = shapely.get_parts([items[-1].geometry, geometry]).tolist()
            items[-1] = replace(items[-1], geometry=shapely.MultiPolygon(parts))
        else:
            items.append(item)


def _are_outlines_of_one_class(first: AnnotationItem, second: AnnotationItem) -> bool:
    return first.kind == second.kind == "outline" and first.name == second.name


def _parse_shapes(asap_type: str, vertices: rings.Vertices) -> list[tuple[str, BaseGeometry]]:
    """The kind and geometry of each shape in an annotation."""
    match asap_type.strip().casefold():
        case "dot" | "pointset":
            return [("point", point) for point in rings.points(vertices)]
        case "measurement":
            return [("line", rings.line(vertices))]
        case "rectangle" if len(vertices) == 2:
            return [("box", rings.box(vertices))]
        case "rectangle" if len(vertices) in (4, 5):
            return [("box", rings.polygon(vertices))]
        case "polygon" | "spline" | "rectangle" | "none":  # ASAP too measures a spline through its control points
            return [("outline", rings.unbridge_holes(vertices))]
    raise CoverslipError(f"ASAP has no type '{asap_type[:30]}'")


def write(path: Path, items: Sequence[AnnotationItem], report: ShapeReport) -> None:
    with atomic_write(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.write(f'<?xml version="1.0" encoding="UTF-8"?>\n<{ROOT}>\n\t<Annotations>\n')
        for index, item in enumerate(items):
            _write_item(file, index, item, report)
        file.write("\t</Annotations>\n\t<AnnotationGroups>\n")
        # ASAP discards a whole file that uses a group which is not declared here.
        group_colours = {item.name: item.colour for item in items if item.name}
        for name, colour in group_colours.items():
            attributes = _format_attributes(Name=name, PartOfGroup=NO_GROUP, Color=colour or DEFAULT_COLOUR)
            file.write(f"\t\t<Group {attributes}>\n\t\t\t<Attributes />\n\t\t</Group>\n")
        file.write(f"\t</AnnotationGroups>\n</{ROOT}>\n")


def _write_item(file: TextIO, index: int, item: AnnotationItem, report: ShapeReport) -> None:
    for part, (asap_type, vertices) in enumerate(_to_annotations(item, report)):
        title = f"Annotation {index}.{part}" if part else f"Annotation {index}"
        if item.remark:
            title += f": {item.remark}"
        attributes = _format_attributes(
            Name=title,
            Type=asap_type,
            PartOfGroup=item.name or NO_GROUP,
            Color=item.colour or DEFAULT_COLOUR,
            Plane=item.plane,
            Flag=item.flag or None,
            Continues="true" if part else None,
        )
        file.write(f"\t\t<Annotation {attributes}>\n\t\t\t<Coordinates>\n")
        for order, (x, y) in enumerate(vertices.tolist()):
            file.write(f'\t\t\t\t<Coordinate Order="{order}" X="{x}" Y="{y}" />\n')
        file.write("\t\t\t</Coordinates>\n\t\t</Annotation>\n")


def _to_annotations(item: AnnotationItem, report: ShapeReport) -> Iterator[tuple[str, rings.Vertices]]:
    """ASAP's type and the vertices of each annotation that an item becomes."""
    vertices = shapely.get_coordinates(item.geometry)
    if item.plane is not None:
        report.add("on one focal plane, which ASAP neither shows nor saves again")
    if item.kind == "point":
        yield "Dot", vertices
    elif item.kind == "line" and len(vertices) == 2:
        yield "Measurement", vertices
    elif item.kind == "line":
        report.add("left out, as ASAP has no lines with bends", item.geometry)
    elif item.kind == "box":
        corners = vertices if len(vertices) == 5 else shapely.get_coordinates(item.geometry.envelope)
        yield "Rectangle", corners[:4]
    else:
        for polygon in shapely.get_parts(item.geometry):
            yield "Polygon", rings.bridge_holes(polygon)


def _format_attributes(**values: object) -> str:
    attributes = []
    for key, value in values.items():
        if value is not None:
            text = NOT_IN_XML.sub(" ", str(value))
            attributes.append(f"{key}={quoteattr(text)}")
    return " ".join(attributes)
