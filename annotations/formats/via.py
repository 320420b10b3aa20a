"""The JSON of the VGG Image Annotator 1 and 2, as a project or an export: many images, with regions in pixels."""

from typing import Any

import numpy as np
from shapely.geometry.base import BaseGeometry

from annotations.formats import rings
from annotations.formats.documents import (
    FLAG_ATTRIBUTES,
    get_object,
    get_objects,
    load_json,
    parse_flag,
    parse_image_name,
    parse_name,
    prefix_errors,
)
from annotations.formats.limits import Limits
from annotations.formats.records import UNSET_VALUES, AnnotationItem, AnnotationSet
from coverslip.errors import CoverslipError

# People name their attributes as they like. These are preferred as the class, in this order.
CLASS_ATTRIBUTES = ("class", "label", "category", "type", "name")


def parse(data: bytes, limits: Limits) -> list[AnnotationSet]:
    limits.prescan(
        data, shape_marker=b'"shape_attributes"', separator=b"{", count_vertices=lambda text: text.count(b",") // 2
    )
    document = load_json(data)
    if isinstance(document, dict):
        document = document.get("_via_img_metadata", document)
    images = _entries(document, "images")
    class_attribute = _choose_class_attribute(images)
    return [_parse_image(image, class_attribute) for image in images]


def _entries(collection: Any, plural: str) -> list[dict[str, Any]]:
    """Images and, in VIA 1, regions are the values of an object."""
    return get_objects(list(collection.values()) if isinstance(collection, dict) else collection, plural)


def _choose_class_attribute(images: list[dict[str, Any]]) -> str:
    """The attribute with a usual name for classes, or else the first that has been filled in."""
    filled: dict[str, str] = {}
    for image in images:
        for region in _entries(image.get("regions"), "regions"):
            for name, value in get_object(region, "region_attributes").items():
                if _parse_class(value) and name not in FLAG_ATTRIBUTES:
                    filled.setdefault(name.casefold(), name)
    preferred = [filled[name] for name in CLASS_ATTRIBUTES if name in filled]
    return next(iter(preferred or filled.values()), "")


def _parse_class(value: Any) -> str:
    if isinstance(value, dict):  # of checkboxes
        value = ", ".join(name for name, ticked in value.items() if ticked not in UNSET_VALUES)
    return parse_name(value)


def _parse_image(image: dict[str, Any], class_attribute: str) -> AnnotationSet:
    name = parse_image_name(image.get("filename"))
    if not name:
        raise CoverslipError("one of its images has no filename")
    annotation_set = AnnotationSet(image=name, is_upright=True)
    annotation_set.report.add_unused(get_object(image, "file_attributes"))
    for number, region in enumerate(_entries(image.get("regions"), "regions"), 1):
        attributes = get_object(region, "region_attributes")
        with prefix_errors(f"region {number} of {name}"):
            kind, geometry = _parse_shape(get_object(region, "shape_attributes"))
        class_name = _parse_class(attributes.get(class_attribute))
        annotation_set.items.append(AnnotationItem(kind, class_name, geometry, flag=parse_flag(attributes)))
        annotation_set.report.add_unused(attributes, {class_attribute, *FLAG_ATTRIBUTES})
    return annotation_set


def _parse_shape(shape: dict[str, Any]) -> tuple[str, BaseGeometry]:
    match shape:
        case {"name": "polygon", "all_points_x": xs, "all_points_y": ys}:
            return "outline", rings.unbridge_holes(rings.parse_columns(xs, ys))
        case {"name": "polyline", "all_points_x": xs, "all_points_y": ys}:
            return "line", rings.line(rings.parse_columns(xs, ys))
        case {"name": "rect", "x": x, "y": y, "width": width, "height": height}:
            corner, size = rings.parse_vertices([[x, y], [width, height]])
            return "box", rings.box(np.array([corner, corner + size]))
        case {"name": "circle", "cx": x, "cy": y, "r": radius}:
            return "outline", rings.ellipse(rings.corners_around(x, y, radius, radius))
        case {"name": "ellipse", "cx": x, "cy": y, "rx": radius_x, "ry": radius_y}:
            upright = rings.ellipse(rings.corners_around(x, y, radius_x, radius_y))
            return "outline", rings.rotated(upright, shape.get("theta"), in_radians=True)
        case {"name": "point", "cx": x, "cy": y}:
            return "point", rings.points(rings.parse_vertices([[x, y]]))[0]
    raise CoverslipError("it is none of VIA's shapes, or lacks a coordinate")
