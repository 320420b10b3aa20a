"""What a card and a model's files must keep to before anything reads them, since they may be a stranger's."""

import math
import re
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from rest_framework import serializers
from safetensors import SafetensorError, safe_open

from coverslip.errors import CoverslipError, Damaged
from coverslip.records import from_json
from coverslip.storage.files import write_json
from coverslip.storage.safe_zip import MOST_DOCUMENT_BYTES, parse_json
from coverslip.web.api import FiniteFloat
from coverslip.wording import listed
from training.methods.inference.card import CARD_FORMAT, Card
from training.methods.interface import Plan
from training.methods.quality.appearance import COLOUR_BINS
from training.methods.quality.flaws import FOCUS_MARGIN_BINS
from training.methods.quality.focus import BINS, OCTAVES
from training.methods.quality.reference import COLOUR_DISTANCES

PART_SUFFIXES = (".safetensors", ".json")
MOST_CLASSES = 1000
PATH = re.compile(r"\A\s*([/\\~]|[a-zA-Z]:[/\\])|(\A|[/\\])\.\.([/\\]|\Z)|://")
FETCHING_SCHEMES = ("hf-hub", "local-dir")  # timm takes these in place of a model's name


def _list_of(child: serializers.Field, **options: Any) -> serializers.ListField:
    return serializers.ListField(child=child, **options)


def _text(longest: int = 2000) -> serializers.CharField:
    return serializers.CharField(max_length=longest, allow_blank=True, trim_whitespace=False)


def _mpp() -> FiniteFloat:
    return FiniteFloat(allow_null=True, min_value=0.001, max_value=1000)


class _Class(serializers.Serializer):
    id = serializers.IntegerField()
    name = _text(60)
    is_target = serializers.BooleanField()
    provisional = serializers.BooleanField()
    group = _text(60)


class _Plan(serializers.Serializer):
    summary = _text()
    mpp = _mpp()
    settings = serializers.DictField()
    caveats = _list_of(_text())


def _numbers(count: int) -> serializers.ListField:
    return _list_of(FiniteFloat(), min_length=count, max_length=count)


class _Evidence(serializers.Serializer):
    confidence = FiniteFloat()
    count = serializers.IntegerField()
    area = FiniteFloat()


class _UsualFocus(serializers.Serializer):
    blurred_areas = _numbers(BINS)
    median = serializers.IntegerField(min_value=0, max_value=BINS)
    spread = serializers.IntegerField(min_value=0, max_value=BINS)


class _Reference(serializers.Serializer):
    area = FiniteFloat(min_value=1)
    colours = _list_of(
        serializers.IntegerField(min_value=0, max_value=COLOUR_BINS**3 - 1),
        max_length=COLOUR_BINS**3,
        allow_empty=False,
    )
    foreign_areas = _numbers(COLOUR_DISTANCES)
    focus = _list_of(_UsualFocus(), min_length=len(FOCUS_MARGIN_BINS), max_length=len(FOCUS_MARGIN_BINS))
    sharpness = _list_of(_numbers(OCTAVES - 1), max_length=10_000)
    sharpness_distance = FiniteFloat()
    least_edge_contrast = FiniteFloat()
    brightness = FiniteFloat()
    clipped_share = FiniteFloat()
    burnt_share = FiniteFloat()
    off_colour = FiniteFloat()
    has_grey = serializers.BooleanField()
    least_area = FiniteFloat()
    pixel_sizes = _list_of(FiniteFloat(), max_length=2)


class _CallRule(serializers.Serializer):
    threshold = FiniteFloat(min_value=0, max_value=1)
    explanation = _text()
    negative_evidence = _Evidence(required=False, allow_null=True)
    reference = _Reference(required=False, allow_null=True)
    unknown_targets = _list_of(_text(60), required=False, max_length=MOST_CLASSES)


