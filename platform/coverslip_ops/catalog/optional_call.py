"""Asking for a call in a project that has none, and dropping it again."""

from collections.abc import Collection
from typing import Literal

from annotations.labels.set_aside import restore_labels, slides_labelled_earlier, withdraw_labels
from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.projects.classes import update_class
from coverslip.projects.models import Project
from coverslip.projects.template_files import template_of
from coverslip_ops.catalog.corrections import changing_classes

EarlierLabels = Literal["keep", "withdraw", ""]


def ask_for_call(
    *, project: Project, targets: Collection[int], by: User | None, earlier_labels: EarlierLabels = ""
) -> None:
    """Let the classes with these ids count towards positive.

    `earlier_labels` says what becomes of labels that were given for an earlier call. It is needed if there are any.
    """
    _require_optional_call(project)
    with changing_classes(project):
        classes = list(project.classes.filter(pk__in=targets))
        if not classes or len(classes) < len(set(targets)):
            raise CoverslipError("Choose one or more of this project's classes.")
        if project.makes_calls:
            if set(classes) == set(project.classes.filter(is_target=True)):
                return
            raise CoverslipError(f"The project already has a call: {project.question} Reload the page to change it.")
        labelled_count = slides_labelled_earlier(project).count()
        if earlier_labels == "keep":
            restore_labels(project)
        elif earlier_labels == "withdraw" and labelled_count:
            withdraw_labels(project)
            record_event(by, "withdrew labels", project, number=labelled_count)
        for shape_class in classes:
            update_class(shape_class=shape_class, by=by, is_target=True)


def drop_call(*, project: Project, by: User | None) -> None:
    """The model goes on learning the former targets, and the labels of slides are set aside."""
    _require_optional_call(project)
    with changing_classes(project):
        for shape_class in project.classes.filter(is_target=True):
            update_class(shape_class=shape_class, by=by, is_target=False, is_learnt=True)


def _require_optional_call(project: Project) -> None:
    if not template_of(project).get("call_is_optional"):
        raise CoverslipError("In this project every slide always gets an answer, so that cannot be turned on or off.")
