"""Reading an archive's rows, which are validated as untrusted input. They keep the archive's ids."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from itertools import chain
from typing import Any

import shapely
from django.conf import settings
from django.core.exceptions import ValidationError
from django.db.models import CharField, Field, JSONField

from annotations.shapes.geometry import GEOMETRY_TYPES_BY_KIND, from_geojson
from coverslip.errors import CoverslipError, DamagedFile
from coverslip.jobs.models import ACTIVE_STATES, JobState, Queue
from coverslip.projects.pseudonyms import CASE_PSEUDONYM, SLIDE_PSEUDONYM
from coverslip.record_fields import RecordField
from coverslip.records import from_json, to_json
from coverslip.slides.manifest import check_mpp, name_key
from coverslip.storage.safe_zip import SafeZipReader, is_inner_path, is_plain_name
from coverslip_ops.archive import contents
from coverslip_ops.archive.contents import CARRIED, GEOMETRIES, carried_columns, related_table, table_file
from coverslip_ops.archive.jobs import ARCHIVED
from training.import_export.validation import parse_card
from training.methods.calls.evidence import Evidence
from training.methods.calls.rule import NOT_INSPECTED, UNDETERMINED
from training.methods.data import NEGATIVE
from training.methods.inference.card import Card
from training.methods.registry import get_method
from training.versions.legacy_names import LegacyNames, former_case_names

Row = dict[str, Any]
MAX_SLIDE_SIDE_PX = 10**7
MAX_PLANES = 10**4


@contextmanager
def report_as_damage(table: str) -> Iterator[None]:
    """Turn the errors that malformed rows cause into one that calls the archive damaged, and names the table."""
    try:
        yield
    except ValidationError as error:
        raise DamagedFile(f"{table} has a wrong value ({error.messages[0][:200]})") from error
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise DamagedFile(f"{table} has a wrong value ({type(error).__name__}: {str(error)[:100]})") from error


def check_tables(archive: SafeZipReader) -> None:
    """Refuse an archive with unknown tables, or with others than its label lists. An older one may lack some."""
    stored = {name for name in archive.sizes if name.startswith("tables/")}
    unknown = stored - set(map(table_file, CARRIED))
    if unknown:
        raise _too_new_error(min(unknown))
    counts = archive.label.get("rows")
    if not isinstance(counts, dict) or set(map(table_file, counts)) != stored or counts.get(contents.PROJECT) != 1:
        raise DamagedFile("it has not the tables that it lists")


def legacy_names(archive: SafeZipReader) -> LegacyNames:
    """The names of slides and cases that text in an archive of format 1 may hold, with the archive's own ids."""
    with report_as_damage(contents.CASE):
        slide_ids = {row["name"]: row["id"] for row in read_rows(archive, contents.SLIDE)}
        case_ids = {row["name"]: row["id"] for row in read_rows(archive, contents.CASE)}
        for table in ("training.crossvalidation", "training.round"):
            case_ids |= former_case_names(row["snapshot"] for row in read_rows(archive, table))
        other_words = [row["name"] for row in read_rows(archive, contents.CLASS)]
        for row in read_rows(archive, contents.PROJECT):
            other_words += row["answers"]
    return LegacyNames(slide_ids, case_ids, other_words)


def successor_cases(archive: SafeZipReader) -> dict[int, int]:
    """For each case in a snapshot that has been renamed or joined since, the case that its slides are in now."""
    successors = {}
    with report_as_damage(contents.CASE):
        case_by_slide = {row["id"]: row["case"] for row in read_rows(archive, contents.SLIDE)}
        existing = set(case_by_slide.values())
        tables = ("training.round", "training.crossvalidation", contents.EVALUATION)
        for row in chain.from_iterable(read_rows(archive, table) for table in tables):
            for entry in row["snapshot"]["slides"]:
                if entry["case_id"] not in existing and entry["id"] in case_by_slide:
                    successors[entry["case_id"]] = case_by_slide[entry["id"]]
    return successors


def _too_new_error(what: str) -> CoverslipError:
    return CoverslipError(
        f"The archive holds {what[:100]}, which is unknown here. If it is from a newer Coverslip, update first."
    )


def read_rows(archive: SafeZipReader, table: str) -> Iterator[Row]:
    stated_count = archive.label["rows"].get(contents.name_in_archive(table))
    if stated_count is None:
        return
    columns = carried_columns(table)
    count = 0
    with report_as_damage(table):
        for stored in archive.lines(table_file(table)):
            for name in contents.RETIRED_COLUMNS.get(table, ()):
                stored.pop(name, None)
            unknown = stored.keys() - columns.keys()
            if unknown:
                raise _too_new_error(f"{table}.{min(unknown)}")
            row = {name: _clean_value(columns[name], value) for name, value in stored.items()}
            if table in ROW_CLEANERS:
                ROW_CLEANERS[table](row)
            count += 1
            yield row
    if count != stated_count:
        raise DamagedFile(f"rows of {table} are missing")


