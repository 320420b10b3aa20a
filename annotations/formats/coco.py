"""COCO: one file for many images, with polygons, run-length masks or bare boxes."""

from pathlib import PureWindowsPath
from typing import Any

import numpy as np
import shapely

from annotations.formats.items import Item, Sheet
from coverslip.errors import CoverslipError
from coverslip.imaging.raster import polygons_of


def sheets_of(document: dict[str, Any]) -> list[Sheet]:
    try:
        names = {each["id"]: str(each["name"]) for each in document["categories"]}
        sheets = {each["id"]: Sheet([], PureWindowsPath(each["file_name"]).name) for each in document["images"]}
        for each in document["annotations"]:
            sheets[each["image_id"]].items.append(_item(each, names[each["category_id"]]))
    except (LookupError, TypeError, ValueError) as error:
        raise CoverslipError(f"it is not valid COCO ({error!r})") from error
    return list(sheets.values())


def _item(annotation: dict[str, Any], name: str) -> Item:
    if not (rings := annotation.get("segmentation")):
        x, y, width, height = annotation["bbox"]
        return Item("box", name, shapely.box(x, y, x + width, y + height))
    parts = [part for ring in rings for part in polygons_of(shapely.Polygon(np.reshape(ring, (-1, 2))))]
    return Item("outline", name, shapely.union_all(parts))
