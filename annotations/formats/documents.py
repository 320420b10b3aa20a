"""Parses JSON, XML and the values in them. A shape's raw form is freed as soon as it has been read."""

import codecs
import io
import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import PureWindowsPath
from typing import Any
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from annotations.formats.records import CROWD, DIFFICULT, UNSET_VALUES
from coverslip.errors import CoverslipError
from coverslip.storage.files import storable_text

OTHER_ENCODING = re.compile(rb"<\?xml[^>]*encoding\s*=\s*.(?!utf-8)\w", re.IGNORECASE)
SIDE_LENGTH = re.compile(r"[1-9][0-9]{0,8}")
FLAG_ATTRIBUTES = {"iscrowd": CROWD, "is_crowd": CROWD, "difficult": DIFFICULT, "ignore": DIFFICULT}


def load_json(data: bytes, object_hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    try:
        # Scripts on Windows write the µ of QuPath's measurements in a code page; only class names have to be right.
        return json.loads(data.decode(json.detect_encoding(data), "replace"), object_hook=object_hook)
    except (ValueError, RecursionError) as error:
        raise CoverslipError(f"it is not valid JSON ({error})") from error


def iter_xml(data: bytes, *events: str) -> Iterator[Element]:
    """The elements of an XML document, as the given events of `iterparse` occur."""
    stream: Any = io.BytesIO(data)
    if json.detect_encoding(data).startswith("utf-8") and not OTHER_ENCODING.match(data):
        stream = codecs.EncodedFile(stream, "utf-8", errors="replace")  # as in JSON, only class names have to be right
    try:
        for _, element in ElementTree.iterparse(stream, events):
            yield element
    except DefusedXmlException as error:
        raise CoverslipError("it declares XML entities, which no annotation file needs") from error
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise CoverslipError(f"it is not valid XML ({error})") from error


@contextmanager
def prefix_errors(where: str) -> Iterator[None]:
    """Put `where` before the text of any refusal that is raised in the block."""
    try:
        yield
    except CoverslipError as error:
        raise CoverslipError(storable_text(f"{where}: {error}")) from error


def parse_number(text: str | None) -> float:
    """Programs on German Windows write decimal commas; none of them groups thousands."""
    if not text:
        raise CoverslipError("a number is missing")
    try:
        return float(text.replace(",", "."))
    except ValueError as error:
        raise CoverslipError(f"'{text[:30]}' is not a number") from error


def parse_xy_attributes(element: Element) -> tuple[float, float]:
    return parse_number(element.get("X")), parse_number(element.get("Y"))


def parse_plane(value: Any) -> int | None:
    if value is None:
        return None
    if not re.fullmatch(r"[0-9]{1,6}(\.0*)?", str(value)):
        raise CoverslipError(f"'{str(value)[:30]}' is not the number of a focal plane")
    return int(float(value))


def parse_name(value: Any) -> str:
    """A class name or other text from a file, trimmed and fit to be stored."""
    if value is None:
        return ""
    name = storable_text(str(value).strip("\0")).strip()
    if "\N{REPLACEMENT CHARACTER}" in name:
        raise CoverslipError(f"the class name '{name}' is not in UTF-8. Save the file in that encoding")
    return name


def parse_image_name(value: Any) -> str:
    """A file's name without its folders, which either kind of slash may separate."""
    return PureWindowsPath(storable_text(str(value or "")).strip()).name


def parse_size(width: Any, height: Any) -> tuple[int, int] | None:
    """None unless both are whole numbers above 0. Tools write 0 for a size that they do not know."""
    width_text = str(width).strip().removesuffix(".0")
    height_text = str(height).strip().removesuffix(".0")
    if SIDE_LENGTH.fullmatch(width_text) and SIDE_LENGTH.fullmatch(height_text):
        return int(width_text), int(height_text)
    return None


def parse_flag(attributes: Mapping[str, Any]) -> str:
    """`CROWD` or `DIFFICULT`, if one of the attributes says so."""
    for name, flag in FLAG_ATTRIBUTES.items():
        if attributes.get(name) not in UNSET_VALUES:
            return flag
    return ""


def count_json_pairs(data: bytes) -> int:
    """The number of vertices in unparsed JSON that has each in a list of its own."""
    return data.translate(None, b" \t\r\n").count(b"],[") + 1


def parse_windows_colour(text: str) -> str:
    """#rrggbb from a number with red in its lowest byte. Empty for anything else."""
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        return ""
    return "#" + int(text).to_bytes(4, "little")[:3].hex()


def parse_colour(value: Any) -> str:
    """#rrggbb from that, from red, green and blue, or from the three packed into one number. Otherwise empty."""
    match value:
        case int():
            return f"#{value & 0xFFFFFF:06x}"
        case [int(red), int(green), int(blue)]:
            return f"#{red & 255:02x}{green & 255:02x}{blue & 255:02x}"
        case str() if re.fullmatch(r"#[0-9a-fA-F]{6}", value):
            return value.lower()
    return ""


def get_objects(value: Any, plural: str) -> list[dict[str, Any]]:
    """A list of JSON objects. `plural` says what they are, for the refusal of anything else."""
    if not isinstance(value, list) or not all(isinstance(entry, dict) for entry in value):
        raise CoverslipError(f"it has no proper list of {plural}")
    return value


def get_object(document: dict[str, Any], key: str) -> dict[str, Any]:
    """The JSON object under a key, or an empty one if something else is there."""
    value = document.get(key)
    return value if isinstance(value, dict) else {}
