"""The XML of "CVAT for images": many images, each with its shapes in pixels."""

from xml.etree.ElementTree import Element

import shapely.affinity
from shapely.geometry.base import BaseGeometry

from annotations.formats import rings, run_lengths
from annotations.formats.documents import (
    FLAG_ATTRIBUTES,
    iter_xml,
    parse_colour,
    parse_flag,
    parse_image_name,
    parse_name,
    parse_number,
    parse_size,
    prefix_errors,
)
from annotations.formats.groups import join_groups
from annotations.formats.limits import Limits
from annotations.formats.records import AnnotationItem, AnnotationSet
from coverslip.errors import CoverslipError

FIRST_TAGS = ("version", "meta", "image", "track")
USED_ATTRIBUTES = {"label", "source", "group_id", "rotation", "points", *FLAG_ATTRIBUTES}
USED_ATTRIBUTES |= {"xtl", "ytl", "xbr", "ybr", "cx", "cy", "rx", "ry", "rle", "left", "top", "width", "height"}


def parse(data: bytes, limits: Limits) -> list[AnnotationSet]:
    limits.prescan(data, shape_marker=b' label="', separator=b"<", count_vertices=_count_vertices)
    annotation_sets = []
    colours: dict[str, str] = {}
    for element in iter_xml(data, "end"):
        if element.tag == "label":
            colours[parse_name(element.findtext("name"))] = parse_colour(element.findtext("color"))
        elif element.tag == "track":
            raise CoverslipError('it is "CVAT for video", which names no images. Export it as "CVAT for images"')
        elif element.tag == "image":
            annotation_sets.append(_parse_image(element, colours, limits))
            element.clear()
    return annotation_sets


def _count_vertices(xml: bytes) -> int:
    """Semicolons separate the vertices, and also end each escaped character."""
    return xml.count(b";") - xml.count(b"&") + 1


def _parse_image(image: Element, colours: dict[str, str], limits: Limits) -> AnnotationSet:
    name = parse_image_name(image.get("name")) or f"image {image.get('id')}"
    annotation_set = AnnotationSet(image=name, size=parse_size(image.get("width"), image.get("height")))
    report = annotation_set.report
    grouped_items = []
    for number, element in enumerate(image, 1):
        with prefix_errors(f"shape {number} of {name}"):
            shapes = _parse_shapes(element, limits)
            label = parse_name(element.get("label"))
        if element.tag == "tag":
            report.unused.add(f"the image's tag {label}")
            continue
        if not shapes:
            report.add(f"left out, being of the kind '{element.tag[:30]}'")
            continue
        attributes = {child.get("name", ""): child.text for child in element.iterfind("attribute")}
        report.add_unused(attributes, FLAG_ATTRIBUTES)
        report.add_unused(element.attrib, USED_ATTRIBUTES)
        group = element.get("group_id", "").lstrip("0")
        for kind, geometry in shapes:
            item = AnnotationItem(kind, label, geometry, colour=colours.get(label, ""), flag=parse_flag(attributes))
            grouped_items.append((group, item))
    annotation_set.items = join_groups(grouped_items)
    return annotation_set


def _parse_shapes(element: Element, limits: Limits) -> list[tuple[str, BaseGeometry]]:
    """The kind and geometry of each shape in an element. Skeletons and cuboids have none."""
    degrees = element.get("rotation")
    match element.tag:
        case "box":
            left, top, right, bottom = _parse_numbers(element, "xtl", "ytl", "xbr", "ybr")
            upright = rings.box(rings.parse_vertices([[left, top], [right, bottom]]))
            return [("box", rings.rotated(upright, degrees, in_radians=False))]
        case "ellipse":
            upright = rings.ellipse(rings.corners_around(*_parse_numbers(element, "cx", "cy", "rx", "ry")))
            return [("outline", rings.rotated(upright, degrees, in_radians=False))]
        case "polygon":
            return [("outline", rings.unbridge_holes(_parse_points(element)))]
        case "polyline":
            return [("line", rings.line(_parse_points(element)))]
        case "points":
            return [("point", point) for point in rings.points(_parse_points(element))]
        case "mask":
            return [("outline", _parse_mask(element, limits))]
    return []


def _parse_numbers(element: Element, *names: str) -> list[float]:
    return [parse_number(element.get(name)) for name in names]


def _parse_points(element: Element) -> rings.Vertices:
    pairs = [pair.split(",") for pair in element.get("points", "").split(";")]
    if any(len(pair) != 2 for pair in pairs):
        raise CoverslipError("its coordinates are not pairs of numbers")
    return rings.parse_vertices(pairs)


def _parse_mask(element: Element, limits: Limits) -> BaseGeometry:
    size = parse_size(element.get("width"), element.get("height"))
    runs = [run.strip() for run in element.get("rle", "").split(",")]
    if size is None or not all(run.isdecimal() and len(run) < 19 for run in runs):
        raise CoverslipError("its mask has no runs or no size")
    [[left, top]] = rings.parse_vertices([_parse_numbers(element, "left", "top")])
    outline = run_lengths.decode_rows(list(map(int, runs)), *size, limits)
    return shapely.affinity.translate(outline, left, top)
