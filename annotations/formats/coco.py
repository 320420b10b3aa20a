"""COCO: one file for many images, with polygons, run-length masks or bare boxes."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from annotations.formats import rings, run_lengths
from annotations.formats.documents import class_name, colour_of, load_json, located, member, plane_number
from annotations.formats.items import IGNORE, UNCLASSIFIED, Item, Sheet
from annotations.formats.limits import Limits
from annotations.formats.repair import EXACT_DECIMALS
from coverslip.errors import CoverslipError
from coverslip.storage.files import replacing

GUESSED = "size_is_guessed"
NUMBERS = re.compile(rb'"(?:segmentation|counts)"([^"}]*)')


def recognises(data: bytes) -> bool:
    encoding = json.detect_encoding(data)

    def has(key: str) -> bool:
        return f'"{key}"'.encode(encoding).removeprefix("".encode(encoding)) in data

    return has("images") and not has("geometry") and not has("features")


def parse(data: bytes, limits: Limits) -> list[Sheet]:
    limits.screen(data, shape=b'"category_id"', parting=b"{", vertices=_count_vertices)
    document = load_json(data, _compact)
    categories, sheets = {}, {}
    for each in _records(document, "categories", "id", "name"):
        categories[str(each["id"])] = class_name(each["name"]), colour_of(each.get("color"))
    for each in _records(document, "images", "id", "file_name"):
        if str(each["id"]) in sheets:
            raise CoverslipError(f"two of its images have the id {each['id']!r}")
        name = PureWindowsPath(class_name(each["file_name"])).name  # either slash parts folders
        sheets[str(each["id"])] = Sheet(image=name or f"image {each['id']}", size=_size(each))
    annotations = _records(document, "annotations", "image_id", "category_id")
    limits.check_shapes(len(annotations))
    for number, each in enumerate(annotations, 1):
        with located(f"annotation {number}"):
            for key, listed in (("image_id", sheets), ("category_id", categories)):
                if str(each[key]) not in listed:
                    raise CoverslipError(f"its {key} {each[key]} is not listed in the file")
            sheet, (name, colour) = sheets[str(each["image_id"])], categories[str(each["category_id"])]
            kind, geometry = _shape(each, sheet, limits)
            plane = plane_number(member(each, "attributes").get("plane"))
            sheet.items.append(Item(kind, "" if name == UNCLASSIFIED else name, geometry, colour=colour, plane=plane))
    return list(sheets.values())


def _count_vertices(stretch: bytes) -> int:
    return max(((numbers.count(b",") + 1) // 2 for numbers in NUMBERS.findall(stretch)), default=0)


def _compact(record: dict[str, Any]) -> dict[str, Any]:
    """Arrays take a quarter of the memory of lists. What is no list of numbers is refused later, with its place."""
    if isinstance(parts := record.get("segmentation"), list) and parts:
        try:
            nested = parts if isinstance(parts[0], list) else [parts]
            record["segmentation"] = tuple(np.array(part, np.float64).reshape(-1, 2) for part in nested if part != [])
        except (TypeError, ValueError, OverflowError):
            pass
    return record


def _records(document: Any, name: str, *keys: str) -> list[dict[str, Any]]:
    if not isinstance(document, dict) or not isinstance(records := document.get(name), list):
        raise CoverslipError(f"it is not whole COCO: there is no list of {name}")
    for number, record in enumerate(records, 1):
        if missing := [key for key in keys if not isinstance(record, dict) or record.get(key) is None]:
            raise CoverslipError(f"entry {number} of its {name} has no {missing[0]}")
    return records


def _size(image: dict[str, Any]) -> tuple[int, int] | None:
    if image.get(GUESSED):
        return None
    width, height = (str(image.get(side)).removesuffix(".0") for side in ("width", "height"))
    return (int(width), int(height)) if re.fullmatch(r"[1-9][0-9]{0,8} [1-9][0-9]{0,8}", f"{width} {height}") else None


def _shape(annotation: dict[str, Any], sheet: Sheet, limits: Limits) -> tuple[str, BaseGeometry]:
    parts = annotation.get("segmentation")
    if isinstance(parts, dict) and parts:
        return "outline", run_lengths.decode(parts, sheet.size, limits)
    if isinstance(parts, tuple) and parts:
        return "outline", _joined([rings.unbridged(rings.vertices_of(part)) for part in parts])
    if parts:
        raise CoverslipError("its segmentation is not made of lists of x and y")
    match annotation.get("bbox"):
        case [x, y, width, height]:
            corner, size = rings.vertices_of([[x, y], [width, height]])
            if size.any():
                return "box", rings.box(np.array([corner, corner + size]))
            return "point", shapely.Point(corner)
    raise CoverslipError("it has neither a segmentation nor a bbox of four numbers")


def _joined(parts: list[shapely.Polygon]) -> BaseGeometry:
    """Parts may overlap. One that crosses itself is left as it is, so that its repair is reported."""
    if len(parts) == 1:
        return parts[0]
    whole = shapely.MultiPolygon(parts)
    return whole if whole.is_valid or not shapely.is_valid(parts).all() else shapely.union_all(parts)


def write(path: Path, sheets: Iterable[Sheet], names: Iterable[str] = ()) -> None:
    """Image by image. Categories are numbered from 1, `names` first, so that exports of a project agree."""
    categories = {name: number for number, name in enumerate(names, 1)}
    images: list[dict[str, Any]] = []

    def annotations() -> Iterator[dict[str, Any]]:
        for sheet in sheets:
            size = {"width": sheet.size[0], "height": sheet.size[1]} if sheet.size else _extent(sheet)
            images.append({"id": len(images) + 1, "file_name": sheet.image, **size})
            for item in sheet.items:
                if item.kind == "line":
                    sheet.report.add("left out, as COCO has no lines", item.geometry)
                    continue
                category = categories.setdefault(item.name or UNCLASSIFIED, len(categories) + 1)
                yield {"image_id": len(images), "category_id": category, **_annotation(item)}

    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.write('{"info": {}, "licenses": [], "annotations": [')
        for number, annotation in enumerate(annotations(), 1):
            file.write(("," if number > 1 else "") + "\n" + json.dumps({"id": number, **annotation}))
        listed = [{"id": number, "name": name} for name, number in categories.items()]
        file.write(f'\n],\n"images": {json.dumps(images)},\n"categories": {json.dumps(listed)}}}\n')


def _extent(sheet: Sheet) -> dict[str, int]:
    """Other programs need a size. It is marked as a guess, so that it is not held against the slide later."""
    sheet.report.remarks.append("The slide's size is unknown, so the image is said to end where its shapes do.")
    right, bottom = np.ceil(
        shapely.bounds([each.geometry for each in sheet.items]).reshape(-1, 4)[:, 2:].max(0, initial=1)
    )
    return {"width": int(right), "height": int(bottom), GUESSED: True}


def _annotation(item: Item) -> dict[str, Any]:
    left, top, right, bottom = item.geometry.bounds
    parts = shapely.get_parts([] if item.kind in ("box", "point") else [item.geometry])
    annotation = {
        "segmentation": [rings.bridged(part).ravel().tolist() for part in parts],
        "bbox": [left, top, round(right - left, EXACT_DECIMALS), round(bottom - top, EXACT_DECIMALS)],
        "area": round(item.geometry.area, EXACT_DECIMALS),
        "iscrowd": int(item.name == IGNORE),  # COCO's own scores leave crowds out
    }
    attributes = {
        key: value for key, value in (("plane", item.plane), ("remark", item.remark)) if value not in (None, "")
    }
    return annotation | ({"attributes": attributes} if attributes else {})
