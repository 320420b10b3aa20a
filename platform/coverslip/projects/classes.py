"""Adding, changing and deleting a project's classes."""

from collections.abc import Sequence
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import ProtectedError, QuerySet

from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.projects.access import lock_project, lock_row
from coverslip.projects.models import Project, ShapeClass
from coverslip.projects.questions import question_following_targets
from coverslip.projects.template_files import template_of

DIGITS = "1234567890"
CLASS_KEYS = [*DIGITS, *(f"Shift+{digit}" for digit in DIGITS)]
RESERVED_NAMES = ("background", "ignore", "reviewed", "rejected")  # they have a meaning in imports and exports
RESERVED_ANSWERS = ("positive", "negative", "disputed", "undetermined", "not asked")
# Why a class cannot be deleted, by the name of the model that refers to it. Those live in the packages above this one.
USES_BY_MODEL = {
    "Revision": "Shapes have been drawn as",
    "Label": "Objects have been labelled as",
    "AssignedClass": "A blind outlining assignment asks for",
}


def classes_to_complete(project: Project) -> QuerySet[ShapeClass]:
    """The classes of which a fully annotated region has nothing left to outline."""
    if template_of(project).get("call_is_optional"):
        return project.classes.learnt()
    return project.classes.filter(is_target=True)


def add_class(*, project: Project, by: User | None, **fields: Any) -> ShapeClass:
    """Where classes are the labels of images, it is one too, unless `is_target` says otherwise."""
    defaults = {"is_target": True} if project.classes_are_labels else {}
    return add_classes(project=project, by=by, rows=[defaults | fields])[0]


@transaction.atomic
def add_classes(*, project: Project, by: User | None, rows: Sequence[dict[str, Any]]) -> list[ShapeClass]:
    lock_project(project)
    existing = list(project.classes.all())
    learnt_by_default = template_of(project).get("learns_all_classes", False)
    added: list[ShapeClass] = []
    for fields in rows:
        shape_class = ShapeClass(project=project, **{"is_learnt": learnt_by_default} | fields)
        _validate(shape_class, [*existing, *added])
        added.append(shape_class)
    with question_following_targets(project):
        ShapeClass.objects.bulk_create(added)
    for shape_class, fields in zip(added, rows, strict=True):
        if shape_class.is_target:
            _add_answer(project, shape_class.name)
        record_event(by, "added class", shape_class, **fields)
    return added


@transaction.atomic
def update_class(*, shape_class: ShapeClass, by: User | None, **changes: Any) -> ShapeClass:
    lock_row(shape_class)
    was_target = shape_class.is_target
    for field, value in changes.items():
        setattr(shape_class, field, value)
    _validate(shape_class, list(shape_class.project.classes.exclude(pk=shape_class.pk)))
    if was_target and not shape_class.is_target:
        _require_another_target(shape_class)
    with question_following_targets(shape_class.project):
        shape_class.save(update_fields=changes)
    if shape_class.is_target and not was_target:
        _add_answer(shape_class.project, shape_class.name)
    record_event(by, "changed class", shape_class, **changes)
    return shape_class


def _validate(shape_class: ShapeClass, others: Sequence[ShapeClass]) -> None:
    name = shape_class.name
    if name.casefold() == "background":
        raise CoverslipError(f"'{name}' has a meaning of its own: all that is in no class. Leave it out, or rename it.")
    if name.casefold() in RESERVED_NAMES:
        raise CoverslipError(f"'{name}' has a meaning of its own in imports and exports. Choose another class name.")
    if any(other.name.casefold() == name.casefold() for other in others):
        raise CoverslipError(f"There already is a class named '{name}'.")
    for other in others:
        if shape_class.key and other.key == shape_class.key:
            raise CoverslipError(f"The key {shape_class.key} belongs to {other.name}. Free it there first.")
    if shape_class.provisional and not shape_class.is_target:
        raise CoverslipError(f"{name} stands for any target, so it has to be one.")
    for other in others:
        if shape_class.provisional and other.provisional:
            raise CoverslipError(f"{other.name} already stands for the targets that have no class yet.")
    try:
        shape_class.clean_fields(exclude=["project"])
    except ValidationError as error:
        raise CoverslipError(f"Class '{name}': {' '.join(error.messages)}") from error


@transaction.atomic
def delete_class(*, shape_class: ShapeClass, by: User | None) -> None:
    lock_row(shape_class)
    if shape_class.is_target:
        _require_another_target(shape_class)
    record_event(by, "deleted class", shape_class, name=shape_class.name)
    try:
        with question_following_targets(shape_class.project):
            shape_class.delete()
    except ProtectedError as error:
        raise CoverslipError(f"{_describe_use(error)} {shape_class.name}, so it stays. You can rename it.") from error


def _describe_use(error: ProtectedError) -> str:
    model_names = {type(row).__name__ for row in error.protected_objects}
    for model_name, use in USES_BY_MODEL.items():
        if model_name in model_names:
            return use
    return "Other records refer to"


def check_label_name(name: str) -> None:
    if name.casefold() in RESERVED_ANSWERS:
        raise CoverslipError(f"'{name}' has a meaning of its own among labels. Choose another name.")


def _add_answer(project: Project, name: str) -> None:
    """In a project whose classes are the labels of images, a new target is also a new label."""
    project.refresh_from_db(fields=["answers"])
    if not project.classes_are_labels:
        return
    check_label_name(name)
    if name not in project.answers:
        project.answers = [*project.answers, name]
        project.save(update_fields=["answers"])


def _require_another_target(shape_class: ShapeClass) -> None:
    project = shape_class.project
    if template_of(project).get("call_is_optional"):
        return
    if project.classes_are_labels and len(project.answers) <= 2 and shape_class.name in project.answers:
        raise CoverslipError("Images need two or more labels to be told apart. Add another class first.")
    if not project.classes.filter(is_target=True).exclude(pk=shape_class.pk).exists():
        raise CoverslipError("The model needs a target to find. First let another class count towards positive.")
