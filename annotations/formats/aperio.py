"""The XML of Aperio's ImageScope, in level-0 pixels: layers of regions."""

from dataclasses import replace
from xml.etree.ElementTree import Element

import shapely
from shapely.geometry.base import BaseGeometry

from annotations.formats import rings
from annotations.formats.documents import class_name, located, number, xml_events
from annotations.formats.items import Item, Report, Sheet
from annotations.formats.limits import Limits
from annotations.formats.repair import CROSSING
from annotations.shapes.geometry import joined
from coverslip.errors import CoverslipError

ROOT = "Annotations"
RECTANGLE, ELLIPSE, COUNTER = "1", "2", "5"


def parse(data: bytes, limits: Limits) -> list[Sheet]:
    limits.screen_xml(data, shape=b"<Region ", vertex=b"<Vertex ")
    sheet, count = Sheet(), 0
    drawn: list[Item] = []
    negative: list[BaseGeometry] = []
    for element in xml_events(data, "end"):
        if element.tag == "Region":
            count += 1
            with located(f"region {count}"):
                items = _items(element, sheet.report)
            if element.get("NegativeROA") == "1":
                negative += [item.geometry for item in items]
            else:
                drawn += items
            limits.check_shapes(len(sheet.items) + len(drawn))
            element.clear()
        elif element.tag == "Annotation":
            if element.find(".//Coordinate") is not None:
                raise CoverslipError("it has ASAP's annotations, but no ASAP_Annotations around them")
            sheet.items += _layer(element, _subtracted(drawn, negative, sheet.report))
            drawn, negative = [], []
            element.clear()
        elif element.tag == ROOT and element.get("MicronsPerPixel"):
            sheet.mpp = number(element.get("MicronsPerPixel"))
    if drawn or negative:
        raise CoverslipError("it has regions outside any layer, so ImageScope did not save it")
    return [sheet]


def _items(region: Element, report: Report) -> list[Item]:
    """The vertices decide: a rectangle that has been drawn on is still called one."""
    if "GeoShape" in region.attrib:
        raise CoverslipError(
            "it looks like ImageScope's XML, but a script wrote it, whose types of region mean something else. "
            "Export the annotations as GeoJSON from the program that they were drawn in"
        )
    if (first := region.find("Vertices/*")) is not None and first.tag != "Vertex":
        raise CoverslipError(
            f"it looks like ImageScope's XML, but its vertices are written as <{first.tag[:30]}>, which is not read. "
            "Export the annotations as GeoJSON from the program that they were drawn in"
        )
    vertices = rings.vertices_of([(number(each.get("X")), number(each.get("Y"))) for each in region.iter("Vertex")])
    text, named = region.get("Text", ""), region.get("Type")
    if not len(vertices):
        report.add("left out, for having no geometry")
        return []
    if len(vertices) == 1 or named == COUNTER:
        return [Item("point", text, each) for each in rings.points(vertices)]
    if len(vertices) > 2:
        area = rings.polygon(vertices)
        return [Item("box" if named == RECTANGLE and shapely.get_num_coordinates(area) == 5 else "outline", text, area)]
    if named == ELLIPSE:
        return [Item("outline", text, rings.ellipse(vertices))]
    return [Item("box", text, rings.box(vertices)) if named == RECTANGLE else Item("line", text, rings.line(vertices))]


def _subtracted(items: list[Item], negative: list[BaseGeometry], report: Report) -> list[Item]:
    """A negative region is a hole in every area of its layer. A box with a hole was meant as an area."""
    if not negative:
        return items
    holes, used, kept = shapely.STRtree([joined(each) for each in negative]), set(), []
    for item in items:
        area = joined(item.geometry)
        if met := holes.query(area, "intersects").tolist():
            if not item.geometry.is_valid:
                report.add(CROSSING, area)
            rest = joined(area - shapely.union_all(holes.geometries[met]))
            item = replace(item, kind="outline", geometry=rest)
        used.update(met)
        kept.append(item)
    for index, each in enumerate(negative):
        cut = "cut out of the layer's other regions, being negative"
        report.add(cut if index in used else "left out, being negative with nothing to cut out of", each)
    return kept


def _layer(layer: Element, items: list[Item]) -> list[Item]:
    """The class is the layer's name or, as that is often empty, the region's text or else the layer's number."""
    name, packed = class_name(layer.get("Name")), layer.get("LineColor", "")
    is_colour = packed.isascii() and packed.isdigit() and len(packed) < 10
    colour = "#" + int(packed).to_bytes(4, "little")[:3].hex() if is_colour else ""  # Windows puts red lowest
    return [
        replace(item, name=name or class_name(item.name) or f"layer {layer.get('Id', '1')}", colour=colour)
        for item in items
    ]
