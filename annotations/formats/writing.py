"""From shapes on a slide to a file of their own."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from annotations.formats import asap, geojson
from annotations.formats.items import Frame, Item, Report
from annotations.formats.repair import EXACT_DECIMALS, repaired

SUFFIXES = {"geojson": ".geojson", "asap": ".xml", "coco": ".coco.json"}


def write(path: Path, file_format: str, items: Sequence[Item], frame: Frame | None, report: Report) -> None:
    """As GeoJSON or for ASAP."""
    if file_format == "asap":
        asap.write(path, items, report)
    else:
        corner, planes = (frame.corner, frame.planes or 1) if frame else ((0, 0), 1)
        # QuPath counts from the corner, and refuses a ring that the shift's rounding has made cross itself.
        shifted = repaired(items, lambda xy: np.subtract(xy, corner), None, report, EXACT_DECIMALS)
        geojson.write(path, shifted, stacked=planes > 1 or any(item.plane is not None for item in items))
