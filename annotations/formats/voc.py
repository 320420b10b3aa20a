"""Pascal VOC: XML with the boxes of one image, as LabelImg saves it. Its relatives add turned boxes and polygons."""

from xml.etree.ElementTree import Element

import shapely

from annotations.formats import rings
from annotations.formats.documents import (
    FLAG_ATTRIBUTES,
    iter_xml,
    parse_flag,
    parse_image_name,
    parse_name,
    parse_number,
    parse_size,
    prefix_errors,
)
from annotations.formats.limits import Limits
from annotations.formats.records import AnnotationItem, AnnotationSet
from coverslip.errors import CoverslipError

ROOT = "annotation"
USED_TAGS = {"name", "id", "type", "bndbox", "robndbox", "polygon", "attributes", "rotation", *FLAG_ATTRIBUTES}


def parse(data: bytes, limits: Limits) -> list[AnnotationSet]:
    limits.prescan_xml(data, shape_tag=b"<object>", vertex_tag=b"<x")
    annotation_set = AnnotationSet()
    count = 0
    for element in iter_xml(data, "end"):
        if element.tag == "object":
            count += 1
            limits.check_shapes(count)
            with prefix_errors(f"object {count}"):
                _add_object(element, annotation_set)
            element.clear()
        elif element.tag == ROOT:
            annotation_set.image_hint = parse_image_name(element.findtext("filename"))
            annotation_set.size = parse_size(element.findtext("size/width"), element.findtext("size/height"))
    return [annotation_set]


def _add_object(element: Element, annotation_set: AnnotationSet) -> None:
    attributes = _parse_attributes(element)
    if attributes.get("deleted") == "1":
        annotation_set.report.add("left out, being marked as deleted")
        return
    kind, geometry = _parse_shape(element, attributes.get("rotation"))
    name = parse_name(element.findtext("name"))
    annotation_set.items.append(AnnotationItem(kind, name, geometry, flag=parse_flag(attributes)))
    annotation_set.report.add_unused(attributes, USED_TAGS)


def _parse_attributes(element: Element) -> dict[str, str]:
    """The object's own tags, and the attributes that CVAT adds."""
    attributes = {}
    for child in element:
        text = "".join(child.itertext()).strip()
        attributes[child.tag] = "" if text == "Unspecified" else text
    for attribute in element.iterfind("attributes/attribute"):
        attributes[attribute.findtext("name", "")] = attribute.findtext("value", "").strip()
    return attributes


def _parse_shape(element: Element, degrees: str | None) -> tuple[str, shapely.Polygon]:
    polygon = element.find("polygon")
    if polygon is not None:  # as <pt><x/><y/></pt>, or as <x1/><y1/><x2/>
        xs = [parse_number(tag.text) for tag in polygon.iter() if tag.tag.startswith("x")]
        ys = [parse_number(tag.text) for tag in polygon.iter() if tag.tag.startswith("y")]
        return "outline", rings.polygon(rings.parse_columns(xs, ys))
    if element.find("robndbox") is not None:
        x, y, width, height, radians = _parse_numbers(element, "robndbox", "cx", "cy", "w", "h", "angle")
        upright = rings.box(rings.corners_around(x, y, width / 2, height / 2))
        return "box", rings.rotated(upright, radians, in_radians=True)
    if element.find("bndbox") is None:
        raise CoverslipError("it has no bndbox")
    left, top, right, bottom = _parse_numbers(element, "bndbox", "xmin", "ymin", "xmax", "ymax")
    upright = rings.box(rings.parse_vertices([[left, top], [right, bottom]]))
    return "box", rings.rotated(upright, degrees, in_radians=False)


def _parse_numbers(element: Element, parent: str, *tags: str) -> list[float]:
    return [parse_number(element.findtext(f"{parent}/{tag}")) for tag in tags]
