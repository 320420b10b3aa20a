"""Reads an annotation file of any format, and places its shapes on a slide."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from annotations.formats import aperio, asap, coco, geojson, masks, ndpa
from annotations.formats.documents import iter_xml
from annotations.formats.limits import Limits
from annotations.formats.records import AnnotationItem, AnnotationSet, CoordinateOrigin, SlideFrame
from annotations.formats.repair import OUTSIDE, STORED_DECIMALS, Transform, repair_items
from coverslip.errors import CoverslipError
from coverslip.wording import counted

JSON_SUFFIXES = frozenset({".geojson", ".json"})
XML_SUFFIXES = frozenset({".xml", ".ndpa"})
SUFFIXES = JSON_SUFFIXES | XML_SUFFIXES | masks.SUFFIXES
XML_PARSERS = {asap.ROOT: asap.parse, aperio.ROOT: aperio.parse, ndpa.ROOT: ndpa.parse}
MPP_TOLERANCE = 0.02


def is_mask(path: Path) -> bool:
    return path.suffix.lower() in masks.SUFFIXES


def is_coco(path: Path, limits: Limits) -> bool:
    """Whether it is a COCO file, the one format that names the images it is for."""
    if path.suffix.lower() not in JSON_SUFFIXES:
        return False
    limits.check_file(path)
    return coco.recognises(path.read_bytes())


def read(path: Path, limits: Limits, meanings: Mapping[str, str] | None = None) -> list[AnnotationSet]:
    """The annotations of each image that the file is for. Only a mask needs `meanings`, to tell which values join."""
    if not path.is_file():
        raise CoverslipError("there is no such file")
    if path.suffix.lower() not in SUFFIXES:
        raise CoverslipError(f"annotations are read from files that end in {', '.join(sorted(SUFFIXES))}")
    limits.check_file(path)
    if is_mask(path):
        annotation_sets = [masks.read(path, meanings or {}, limits)]
    elif path.suffix.lower() in JSON_SUFFIXES:
        annotation_sets = _parse_json(path.read_bytes(), limits)
    else:
        annotation_sets = _parse_xml(path.read_bytes(), limits)
    for annotation_set in annotation_sets:
        vertex_counts = shapely.get_num_coordinates([item.geometry for item in annotation_set.items])
        limits.check_vertices(vertex_counts.max(initial=0))
    return annotation_sets


def _parse_json(data: bytes, limits: Limits) -> list[AnnotationSet]:
    if coco.recognises(data):
        return coco.parse(data, limits)
    return geojson.parse(data, limits)


def _parse_xml(data: bytes, limits: Limits) -> list[AnnotationSet]:
    data = data.lstrip(b" \t\r\n")
    root = next(iter_xml(data, "start")).tag
    if root not in XML_PARSERS:
        raise CoverslipError(f"it is XML, but not that of ASAP, ImageScope or NDP.view: it begins with <{root}>")
    return XML_PARSERS[root](data, limits)


def place_on_slide(
    annotation_set: AnnotationSet,
    frame: SlideFrame | None,
    *,
    skip_outside: bool = False,
    decimals: int = STORED_DECIMALS,
) -> list[AnnotationItem]:
    """The shapes, repaired, in the level-0 pixels of the slide. Without a slide they keep the file's own origin."""
    if frame:
        _check_fit(annotation_set, frame)
    to_level0 = _transform_to_level0(annotation_set, frame)
    items = repair_items(annotation_set.items, to_level0, frame, annotation_set.report, decimals)
    if frame is None:
        return items
    if annotation_set.report.counts[OUTSIDE] and not skip_outside:
        raise _outside_error(annotation_set, frame, to_level0)
    if frame.planes == 1:
        return [item if item.plane is None else replace(item, plane=None) for item in items]
    return items


def _transform_to_level0(annotation_set: AnnotationSet, frame: SlideFrame | None) -> Transform:
    if annotation_set.origin == CoordinateOrigin.GLASS_CENTRE:
        return ndpa.transform_to_level0(frame)
    corner = frame.corner if frame and annotation_set.origin == CoordinateOrigin.SCANNED_AREA else (0, 0)
    return lambda xy: np.add(xy, corner)


def _outside_error(annotation_set: AnnotationSet, frame: SlideFrame, to_level0: Transform) -> CoverslipError:
    outside = annotation_set.report.counts[OUTSIDE]
    verb = "lies" if outside == 1 else "lie"
    corners = shapely.total_bounds([item.geometry for item in annotation_set.items]).reshape(2, 2)
    left, top, right, bottom = to_level0(corners).flat
    return CoverslipError(
        f"{outside:,} of its {counted(len(annotation_set.items), 'shape')} {verb} outside the "
        f"slide, so it may be for another slide or scale: {frame.name} is {frame.width:,} x {frame.height:,} "
        f"pixels, and the shapes span x {left:,.0f} to {right:,.0f} and y {top:,.0f} to {bottom:,.0f}. "
        "If they are mere strays, have them left out (--skip-outside)"
    )


def _check_fit(annotation_set: AnnotationSet, frame: SlideFrame) -> None:
    if annotation_set.size and annotation_set.size != (frame.width, frame.height):
        width, height = annotation_set.size
        raise CoverslipError(
            f"it is for an image of {width:,} x {height:,} pixels, and {frame.name} has "
            f"{frame.width:,} x {frame.height:,}: another slide or scale"
        )
    deepest = max((item.plane or 0 for item in annotation_set.items), default=0)
    if frame.planes and deepest >= frame.planes:
        raise CoverslipError(
            f"it has shapes on focal plane {deepest + 1}, and {frame.name} has only {counted(frame.planes, 'plane')}"
        )
    mpp = annotation_set.mpp
    if mpp and frame.mpp and abs(mpp / frame.mpp - 1) > MPP_TOLERANCE:
        annotation_set.report.remarks.append(
            f"It was drawn at {mpp:g} µm to a pixel and {frame.name} has {frame.mpp:g}. Check that it is the "
            "right slide."
        )
