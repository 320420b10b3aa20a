"""From a file in any format to shapes on a slide."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from annotations.formats import aperio, asap, coco, geojson, masks, ndpa
from annotations.formats.documents import xml_events
from annotations.formats.items import Frame, Item, Sheet, Zero
from annotations.formats.limits import Limits
from annotations.formats.repair import OUTSIDE, STORED_DECIMALS, Move, repaired
from coverslip.errors import CoverslipError
from coverslip.wording import counted

JSON_SUFFIXES, XML_SUFFIXES = frozenset({".geojson", ".json"}), frozenset({".xml", ".ndpa"})
SUFFIXES = JSON_SUFFIXES | XML_SUFFIXES | masks.SUFFIXES
XML_PARSERS = {each.ROOT: each.parse for each in (asap, aperio, ndpa)}
MPP_TOLERANCE = 0.02


def is_mask(path: Path) -> bool:
    return path.suffix.lower() in masks.SUFFIXES


def names_its_images(path: Path, limits: Limits) -> bool:
    if path.suffix.lower() not in JSON_SUFFIXES:
        return False
    limits.check_file(path)
    return coco.recognises(path.read_bytes())


def read(path: Path, limits: Limits, meanings: Mapping[str, str] | None = None) -> list[Sheet]:
    """One sheet for each image that the file is about. Only a mask needs `meanings`, to tell which values join."""
    if not path.is_file():
        raise CoverslipError("there is no such file")
    if path.suffix.lower() not in SUFFIXES:
        raise CoverslipError(f"annotations are read from files that end in {', '.join(sorted(SUFFIXES))}")
    limits.check_file(path)
    if is_mask(path):
        sheets = [masks.read(path, meanings or {}, limits)]
    elif path.suffix.lower() in JSON_SUFFIXES:
        data = path.read_bytes()
        sheets = (coco if coco.recognises(data) else geojson).parse(data, limits)
    else:
        data = path.read_bytes().lstrip(b" \t\r\n")
        if (root := next(xml_events(data, "start")).tag) not in XML_PARSERS:
            raise CoverslipError(f"it is XML, but not that of ASAP, ImageScope or NDP.view: it begins with <{root}>")
        sheets = XML_PARSERS[root](data, limits)
    for sheet in sheets:
        limits.check_vertices(shapely.get_num_coordinates([item.geometry for item in sheet.items]).max(initial=0))
    return sheets


def place(
    sheet: Sheet, frame: Frame | None, *, skip_outside: bool = False, decimals: int = STORED_DECIMALS
) -> list[Item]:
    """Its shapes, repaired, in the level-0 pixels of the slide. Without one they keep the file's own origin."""
    if frame:
        _check_fit(sheet, frame)
    move = _mover(sheet, frame)
    items = repaired(sheet.items, move, frame, sheet.report, decimals)
    if frame and (outside := sheet.report.counts[OUTSIDE]) and not skip_outside:
        left, top, right, bottom = move(
            shapely.total_bounds([each.geometry for each in sheet.items]).reshape(2, 2)
        ).flat
        raise CoverslipError(
            f"{outside:,} of its {counted(len(sheet.items), 'shape')} {'lies' if outside == 1 else 'lie'} outside the "
            f"slide, so it may be for another slide or scale: {frame.name} is {frame.width:,} x {frame.height:,} "
            f"pixels, and the shapes span x {left:,.0f} to {right:,.0f} and y {top:,.0f} to {bottom:,.0f}. "
            "If they are mere strays, have them left out (--skip-outside)"
        )
    if frame and frame.planes == 1:
        return [item if item.plane is None else replace(item, plane=None) for item in items]
    return items


def _mover(sheet: Sheet, frame: Frame | None) -> Move:
    if sheet.zero == Zero.GLASS_CENTRE:
        return ndpa.to_pixels(frame)
    corner = frame.corner if frame and sheet.zero == Zero.SCANNED_AREA else (0, 0)
    return lambda xy: np.add(xy, corner)


def _check_fit(sheet: Sheet, frame: Frame) -> None:
    if sheet.size and sheet.size != (frame.width, frame.height):
        raise CoverslipError(
            f"it is for an image of {sheet.size[0]:,} x {sheet.size[1]:,} pixels, and {frame.name} has "
            f"{frame.width:,} x {frame.height:,}: another slide or scale"
        )
    deepest = max((item.plane or 0 for item in sheet.items), default=0)
    if frame.planes and deepest >= frame.planes:
        raise CoverslipError(
            f"it has shapes on focal plane {deepest + 1}, and {frame.name} has only {counted(frame.planes, 'plane')}"
        )
    if sheet.mpp and frame.mpp and abs(sheet.mpp / frame.mpp - 1) > MPP_TOLERANCE:
        sheet.report.remarks.append(
            f"It was drawn at {sheet.mpp:g} µm to a pixel and {frame.name} has {frame.mpp:g}. Check that it is the "
            "right slide."
        )
