"""A slide's case, stain and pixel size, as a manifest's row or an admin states them."""

from pathlib import Path
from typing import Any

from django.db import transaction

from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.projects.access import lock_project
from coverslip.projects.cases import update_case
from coverslip.projects.models import Case, Project
from coverslip.slides.former_cases import remember_former_name
from coverslip.slides.manifest import ManifestRow, check_mpp, name_key
from coverslip.slides.models import Slide
from coverslip.slides.pseudonyms import follow_case


def get_or_create_named_case(project: Project, row: ManifestRow, by: User | None) -> Case:
    """The case that the row names, with the row's split, laboratory and scanner."""
    case, _ = project.cases.get_or_create(key=name_key(row.case), defaults={"name": row.case})
    if case.assumed:
        case.assumed = False
        case.save(update_fields=["assumed"])
    return update_case_from_row(case, row, by)


def create_assumed_case(slide: Slide, row: ManifestRow, by: User | None) -> Case:
    """A new case for a slide that came without one. It is named after the file."""
    stem = Path(slide.name).stem[:245]
    name = stem
    number = 1
    while slide.project.cases.filter(key=name_key(name)).exists():
        number += 1
        name = f"{stem} ({number})"
    case = slide.project.cases.create(name=name, key=name_key(name), assumed=True)
    return update_case_from_row(case, row, by)


def update_case_from_row(case: Case, row: ManifestRow, by: User | None) -> Case:
    if row.split and case.split not in ("", row.split):
        raise CoverslipError(f"its case {case.name} is in {case.split}, but the manifest says {row.split}")
    values = {"split": row.split, "lab": row.lab, "scanner": row.scanner}
    stated = {field: value for field, value in values.items() if value}
    return update_case(case=case, by=by, **stated)


@transaction.atomic
def update_slide_from_row(*, slide: Slide, row: ManifestRow, by: User | None) -> Slide:
    """Store whatever the row states: case, split, laboratory, scanner, stain and pixel size."""
    lock_project(slide.project)
    slide.refresh_from_db()
    former_case = slide.case
    if row.case:
        case = get_or_create_named_case(slide.project, row, by)
    else:
        case = former_case
        update_case_from_row(case, row, by)
    if case != former_case:
        _inherit_from_former_case(case, slide, by)
        remember_former_name(slide, former_case)
    changes = _changed_fields(slide, case, row)
    if changes:
        Slide.objects.filter(pk=slide.pk).update(**changes)
        record_event(by, "changed slide", slide, **changes)
        if not former_case.slides.exists():
            slide.project.notes.follow_case(former_case, case)
            Case.objects.filter(pk=former_case.pk).delete()
    slide.refresh_from_db()
    if case != former_case:
        follow_case(slide, former_case)
    return slide


def _inherit_from_former_case(case: Case, slide: Slide, by: User | None) -> None:
    """Fill in what `case` leaves open from the case that the slide is leaving."""
    former = slide.case
    if former.split_fixed:
        # A round has used the slide, so the case that it joins can never be in another split.
        if case.split not in ("", former.split):
            conflict = f"{slide.name} in {former.split}, but {case.name} is in {case.split}"
            raise CoverslipError(f"A round has used {conflict}.")
        Case.objects.filter(pk=case.pk).update(split=former.split, split_fixed=True)
    elif not case.split:
        update_case(case=case, by=by, split=former.split)
    update_case(case=case, by=by, lab=case.lab or former.lab, scanner=case.scanner or former.scanner)


def _changed_fields(slide: Slide, case: Case, row: ManifestRow) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    if case.pk != slide.case_id:
        changes["case_id"] = case.pk
    if row.stain and row.stain != slide.stain:
        changes["stain"] = row.stain
    if row.mpp:
        check_mpp(row.mpp)
        if row.mpp != slide.mpp:
            changes["mpp"] = row.mpp
    return changes
