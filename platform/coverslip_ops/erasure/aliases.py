"""The other names of a case that is to be erased, by which files and tables that are not yet imported may know it."""

from collections.abc import Iterator
from typing import Any

from coverslip.jobs.kinds import job_kinds
from coverslip.projects.models import Case
from coverslip.slides.case_details import patient_names
from coverslip.slides.manifest import name_key
from coverslip.slides.name_matching import spellings

MAX_NAME_LENGTH = 255


def find_aliases(case: Case) -> list[str]:
    """Its former names, the files that were imported onto its slides, and what waiting tables join with these."""
    notes = case.project.file_notes.filter(slide__case=case).values_list("text", flat=True)
    names = {text for text in notes if len(text) <= MAX_NAME_LENGTH and not text.endswith(".")}
    names |= patient_names(case)
    rows = [row for row in _waiting_rows(case) if row["file"] and row["case"]]
    file_keys = set(map(name_key, case.slides.values_list("name", flat=True)))
    names |= {row["case"] for row in rows if name_key(row["file"]) in file_keys}
    other_case_keys = set(case.project.cases.exclude(pk=case.pk).values_list("key", flat=True))
    case_keys = set(map(name_key, spellings([case.name, *names]))) - other_case_keys
    names |= {row["file"] for row in rows if name_key(row["case"]) in case_keys}
    return sorted(names)


def _waiting_rows(case: Case) -> Iterator[dict[str, Any]]:
    kinds = [name for name, kind in job_kinds().items() if "rows" in kind.file_arguments]
    for arguments in case.project.jobs.filter(kind__in=kinds).values_list("arguments", flat=True):
        yield from map(row_fields, arguments.get("rows", ()))


def row_fields(item: Any) -> dict[str, Any]:
    """A table of labels has the number of each line before it."""
    fields: dict[str, Any] = item[-1] if isinstance(item, list) else item
    return fields
