"""Entering, changing and clearing a case's value in a further column by hand."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.db import transaction

from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.projects.access import lock_row
from coverslip.projects.models import Case
from coverslip.slides.case_details import detail_columns, details_by_case, may_see_identities, private_titles
from coverslip.slides.models import CaseDetail
from coverslip.tables.cells import as_typed, title_key
from coverslip.web.edits import StaleEdit, conflicts, describe_value


def values_by_column(user: User, case: Case) -> dict[str, list[str]]:
    """What the user may see of the case, by the key of each column's title."""
    values: dict[str, list[str]] = {}
    for detail in details_by_case(user, case.project, [case.pk]).get(case.pk, []):
        values.setdefault(title_key(detail.title), []).extend(detail.values)
    return values


def as_one_text(values: Iterable[str]) -> str:
    """The values of a case's slides as a page shows them, and as an edit says that it has seen them."""
    return " / ".join(values)


@transaction.atomic
def set_detail(
    *, case: Case, title: str, value: str, by: User, seen: Mapping[str, Any], private: bool | None = None
) -> None:
    """Give all the case's slides this value. An empty one clears it.

    A column keeps the readers that it has. A new one is private unless `private` is False.
    """
    lock_row(case)
    title = " ".join(as_typed(title).split())
    value = " ".join(as_typed(value).split())
    key = title_key(title)
    if not key:
        raise CoverslipError("The column needs a title with a letter or a digit.")
    column = detail_columns(by, case.project).get(key)
    is_private = key in private_titles(case.project) or (column is None and private is not False)
    if is_private and not may_see_identities(by, case.project):
        raise CoverslipError("Columns for admins only are closed to you while you judge slides blind.")
    if column:
        title = column.title
    if private not in (None, is_private):
        readers = "only admins see" if is_private else "the whole team sees"
        raise CoverslipError(f"There is a column “{title}” already, which {readers}. Enter the value there.")

    stored = as_one_text(values_by_column(by, case).get(key, []))
    current = conflicts({"value": value}, seen, {"value": stored})
    if current:
        raise StaleEdit(current, [f"“{title}” is now {describe_value(stored)}"])
    if value != stored:
        _write(case, title, value, is_private)
        record_event(by, "changed case", case, column=title)


def _write(case: Case, title: str, value: str, private: bool) -> None:
    """Rows are changed in place, since their ids give the order of the columns."""
    stored = CaseDetail.objects.filter(slide__case=case)
    spellings = {other for other in stored.values_list("title", flat=True) if title_key(other) == title_key(title)}
    rows = stored.filter(title__in=spellings)
    if not value:
        rows.delete()
        return
    rows.update(value=value, private=private)
    lacking = case.slides.exclude(pk__in=rows.values("slide"))
    CaseDetail.objects.bulk_create(
        CaseDetail(slide=slide, title=title, value=value, private=private) for slide in lacking
    )
