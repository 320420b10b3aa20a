"""Commands that erase a patient's data."""

from dataclasses import asdict

import click

from coverslip.errors import CoverslipError
from coverslip.projects.lifecycle import find_project
from coverslip.projects.models import Case
from coverslip.slides.manifest import name_key
from coverslip.slides.models import Slide
from coverslip_ops.erasure.eraser import erase
from coverslip_ops.erasure.preview import preview_of
from coverslip_ops.erasure.target import Target
from coverslip_site.cli.base import Result, command, finish


@command("erase-case")
@click.argument("project")
@click.argument("case")
@click.option("--slide", help="Only the case's slide of this name.")
@click.option("--yes", is_flag=True, help="Erase it. Without this, the command only says what would happen.")
def erase_case(project: str, case: str, slide: str | None, yes: bool) -> Result:
    """Erase a case for good, with its files and all that derives from them."""
    subject = _find(project, case, slide)
    if yes:
        return finish(erase(subject=subject, by=None))
    preview = preview_of(subject.project, Target.of(subject))
    facts = {name: asdict(preview)[name] for name in ("goes", "versions", "studies")}
    return {
        "summary": f"Nothing is erased yet. With --yes these go: {preview.amount}.",
        "notes": preview.notes,
        **facts,
    }


def _find(project: str, case: str, slide: str | None) -> Case | Slide:
    if not (found := find_project(project).cases.filter(key=name_key(case)).first()):
        raise CoverslipError(f"{project} has no case '{case}'.")
    if slide is None:
        return found
    if len(slides := [each for each in found.slides.all() if name_key(each.name) == name_key(slide)]) != 1:
        raise CoverslipError(f"Case {found} has {len(slides) or 'no'} slides named '{slide}'.")
    return slides[0]
