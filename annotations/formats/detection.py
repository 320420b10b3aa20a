"""Tells the format of an annotation file by its content, without parsing all of it."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePath

from annotations.formats import (
    aperio,
    asap,
    coco,
    cvat,
    geojson,
    halo,
    histomics,
    imagej,
    labelme,
    ndpa,
    other_formats,
    via,
    voc,
    yolo,
)
from annotations.formats.documents import iter_xml, load_json
from annotations.formats.limits import Limits
from annotations.formats.records import AnnotationSet
from coverslip.errors import CoverslipError

HEAD_BYTES = 4096
XML_ELEMENTS_SEARCHED = 1000


@dataclass(frozen=True)
class Format:
    """`names_images` says that a file's content tells which images it is about, so that its own name need not."""

    parse: Callable[[bytes, Limits], list[AnnotationSet]]
    names_images: bool = False


COCO = Format(coco.parse, names_images=True)
GEOJSON = Format(geojson.parse)
HALO = Format(halo.parse)
IMAGEJ = Format(imagej.parse)
YOLO = Format(yolo.parse)
# The first entry counts of which a file has every key.
BY_JSON_KEYS = {
    ("Feature", "geometry"): GEOJSON,
    ("FeatureCollection",): GEOJSON,
    ("images", "image_id", "category_id"): COCO,
    ("_via_img_metadata",): Format(via.parse, names_images=True),
    ("filename", "regions"): Format(via.parse, names_images=True),
    ("shapes", "imagePath"): Format(labelme.parse, names_images=True),
    ("shapes", "points"): Format(labelme.parse, names_images=True),
    ("elements",): Format(histomics.parse),
}


def identify(data: bytes, path: PurePath) -> Format:
    """`path` only tells what an empty file is, and names formats that are not read."""
    if data.startswith(imagej.MAGIC):
        return IMAGEJ
    match check_head(data[:HEAD_BYTES], path):
        case "{" | "[":
            return _identify_json(data)
        case "<":
            return _identify_xml(data)
    return YOLO


def check_head(head: bytes, path: PurePath) -> str:
    """The first character of a file. Raises if its first bytes show that it is in no format that is read."""
    other_formats.refuse_by_suffix(path.suffix.lower())
    text = yolo.decode(head).strip()
    if not text and path.suffix.lower() != yolo.SUFFIX:  # YOLO has an empty file for an image without objects
        raise other_formats.UnknownFormat("it is empty")
    is_known = text[:1] in "{[<" or head.startswith(imagej.MAGIC) or yolo.LABEL_LINE.search(text.replace("\r", "\n"))
    if not is_known:
        raise other_formats.text_refusal(text.splitlines()[0])
    return text[:1]


def _identify_json(data: bytes) -> Format:
    encoding = json.detect_encoding(data)
    byte_order_mark = "".encode(encoding)

    def has_key(key: str) -> bool:
        return f'"{key}"'.encode(encoding).removeprefix(byte_order_mark) in data

    for keys, file_format in BY_JSON_KEYS.items():
        if all(map(has_key, keys)):
            return file_format
    if has_key("geometry") or has_key("features"):
        return GEOJSON
    if has_key("category_id") or (has_key("images") and has_key("categories")):
        return COCO
    other_formats.refuse_by_json_keys(has_key)
    if has_key("coordinates"):
        return GEOJSON
    try:
        document = load_json(data)
    except CoverslipError as error:
        raise other_formats.UnknownFormat(str(error)) from error
    if document != []:  # as QuPath saves no objects
        raise other_formats.unknown("it is JSON, but in no known format of annotations")
    return GEOJSON


def _identify_xml(data: bytes) -> Format:
    try:
        root, *children = islice(iter_xml(data, "start"), 2)
    except CoverslipError as error:
        raise other_formats.UnknownFormat(str(error)) from error
    match root.tag:
        case asap.ROOT:
            return Format(asap.parse)
        case aperio.ROOT:
            return HALO if _has_halo_region(data) else Format(aperio.parse)
        case voc.ROOT:
            return Format(voc.parse, names_images=True)
        case ndpa.ROOT if children and children[0].tag in cvat.FIRST_TAGS:
            return Format(cvat.parse, names_images=True)
        case ndpa.ROOT:
            return Format(ndpa.parse)
    raise other_formats.xml_refusal(root.tag)


def _has_halo_region(data: bytes) -> bool:
    with suppress(CoverslipError):  # the parser says what is wrong
        for element in islice(iter_xml(data, "start"), XML_ELEMENTS_SEARCHED):
            if element.tag == "Region":
                return element.get("Type") in halo.REGION_TYPES
    return False
