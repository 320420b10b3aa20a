"""The XML of Aperio's ImageScope, in level-0 pixels: layers of regions."""

from dataclasses import replace
from xml.etree.ElementTree import Element

import shapely

from annotations.formats import rings
from annotations.formats.documents import iter_xml, parse_name, parse_number, parse_xy_attributes, prefix_errors
from annotations.formats.limits import Limits
from annotations.formats.records import NO_GEOMETRY, AnnotationItem, AnnotationSet, ShapeReport
from annotations.formats.repair import CROSSING
from annotations.shapes.geometry import valid_area
from coverslip.errors import CoverslipError

ROOT = "Annotations"
# Types of region.
RECTANGLE = "1"
ELLIPSE = "2"
COUNTER = "5"


def parse(data: bytes, limits: Limits) -> list[AnnotationSet]:
    limits.prescan_xml(data, shape_tag=b"<Region ", vertex_tag=b"<Vertex ")
    annotation_set = AnnotationSet()
    region_number = 0
    # The regions of the layer that is being read.
    positive: list[AnnotationItem] = []
    negative: list[AnnotationItem] = []
    for element in iter_xml(data, "end"):
        if element.tag == "Region":
            region_number += 1
            with prefix_errors(f"region {region_number}"):
                items = _parse_region(element, annotation_set.report)
            if element.get("NegativeROA") == "1":
                negative += items
            else:
                positive += items
            limits.check_shapes(len(annotation_set.items) + len(positive))
            element.clear()
        elif element.tag == "Annotation":
            if element.find(".//Coordinate") is not None:
                raise CoverslipError("it has ASAP's annotations, but no ASAP_Annotations around them")
            items = _subtract_negative_regions(positive, negative, annotation_set.report)
            annotation_set.items += _apply_layer_class(element, items)
            positive = []
            negative = []
            element.clear()
        elif element.tag == ROOT and element.get("MicronsPerPixel"):
            annotation_set.mpp = parse_number(element.get("MicronsPerPixel"))
    if positive or negative:
        raise CoverslipError("it has regions outside any layer, so ImageScope did not save it")
    return [annotation_set]


def _parse_region(region: Element, report: ShapeReport) -> list[AnnotationItem]:
    """The vertices decide the kind: a rectangle that has been drawn on is still called one."""
    _refuse_other_dialects(region)
    vertices = rings.parse_vertices([parse_xy_attributes(vertex) for vertex in region.iter("Vertex")])
    text = region.get("Text", "")
    region_type = region.get("Type")
    if not len(vertices):
        report.add(NO_GEOMETRY)
        return []
    if len(vertices) == 1 or region_type == COUNTER:
        return [AnnotationItem("point", text, point) for point in rings.points(vertices)]
    if len(vertices) > 2:
        polygon = rings.polygon(vertices)
        is_box = region_type == RECTANGLE and shapely.get_num_coordinates(polygon) == 5
        return [AnnotationItem("box" if is_box else "outline", text, polygon)]
    if region_type == ELLIPSE:
        return [AnnotationItem("outline", text, rings.ellipse(vertices))]
    if region_type == RECTANGLE:
        return [AnnotationItem("box", text, rings.box(vertices))]
    return [AnnotationItem("line", text, rings.line(vertices))]


def _refuse_other_dialects(region: Element) -> None:
    if "GeoShape" in region.attrib:
        raise CoverslipError(
            "it looks like ImageScope's XML, but a script wrote it, whose types of region mean something else. "
            "Export the annotations as GeoJSON from the program that they were drawn in"
        )
    first = region.find("Vertices/*")
    if first is not None and first.tag != "Vertex":
        raise CoverslipError(
            f"it looks like ImageScope's XML, but its vertices are written as <{first.tag[:30]}>, which is not read. "
            "Export the annotations as GeoJSON from the program that they were drawn in"
        )


def _subtract_negative_regions(
    positive: list[AnnotationItem], negative: list[AnnotationItem], report: ShapeReport
) -> list[AnnotationItem]:
    """A negative region is a hole in every area of its layer. A box with a hole was meant as an area."""
    if not negative:
        return positive
    holes = shapely.STRtree([valid_area(item.geometry) for item in negative])
    used_holes = set()
    items = []
    for item in positive:
        area = valid_area(item.geometry)
        hole_indices = holes.query(area, "intersects").tolist()
        if hole_indices:
            if not item.geometry.is_valid:
                report.add(CROSSING, area)
            rest = valid_area(area - shapely.union_all(holes.geometries[hole_indices]))
            item = replace(item, kind="outline", geometry=rest)
        used_holes.update(hole_indices)
        items.append(item)
    for index, item in enumerate(negative):
        if index in used_holes:
            report.add("cut out of the layer's other regions, being negative", item.geometry)
        else:
            report.add("left out, being negative with nothing to cut out of", item.geometry)
    return items


def _apply_layer_class(layer: Element, items: list[AnnotationItem]) -> list[AnnotationItem]:
    """The class is the layer's name or, as that is often empty, the region's text or else the layer's number."""
    layer_name = parse_name(layer.get("Name"))
    colour = _parse_windows_colour(layer.get("LineColor", ""))
    classified = []
    for item in items:
        name = layer_name or parse_name(item.name) or f"layer {layer.get('Id', '1')}"
        classified.append(replace(item, name=name, colour=colour))
    return classified


def _parse_windows_colour(text: str) -> str:
    """#rrggbb from a number with red in its lowest byte. Empty for anything else."""
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        return ""
    return "#" + int(text).to_bytes(4, "little")[:3].hex()
