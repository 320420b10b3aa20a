"""The annotations of Hamamatsu's NDP.view: nanometres from the centre of the glass slide, with colours for classes."""

from collections.abc import Callable
from xml.etree.ElementTree import Element

import numpy as np
import openslide
import shapely
from shapely.geometry.base import BaseGeometry

from annotations.formats import rings
from annotations.formats.documents import class_name, colour_of, located, number, xml_events
from annotations.formats.items import Frame, Item, Sheet, Zero
from annotations.formats.limits import Limits
from coverslip.errors import CoverslipError

ROOT = "annotations"


def parse(data: bytes, limits: Limits) -> list[Sheet]:
    limits.screen_xml(data, shape=b"<annotation ", vertex=b"<point>")
    sheet, count = Sheet(zero=Zero.GLASS_CENTRE), 0
    for element in xml_events(data, "end"):
        if element.tag == "ndpviewstate":
            count += 1
            with located(f"annotation {count}"):
                _add(element, sheet)
            limits.check_shapes(len(sheet.items))
            element.clear()
        elif element.tag == ROOT and len(element) > count:
            raise CoverslipError("it is XML, but not that of ASAP, ImageScope or NDP.view")
    return [sheet]


def _add(view: Element, sheet: Sheet) -> None:
    """The x and y of the view itself are where the screen was."""
    if (unit := view.findtext("coordformat", "nanometers").strip()) != "nanometers":
        raise CoverslipError(f"its unit is '{unit[:30]}', where NDP.view writes nanometers")
    annotation = view.find("annotation")
    if annotation is None or (shape := _shape(annotation)) is None:
        sheet.report.add("left out, being a saved view or a note")
    else:
        colour = colour_of(annotation.get("color"))
        sheet.items.append(Item(shape[0], colour, shape[1], colour=colour, remark=class_name(view.findtext("title"))))


def _shape(annotation: Element) -> tuple[str, BaseGeometry] | None:
    def place(element: Element, suffix: str = "") -> tuple[float, float]:
        return number(element.findtext(f"x{suffix}")), number(element.findtext(f"y{suffix}"))

    match annotation.get("type"):
        case "freehand":
            vertices = rings.vertices_of([place(each) for each in annotation.iter("point")])
            if annotation.findtext("closed", "1").strip() == "0":
                return "line", rings.line(vertices)
            is_box = annotation.findtext("specialtype", "").strip() == "rectangle"
            return "box" if is_box else "outline", rings.polygon(vertices)
        case "circle":
            (x, y), radius = place(annotation), number(annotation.findtext("radius"))
            return "outline", rings.ellipse(rings.vertices_of([(x - radius, y - radius), (x + radius, y + radius)]))
        case "pin":
            return "point", shapely.Point(rings.vertices_of([place(annotation)])[0])
        case "linearmeasure" | "pointer":
            return "line", rings.line(rings.vertices_of([place(annotation, "1"), place(annotation, "2")]))
    return None


def to_pixels(frame: Frame | None) -> Callable[[rings.Vertices], rings.Vertices]:
    """By the scanner's own pixel size, whatever has been entered for the slide since."""
    if frame is None or frame.path is None:
        raise CoverslipError("NDPA counts in nanometres on the glass, so it needs its slide. Give it with --slide")
    try:
        with openslide.OpenSlide(frame.path) as slide:
            centre_nm = [float(slide.properties[f"hamamatsu.{axis}OffsetFromSlideCentre"]) for axis in "XY"]
            pixel_nm = [1000 * float(slide.properties[f"openslide.mpp-{axis}"]) for axis in "xy"]
    except (KeyError, openslide.OpenSlideError) as error:
        raise CoverslipError(
            f"NDPA counts from the centre of the glass, and {frame.name} does not say where that is. "
            "It needs the Hamamatsu scan that it was drawn on"
        ) from error
    return lambda xy_nm: (xy_nm - centre_nm) / pixel_nm + np.array([frame.width, frame.height]) / 2
