"""Checks of a card and a model's files, which may be a stranger's, before anything else reads them.

The serializers here check limits. Types are checked when the document becomes a `Card`.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from rest_framework import serializers
from safetensors import SafetensorError, safe_open

from coverslip.errors import CoverslipError, DamagedFile
from coverslip.projects.models import Split
from coverslip.records import from_json, to_json
from coverslip.storage.files import write_json
from coverslip.storage.safe_zip import MAX_DOCUMENT_BYTES, parse_json
from coverslip.web.api import FiniteFloatField
from coverslip.wording import listed
from training.methods.inference.card import CARD_FORMAT, Card
from training.methods.interface import Plan
from training.methods.quality.appearance import COLOUR_BINS
from training.methods.quality.flaws import FOCUS_MARGIN_BINS
from training.methods.quality.focus import BINS, OCTAVES
from training.methods.quality.reference import COLOUR_DISTANCES

PART_SUFFIXES = (".safetensors", ".json")
MAX_CLASSES = 1000
PATH_OR_URL = re.compile(r"\A\s*([/\\~]|[a-zA-Z]:[/\\])|(\A|[/\\])\.\.([/\\]|\Z)|://")
FETCHING_SCHEMES = ("hf-hub", "local-dir")  # timm takes these in place of a model's name


def _list_of(child: serializers.Field, **options: Any) -> serializers.ListField:
    return serializers.ListField(child=child, **options)


def _text(max_length: int = 2000) -> serializers.CharField:
    return serializers.CharField(max_length=max_length, allow_blank=True, trim_whitespace=False)


def _mpp() -> FiniteFloatField:
    return FiniteFloatField(allow_null=True, min_value=0.001, max_value=1000)


def _numbers(count: int) -> serializers.ListField:
    return _list_of(FiniteFloatField(), min_length=count, max_length=count)


class _Class(serializers.Serializer):
    name = _text(60)
    group = _text(60)


class _Plan(serializers.Serializer):
    summary = _text()
    mpp = _mpp()
    settings = serializers.DictField()
    caveats = _list_of(_text())
    regions = _list_of(_text(60), required=False, max_length=MAX_CLASSES)


class _UsualFocus(serializers.Serializer):
    blurred_areas = _numbers(BINS)
    median = serializers.IntegerField(min_value=0, max_value=BINS)
    spread = serializers.IntegerField(min_value=0, max_value=BINS)


class _Reference(serializers.Serializer):
    area = FiniteFloatField(min_value=1)
    colours = _list_of(
        serializers.IntegerField(min_value=0, max_value=COLOUR_BINS**3 - 1),
        max_length=COLOUR_BINS**3,
        allow_empty=False,
    )
    foreign_areas = _numbers(COLOUR_DISTANCES)
    focus = _list_of(_UsualFocus(), min_length=len(FOCUS_MARGIN_BINS), max_length=len(FOCUS_MARGIN_BINS))
    sharpness = _list_of(_numbers(OCTAVES - 1), max_length=10_000)
    pixel_sizes = _list_of(FiniteFloatField(), max_length=2)


class _CallRule(serializers.Serializer):
    threshold = FiniteFloatField(min_value=0, max_value=1)
    explanation = _text()
    reference = _Reference(required=False, allow_null=True)
    unknown_targets = _list_of(_text(60), required=False, max_length=MAX_CLASSES)
    untaught_classes = _list_of(_text(60), required=False, max_length=MAX_CLASSES)


class _ErasedFile(serializers.Serializer):
    key = _text(64)
    fingerprint = _text(64)
    split = serializers.ChoiceField([Split.TRAIN, Split.VALIDATION, Split.CALIBRATION])


class _Card(serializers.Serializer):
    method = _text(40)
    plans = serializers.DictField(child=_Plan(), allow_empty=False)
    classes = _list_of(_Class(), max_length=MAX_CLASSES)
    targets = _list_of(_text(60), max_length=MAX_CLASSES)
    maps = _list_of(_text(60), max_length=MAX_CLASSES)
    finds_like = _list_of(serializers.IntegerField(min_value=1), max_length=100)
    mpp = _mpp()
    field_px = serializers.IntegerField(required=False, allow_null=True, min_value=1)
    call_rule = _CallRule()
    libraries = serializers.DictField(child=_text(100))
    answers = _list_of(_text(60), required=False)
    stains = _list_of(_text(40))
    learnt_from = _list_of(_text(255))
    tuned_on = _list_of(_text(255))
    seen_files = _list_of(_text(64), required=False)
    erased = _list_of(_text(200), required=False)
    erased_files = _list_of(_ErasedFile(), required=False)


class _Estimate(serializers.Serializer):
    estimate = FiniteFloatField(allow_null=True)
    low = FiniteFloatField(allow_null=True)
    high = FiniteFloatField(allow_null=True)
    cases = serializers.DictField(child=FiniteFloatField(allow_null=True))


class _Metric(serializers.Serializer):
    title = serializers.CharField(max_length=200)
    value = _Estimate()


class _Origin(serializers.Serializer):
    project = serializers.CharField(max_length=100)
    metrics = _list_of(_Metric(), max_length=2000)


def parse_card(document: Any) -> Card:
    """The card in a JSON document. Raises a `CoverslipError` that says why it cannot be used."""
    card_format = document.get("format") if isinstance(document, dict) else None
    if isinstance(card_format, int) and card_format > CARD_FORMAT:
        raise CoverslipError("The model was made by a newer Coverslip. Update this installation first.")
    _check_limits(_Card, document, "a model's card")
    _refuse_unknown_plan_members(document["plans"])
    try:
        card = from_json(document, Card)
    except ValueError as error:
        raise DamagedFile(f"a model's card has a missing or wrong member ({error})") from error
    if card.format > CARD_FORMAT:  # it was not written as a number
        raise DamagedFile("a model's card has a missing or wrong format")
    if any(_is_non_finite(value) for value in json_leaves(to_json(card.call_rule))):
        raise DamagedFile("a model's card has a missing or wrong call_rule")
    _check_parts_and_targets(card)
    _refuse_unsafe_values([plan.settings for plan in card.plans.values()], "a model's plan")
    return card


def check_origin(card_document: dict[str, Any]) -> None:
    """The card in a model file must say where it came from."""
    _check_limits(_Origin, card_document.get("origin"), "the card's origin")


def admit_part_files(card: Card, folder: Path) -> None:
    """Check the files of a model's parts, and empty those about slides, whose ids would mean other slides here."""
    for part in card.parts:
        for path in part_files(folder / part.name):
            if path.name in part.about_slides:
                write_json(path, part.about_slides[path.name])
            if path.suffix == ".json":
                _check_json_file(path)
            else:
                _check_weights_file(path)


