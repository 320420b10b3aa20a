"""Changing cases and their splits."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction

from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.projects.access import lock_row
from coverslip.projects.models import Case, Project, SplitSource


@transaction.atomic
def update_case(*, case: Case, by: User | None, **changes: Any) -> Case:
    lock_row(case)
    changes = {field: value for field, value in changes.items() if getattr(case, field) != value}
    if not changes:
        return case
    if "split" in changes:
        _mark_split_as_manual(case)
    for field, value in changes.items():
        setattr(case, field, value)
    case.save(update_fields=[*changes, "split_source"])
    record_event(by, "changed case", case, **changes)
    return case


def _mark_split_as_manual(case: Case) -> None:
    """A person is choosing the split. Once she has taken a reserved case out of test, rounds reserve no more."""
    if case.split_fixed:
        raise CoverslipError(f"Case {case.name} stays in {case.split} for good, because a model has used it.")
    if case.split_source == SplitSource.RESERVED:
        Project.objects.filter(pk=case.project_id).update(reserves_test_cases=False)
    case.split_source = ""


@transaction.atomic
def set_splits(*, project: Project, cases: Sequence[int], split: str, by: User | None) -> None:
    """Put the cases with these ids into a split: all of them or none."""
    chosen = list(project.cases.filter(pk__in=cases))
    if len(chosen) != len(set(cases)):
        raise CoverslipError("One of the cases is not in this project.")
    for case in chosen:
        update_case(case=case, by=by, split=split)
