"""ImageJ's binary ROI: one selection, in pixels. A RoiSet.zip holds many."""

import re
import struct
from dataclasses import replace

import numpy as np
import shapely
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi
from shapely.geometry.base import BaseGeometry

from annotations.formats import rings
from annotations.formats.documents import parse_name
from annotations.formats.limits import Limits
from annotations.formats.records import LATER_TIME_POINT, AnnotationItem, AnnotationSet, ShapeReport
from annotations.shapes.geometry import valid_area
from coverslip.errors import CoverslipError

MAGIC = b"Iout"
HEADER_BYTES = 64
SECOND_HEADER_BYTES = 64
AUTOMATIC_NAME = re.compile(r"[-\d_]*")  # made of its position or number
AREA_TYPES = (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)
LINE_TYPES = (ROI_TYPE.LINE, ROI_TYPE.FREELINE, ROI_TYPE.POLYLINE, ROI_TYPE.ANGLE)


def parse(data: bytes, limits: Limits) -> list[AnnotationSet]:
    annotation_set = AnnotationSet()
    try:
        roi = ImagejRoi.frombytes(data)
        _check_complete(data)
        limits.check_vertices(max(roi.n_coordinates if roi.roitype in AREA_TYPES else 0, roi.shape_roi_size // 4))
        annotation_set.items = _parse_roi(roi, annotation_set.report)
    except NotImplementedError as error:
        raise CoverslipError("it is made of curves. In ImageJ, apply Edit > Selection > Interpolate first") from error
    except (ValueError, TypeError, IndexError, RuntimeError, struct.error) as error:
        raise CoverslipError("it is not valid as an ImageJ ROI: it is damaged or cut off") from error
    return [annotation_set]


def _check_complete(data: bytes) -> None:
    """roifile passes over a name and a plane that have been cut off. They are in a second header, at the end."""
    [offset] = struct.unpack_from(">i", data, HEADER_BYTES - 4)
    if offset:
        name_offset, name_length = struct.unpack_from(">ii", data, offset + 16)
        if max(offset + SECOND_HEADER_BYTES, name_offset + 2 * name_length) > len(data):
            raise ValueError("cut off")


def _parse_roi(roi: ImagejRoi, report: ShapeReport) -> list[AnnotationItem]:
    if roi.subtype in (ROI_SUBTYPE.TEXT, ROI_SUBTYPE.IMAGE):
        report.add("left out, being a text or a picture")
        return []
    if roi.t_position > 1:
        report.add(LATER_TIME_POINT)
        return []
    name = "" if AUTOMATIC_NAME.fullmatch(roi.name) else parse_name(roi.name)
    attributes = {
        "properties": roi.props,
        "group": name and roi.group,
        "channel": roi.c_position > 1,
        "rounded corners": roi.rounded_rect_arc_size,
        "spline fit": bool(roi.options & ROI_OPTIONS.SPLINE_FIT),
        "line width": roi.roitype in LINE_TYPES and roi.stroke_width > 1,
    }
    report.add_unused(attributes)
    if not name and roi.group:
        name = f"group {roi.group}"
    slice_number = roi.z_position or roi.position  # from 1, and 0 for all
    plane = slice_number - 1 if slice_number > 0 else None
    if roi.roitype == ROI_TYPE.POINT:
        return _parse_points(roi, name, plane)
    kind, geometry = _parse_shape(roi)
    return [AnnotationItem(kind, name, geometry, plane=plane)]


def _parse_points(roi: ImagejRoi, name: str, plane: int | None) -> list[AnnotationItem]:
    """The multi-point tool has several counters, which people use as classes, and gives each point its slice."""
    points = rings.points(rings.parse_vertices(roi.coordinates()))
    items = [AnnotationItem("point", name, point, plane=plane) for point in points]
    if roi.counters is None or roi.counter_positions is None:
        return items
    has_classes = bool(roi.counters.any())
    for index, slice_number in enumerate(roi.counter_positions.tolist()):
        if has_classes:
            items[index] = replace(items[index], name=f"{name} counter {roi.counters[index]}".strip())
        if slice_number:
            items[index] = replace(items[index], plane=slice_number - 1)
    return items


def _parse_shape(roi: ImagejRoi) -> tuple[str, BaseGeometry]:
    if roi.composite:  # a ring inside another is a hole
        area: BaseGeometry = shapely.Polygon()
        for ring in roi.coordinates(multi=True):
            area = area.symmetric_difference(valid_area(rings.polygon(rings.parse_vertices(ring))))
        return "outline", valid_area(area)
    if roi.roitype == ROI_TYPE.RECT:
        return "box", rings.box(_corners(roi))
    if roi.roitype == ROI_TYPE.OVAL:
        return "outline", rings.ellipse(_corners(roi))
    vertices = rings.parse_vertices(roi.coordinates())
    if roi.roitype in LINE_TYPES:
        return "line", rings.line(vertices)
    if roi.roitype not in AREA_TYPES:
        raise CoverslipError(f"ImageJ has no selection of the type {roi.roitype.value}")
    return "box" if roi.subtype == ROI_SUBTYPE.ROTATED_RECT else "outline", rings.polygon(vertices)


def _corners(roi: ImagejRoi) -> rings.Vertices:
    if roi.subpixelrect:
        return rings.parse_vertices(np.cumsum([[roi.xd, roi.yd], [roi.widthd, roi.heightd]], axis=0))
    return rings.parse_vertices([[roi.left, roi.top], [roi.right, roi.bottom]])
