"""Finds the class among the properties of a GeoJSON feature, where programs and scripts put it."""

import ast
import json
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from annotations.formats import qupath
from annotations.formats.documents import get_object, parse_colour, parse_name

# In order of preference. Some people put the class in the object's name.
CLASS_KEYS = ("classification", "label", "class", "class_name", "className", "category", "Label", "Class", "name")
MAX_EMBEDDED_CHARACTERS = 1000


class FeatureClass(NamedTuple):
    name: str = ""
    colour: str = ""
    key: str = ""


def parse(properties: dict[str, Any]) -> FeatureClass:
    for key in CLASS_KEYS:
        if key not in properties:
            continue
        name, colour = _parse_value(properties[key])
        if name:
            return FeatureClass(_exact_name(name, properties), colour, key)
    return FeatureClass()


def _parse_value(value: Any) -> tuple[str, str]:
    if isinstance(value, str) and value.lstrip().startswith("{") and len(value) < MAX_EMBEDDED_CHARACTERS:
        value = _parse_embedded(value.strip())
    if isinstance(value, list):
        value = {"names": value}
    if not isinstance(value, dict):
        return parse_name(value), ""
    levels = map(parse_name, _class_levels(value))
    return ": ".join(filter(None, levels)), parse_colour(value.get("color", value.get("colorRGB")))


@lru_cache(maxsize=256)
def _parse_embedded(text: str) -> Any:
    """Tables have no nested values, so GIS programs save QuPath's class as JSON text, and pandas as Python's."""
    for parse_text in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            return parse_text(text)
    return text


def _class_levels(classification: dict[str, Any]) -> list[Any]:
    """The names from the base class down. Before QuPath 0.4, a derived class holds the one it is derived from."""
    names = classification.get("names")
    if isinstance(names, list):
        return names
    names = []
    while classification:
        names.insert(0, classification.get("name", classification.get("value")))
        classification = get_object(classification, "parentClass")
    return names


def _exact_name(name: str, properties: dict[str, Any]) -> str:
    """The name as it was exported, where QuPath has respelt it and nobody has changed the class."""
    exported = parse_name(get_object(properties, "metadata").get("class"))
    return exported if exported and qupath.display_name(exported) == qupath.display_name(name) else name
