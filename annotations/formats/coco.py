"""COCO: one file for many images, with polygons, run-length masks or bare boxes."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from annotations.formats import rings, run_lengths
from annotations.formats.documents import (
    FLAG_ATTRIBUTES,
    get_object,
    load_json,
    parse_colour,
    parse_flag,
    parse_image_name,
    parse_name,
    parse_plane,
    parse_size,
    prefix_errors,
)
from annotations.formats.limits import Limits
from annotations.formats.records import CROWD, DIFFICULT, IGNORE, UNCLASSIFIED, AnnotationItem, AnnotationSet
from annotations.formats.repair import EXACT_DECIMALS
from coverslip.errors import CoverslipError
from coverslip.storage.files import atomic_write

SIZE_IS_GUESSED = "size_is_guessed"
SEGMENTATION_NUMBERS = re.compile(rb'"(?:segmentation|counts)"([^"}]*)')
# With those that only repeat what the geometry says.
USED_KEYS = {"id", "image_id", "category_id", "segmentation", "bbox", "area", "attributes", *FLAG_ATTRIBUTES}
USED_ATTRIBUTES = {"plane", "rotation", *FLAG_ATTRIBUTES}

Record = TypeVar("Record")


def parse(data: bytes, limits: Limits) -> list[AnnotationSet]:
    limits.prescan(data, shape_marker=b'"category_id"', separator=b"{", count_vertices=_count_vertices)
    document = load_json(data, _segmentation_to_arrays)
    categories = _parse_categories(document)
    sets_by_image_id = _parse_images(document)
    annotations = _get_records(document, "annotations", "image_id", "category_id")
    limits.check_shapes(len(annotations))
    for number, annotation in enumerate(annotations, 1):
        with prefix_errors(f"annotation {number}"):
            annotation_set = _look_up(annotation, "image_id", sets_by_image_id)
            name, colour = _look_up(annotation, "category_id", categories)
            kind, geometry = _parse_shape(annotation, annotation_set, limits)
            attributes = get_object(annotation, "attributes")
            plane = parse_plane(attributes.get("plane"))
        flag = "" if name == IGNORE else _parse_flag(annotation, attributes)
        annotation_set.items.append(AnnotationItem(kind, name, geometry, colour=colour, plane=plane, flag=flag))
        annotation_set.report.add_unused(annotation, USED_KEYS)
        annotation_set.report.add_unused(attributes, USED_ATTRIBUTES)
    return list(sets_by_image_id.values())


def _parse_flag(annotation: dict[str, Any], attributes: dict[str, Any]) -> str:
    """CVAT, which gives every annotation the attribute `occluded`, calls every painted mask a crowd."""
    is_cvat_mask = "occluded" in attributes and isinstance(annotation.get("segmentation"), dict)
    if is_cvat_mask:
        return parse_flag(attributes)
    return parse_flag(annotation) or parse_flag(attributes)


def _count_vertices(data: bytes) -> int:
    most_numbers = 0
    for numbers in SEGMENTATION_NUMBERS.findall(data):
        most_numbers = max(most_numbers, numbers.count(b",") + 1)
    return most_numbers // 2


def _segmentation_to_arrays(record: dict[str, Any]) -> dict[str, Any]:
    """Arrays take a quarter of the memory of lists. What is no list of numbers is refused later, with its place."""
    segmentation = record.get("segmentation")
    if isinstance(segmentation, list) and segmentation:
        polygons = segmentation if isinstance(segmentation[0], list) else [segmentation]
        with suppress(TypeError, ValueError, OverflowError):
            arrays = [np.array(polygon, np.float64).reshape(-1, 2) for polygon in polygons if polygon != []]
            record["segmentation"] = tuple(arrays)
    return record


def _get_records(document: Any, name: str, *required_keys: str) -> list[dict[str, Any]]:
    records = document.get(name) if isinstance(document, dict) else None
    if not isinstance(records, list):
        raise CoverslipError(f"it is not whole COCO: there is no list of {name}")
    for number, record in enumerate(records, 1):
        for key in required_keys:
            if not isinstance(record, dict) or record.get(key) is None:
                raise CoverslipError(f"entry {number} of its {name} has no {key}")
    return records


def _parse_categories(document: Any) -> dict[str, tuple[str, str]]:
    """The class name and colour of each category, by its id."""
    categories = {}
    for category in _get_records(document, "categories", "id", "name"):
        name = parse_name(category["name"])
        if name == UNCLASSIFIED:
            name = ""
        categories[str(category["id"])] = (name, parse_colour(category.get("color")))
    return categories


def _parse_images(document: Any) -> dict[str, AnnotationSet]:
    """An empty set of annotations for each image, by its id."""
    annotation_sets = {}
    for image in _get_records(document, "images", "id", "file_name"):
        image_id = str(image["id"])
        if image_id in annotation_sets:
            raise CoverslipError(f"two of its images have the id {image['id']!r}")
        file_name = parse_image_name(image["file_name"])
        size = None if image.get(SIZE_IS_GUESSED) else parse_size(image.get("width"), image.get("height"))
        annotation_sets[image_id] = AnnotationSet(image=file_name or f"image {image_id}", size=size)
    return annotation_sets


def _look_up(annotation: dict[str, Any], key: str, by_id: dict[str, Record]) -> Record:
    record_id = str(annotation[key])
    if record_id not in by_id:
        raise CoverslipError(f"its {key} {record_id} is not listed in the file")
    return by_id[record_id]


def _parse_shape(annotation: dict[str, Any], annotation_set: AnnotationSet, limits: Limits) -> tuple[str, BaseGeometry]:
    parts = annotation.get("segmentation")
    if isinstance(parts, dict) and parts:
        return "outline", run_lengths.decode(parts, annotation_set.size, limits)
    if isinstance(parts, tuple) and parts:
        polygons = [rings.unbridge_holes(rings.parse_vertices(part)) for part in parts]
        return "outline", rings.merge_parts(polygons)
    if parts:
        raise CoverslipError("its segmentation is not made of lists of x and y")
    match annotation.get("bbox"):
        case [x, y, width, height]:
            corner, size = rings.parse_vertices([[x, y], [width, height]])
            if size.any():
                upright = rings.box(np.array([corner, corner + size]))
                degrees = get_object(annotation, "attributes").get("rotation")
                return "box", rings.rotated(upright, degrees, in_radians=False)
            return "point", shapely.Point(corner)
    raise CoverslipError("it has neither a segmentation nor a bbox of four numbers")


def write(path: Path, annotation_sets: Iterable[AnnotationSet], names: Iterable[str] = ()) -> None:
    """Write image by image. Categories are numbered from 1, `names` first, so that exports of a project agree."""
    category_ids = {name: number for number, name in enumerate(names, 1)}
    images = []
    annotation_id = 0
    with atomic_write(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.write('{"info": {}, "licenses": [], "annotations": [')
        for image_id, annotation_set in enumerate(annotation_sets, 1):
            images.append({"id": image_id, "file_name": annotation_set.image, **_size_fields(annotation_set)})
            for item in _writable_items(annotation_set):
                annotation_id += 1
                category_id = category_ids.setdefault(item.name or UNCLASSIFIED, len(category_ids) + 1)
                record = {"id": annotation_id, "image_id": image_id, "category_id": category_id, **_shape_fields(item)}
                separator = "\n" if annotation_id == 1 else ",\n"
                file.write(separator + json.dumps(record))
        categories = [{"id": number, "name": name} for name, number in category_ids.items()]
        file.write(f'\n],\n"images": {json.dumps(images)},\n"categories": {json.dumps(categories)}}}\n')


def _writable_items(annotation_set: AnnotationSet) -> Iterator[AnnotationItem]:
    for item in annotation_set.items:
        if item.kind == "line":
            annotation_set.report.add("left out, as COCO has no lines", item.geometry)
            continue
        if item.kind == "box" and not item.geometry.equals(item.geometry.envelope):
            annotation_set.report.add("written as the upright box around it", item.geometry)
        yield item


def _size_fields(annotation_set: AnnotationSet) -> dict[str, int]:
    """Other programs need a size. A guessed one is marked, so that it is not held against the slide later."""
    if annotation_set.size:
        width, height = annotation_set.size
        return {"width": width, "height": height}
    annotation_set.report.remarks.append(
        "The slide's size is unknown, so the image is said to end where its shapes do."
    )
    bounds = shapely.bounds([item.geometry for item in annotation_set.items]).reshape(-1, 4)
    right, bottom = np.ceil(bounds[:, 2:].max(axis=0, initial=1))
    return {"width": int(right), "height": int(bottom), SIZE_IS_GUESSED: True}


def _shape_fields(item: AnnotationItem) -> dict[str, Any]:
    left, top, right, bottom = item.geometry.bounds
    segmentation = []
    if item.kind not in ("box", "point"):
        segmentation = [rings.bridge_holes(part).ravel().tolist() for part in shapely.get_parts(item.geometry)]
    fields: dict[str, Any] = {
        "segmentation": segmentation,
        "bbox": [left, top, round(right - left, EXACT_DECIMALS), round(bottom - top, EXACT_DECIMALS)],
        "area": round(item.geometry.area, EXACT_DECIMALS),
        "iscrowd": int(item.name == IGNORE or item.flag == CROWD),  # COCO's own scores leave crowds out
    }
    attributes: dict[str, Any] = {}
    if item.plane is not None:
        attributes["plane"] = item.plane
    if item.flag == DIFFICULT:
        attributes["difficult"] = True
    if item.remark:
        attributes["remark"] = item.remark
    if attributes:
        fields["attributes"] = attributes
    return fields
