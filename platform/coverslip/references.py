"""Stored text names no slide, case or file. It holds references to their ids, which become names when it is shown.

A reference is an id between two Unicode noncharacters, which are reserved for such use inside a program.
`coverslip.slides.names` puts the names in, or the pseudonyms.
"""

import json
import re
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, cast

Subject = Literal["slide", "case", "file"]

START = "\ufdd0"
END = "\ufdd1"
PATTERN = re.compile(START + r"(slide|case|file):(-?[0-9]{1,18})" + END)


class Reference(NamedTuple):
    subject: Subject
    id: int

    def __str__(self) -> str:
        return f"{START}{self.subject}:{self.id}{END}"


def slide_reference(slide_id: int) -> str:
    return str(Reference("slide", slide_id))


def case_reference(case_id: int) -> str:
    return str(Reference("case", case_id))


def references_in(text: str) -> set[Reference]:
    return {_reference_of(match) for match in PATTERN.finditer(text)}


def replace_references(text: str, replacement: Callable[[Reference], str]) -> str:
    return PATTERN.sub(lambda match: replacement(_reference_of(match)), text)


def references_in_json(document: Any) -> set[Reference]:
    return references_in(json.dumps(document, ensure_ascii=False, default=str))


def map_text(document: Any, change: Callable[[str], Any], *, in_keys: bool = False) -> Any:
    """A copy of a JSON document with `change` applied to every string among its values and, if asked, its keys."""
    if isinstance(document, str):
        return change(document)
    if isinstance(document, list | tuple):
        return [map_text(item, change, in_keys=in_keys) for item in document]
    if not isinstance(document, dict):
        return document
    changed = {}
    for key, value in document.items():
        new_key = map_text(key, change) if in_keys else key
        changed[new_key] = map_text(value, change, in_keys=in_keys)
    return changed


def _reference_of(match: re.Match[str]) -> Reference:
    return Reference(cast(Subject, match[1]), int(match[2]))
