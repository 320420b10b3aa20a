"""A slide's case, stain and pixel size, as a manifest's row or an admin states them."""

from pathlib import Path

from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.projects.cases import update_case
from coverslip.projects.models import Case, Project
from coverslip.slides.manifest import Row, name_key
from coverslip.slides.models import Slide


def get_or_create_named_case(project: Project, row: Row, by: User | None) -> Case:
    """The case that the row names, with the row's split, laboratory and scanner."""
    case, _ = project.cases.get_or_create(key=name_key(row.case), defaults={"name": row.case})
    if case.assumed:
        case.assumed = False
        case.save(update_fields=["assumed"])
    return update_case_from_row(case, row, by)


def create_assumed_case(slide: Slide, row: Row, by: User | None) -> Case:
    """A new case for a slide that came without one. It is named after the file."""
    stem = Path(slide.name).stem[:245]
    name = stem
    number = 1
    while slide.project.cases.filter(key=name_key(name)).exists():
        number += 1
        name = f"{stem} ({number})"
    case = slide.project.cases.create(name=name, key=name_key(name), assumed=True)
    return update_case_from_row(case, row, by)


def update_case_from_row(case: Case, row: Row, by: User | None) -> Case:
    if row.split and case.split not in ("", row.split):
        raise CoverslipError(f"its case {case.name} is in {case.split}, but the manifest says {row.split}")
    values = {"split": row.split, "lab": row.lab, "scanner": row.scanner}
    stated = {field: value for field, value in values.items() if value}
    return update_case(case=case, by=by, **stated)