def part_files(folder: Path) -> list[Path]:
    """The files of a part that are exported and imported: those that can hold nothing but numbers and text."""
    return sorted(path for path in folder.rglob("[!.]*") if path.suffix in PART_SUFFIXES and path.is_file())


def json_leaves(document: Any) -> Iterator[Any]:
    """Every key and every plain value in a JSON document, however deeply it is nested."""
    waiting = [document]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            waiting += value.keys()
            waiting += value.values()
        elif isinstance(value, list | tuple):
            waiting += value
        else:
            yield value


def _check_limits(serializer_class: type[serializers.Serializer], document: Any, where: str) -> None:
    serializer = serializer_class(data=document)
    if not serializer.is_valid():
        raise DamagedFile(f"{where} has a missing or wrong {listed(serializer.errors)}")


def _refuse_unknown_plan_members(plans: dict[str, dict[str, Any]]) -> None:
    known = {field.name for field in fields(Plan)}
    for plan in plans.values():
        if unknown := plan.keys() - known:
            raise DamagedFile(f"a model's card has unknown members ({listed(unknown)})")


def _check_parts_and_targets(card: Card) -> None:
    try:
        parts = card.parts
    except CoverslipError as error:
        raise CoverslipError(f"The model needs a method that is not installed here. {error}") from error
    if {part.name for part in parts} != card.plans.keys():
        raise DamagedFile(f"a model's card has parts that the method {card.method} lacks")
    if card.targets != [shape_class.name for shape_class in card.classes if shape_class.is_target]:
        raise DamagedFile("a model's targets are not those among its classes")
    if card.needs_target and not card.targets:
        raise DamagedFile("a model's card has no targets")
    if not set(card.regions) <= {shape_class.name for shape_class in card.classes}:
        raise DamagedFile("a model maps regions that are not among its classes")


def _check_json_file(path: Path) -> None:
    if path.stat().st_size > MAX_DOCUMENT_BYTES:
        raise DamagedFile(f"{path.name} is over {MAX_DOCUMENT_BYTES // 10**6} MB")
    _refuse_unsafe_values(parse_json(path.read_bytes(), path.name), path.name)


def _check_weights_file(path: Path) -> None:
    try:
        with safe_open(path, "numpy"):
            pass
    except SafetensorError as error:
        raise DamagedFile(f"{path.name} holds no weights ({error})") from error


def _refuse_unsafe_values(document: Any, where: str) -> None:
    for value in json_leaves(document):
        if _is_non_finite(value):
            raise DamagedFile(f"{where} has an endless number")
        if isinstance(value, str) and (PATH_OR_URL.search(value) or _has_fetching_scheme(value)):
            raise DamagedFile(f"{where} points to a file or an address outside the model: {value[:80]!r}")


def _is_non_finite(value: Any) -> bool:
    return isinstance(value, float) and not math.isfinite(value)


def _has_fetching_scheme(text: str) -> bool:
    prefix, colon, _ = text.replace("_", "-").partition(":")
    return bool(colon) and urlsplit(f"{prefix}:").scheme in FETCHING_SCHEMES
