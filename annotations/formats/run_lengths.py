"""Run-length masks. Runs alternate between outside and inside, and COCO's go down the columns."""

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from annotations.formats.limits import Limits
from coverslip.errors import CoverslipError

MAX_SIDE_PX = 10**9


def decode(mask: dict[str, Any], image_size: tuple[int, int] | None, limits: Limits) -> BaseGeometry:
    """The outline along the pixels' edges, made without ever holding the pixels."""
    match mask:
        case {"size": [int(height), int(width)], "counts": str() | list() as counts} if _is_size(width, height):
            runs = _decompress(counts, limits) if isinstance(counts, str) else counts
        case _:
            raise CoverslipError("its run-length mask has no counts or no size")
    if image_size and image_size != (width, height):
        raise CoverslipError(f"its mask is {width} x {height} pixels, its image {image_size[0]} x {image_size[1]}")
    return _outline(runs, width, height)


def decode_rows(runs: list[int], width: int, height: int, limits: Limits) -> BaseGeometry:
    """The outline of runs that go along the rows."""
    limits.check_vertices(len(runs) // 2)
    if sum(runs) != width * height:
        raise CoverslipError(f"the runs of its mask do not add up to {width} x {height} pixels")
    transposed = _outline(runs, width=height, height=width)
    return shapely.transform(transposed, lambda yx: yx[:, ::-1])


def encode_rows(inside: NDArray[np.bool_]) -> list[int]:
    changes = np.flatnonzero(np.diff(inside.ravel(), prepend=False))
    return list(np.diff(changes, prepend=0, append=inside.size).tolist())


def _outline(runs: list[int], width: int, height: int) -> BaseGeometry:
    if not all(isinstance(run, int) and run >= 0 for run in runs) or sum(runs) != width * height:
        raise CoverslipError(f"the runs of its mask do not add up to {width} x {height} pixels")
    boxes = _runs_to_boxes(runs, height)
    if not len(boxes):
        return shapely.Polygon()
    return shapely.union_all(shapely.box(*boxes.T)).simplify(0)


def _is_size(width: int, height: int) -> bool:
    return 0 < height < MAX_SIDE_PX and width < MAX_SIDE_PX


def _runs_to_boxes(runs: list[int], height: int) -> NDArray[np.int64]:
    """Rows of left, top, right and bottom.

    A run is the rest of its first column, some whole columns, and the beginning of its last.
    """
    edges = np.cumsum([0, *runs])
    first_column, top = np.divmod(edges[1:-1:2], height)
    last_column, bottom = np.divmod(edges[2::2], height)
    wraps = last_column > first_column
    zeros = np.zeros_like(top)
    first_parts = np.stack([first_column, top, first_column + 1, np.where(wraps, height, bottom)], axis=1)
    middle_parts = np.stack([first_column + 1, zeros, last_column, zeros + height], axis=1)
    last_parts = np.stack([last_column, zeros, last_column + 1, bottom], axis=1)
    boxes = np.concatenate([first_parts, middle_parts[wraps], last_parts[wraps]])
    has_area = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    return boxes[has_area]


def _decompress(text: str, limits: Limits) -> list[int]:
    """The runs of a compressed mask.

    Each character holds five bits, lowest first, and a sixth for "more". From the fourth run on, the number is the
    difference from the run before the last.
    """
    runs: list[int] = []
    value = 0
    shift = 0
    for character in text:
        code = ord(character) - ord("0")
        if not 0 <= code < 64 or shift > 64:
            raise CoverslipError("its compressed run-length mask is damaged")
        value |= (code & 0b11111) << shift
        shift += 5
        has_more = code & 0b100000
        if has_more:
            continue
        is_negative = code & 0b10000
        if is_negative:
            value -= 1 << shift
        if len(runs) > 2:
            value += runs[-2]
        runs.append(value)
        limits.check_vertices(len(runs) // 2)
        value = 0
        shift = 0
    return runs
