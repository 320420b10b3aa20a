"""Cases and their splits."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction

from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.projects.access import lock
from coverslip.projects.models import Case, Project


@transaction.atomic
def update_case(*, case: Case, by: User | None, **changes: Any) -> Case:
    lock(case.project)
    case.refresh_from_db()
    changes = {field: value for field, value in changes.items() if getattr(case, field) != value}
    if "split" in changes and case.split_fixed:
        raise CoverslipError(f"Case {case.name} stays in {case.split} for good, because a round has used it.")
    if changes:
        for field, value in changes.items():
            setattr(case, field, value)
        case.save(update_fields=changes)
        record(by, "changed case", case, **changes)
    return case


@transaction.atomic
def set_splits(*, project: Project, cases: Sequence[int], split: str, by: User | None) -> None:
    """All or none of a batch, as when it is reserved for testing."""
    chosen = list(project.cases.filter(pk__in=cases))
    if len(chosen) != len(set(cases)):
        raise CoverslipError("One of the cases is not in this project.")
    for case in chosen:
        update_case(case=case, by=by, split=split)
