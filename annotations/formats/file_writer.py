"""Writes one slide's shapes to a file of their own."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from annotations.formats import asap, geojson
from annotations.formats.records import AnnotationItem, ShapeReport
from annotations.formats.repair import EXACT_DECIMALS, repair_items

SUFFIXES = {"geojson": ".geojson", "asap": ".xml", "coco": ".coco.json"}


def write(
    path: Path,
    file_format: str,
    items: Sequence[AnnotationItem],
    corner: tuple[float, float],
    report: ShapeReport,
    planes: int = 1,
) -> None:
    """Write GeoJSON or ASAP's XML. `corner` is that of the scanned area."""
    if file_format == "asap":
        asap.write(path, items, report)
    else:
        # QuPath counts from the corner. Rounding takes off the noise that the shift leaves in the last digits.
        shifted = repair_items(items, lambda xy: np.subtract(xy, corner), None, report, EXACT_DECIMALS)
        stacked = planes > 1 or any(item.plane is not None for item in items)
        geojson.write(path, shifted, stacked=stacked)