def _clean_value(field: "Field[Any, Any]", value: Any) -> Any:
    if value is None:
        _require(field.null, f"empty {field.name}")
        return None
    if field.primary_key or related_table(field):
        _require(isinstance(value, int | str), field.name)
        return value
    if isinstance(field, JSONField):
        _check_json(field, value)
        return value
    value = field.to_python(value)
    if isinstance(field, CharField):
        value = value[: field.max_length]  # SQLite lets a sentence grow past its column, and PostgreSQL does not
    field.run_validators(value)
    if isinstance(value, float):
        _require(math.isfinite(value), field.name)
    is_blank = field.blank and value == ""
    if field.choices and not is_blank:
        _require(value in dict(field.flatchoices), field.name)
    return value


def _check_json(field: JSONField, value: Any) -> None:
    expected = type(field.get_default()) if field.has_default() else dict | list
    _require(isinstance(value, expected), field.name)
    if isinstance(field, RecordField) and field.record_type is not Card:  # `parse_card` says more about a card
        from_json(value, field.record_type)
    if field.name in GEOMETRIES:
        _check_geometry(value, limited=field.model._meta.label_lower == contents.REVISION)


def _require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(what)


def _is_list_of(value: Any, item_type: type) -> bool:
    return isinstance(value, list) and all(isinstance(item, item_type) for item in value)


def _check_geometry(document: Any, *, limited: bool) -> None:
    try:
        vertices = shapely.get_num_coordinates(from_geojson(document))
    except CoverslipError as error:
        raise ValueError("geometry") from error
    if limited and vertices > settings.MAX_SHAPE_VERTICES:
        raise CoverslipError(f"A shape has {vertices:,} vertices; the limit is {settings.MAX_SHAPE_VERTICES:,}.")


def _clean_project(row: Row) -> None:
    _require(_is_list_of(row["answers"], str), "answers")
    row.setdefault("shows_names", True)  # as every project did before there were pseudonyms
    try:
        get_method(row["method"])
    except CoverslipError as error:
        raise CoverslipError(f"The project needs a method that is not installed here. {error}") from error


def _clean_job(row: Row) -> None:
    row |= {"kind": ARCHIVED.name, "queue": Queue.SHORT}
    if row["state"] in ACTIVE_STATES:
        row |= {"state": JobState.CANCELLED, "cause": "It was still under way when the project was archived."}


def _clean_case(row: Row) -> None:
    row["key"] = name_key(row["name"])
    _require(not row.get("pseudonym") or CASE_PSEUDONYM.fullmatch(row["pseudonym"]), "pseudonym")


def _clean_annotation_import(row: Row) -> None:
    row["paths"] = []


def _clean_slide(row: Row) -> None:
    _require(re.fullmatch("[0-9a-f]{64}", row["sha256"]), "sha256")
    _require(is_inner_path(row["pixels_file"]), "pixels_file")
    _require(is_plain_name(row["name"].replace("\\", "")), "name")  # exports name their files after it
    _require(not row.get("pseudonym") or SLIDE_PSEUDONYM.fullmatch(row["pseudonym"]), "pseudonym")
    _require(len(row["bounds"]) == 4 and _is_list_of(row["bounds"], int), "bounds")
    _require(max(row["width"], row["height"]) <= MAX_SLIDE_SIDE_PX and row["planes"] <= MAX_PLANES, "size")
    if row["mpp"] is not None:
        check_mpp(row["mpp"])


def _clean_revision(row: Row) -> None:
    _require(row["geometry"]["type"] in GEOMETRY_TYPES_BY_KIND[row["kind"]], "geometry")


def _clean_version(row: Row) -> None:
    row["card"] = to_json(parse_card(row["card"]))
    if row["card"]["format"] == 1:
        row["has_call_rule"] = False
    for mistake in row["evaluation"]["mistakes"]:
        _require(is_plain_name(mistake["picture"]), "picture")


def _clean_prediction(row: Row) -> None:
    """A negative call without its grounds has to be earned again."""
    grounds = row.get("grounds", {})
    evidence = asdict(Evidence(**grounds.get("evidence", {})))
    for value in evidence.values():
        _require(isinstance(value, int | float), "evidence")
    for flaw in grounds.get("flaws", []):
        _require(isinstance(flaw, str), "flaws")
    if row["call"] == NEGATIVE and "grounds" not in row:
        row |= {"call": UNDETERMINED, "reason": NOT_INSPECTED}


ROW_CLEANERS: dict[str, Callable[[Row], None]] = {
    contents.PROJECT: _clean_project,
    contents.JOB: _clean_job,
    contents.CASE: _clean_case,
    contents.IMPORT: _clean_annotation_import,
    contents.SLIDE: _clean_slide,
    contents.REVISION: _clean_revision,
    contents.VERSION: _clean_version,
    contents.PREDICTION: _clean_prediction,
}
