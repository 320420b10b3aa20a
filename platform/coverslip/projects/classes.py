"""A project's classes."""

from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import ProtectedError

from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.projects.access import lock
from coverslip.projects.models import Project, ShapeClass

KEYS = [prefix + digit for prefix in ("", "Shift+") for digit in "1234567890"]
RESERVED_NAMES = ("background", "ignore", "reviewed", "rejected")  # they have a meaning in imports and exports
# By the name of the model that holds on to a class, since those live in the packages above this one.
USES = {
    "Revision": "Shapes have been drawn as",
    "Label": "Objects have been labelled as",
    "AssignedClass": "A blind outlining assignment asks for",
}


def add_class(*, project: Project, by: User | None, **fields: Any) -> ShapeClass:
    return update_class(shape_class=ShapeClass(project=project), by=by, **fields)


@transaction.atomic
def update_class(*, shape_class: ShapeClass, by: User | None, **changes: Any) -> ShapeClass:
    lock(shape_class.project)
    is_new, was_target = shape_class.pk is None, shape_class.is_target
    for field, value in changes.items():
        setattr(shape_class, field, value)
    others = shape_class.project.classes.exclude(pk=shape_class.pk)
    name = shape_class.name
    if name.casefold() in RESERVED_NAMES:
        raise CoverslipError(f"'{name}' has a meaning of its own in imports and exports. Choose another class name.")
    if any(other.name.casefold() == name.casefold() for other in others):
        raise CoverslipError(f"There already is a class named '{name}'.")
    if shape_class.key and (holder := others.filter(key=shape_class.key).first()):
        raise CoverslipError(f"The key {shape_class.key} belongs to {holder.name}. Free it there first.")
    if shape_class.provisional and not shape_class.is_target:
        raise CoverslipError(f"{name} stands for any target, so it has to be one.")
    if shape_class.provisional and (holder := others.filter(provisional=True).first()):
        raise CoverslipError(f"{holder.name} already stands for the targets that have no class yet.")
    if was_target and not shape_class.is_target:
        _require_another_target(shape_class)
    try:
        shape_class.clean_fields()
    except ValidationError as error:
        raise CoverslipError(f"Class '{name}': {' '.join(error.messages)}") from error
    shape_class.save()
    record(by, "added class" if is_new else "changed class", shape_class, **changes)
    return shape_class


@transaction.atomic
def delete_class(*, shape_class: ShapeClass, by: User | None) -> None:
    lock(shape_class.project)
    if shape_class.is_target:
        _require_another_target(shape_class)
    record(by, "deleted class", shape_class, name=shape_class.name)
    try:
        shape_class.delete()
    except ProtectedError as error:
        holders = {type(each).__name__ for each in error.protected_objects}
        use = next((text for holder, text in USES.items() if holder in holders), "Other records refer to")
        raise CoverslipError(f"{use} {shape_class.name}, so it stays. You can rename it.") from error


def _require_another_target(shape_class: ShapeClass) -> None:
    if not shape_class.project.classes.filter(is_target=True).exclude(pk=shape_class.pk).exists():
        raise CoverslipError("A project needs a target for the model to find. Make another class a target first.")
