"""The XML of Indica Labs' HALO, in level-0 pixels: layers of regions, as in ImageScope, with types that are words."""

from dataclasses import replace
from xml.etree.ElementTree import Element

import numpy as np

from annotations.formats import rings
from annotations.formats.documents import iter_xml, parse_name, parse_windows_colour, parse_xy_attributes, prefix_errors
from annotations.formats.limits import Limits
from annotations.formats.negative_regions import subtract_negative_regions
from annotations.formats.records import NO_GEOMETRY, AnnotationItem, AnnotationSet, CoordinateOrigin, ShapeReport
from coverslip.errors import CoverslipError

REGION_TYPES = ("Polygon", "Rectangle", "Ellipse", "Ruler", "Pin")
USED_ATTRIBUTES = {"Type", "HasEndcaps", "NegativeROA"}
TILE_PX = 256
# Of a path's length. Ends that are further apart belong to a line.
MAX_GAP_SHARE = 0.5


def parse(data: bytes, limits: Limits) -> list[AnnotationSet]:
    limits.prescan_xml(data, shape_tag=b"<Region ", vertex_tag=b"<V ")
    annotation_set = AnnotationSet(origin=CoordinateOrigin.SCANNED_TILE)
    report = annotation_set.report
    region_number = 0
    positive: list[AnnotationItem] = []
    negative: list[AnnotationItem] = []
    for element in iter_xml(data, "end"):
        if element.tag == "Region":
            region_number += 1
            regions = negative if element.get("NegativeROA") in ("1", "True", "true") else positive
            with prefix_errors(f"region {region_number}"):
                regions += _parse_region(element, report)
            limits.check_shapes(len(annotation_set.items) + len(positive))
            element.clear()
        elif element.tag == "Annotation":
            name = parse_name(element.get("Name"))
            colour = parse_windows_colour(element.get("LineColor", ""))
            for item in subtract_negative_regions(positive, negative, report):
                annotation_set.items.append(replace(item, name=name, colour=colour))
            positive = []
            negative = []
    if positive or negative:
        raise CoverslipError("it has regions outside any layer, so HALO did not save it")
    return [annotation_set]


def _parse_region(region: Element, report: ShapeReport) -> list[AnnotationItem]:
    vertices = rings.parse_vertices([parse_xy_attributes(vertex) for vertex in region.iterfind("Vertices/*")])
    report.add_unused(region.attrib, USED_ATTRIBUTES)
    report.add_unused({"Comments": region.findall("Comments/*")})
    if not len(vertices):
        report.add(NO_GEOMETRY)
        return []
    match region.get("Type", ""):
        case "Pin":
            return [AnnotationItem("point", "", point) for point in rings.points(vertices)]
        case "Rectangle" if len(vertices) == 2:
            return [AnnotationItem("box", "", rings.box(vertices))]
        case "Rectangle":
            return [AnnotationItem("box", "", rings.polygon(vertices))]
        case "Ellipse" if len(vertices) == 2:
            return [AnnotationItem("outline", "", rings.ellipse(vertices))]
        case "Ruler":
            return [AnnotationItem("line", "", rings.line(vertices))]
        case "Polygon":
            return [_parse_path(region, vertices, report)]
        case other:
            raise CoverslipError(f"HALO has no type '{other[:30]}' with {len(vertices)} vertices")


def _parse_path(region: Element, vertices: rings.Vertices, report: ShapeReport) -> AnnotationItem:
    """HALO calls the pen's open lines polygons too. A closed one ends where it began."""
    path = rings.line(vertices)
    gap = np.linalg.norm(vertices[-1] - vertices[0])
    if gap and (region.get("HasEndcaps") == "1" or gap > MAX_GAP_SHARE * path.length):
        return AnnotationItem("line", "", path)
    if gap:
        report.add("closed, although its ends did not meet", path)
    return AnnotationItem("outline", "", rings.polygon(vertices))
