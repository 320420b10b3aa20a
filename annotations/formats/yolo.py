"""YOLO's text: a line for each object of one image, with its class's number and fractions of the image's size.

The classes' names are in a list beside the labels or above their folder.
"""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import PurePath
from typing import Any, TypeVar

import numpy as np
import yaml

from annotations.formats import rings
from annotations.formats.documents import parse_name, parse_number, prefix_errors
from annotations.formats.limits import Limits
from annotations.formats.records import AnnotationItem, AnnotationSet, CoordinateOrigin, ShapeReport
from coverslip.errors import CoverslipError

AnyPath = TypeVar("AnyPath", bound=PurePath)

SUFFIX = ".txt"
LABEL_LINE = re.compile(r"^[ \t]*\d+([.,]0*)?([ \t]+[-+\d.,eE]+){4}", re.MULTILINE)
CLASS_LISTS = ("classes.txt", "obj.names", "classes.names", "data.yaml", "dataset.yaml", "data.yml", "_darknet.labels")
LABEL_FOLDERS = ("labels", "obj_*_data")
FOLDERS_SEARCHED = 3  # from labels/train or train/labels up to the data set's own
MAX_CLASS_LIST_BYTES = 10**6
# Objects at the edge may overhang a little. Further out, the numbers are pixels or something else.
MAX_OVERHANG = 0.5
PARALLEL_WITHIN = 1e-4


def decode(data: bytes) -> str:
    return data.decode(json.detect_encoding(data), "replace")


def parse(data: bytes, limits: Limits) -> list[AnnotationSet]:
    limits.check_shapes(data.strip().count(b"\n") // 2)  # before it is split; every other line may be blank
    lines = decode(data).splitlines()
    limits.check_shapes(sum(bool(line.strip()) for line in lines))
    annotation_set = AnnotationSet(origin=CoordinateOrigin.FRACTIONS)
    for number, line in enumerate(lines, 1):
        fields = line.split(maxsplit=2 * limits.vertices + 3)
        if fields and not fields[0].startswith("#"):
            limits.check_vertices((len(fields) - 1) // 2)
            with prefix_errors(f"line {number}"):
                annotation_set.items.append(_parse_line(fields, annotation_set.report))
    if not annotation_set.items:
        annotation_set.report.remarks.append("It is empty, which in YOLO stands for an image without objects.")
    return [annotation_set]


def _parse_line(fields: list[str], report: ShapeReport) -> AnnotationItem:
    class_number, *numbers = map(parse_number, fields)
    if len(numbers) < 4 or class_number < 0 or not class_number.is_integer():
        raise CoverslipError("it is not the number of a class, followed by a box or an outline")
    if not all(-MAX_OVERHANG <= number <= 1 + MAX_OVERHANG for number in numbers):
        raise CoverslipError("its numbers are not fractions of the image's size, as YOLO's boxes and outlines are")
    if len(numbers) % 2:
        numbers.pop()
        report.unused.add("confidence")
    name = str(int(class_number))
    if len(numbers) == 4:
        x, y, width, height = numbers
        return AnnotationItem("box", name, rings.box(rings.corners_around(x, y, width / 2, height / 2)))
    vertices = np.reshape(numbers, (-1, 2))
    if _is_turned_box(vertices):
        return AnnotationItem("box", name, rings.polygon(vertices))
    return AnnotationItem("outline", name, rings.unbridge_holes(vertices))


def _is_turned_box(vertices: rings.Vertices) -> bool:
    """In fractions of two different sides, a rectangle is a parallelogram: its diagonals have the same middle."""
    if len(vertices) != 4:
        return False
    return bool(np.abs(vertices[0] + vertices[2] - vertices[1] - vertices[3]).max() < PARALLEL_WITHIN)


def is_class_list(path: PurePath) -> bool:
    return path.name in CLASS_LISTS


def find_class_list(labels: AnyPath, exists: Callable[[AnyPath], bool]) -> AnyPath | None:
    """The nearest list of classes. Above the labels' own folder, it is sought only in a data set's usual layout."""
    folders = list(labels.parents)[:FOLDERS_SEARCHED]
    if not any(_is_label_folder(folder) for folder in folders[:2]):
        folders = folders[:1]
    for folder in folders:
        for name in CLASS_LISTS:
            if exists(folder / name):
                return folder / name
    return None


def _is_label_folder(folder: PurePath) -> bool:
    return any(fnmatch(folder.name.lower(), pattern) for pattern in LABEL_FOLDERS)


def parse_class_list(path: PurePath, data: bytes) -> dict[str, str]:
    """The name of each class, by its number."""
    with prefix_errors(path.name):
        if len(data) > MAX_CLASS_LIST_BYTES:
            raise CoverslipError("it is too long for a list of classes")
        is_yaml = path.suffix in (".yaml", ".yml")
        numbered = _parse_yaml_names(decode(data)) if is_yaml else enumerate(decode(data).strip().splitlines())
        return {str(number): parse_name(name) for number, name in numbered}


def _parse_yaml_names(text: str) -> Iterable[tuple[Any, str]]:
    try:
        document = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise CoverslipError("it is not valid YAML") from error
    match document:
        case {"kpt_shape": _}:
            raise CoverslipError("it is about YOLO's poses, which are not read. Export boxes or outlines")
        case {"names": dict(names)} if all(isinstance(name, str) for name in names.values()):
            return names.items()
        case {"names": list(names)} if all(isinstance(name, str) for name in names):
            return enumerate(names)
    raise CoverslipError("it has no list of names")


def name_classes(annotation_set: AnnotationSet, names: dict[str, str]) -> None:
    """Replace the numbers of the classes by their names."""
    for item in annotation_set.items:
        if not names.get(item.name):
            raise CoverslipError(f"it has the class {item.name}, which the list of classes lacks. They count from 0")
    annotation_set.items = [replace(item, name=names[item.name]) for item in annotation_set.items]
