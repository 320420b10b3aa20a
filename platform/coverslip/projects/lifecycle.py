"""Projects, and the templates they start from."""

import itertools
import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from django.db import transaction

from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.projects.classes import KEYS, add_classes
from coverslip.projects.models import Project, Role

NAME_LENGTH = 100
PLAIN_ANSWERS = ("positive", "negative")


@cache
def templates() -> dict[str, dict[str, Any]]:
    """By name, in the order in which they are offered."""
    found = {}
    for file in sorted((Path(__file__).parent / "project_templates").glob("*.toml")):
        found[file.stem] = tomllib.loads(file.read_text(encoding="utf-8"))
    names = sorted(found, key=lambda name: not found[name].get("offered_first"))
    return {name: found[name] for name in names}


def expects_stacks(project: Project) -> bool:
    """In such a project, nobody needs to be asked what the pages of a file are."""
    return bool(templates().get(project.template, {}).get("stacks"))


@transaction.atomic
def create_project(
    *,
    name: str,
    template: str,
    by: User | None,
    classes: Sequence[str] = (),
    targets: Sequence[str] = (),
    method: str = "",
) -> Project:
    """`method` names an installed one, to take the place of the template's."""
    if template not in templates():
        raise CoverslipError(f"There is no template '{template}'. Choose from: {', '.join(templates())}.")
    data = templates()[template]
    check_name(name.strip())
    fields = {field: data[field] for field in ("question", "answers", "method", "stain")}
    if method:
        fields["method"] = method
    fields |= {"sensitivity": data["sensitivity"]} if "sensitivity" in data else {}
    if classes and data.get("classes_are_answers"):
        fields["answers"] = _answers(classes)
        classes, targets = (
            [name for name in names if name.casefold() not in PLAIN_ANSWERS] for names in (classes, targets)
        )
    usual = {entry["name"]: entry for entry in data["classes"]}
    names = list(classes or usual)
    wanted = {target.casefold() for target in targets or classes or [n for n in usual if usual[n].get("target")]}
    if unknown := wanted - {name.casefold() for name in names}:
        raise CoverslipError(f"The target '{min(unknown)}' is not among the classes: {', '.join(names)}.")
    if set(fields["answers"]) != set(PLAIN_ANSWERS):
        fields["question"] = "What does this image show?"
    elif classes or targets:
        fields["question"] = f"Is there {' or '.join(targets or classes)} on this slide?"[:200]

    project = Project.objects.create(name=name.strip(), template=template, **fields)
    record(by, "created project", project)
    colours = itertools.cycle([*(entry["colour"] for entry in usual.values()), *data.get("more_colours", ())])
    keys = iter(KEYS)
    ordered = {entry.get(field) for entry in usual.values() if entry.get("ordered") for field in ("name", "group")}
    rows = []
    for class_name, colour in zip(names, colours, strict=False):
        entry, is_target = usual.get(class_name.casefold(), {}), class_name.casefold() in wanted
        rows.append({
            "name": class_name, "colour": colour, "is_target": is_target, "group": entry.get("group", ""),
            "key": entry["key"] if "key" in entry and not classes else next(keys, ""),
            "provisional": is_target and entry.get("provisional", False), "ordered": class_name.casefold() in ordered,
        })  # fmt: skip
    add_classes(project=project, by=by, rows=rows)
    if by:
        project.memberships.create(user=by, role=Role.ADMIN)
    return project


def _answers(names: Sequence[str]) -> list[str]:
    answers = [name.casefold() if name.casefold() in PLAIN_ANSWERS else name for name in names]
    if len({answer.casefold() for answer in answers}) < max(2, len(answers)):
        raise CoverslipError("Images need two or more different labels to be told apart, such as yeast,negative.")
    return list(PLAIN_ANSWERS) if set(answers) == set(PLAIN_ANSWERS) else answers


@transaction.atomic
def update_project(*, project: Project, by: User | None, **changes: Any) -> Project:
    if changes.get("name", project.name).casefold() != project.name.casefold():
        check_name(changes["name"])
    for field, value in changes.items():
        setattr(project, field, value)
    project.save(update_fields=changes)
    record(by, "changed project", project, **changes)
    return project


def find_project(name: str) -> Project:
    projects = Project.objects.ready()
    project = projects.filter(name__iexact=name.strip()).first()
    if project is None:
        known = ", ".join(projects.values_list("name", flat=True)) or "none yet"
        raise CoverslipError(f"There is no project '{name}'. Projects: {known}.")
    return project


def check_name(name: str) -> None:
    if not 0 < len(name) <= NAME_LENGTH:
        raise CoverslipError(f"A project's name has 1 to {NAME_LENGTH} characters.")
    if Project.objects.ready().filter(name__iexact=name).exists():
        raise CoverslipError(f"There already is a project named '{name}'.")
