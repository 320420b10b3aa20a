"""Commands that erase a patient's data."""

from dataclasses import asdict

import click

from coverslip.errors import CoverslipError
from coverslip.projects.lifecycle import find_project
from coverslip.projects.models import Case
from coverslip.slides.manifest import name_key
from coverslip.slides.models import Slide
from coverslip_ops.erasure.eraser import erase
from coverslip_ops.erasure.preview import preview_erasure
from coverslip_ops.erasure.target import ErasureTarget
from coverslip_site.cli.base import Result, command, wait_for_result


@command("erase-case")
@click.argument("project")
@click.argument("case")
@click.option("--slide", help="Only the case's slide of this name.")
@click.option("--yes", is_flag=True, help="Erase it. Without this, the command only says what would happen.")
def erase_case(project: str, case: str, slide: str | None, yes: bool) -> Result:
    """Erase a case for good, with its files and all that derives from them."""
    subject = _find_subject(project, case, slide)
    if yes:
        return wait_for_result(erase(subject=subject, by=None))
    preview = preview_erasure(subject.project, ErasureTarget.of(subject))
    details = asdict(preview)
    return {
        "summary": f"Nothing is erased yet. With --yes these go: {preview.amount}.",
        "notes": preview.notes,
        "goes": details["goes"],
        "versions": details["versions"],
        "studies": details["studies"],
    }


def _find_subject(project_name: str, case_name: str, slide_name: str | None) -> Case | Slide:
    case = find_project(project_name).cases.filter(key=name_key(case_name)).first()
    if case is None:
        raise CoverslipError(f"{project_name} has no case '{case_name}'.")
    if slide_name is None:
        return case
    slides = [slide for slide in case.slides.all() if name_key(slide.name) == name_key(slide_name)]
    if len(slides) != 1:
        raise CoverslipError(f"Case {case.name} has {len(slides) or 'no'} slides named '{slide_name}'.")
    return slides[0]
