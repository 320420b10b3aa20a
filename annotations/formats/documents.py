"""JSON and XML, parsed so that a shape's raw form is freed as soon as it has been read."""

import codecs
import io
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from coverslip.errors import CoverslipError
from coverslip.storage.files import printable

OTHER_ENCODING = re.compile(rb"<\?xml[^>]*encoding\s*=\s*.(?!utf-8)\w", re.IGNORECASE)


def load_json(data: bytes, each_object: Callable[[dict[str, Any]], Any]) -> Any:
    try:
        # Scripts on Windows write the µ of QuPath's measurements in a code page; only class names have to be right.
        return json.loads(data.decode(json.detect_encoding(data), "replace"), object_hook=each_object)
    except (ValueError, RecursionError) as error:
        raise CoverslipError(f"it is not valid JSON ({error})") from error


def xml_events(data: bytes, *events: str) -> Iterator[Element]:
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
def located(where: str) -> Iterator[None]:
    try:
        yield
    except CoverslipError as error:
        raise CoverslipError(printable(f"{where}: {error}")) from error


def number(text: str | None) -> float:
    """Programs on German Windows write decimal commas; none of them groups thousands."""
    try:
        return float((text or "").replace(",", "."))
    except ValueError as error:
        raise CoverslipError(f"'{text[:30]}' is not a number" if text else "a number is missing") from error


def plane_number(value: Any) -> int | None:
    if value is not None and not re.fullmatch(r"[0-9]{1,6}(\.0*)?", str(value)):
        raise CoverslipError(f"'{str(value)[:30]}' is not the number of a focal plane")
    return None if value is None else int(float(value))


def class_name(value: Any) -> str:
    name = printable(str("" if value is None else value).strip("\0")).strip()
    if "\N{REPLACEMENT CHARACTER}" in name:
        raise CoverslipError(f"the class name '{name}' is not in UTF-8. Save the file in that encoding")
    return name


def colour_of(value: Any) -> str:
    """#rrggbb from that, from red, green and blue, or from the three packed into one number. Otherwise none."""
    match value:
        case int():
            return f"#{value & 0xFFFFFF:06x}"
        case [int(red), int(green), int(blue)]:
            return f"#{red & 255:02x}{green & 255:02x}{blue & 255:02x}"
        case str() if re.fullmatch(r"#[0-9a-fA-F]{6}", value):
            return value.lower()
    return ""


def member(document: dict[str, Any], key: str) -> dict[str, Any]:
    return found if isinstance(found := document.get(key), dict) else {}
