"""The annotations of Hamamatsu's NDP.view: nanometres from the centre of the glass slide, with colours for classes."""

from xml.etree.ElementTree import Element

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from annotations.formats import rings
from annotations.formats.documents import iter_xml, parse_colour, parse_name, parse_number, prefix_errors
from annotations.formats.limits import Limits
from annotations.formats.records import AnnotationItem, AnnotationSet, CoordinateOrigin, SlideFrame
from annotations.formats.repair import Transform
from coverslip.errors import CoverslipError
from coverslip.imaging.backends.openslide_backend import read_properties
from coverslip.imaging.errors import UnreadableSlide

ROOT = "annotations"


def parse(data: bytes, limits: Limits) -> list[AnnotationSet]:
    limits.prescan_xml(data, shape_tag=b"<annotation ", vertex_tag=b"<point>")
    annotation_set = AnnotationSet(origin=CoordinateOrigin.GLASS_CENTRE)
    count = 0
    for element in iter_xml(data, "end"):
        if element.tag == "ndpviewstate":
            count += 1
            with prefix_errors(f"annotation {count}"):
                _add_view(element, annotation_set)
            limits.check_shapes(len(annotation_set.items))
            element.clear()
        elif element.tag == ROOT and len(element) > count:
            raise CoverslipError("it has elements that NDP.view does not write")
    return [annotation_set]


def _add_view(view: Element, annotation_set: AnnotationSet) -> None:
    """Add the annotation of a saved view. The x and y of the view itself are only where the screen was."""
    unit = view.findtext("coordformat", "nanometers").strip()
    if unit != "nanometers":
        raise CoverslipError(f"its unit is '{unit[:30]}', where NDP.view writes nanometers")
    annotation = view.find("annotation")
    shape = None if annotation is None else _parse_shape(annotation)
    if annotation is None or shape is None:
        annotation_set.report.add("left out, being a saved view or a note")
        return
    kind, geometry = shape
    colour = parse_colour(annotation.get("color"))
    title = parse_name(view.findtext("title"))
    annotation_set.report.add_unused({"title": title, "details": view.findtext("details", "").strip()})
    annotation_set.items.append(AnnotationItem(kind, name=colour, geometry=geometry, colour=colour, remark=title))


def _parse_shape(annotation: Element) -> tuple[str, BaseGeometry] | None:
    """The kind and geometry of an annotation, or None if it is no shape."""
    match annotation.get("type"):
        case "freehand":
            vertices = rings.parse_vertices([_parse_position(point) for point in annotation.iter("point")])
            if annotation.findtext("closed", "1").strip() == "0":
                return "line", rings.line(vertices)
            if annotation.findtext("specialtype", "").strip() == "rectangle":
                return "box", rings.polygon(vertices)
            return "outline", rings.polygon(vertices)
        case "circle":
            x, y = _parse_position(annotation)
            radius = parse_number(annotation.findtext("radius"))
            corners = rings.parse_vertices([(x - radius, y - radius), (x + radius, y + radius)])
            return "outline", rings.ellipse(corners)
        case "pin":
            vertices = rings.parse_vertices([_parse_position(annotation)])
            return "point", shapely.Point(vertices[0])
        case "linearmeasure" | "pointer":
            ends = rings.parse_vertices([_parse_position(annotation, "1"), _parse_position(annotation, "2")])
            return "line", rings.line(ends)
    return None


def _parse_position(element: Element, suffix: str = "") -> tuple[float, float]:
    return parse_number(element.findtext(f"x{suffix}")), parse_number(element.findtext(f"y{suffix}"))


def transform_to_level0(frame: SlideFrame | None) -> Transform:
    """From nanometres to pixels, by the scanner's own pixel size, whatever has been entered for the slide since."""
    if frame is None or frame.path is None:
        raise CoverslipError("NDPA counts in nanometres on the glass, so it needs its slide. Give it with --slide")
    try:
        properties = read_properties(frame.path)
        centre_nm = [float(properties[f"hamamatsu.{axis}OffsetFromSlideCentre"]) for axis in "XY"]
        pixel_nm = [1000 * float(properties[f"openslide.mpp-{axis}"]) for axis in "xy"]
    except (KeyError, UnreadableSlide) as error:
        raise CoverslipError(
            f"NDPA counts from the centre of the glass, and {frame.name} does not say where that is. "
            "It needs the Hamamatsu scan that it was drawn on"
        ) from error
    centre_level0 = np.array([frame.width, frame.height]) / 2
    return lambda xy_nm: (xy_nm - centre_nm) / pixel_nm + centre_level0