class _Card(serializers.Serializer):
    format = serializers.IntegerField()
    method = _text(40)
    plans = serializers.DictField(child=_Plan(), allow_empty=False)
    classes = _list_of(_Class(), max_length=MOST_CLASSES)
    targets = _list_of(_text(60), max_length=MOST_CLASSES, allow_empty=False)
    maps = _list_of(_text(60), max_length=MOST_CLASSES)
    finds_like = _list_of(serializers.IntegerField(min_value=1), max_length=100)
    mpp = _mpp()
    field_px = serializers.IntegerField(required=False, allow_null=True, min_value=1)
    call_rule = _CallRule()
    libraries = serializers.DictField(child=_text(100))
    answers = _list_of(_text(60), required=False)
    stains = _list_of(_text(40))
    learnt_from = _list_of(_text(255))
    tuned_on = _list_of(_text(255))
    seen_cases = _list_of(serializers.IntegerField())
    seen_slides = _list_of(serializers.IntegerField())
    seen_files = _list_of(_text(64), required=False)
    erased = _list_of(_text(200), required=False)


def validated(serializer: type[serializers.Serializer], document: Any, name: str) -> Any:
    """The document with the serializer's fields checked and in their proper types. Other members stay."""
    checker = serializer(data=document)
    if not checker.is_valid():
        raise Damaged(f"{name} has a missing or wrong {listed(checker.errors)}")
    return _overlaid(document, checker.validated_data)


def _overlaid(given: Any, checked: Any) -> Any:
    if isinstance(checked, dict):
        return given | {key: _overlaid(given.get(key), value) for key, value in checked.items()}
    return list(map(_overlaid, given, checked)) if isinstance(checked, list) else checked


def checked_card(document: Any) -> Card:
    if isinstance(document, dict) and isinstance(number := document.get("format"), int) and number > CARD_FORMAT:
        raise CoverslipError("The model was made by a newer Coverslip. Update this installation first.")
    document = validated(_Card, document, "a model's card")
    plan_members = {field.name for field in fields(Plan)}
    for plan in document["plans"].values():
        if unknown := plan.keys() - plan_members:
            raise Damaged(f"a model's card has unknown members ({listed(unknown)})")
    try:
        card = from_json(document, Card)
    except ValueError as error:
        raise Damaged(f"a model's card has a missing or wrong member ({error})") from error
    try:
        parts = card.parts
    except CoverslipError as error:
        raise CoverslipError(f"The model needs a method that is not installed here. {error}") from error
    if {part.name for part in parts} != card.plans.keys():
        raise Damaged(f"a model's card has parts that the method {card.method} lacks")
    if card.targets != [record.name for record in card.classes if record.is_target]:
        raise Damaged("a model's targets are not those among its classes")
    _refuse_paths([plan.settings for plan in card.plans.values()], "a model's plan")
    return card


def admit_part_files(card: Card, folder: Path) -> None:
    """Checks them, and empties those about slides, whose ids would mean other slides here."""
    for part in card.parts:
        for path in part_files(folder / part.name):
            if path.name in part.about_slides:
                write_json(path, part.about_slides[path.name])
            if path.suffix == ".json":
                if path.stat().st_size > MOST_DOCUMENT_BYTES:
                    raise Damaged(f"{path.name} is over {MOST_DOCUMENT_BYTES // 10**6} MB")
                _refuse_paths(parse_json(path.read_bytes(), path.name), path.name)
                continue
            try:
                with safe_open(path, "numpy"):
                    pass
            except SafetensorError as error:
                raise Damaged(f"{path.name} holds no weights ({error})") from error


def part_files(folder: Path) -> list[Path]:
    """Those that can hold nothing but numbers and text."""
    return sorted(path for path in folder.rglob("[!.]*") if path.suffix in PART_SUFFIXES and path.is_file())


def _refuse_paths(document: Any, where: str) -> None:
    for value in leaves(document):
        if isinstance(value, float) and not math.isfinite(value):
            raise Damaged(f"{where} has an endless number")
        if isinstance(value, str) and (PATH.search(value) or _scheme(value) in FETCHING_SCHEMES):
            raise Damaged(f"{where} points to a file or an address outside the model: {value[:80]!r}")


def _scheme(text: str) -> str:
    return urlsplit(text.replace("_", "-").partition(":")[0] + ":").scheme if ":" in text else ""


def leaves(document: Any) -> Iterator[Any]:
    waiting = [document]
    while waiting:
        if isinstance(value := waiting.pop(), dict):
            waiting += [*value, *value.values()]
        elif isinstance(value, list):
            waiting += value
        else:
            yield value
