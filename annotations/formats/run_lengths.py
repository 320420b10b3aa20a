"""COCO's run-length masks. Runs go down the columns, and alternate between outside and inside."""

from typing import Any

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from annotations.formats.limits import Limits
from coverslip.errors import CoverslipError

LONGEST_SIDE = 10**9


def decode(mask: dict[str, Any], image_size: tuple[int, int] | None, limits: Limits) -> BaseGeometry:
    """The outline along the pixels' edges, made without ever holding the pixels."""
    match mask:
        case {"size": [int(height), int(width)], "counts": str() | list() as counts} if (
            0 < height < LONGEST_SIDE > width
        ):
            runs = _unpacked(counts, limits) if isinstance(counts, str) else counts
        case _:
            raise CoverslipError("its run-length mask has no counts or no size")
    if image_size and image_size != (width, height):
        raise CoverslipError(f"its mask is {width} x {height} pixels, its image {image_size[0]} x {image_size[1]}")
    if not all(isinstance(run, int) and run >= 0 for run in runs) or sum(runs) != width * height:
        raise CoverslipError(f"the runs of its mask do not add up to {width} x {height} pixels")
    edges = np.cumsum([0, *runs])
    starts, ends = edges[1:-1:2], edges[2::2]
    (first, top), (last, bottom) = np.divmod(starts, height), np.divmod(ends, height)
    wraps = last > first
    # A run is the rest of its first column, some whole columns, and the beginning of its last.
    pieces = np.concatenate(
        [
            np.stack([first, top, first + 1, np.where(wraps, height, bottom)], axis=1),
            np.stack([first + 1, 0 * top, last, 0 * top + height], axis=1)[wraps],
            np.stack([last, 0 * top, last + 1, bottom], axis=1)[wraps],
        ]
    )
    pieces = pieces[(pieces[:, 2:] > pieces[:, :2]).all(axis=1)]
    return shapely.union_all(shapely.box(*pieces.T)).simplify(0) if len(pieces) else shapely.Polygon()


def _unpacked(text: str, limits: Limits) -> list[int]:
    """Each character holds five bits, lowest first, and a sixth for "more". From the fourth run on, the number is the
    difference from the run before the last."""
    runs: list[int] = []
    value = shift = 0
    for character in text:
        code = ord(character) - ord("0")
        if not 0 <= code < 64 or shift > 64:
            raise CoverslipError("its compressed run-length mask is damaged")
        value |= (code & 0b11111) << shift
        shift += 5
        if not code & 0b100000:
            if code & 0b10000:
                value -= 1 << shift
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            limits.check_vertices(len(runs) // 2)
            value = shift = 0
    return runs
