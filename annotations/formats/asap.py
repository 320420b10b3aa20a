"""ASAP's XML, in level-0 pixels. An annotation's group is its class.

ASAP passes over attributes that it does not know, so `Plane` and `Continues` keep what it has no word for.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element
from xml.sax.saxutils import quoteattr

import shapely
from shapely.geometry.base import BaseGeometry

from annotations.formats import rings
from annotations.formats.documents import class_name, colour_of, located, number, plane_number, xml_events
from annotations.formats.items import Item, Report, Sheet
from annotations.formats.limits import Limits
from coverslip.errors import CoverslipError
from coverslip.storage.files import replacing

ROOT = "ASAP_Annotations"
NO_GROUP = "None"
USUAL_COLOUR = "#f4fa58"
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def parse(data: bytes, limits: Limits) -> list[Sheet]:
    limits.screen_xml(data, shape=b"<Annotation ", vertex=b"<Coordinate ")
    sheet, colours, count = Sheet(), {}, 0
    for element in xml_events(data, "end"):
        if element.tag == "Group":
            colours[class_name(element.get("Name"))] = colour_of(element.get("Color"))
        elif element.tag == "Annotation":
            count += 1
            with located(f"annotation {count}"):
                _add(element, sheet)
            limits.check_shapes(len(sheet.items))
            element.clear()
    sheet.items = [replace(item, colour=colours.get(item.name, "")) for item in sheet.items]
    return [sheet]


def _add(annotation: Element, sheet: Sheet) -> None:
    coordinates = sorted(annotation.iter("Coordinate"), key=lambda each: number(each.get("Order", "0")))
    vertices = rings.vertices_of([(number(each.get("X")), number(each.get("Y"))) for each in coordinates])
    group, plane = class_name(annotation.get("PartOfGroup")), plane_number(annotation.get("Plane"))
    if not len(vertices):
        sheet.report.add("left out, for having no geometry")
    if annotation.get("Type") == "Dot" and len(vertices) > 1:
        sheet.report.add("read as several points, being a dot with several positions", rings.box(vertices))
    for kind, geometry in _shapes(annotation.get("Type", "Polygon"), vertices):
        item = Item(kind, "" if group == NO_GROUP else group, geometry, plane=plane)
        last = sheet.items[-1] if sheet.items and annotation.get("Continues") else None
        if last and last.kind == kind == "outline" and last.name == item.name:
            parts = shapely.get_parts([last.geometry, geometry]).tolist()
            sheet.items[-1] = replace(last, geometry=shapely.MultiPolygon(parts))
        else:
            sheet.items.append(item)


def _shapes(named: str, vertices: rings.Vertices) -> list[tuple[str, BaseGeometry]]:
    match named.strip().casefold(), len(vertices):
        case _, 0:
            return []
        case "dot" | "pointset", _:
            return [("point", each) for each in rings.points(vertices)]
        case "measurement", _:
            return [("line", rings.line(vertices))]
        case "rectangle", 2:
            return [("box", rings.box(vertices))]
        case "rectangle", 4 | 5:
            return [("box", rings.polygon(vertices))]
        case "polygon" | "spline" | "rectangle" | "none", _:  # ASAP too measures a spline through its control points
            return [("outline", rings.unbridged(vertices))]
    raise CoverslipError(f"ASAP has no type '{named[:30]}'")


def write(path: Path, items: Sequence[Item], report: Report) -> None:
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.write(f'<?xml version="1.0" encoding="UTF-8"?>\n<{ROOT}>\n\t<Annotations>\n')
        for index, item in enumerate(items):
            for part, (named, vertices) in enumerate(_annotations(item, report)):
                attributes = _attributes(
                    Name=f"Annotation {index}" + f".{part}" * bool(part) + f": {item.remark}" * bool(item.remark),
                    Type=named, PartOfGroup=item.name or NO_GROUP, Color=item.colour or USUAL_COLOUR,
                    Plane=item.plane, Continues="true" if part else None,
                )  # fmt: skip
                file.write(f"\t\t<Annotation {attributes}>\n\t\t\t<Coordinates>\n")
                for order, (x, y) in enumerate(vertices.tolist()):
                    file.write(f'\t\t\t\t<Coordinate Order="{order}" X="{x}" Y="{y}" />\n')
                file.write("\t\t\t</Coordinates>\n\t\t</Annotation>\n")
        file.write("\t</Annotations>\n\t<AnnotationGroups>\n")
        # ASAP discards a whole file that uses a group which is not declared here.
        for name, colour in {item.name: item.colour for item in items if item.name}.items():
            attributes = _attributes(Name=name, PartOfGroup=NO_GROUP, Color=colour or USUAL_COLOUR)
            file.write(f"\t\t<Group {attributes}>\n\t\t\t<Attributes />\n\t\t</Group>\n")
        file.write(f"\t</AnnotationGroups>\n</{ROOT}>\n")


def _annotations(item: Item, report: Report) -> Iterator[tuple[str, rings.Vertices]]:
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
        yield "Rectangle", vertices[:4] if len(vertices) == 5 else shapely.get_coordinates(item.geometry.envelope)[:4]
    else:
        yield from (("Polygon", rings.bridged(part)) for part in shapely.get_parts(item.geometry))


def _attributes(**values: object) -> str:
    given = {key: NOT_IN_XML.sub(" ", str(value)) for key, value in values.items() if value is not None}
    return " ".join(f"{key}={quoteattr(text)}" for key, text in given.items())
