"""The JSON of LabelMe and of programs made after it, such as AnyLabeling: one image's shapes, in pixels."""

import base64
import io
from typing import Any

import numpy as np
import shapely.affinity
from PIL import Image
from shapely.geometry.base import BaseGeometry

from annotations.formats import rings, run_lengths
from annotations.formats.documents import (
    FLAG_ATTRIBUTES,
    count_json_pairs,
    get_object,
    get_objects,
    load_json,
    parse_flag,
    parse_image_name,
    parse_name,
    parse_size,
    prefix_errors,
)
from annotations.formats.groups import join_groups
from annotations.formats.limits import Limits
from annotations.formats.records import BACKGROUND, IGNORE, AnnotationItem, AnnotationSet
from coverslip.errors import CoverslipError

SPECIAL_LABELS = {"__ignore__": IGNORE, "_background_": BACKGROUND}
USED_KEYS = {"label", "points", "shape_type", "group_id", "flags", "mask", "direction", *FLAG_ATTRIBUTES}


def parse(data: bytes, limits: Limits) -> list[AnnotationSet]:
    limits.prescan(data, shape_marker=b'"label"', separator=b"{", count_vertices=count_json_pairs)
    document = load_json(data)
    if not isinstance(document, dict):
        raise CoverslipError("it has LabelMe's shapes, but not as LabelMe saves them: one file for each image")
    size = parse_size(document.get("imageWidth"), document.get("imageHeight"))
    annotation_set = AnnotationSet(size=size, image_hint=parse_image_name(document.get("imagePath")))
    annotation_set.report.add_unused(get_object(document, "flags"))
    grouped_items = []
    for number, shape in enumerate(get_objects(document.get("shapes"), "shapes"), 1):
        with prefix_errors(f"shape {number}"):
            label = parse_name(shape.get("label"))
            parts = _parse_shape(shape, limits)
        flags = get_object(shape, "flags")
        flag = parse_flag(shape) or parse_flag(flags)
        annotation_set.report.add_unused(shape, USED_KEYS)
        annotation_set.report.add_unused(flags, FLAG_ATTRIBUTES)
        group = "" if shape.get("group_id") is None else str(shape["group_id"])
        for kind, geometry in parts:
            grouped_items.append((group, AnnotationItem(kind, SPECIAL_LABELS.get(label, label), geometry, flag=flag)))
    annotation_set.items = join_groups(grouped_items)
    return [annotation_set]


def _parse_shape(shape: dict[str, Any], limits: Limits) -> list[tuple[str, BaseGeometry]]:
    vertices = rings.parse_vertices(shape.get("points"))
    shape_type = shape.get("shape_type") or "polygon"  # the first versions had no other
    match shape_type, len(vertices):
        case "polygon", _:
            return [("outline", rings.unbridge_holes(vertices))]
        case "rectangle", 2:
            return [("box", rings.box(vertices))]
        case "rectangle" | "rotation" | "oriented_rectangle", 4:
            return [("box", rings.polygon(vertices))]
        case "circle", 2:  # its centre, and a point on its edge
            x, y = vertices[0]
            radius = np.linalg.norm(vertices[1] - vertices[0])
            return [("outline", rings.ellipse(rings.corners_around(x, y, radius, radius)))]
        case "line" | "linestrip", _:
            return [("line", rings.line(vertices))]
        case "point" | "points", count if count:
            return [("point", point) for point in rings.points(vertices)]
        case "mask", 2:
            left, top = np.floor(vertices.min(axis=0))
            return [("outline", shapely.affinity.translate(_parse_mask(shape.get("mask"), limits), left, top))]
    raise CoverslipError(f"LabelMe has no type '{str(shape_type)[:30]}' with {len(vertices)} points")


def _parse_mask(encoded: Any, limits: Limits) -> BaseGeometry:
    """The outline of a PNG that covers the shape's box."""
    try:
        with Image.open(io.BytesIO(base64.b64decode(encoded)), formats=["PNG"]) as image:
            if image.width * image.height > limits.mask_pixels:
                raise CoverslipError(f"its mask has more pixels than the limit of {limits.mask_pixels:,}")
            inside = np.asarray(image if image.mode == "P" else image.convert("L")) > 0
    except (OSError, SyntaxError, TypeError, ValueError) as error:
        raise CoverslipError("its mask is damaged") from error
    height, width = inside.shape
    return run_lengths.decode_rows(run_lengths.encode_rows(inside), width, height, limits)
