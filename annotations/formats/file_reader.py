"""Reads an annotation file of any format, and places its shapes on a slide."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from annotations.formats import containers, detection, halo, masks, ndpa, yolo
from annotations.formats.limits import Limits
from annotations.formats.records import AnnotationItem, AnnotationSet, CoordinateOrigin, SlideFrame
from annotations.formats.repair import OUTSIDE, STORED_DECIMALS, Transform, repair_items
from coverslip.errors import CoverslipError
from coverslip.imaging.file_grid import FileGrid
from coverslip.wording import counted

# A file with one of these is meant as annotations, so it is an error if it cannot be read. Others go by their content.
SUFFIXES = containers.TEXT_SUFFIXES | masks.SUFFIXES | {".roi"}
MPP_TOLERANCE = 0.02


def is_mask(path: Path) -> bool:
    return path.suffix.lower() in masks.SUFFIXES


def may_name_images(path: Path, limits: Limits) -> bool:
    """Whether the file's content may tell which images it is about. Raises `UnknownFormat` for what is not read."""
    if is_mask(path):
        return False
    if containers.is_zip(path):
        with containers.open_zip(path, limits) as zipped:
            _, file_format, _ = next(zipped.documents())
        return file_format is not detection.IMAGEJ
    return detection.identify(containers.read_bytes(path, limits), containers.unpacked_name(path)).names_images


def read(path: Path, limits: Limits, meanings: Mapping[str, str] | None = None) -> list[AnnotationSet]:
    """The annotations of each image that the file is for. Only a mask needs `meanings`, to tell which values join."""
    if not path.is_file():
        raise CoverslipError("there is no such file")
    if is_mask(path):
        limits.check_file(path)
        annotation_sets = [masks.read(path, meanings or {}, limits)]
    elif containers.is_zip(path):
        limits.check_file(path)
        with containers.open_zip(path, limits) as zipped:
            annotation_sets = zipped.read()
    else:
        annotation_sets = _read_document(path, limits)
    limits.check_shapes(sum(len(annotation_set.items) for annotation_set in annotation_sets))
    for annotation_set in annotation_sets:
        vertex_counts = shapely.get_num_coordinates([item.geometry for item in annotation_set.items])
        limits.check_vertices(vertex_counts.max(initial=0))
    return annotation_sets


def _read_document(path: Path, limits: Limits) -> list[AnnotationSet]:
    data = containers.read_bytes(path, limits)
    file_format = detection.identify(data, containers.unpacked_name(path))
    annotation_sets = file_format.parse(data, limits)
    class_list = file_format is detection.YOLO and yolo.find_class_list(path.absolute(), Path.is_file)
    if class_list:
        with class_list.open("rb") as file:
            names = yolo.parse_class_list(class_list, file.read(yolo.MAX_CLASS_LIST_BYTES + 1))
        yolo.name_classes(annotation_sets[0], names)
    return annotation_sets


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
    if annotation_set.origin == CoordinateOrigin.FRACTIONS:
        if frame is None:
            raise CoverslipError("YOLO counts in fractions of the image, so it needs its slide. Give it with --slide")
        return lambda xy: np.multiply(xy, (frame.width, frame.height))
    grid = _grid_drawn_on(annotation_set, frame) if frame else None
    if grid:
        return grid.to_slide
    corner = _origin_on(frame, annotation_set) if frame else (0, 0)
    return lambda xy: np.add(xy, corner)


def _origin_on(frame: SlideFrame, annotation_set: AnnotationSet) -> tuple[float, float]:
    left, top = frame.corner
    match annotation_set.origin:
        case CoordinateOrigin.SCANNED_AREA:
            return left, top
        case CoordinateOrigin.SCANNED_TILE if left or top:
            annotation_set.report.remarks.append(
                "HALO's origin on such a scan is not certain. Check that the shapes lie where they should."
            )
            return left - left % halo.TILE_PX, top - top % halo.TILE_PX
        case CoordinateOrigin.IMAGESCOPE_VIEW if frame.name.lower().endswith(".scn"):
            raise CoverslipError(
                f"ImageScope shows the Leica scan {frame.name} cropped and turned, and its file does not say how, "
                "so the shapes would land in the wrong place. Extract the whole scan as SVS in ImageScope, and "
                "import the annotations onto that"
            )
    return 0, 0


def _grid_drawn_on(annotation_set: AnnotationSet, frame: SlideFrame) -> FileGrid | None:
    """None if that is the slide's own. Programs for slides show a file's pixels as they are stored."""
    if frame.file_grid is None or annotation_set.size == (frame.width, frame.height):
        return None
    upright = frame.file_grid.upright()
    is_upright = annotation_set.size == upright.size if annotation_set.size else annotation_set.is_upright
    return upright if is_upright else frame.file_grid


def _outside_error(annotation_set: AnnotationSet, frame: SlideFrame, to_level0: Transform) -> CoverslipError:
    outside = annotation_set.report.counts[OUTSIDE]
    verb = "lies" if outside == 1 else "lie"
    corners = shapely.total_bounds([item.geometry for item in annotation_set.items]).reshape(2, 2)
    left, top, right, bottom = np.sort(to_level0(corners), axis=0).flat
    scanned = ""
    if frame.scanned_area.area < frame.width * frame.height:
        scanned = ", scanned from x {:,.0f}, y {:,.0f} to x {:,.0f}, y {:,.0f}".format(*frame.scanned_area.bounds)
    return CoverslipError(
        f"{outside:,} of its {counted(len(annotation_set.items), 'shape')} {verb} outside the "
        f"slide, so it may be for another slide or scale: {frame.name} is {frame.width:,} x {frame.height:,} "
        f"pixels{scanned}, and the shapes span x {left:,.0f} to {right:,.0f} and y {top:,.0f} to {bottom:,.0f}. "
        "If they are mere strays, have them left out (--skip-outside)"
    )


def _check_fit(annotation_set: AnnotationSet, frame: SlideFrame) -> None:
    grid = _grid_drawn_on(annotation_set, frame)
    if annotation_set.size and annotation_set.size != (grid.size if grid else (frame.width, frame.height)):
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
