"""Finding cases by their further columns, with query parameters such as `is.Site=toe` and `min.Age=40`."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlencode

from django.db.models import Q, QuerySet

from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.projects.models import Project
from coverslip.slides.case_details import DetailColumn, detail_columns, readable_details
from coverslip.slides.manifest import name_key
from coverslip.slides.models import CaseDetail
from coverslip.tables.cells import title_key

OPERATORS = ("is", "has", "min", "max")
NO_VALUE = "(empty)"
MOST_CHOICES = 40
_NUMBER = r"[-+]?\d{1,15}(?:[.,]\d{1,15})?"
SPAN = re.compile(rf"(?P<sign>[<>≤≥])?=? ?(?P<first>{_NUMBER})(?: ?[-–] ?(?P<second>{_NUMBER}))? ?%?")
# It is 1200 in London and 1.2 in Berlin.
AMBIGUOUS_COMMA = re.compile(r"(?<![\d.,])[1-9]\d{0,2},\d{3}(?!\d)")

Conditions = dict[str, str]
"""What is asked of one column, by operator. An empty text asks nothing."""


@dataclass(frozen=True)
class FilterFields:
    """What a form needs to filter by one column. `choices` are empty where its values are too many to list."""

    title: str
    conditions: Conditions
    query_without: str
    """The page's query without this filter."""
    choices: Sequence[str] = ()
    is_numeric: bool = False
    unranged: int = 0
    """How many of a numeric column's different values are no numbers, and so fit no range."""
    exists: bool = True


def is_detail_filter(parameter: str) -> bool:
    operator, _, title = parameter.partition(".")
    return operator in OPERATORS and bool(title)


def detail_filters(query: Mapping[str, Any]) -> dict[str, str]:
    """The query's parameters that are about further columns."""
    return {name: str(query[name]) for name in query if is_detail_filter(name)}


def numeric_span(value: str) -> tuple[float, float] | None:
    """The least and the most that a cell such as `61`, `1,5`, `40-49` or `>89` can mean, if it is a number."""
    match = SPAN.fullmatch(value)
    if not match or AMBIGUOUS_COMMA.search(value):
        return None
    low = _to_float(match["first"])
    high = _to_float(match["second"] or match["first"])
    if high < low:
        return None
    if match["sign"] in ("<", "≤"):
        return -math.inf, high
    if match["sign"]:
        return low, math.inf
    return low, high


def cases_by_details(user: User, project: Project, query: Mapping[str, Any], case_path: str = "pk") -> Q:
    """A filter for the cases that meet all conditions. `case_path` is the lookup from the filtered rows to their case.

    A column that is closed to the user is as empty as one that does not exist.
    """
    asked = {title: conditions for title, conditions in _conditions_by_title(query).items() if any(conditions.values())}
    columns = detail_columns(user, project) if asked else {}
    matching = Q()
    for title, conditions in asked.items():
        rows = _rows_of(user, project, columns.get(title_key(title)))
        if conditions.get("is") == NO_VALUE:
            matching &= ~Q((f"{case_path}__in", rows.values("slide__case")))
            del conditions["is"]
        if any(conditions.values()):
            values = [value for value in _different_values(rows) if _meets(value, conditions)]
            matching &= Q((f"{case_path}__in", rows.filter(value__in=values).values("slide__case")))
    return matching


def check_detail_filters(user: User, project: Project, query: Mapping[str, Any]) -> None:
    """Refuse a filter that can find nothing because it is mistyped."""
    asked = _conditions_by_title(query)
    columns = detail_columns(user, project) if asked else {}
    for title, conditions in asked.items():
        if title_key(title) not in columns:
            raise CoverslipError(f"The cases have no column '{title}' that is open to you.")
        for limit in (conditions.get("min"), conditions.get("max")):
            if limit and math.isnan(_to_float(limit)):
                raise CoverslipError(f"'{limit}' is no number, so it cannot limit '{title}'.")


def filter_form_context(user: User, project: Project, query: Mapping[str, Any]) -> dict[str, Any]:
    """The context of `catalog/_detail_filters.html`. Its menu sends the parameter `column` to get further fields."""
    columns = detail_columns(user, project)
    asked = _conditions_by_title(query)
    if query.get("column"):
        asked.setdefault(_clean(query["column"]), {})
    fields = []
    for title, conditions in asked.items():
        column = columns.get(title_key(title))
        bare = FilterFields(title, conditions, _query_without(query, title), exists=column is not None)
        fields.append(_fitted_to(bare, _different_values(_rows_of(user, project, column))))
    asked_keys = set(map(title_key, asked))
    unused = [column.title for key, column in columns.items() if key not in asked_keys]
    return {"detail_fields": fields, "unused_columns": unused, "no_value": NO_VALUE}


def _query_without(query: Mapping[str, Any], title: str) -> str:
    dropped = {"column", "page", *(f"{operator}.{title}" for operator in OPERATORS)}
    return urlencode({name: query[name] for name in query if name not in dropped})


def _fitted_to(fields: FilterFields, values: list[str]) -> FilterFields:
    words = [value for value in values if not numeric_span(value)]
    if 2 * len(words) >= len(values):
        return replace(fields, choices=_sorted_choices(values))
    choices = _sorted_choices(values) or _sorted_choices(words)
    return replace(fields, choices=choices, is_numeric=True, unranged=len(words))


def _sorted_choices(values: Iterable[str]) -> list[str]:
    by_key = {name_key(value): value for value in sorted(values, reverse=True)}
    if len(by_key) > MOST_CHOICES:
        return []
    return sorted(by_key.values(), key=lambda value: (numeric_span(value) or (math.inf,), name_key(value)))


def _conditions_by_title(query: Mapping[str, Any]) -> dict[str, Conditions]:
    conditions: dict[str, Conditions] = {}
    for parameter, text in detail_filters(query).items():
        operator, _, title = parameter.partition(".")
        conditions.setdefault(title.replace("\0", ""), {})[operator] = _clean(text)
    return conditions


def _clean(text: str) -> str:
    return text.replace("\0", "").strip()


def _rows_of(user: User, project: Project, column: DetailColumn | None) -> QuerySet[CaseDetail]:
    return readable_details(user, project).filter(title__in=column.spellings if column else []).order_by()


def _different_values(rows: QuerySet[CaseDetail]) -> list[str]:
    return list(rows.values_list("value", flat=True).distinct())


def _meets(value: str, conditions: Conditions) -> bool:
    key = name_key(value)
    if conditions.get("is") and name_key(conditions["is"]) != key:
        return False
    if name_key(conditions.get("has", "")) not in key:
        return False
    if not conditions.get("min") and not conditions.get("max"):
        return True
    span = numeric_span(value)
    least = _to_float(conditions.get("min") or "-inf")
    most = _to_float(conditions.get("max") or "inf")
    return span is not None and least <= span[0] and span[1] <= most


def _to_float(text: str) -> float:
    """NaN, which is within no range, for a text that is no number."""
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan
