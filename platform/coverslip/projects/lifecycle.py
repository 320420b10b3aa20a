"""Creating a project from a template, changing it, and finding it by name."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from django.conf import settings
from django.db import transaction

from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.projects.access import lock_row
from coverslip.projects.classes import CLASS_KEYS, add_classes
from coverslip.projects.colours import free_colours
from coverslip.projects.models import Project, Role
from coverslip.projects.questions import POSITIVE, YES_NO_ANSWERS, question_about
from coverslip.projects.template_files import Template, is_general, project_templates, template_of

NAME_LENGTH = 100
EVERY_CLASS_IS_A_LABEL = (
    "Here every class is a label of images, so none can be singled out for a call. "
    "To sort out the images that show nothing, name one class 'negative'."
)


def expects_stacks(project: Project) -> bool:
    """Whether the pages of a file count as focal planes in this project, so that nobody has to be asked."""
    return bool(template_of(project).get("stacks"))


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
    """Create a project with `by` as its admin. `classes`, `targets` and `method` replace the template's, if given."""
    if template not in project_templates():
        raise CoverslipError(f"There is no template '{template}'. Choose from: {', '.join(project_templates())}.")
    defaults = project_templates()[template]
    check_name(name.strip())
    if not classes and not defaults["classes"]:
        raise CoverslipError(f"Name your classes, with commas between, such as {defaults['example_classes']}.")
    answers = defaults["answers"]
    if classes and defaults.get("classes_are_answers"):
        if targets and is_general(defaults):
            raise CoverslipError(EVERY_CLASS_IS_A_LABEL)
        answers = _classes_as_answers(classes)
        classes = _without_yes_and_no(classes)
        targets = _without_yes_and_no(targets)
    if not defaults.get("call_is_optional"):
        targets = targets or classes
    if classes or defaults["classes"]:
        class_fields = _class_fields(defaults, classes, targets)
    else:  # the labels are only positive and negative, and the overlay needs a class
        class_fields = _class_fields(defaults, [POSITIVE], [POSITIVE])
    project = Project(
        name=name.strip(),
        template=template,
        question=_question(defaults, answers, targets),
        answers=answers,
        method=method or defaults["method"],
        stain=defaults["stain"],
        round_after=settings.ROUND_AFTER,
        shows_names=settings.SHOW_NAMES,
    )
    if "sensitivity" in defaults:
        project.sensitivity = defaults["sensitivity"]
    project.save()
    record_event(by, "created project", project)
    add_classes(project=project, by=by, rows=class_fields)
    if by:
        project.memberships.create(user=by, role=Role.ADMIN)
    return project


def _classes_as_answers(names: Sequence[str]) -> list[str]:
    answers = []
    for name in names:
        is_yes_or_no = name.casefold() in YES_NO_ANSWERS
        answers.append(name.casefold() if is_yes_or_no else name)
    distinct = set(map(str.casefold, answers))
    if len(distinct) < 2 or len(distinct) < len(answers):
        raise CoverslipError("Name two or more different classes, so that there is something to tell apart.")
    if set(answers) == set(YES_NO_ANSWERS):
        return list(YES_NO_ANSWERS)
    return answers


def _without_yes_and_no(names: Sequence[str]) -> list[str]:
    return [name for name in names if name.casefold() not in YES_NO_ANSWERS]


def _question(template: Template, answers: Sequence[str], own_targets: Sequence[str]) -> str:
    """The question that a slide's label answers."""
    if not answers:
        return ""
    if set(answers) != set(YES_NO_ANSWERS):
        return "What does this image show?"
    if own_targets:
        return question_about(own_targets)
    return template["question"]


def _class_fields(template: Template, classes: Sequence[str], targets: Sequence[str]) -> list[dict[str, Any]]:
    """The fields of a new project's classes. One that the template also has takes its group from there."""
    entries = {entry["name"]: entry for entry in template["classes"]}
    names = list(classes or entries)
    target_names = _target_names(template, names, targets)
    ordered_names = _ordered_names(template)
    colours = [entry["colour"] for entry in entries.values()]
    colours += template.get("more_colours", ())
    free_keys = iter(CLASS_KEYS)
    rows = []
    for name, colour in zip(names, chain(colours, free_colours(colours)), strict=False):
        entry = entries.get(name.casefold(), {})
        is_target = name.casefold() in target_names
        keeps_template_key = "key" in entry and not classes
        fields = {
            "name": name,
            "colour": colour,
            "is_target": is_target,
            "group": entry.get("group", ""),
            "key": entry["key"] if keeps_template_key else next(free_keys, ""),
            "provisional": is_target and entry.get("provisional", False),
            "ordered": name.casefold() in ordered_names,
        }
        rows.append(fields)
    return rows


def _target_names(template: Template, class_names: Sequence[str], own_targets: Sequence[str]) -> set[str]:
    """The targets in lower case: those that were given, or else the template's."""
    template_targets = [entry["name"] for entry in template["classes"] if entry.get("target")]
    targets = set(map(str.casefold, own_targets or template_targets))
    unknown = targets - set(map(str.casefold, class_names))
    if unknown:
        raise CoverslipError(f"'{min(unknown)}' is not among the classes: {', '.join(class_names)}.")
    return targets


def _ordered_names(template: Template) -> set[str | None]:
    """The template's classes that are steps of a scale, and their groups."""
    names = set()
    for entry in template["classes"]:
        if entry.get("ordered"):
            names.add(entry["name"])
            names.add(entry.get("group"))
    return names


@transaction.atomic
def update_project(*, project: Project, by: User | None, **changes: Any) -> Project:
    lock_row(project)
    if changes.get("name", project.name).casefold() != project.name.casefold():
        check_name(changes["name"])
    if "question" in changes:
        _check_question(project, changes["question"])
    for field, value in changes.items():
        setattr(project, field, value)
    project.save(update_fields=changes)
    record_event(by, "changed project", project, **changes)
    return project


def _check_question(project: Project, question: str) -> None:
    if project.makes_calls and not question:
        raise CoverslipError("The question about each slide cannot be empty.")
    if question and not project.makes_calls:
        raise CoverslipError("This project makes no call, so it has no question. Ask for a call first.")


def find_project(name: str) -> Project:
    projects = Project.objects.ready()
    project = projects.filter(name__iexact=name.strip()).first()
    if project is None:
        known = ", ".join(projects.values_list("name", flat=True)) or "none yet"
        raise CoverslipError(f"There is no project '{name}'. Projects: {known}.")
    return project


def check_name(name: str) -> None:
    """Refuse a project name that is empty, too long or taken."""
    if not 0 < len(name) <= NAME_LENGTH:
        raise CoverslipError(f"A project's name has 1 to {NAME_LENGTH} characters.")
    if Project.objects.ready().filter(name__iexact=name).exists():
        raise CoverslipError(f"There already is a project named '{name}'.")
