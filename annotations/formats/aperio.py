"""The XML of Aperio's ImageScope, in level-0 pixels: layers of regions."""

from dataclasses import replace
from xml.etree.ElementTree import Element

import shapely

from annotations.formats import rings
from annotations.formats.documents import (
    iter_xml,
    parse_name,
    parse_number,
    parse_windows_colour,
    parse_xy_attributes,
    prefix_errors,
)
from annotations.formats.limits import Limits
from annotations.formats.negative_regions import subtract_negative_regions
from annotations.formats.records import NO_GEOMETRY, AnnotationItem, AnnotationSet, CoordinateOrigin, ShapeReport
from coverslip.errors import CoverslipError

ROOT = "Annotations"
# Types of region.
RECTANGLE = "1"
ELLIPSE = "2"
COUNTER = "5"
DEFAULT_ATTRIBUTE = "Description"


def parse(data: bytes, limits: Limits) -> list[AnnotationSet]:
    limits.prescan_xml(data, shape_tag=b"<Region ", vertex_tag=b"<Vertex ")
    annotation_set = AnnotationSet(origin=CoordinateOrigin.IMAGESCOPE_VIEW)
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
            items = subtract_negative_regions(positive, negative, annotation_set.report)
            annotation_set.items += _apply_layer_class(element, items, annotation_set.report)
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
    text = region.get("Text", "").strip()
    text += _attribute_text(region, report, is_needed=not text)
    if region.get("Analyze") == "0" and len(vertices) > 2:
        report.unused.add("Analyze")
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


def _apply_layer_class(layer: Element, items: list[AnnotationItem], report: ShapeReport) -> list[AnnotationItem]:
    """The class is the layer's name, else the region's own text, else the layer's attribute or its number."""
    layer_name = parse_name(layer.get("Name"))
    fallback = _attribute_text(layer, report, is_needed=not layer_name) or f"layer {layer.get('Id', '1')}"
    colour = parse_windows_colour(layer.get("LineColor", ""))
    classified = []
    for item in items:
        if layer_name and item.name.strip() not in ("", layer_name):
            report.add_unused({"Text": item.name})
        name = layer_name or parse_name(item.name) or fallback
        classified.append(replace(item, name=name, colour=colour))
    return classified


def _attribute_text(element: Element, report: ShapeReport, *, is_needed: bool) -> str:
    """The text of a layer's or region's first attribute that has any, if it is needed as a class.

    People type the class as the value or over the name, which is "Description" at first.
    """
    text = ""
    for attribute in element.iterfind("Attributes/Attribute"):
        name = attribute.get("Name", "").strip()
        typed = attribute.get("Value", "").strip() or ("" if name == DEFAULT_ATTRIBUTE else name)
        if is_needed and not text:
            text = parse_name(typed)
        else:
            report.add_unused({name: typed})
    return text
