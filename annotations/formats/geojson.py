"""GeoJSON as QuPath reads and writes it, in level-0 pixels."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import shapely
from PIL import ImageColor

from annotations.formats.items import Item
from annotations.geometry import AREAS, from_geojson, to_geojson
from coverslip.errors import CoverslipError
from coverslip.files import replacing

SUFFIXES = frozenset({".geojson", ".json"})
KINDS = {"Polygon": "outline", "MultiPolygon": "outline", "Point": "point", "LineString": "line"}


def load(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise CoverslipError(f"it is not valid JSON ({error})") from error


def read(path: Path) -> list[Item]:
    return items_of(load(path))


def items_of(document: Any) -> list[Item]:
    if isinstance(document, dict):
        document = [document] if document.get("type") == "Feature" else document.get("features")
    if not isinstance(document, list):
        raise CoverslipError("it is not GeoJSON: there is no Feature, list of them or FeatureCollection")
    items: list[Item] = []
    for number, feature in enumerate(document, 1):
        try:
            items += _items(feature)
        except CoverslipError as error:
            raise CoverslipError(f"feature {number}: {error}") from error
    return items


def _items(feature: Any) -> Iterator[Item]:
    if not isinstance(feature, dict) or "geometry" not in feature:
        raise CoverslipError("It has no geometry.")
    if feature["geometry"] is None:
        return
    properties = _member(feature, "properties")
    classification = properties.get("classification")
    if isinstance(classification, dict):
        names = classification.get("names")
        classification = ": ".join(map(str, names)) if isinstance(names, list) else classification.get("name")
    name = str(classification or properties.get("name") or "").strip()
    geometry = from_geojson(feature["geometry"])
    is_box = _member(properties, "metadata").get("kind") == "box"
    for part in [geometry] if geometry.geom_type in AREAS else shapely.get_parts(shapely.get_parts(geometry)):
        yield Item("box" if is_box and part.geom_type in AREAS else KINDS[part.geom_type], name, part)


def _member(document: dict[str, Any], key: str) -> dict[str, Any]:
    return document[key] if isinstance(document.get(key), dict) else {}


def write(path: Path, items: Iterable[Item], *, object_type: str = "annotation", **members: Any) -> None:
    """Feature by feature, so that a whole slide's findings are never one string."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.write(json.dumps({"type": "FeatureCollection", **members})[:-1] + ', "features": [')
        for index, item in enumerate(items):
            file.write(("," if index else "") + "\n" + json.dumps(_feature(item, object_type)))
        file.write("\n]}\n")


def _feature(item: Item, object_type: str) -> dict[str, Any]:
    classification: dict[str, Any] = {"name": item.name}
    if item.colour:
        classification["color"] = ImageColor.getrgb(item.colour)
    properties: dict[str, Any] = {"objectType": object_type, "classification": classification}
    if item.kind == "box":  # otherwise it would come back as an outline
        properties["metadata"] = {"kind": "box"}
    if item.score is not None:
        properties["measurements"] = {"score": round(item.score, 4)}
    identity = {"id": item.id} if item.id else {}
    return {"type": "Feature", **identity, "geometry": to_geojson(item.geometry), "properties": properties}
