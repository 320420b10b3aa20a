"""An archive's rows, each checked as a stranger's, but still with the archive's ids."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import shapely
from django.conf import settings
from django.core.exceptions import ValidationError
from django.db.models import CharField, Field, JSONField

from annotations.shapes.geometry import TYPES, from_geojson
from coverslip.errors import CoverslipError, Damaged
from coverslip.jobs.models import ACTIVE, Queue, State
from coverslip.record_fields import RecordField
from coverslip.records import from_json, to_json
from coverslip.slides.manifest import check_mpp, name_key
from coverslip.storage.safe_zip import SafeZipReader, is_inner_path, is_plain_name
from coverslip_ops.archive import contents
from coverslip_ops.archive.contents import CARRIED, GEOMETRIES, columns_of, table_file, target_of
from coverslip_ops.archive.jobs import ARCHIVED
from training.import_export.validation import checked_card
from training.methods.calls.evidence import Evidence
from training.methods.calls.rule import NOT_INSPECTED, UNDETERMINED
from training.methods.data import NEGATIVE
from training.methods.inference.card import Card
from training.methods.registry import get_method
from training.versions.legacy_names import LegacyNames, former_case_names

Row = dict[str, Any]
MOST_PIXELS_ACROSS, MOST_PLANES = 10**7, 10**4


@contextmanager
def blaming(table: str) -> Iterator[None]:
    """Whatever goes wrong with rows of the wrong shape."""
    try:
        yield
    except ValidationError as error:
        raise Damaged(f"{table} has a wrong value ({error.messages[0][:200]})") from error
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise Damaged(f"{table} has a wrong value ({type(error).__name__}: {str(error)[:100]})") from error


def check_tables(parcel: SafeZipReader) -> None:
    """A table that an older release did not have yet is simply empty."""
    stored, known = {name for name in parcel.sizes if name.startswith("tables/")}, set(map(table_file, CARRIED))
    if unknown := stored - known:
        raise _too_new(min(unknown))
    listed = parcel.label.get("rows")
    if not isinstance(listed, dict) or set(map(table_file, listed)) != stored or listed.get(contents.PROJECT) != 1:
        raise Damaged("it has not the tables that it lists")


def legacy_names(parcel: SafeZipReader) -> LegacyNames:
    """For an archive of format 1, with the archive's own ids."""
    with blaming(contents.CASE):
        slide_ids = {row["name"]: row["id"] for row in read_rows(parcel, contents.SLIDE)}
        case_ids = {row["name"]: row["id"] for row in read_rows(parcel, contents.CASE)}
        for table in ("training.crossvalidation", "training.round"):
            case_ids |= former_case_names(row["snapshot"] for row in read_rows(parcel, table))
        other_words = [row["name"] for row in read_rows(parcel, contents.CLASS)]
        for row in read_rows(parcel, contents.PROJECT):
            other_words += row["answers"]
    return LegacyNames(slide_ids, case_ids, other_words)


def _too_new(what: str) -> CoverslipError:
    return CoverslipError(
        f"The archive holds {what[:100]}, which is unknown here. If it is from a newer Coverslip, update first."
    )


def read_rows(parcel: SafeZipReader, table: str) -> Iterator[Row]:
    stated_count = parcel.label["rows"].get(contents.name_in_archive(table))
    if stated_count is None:
        return
    columns, count = columns_of(table), 0
    with blaming(table):
        for stored in parcel.lines(table_file(table)):
            for name in contents.RETIRED.get(table, ()):
                stored.pop(name, None)
            if unknown := stored.keys() - columns.keys():
                raise _too_new(f"{table}.{min(unknown)}")
            row = {name: _value(columns[name], value) for name, value in stored.items()}
            if table in _RULES:
                _RULES[table](row)
            count += 1
            yield row
    if count != stated_count:
        raise Damaged(f"rows of {table} are missing")


def _value(field: "Field[Any, Any]", value: Any) -> Any:
    if value is None:
        _require(field.null, f"empty {field.name}")
        return None
    if field.primary_key or target_of(field):
        _require(isinstance(value, int | str), field.name)
        return value
    if isinstance(field, JSONField):
        _require(isinstance(value, type(field.get_default()) if field.has_default() else dict | list), field.name)
        if isinstance(field, RecordField) and field.record_type is not Card:  # `checked_card` says more about a card
            from_json(value, field.record_type)
        if field.name in GEOMETRIES:
            _check_geometry(value, limited=field.model._meta.label_lower == contents.REVISION)
        return value
    value = field.to_python(value)
    if isinstance(field, CharField):
        value = value[: field.max_length]  # SQLite lets a sentence grow past its column, and PostgreSQL does not
    field.run_validators(value)
    _require(not isinstance(value, float) or math.isfinite(value), field.name)
    _require(not field.choices or (field.blank and value == "") or value in dict(field.flatchoices), field.name)
    return value


def _require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(what)


def _check_geometry(document: Any, *, limited: bool) -> None:
    try:
        vertices = shapely.get_num_coordinates(from_geojson(document))
    except CoverslipError as error:
        raise ValueError("geometry") from error
    if limited and vertices > settings.MAX_SHAPE_VERTICES:
        raise CoverslipError(f"A shape has {vertices:,} vertices; the limit is {settings.MAX_SHAPE_VERTICES:,}.")


def _project(row: Row) -> None:
    _require(isinstance(row["answers"], list) and all(isinstance(each, str) for each in row["answers"]), "answers")
    try:
        get_method(row["method"])
    except CoverslipError as error:
        raise CoverslipError(f"The project needs a method that is not installed here. {error}") from error


def _job(row: Row) -> None:
    row |= {"kind": ARCHIVED.name, "queue": Queue.SHORT}
    if row["state"] in ACTIVE:
        row |= {"state": State.CANCELLED, "cause": "It was still under way when the project was archived."}


def _case(row: Row) -> None:
    row["key"] = name_key(row["name"])


def _slide(row: Row) -> None:
    _require(re.fullmatch("[0-9a-f]{64}", row["sha256"]), "sha256")
    _require(is_inner_path(row["pixels_file"]), "pixels_file")
    _require(is_plain_name(row["name"].replace("\\", "")), "name")  # exports name their files after it
    _require(len(row["bounds"]) == 4 and all(isinstance(each, int) for each in row["bounds"]), "bounds")
    _require(max(row["width"], row["height"]) <= MOST_PIXELS_ACROSS and row["planes"] <= MOST_PLANES, "size")
    if row["mpp"] is not None:
        check_mpp(row["mpp"])


def _revision(row: Row) -> None:
    _require(row["geometry"]["type"] in TYPES[row["kind"]], "geometry")


def _version(row: Row) -> None:
    row["card"] = to_json(checked_card(row["card"]))
    if row["card"]["format"] == 1:
        row["has_call_rule"] = False
    _require(all(is_plain_name(each["picture"]) for each in row["evaluation"]["mistakes"]), "picture")


def _prediction(row: Row) -> None:
    """A negative call without its grounds has to be earned again."""
    grounds = row.get("grounds", {})
    evidence = asdict(Evidence(**grounds.get("evidence", {})))
    _require(all(isinstance(value, int | float) for value in evidence.values()), "evidence")
    _require(all(isinstance(flaw, str) for flaw in grounds.get("flaws", [])), "flaws")
    if row["call"] == NEGATIVE and "grounds" not in row:
        row |= {"call": UNDETERMINED, "reason": NOT_INSPECTED}


_RULES: dict[str, Callable[[Row], None]] = {
    contents.PROJECT: _project,
    contents.JOB: _job,
    contents.CASE: _case,
    contents.IMPORT: lambda row: row.update(paths=[]),
    contents.SLIDE: _slide,
    contents.REVISION: _revision,
    contents.VERSION: _version,
    contents.PREDICTION: _prediction,
}
