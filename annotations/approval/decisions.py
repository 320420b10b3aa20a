"""A reviewer's decisions about trainees' shapes and labels, several at once."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from django.db import transaction

from annotations.approval.label_decisions import decide_label
from annotations.approval.models import Decision
from annotations.approval.shape_decisions import decide_shape
from annotations.labels.models import Label
from annotations.shapes.models import Revision, ShapeKind
from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.projects.access import visible
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from coverslip.slides.typed_names import with_references, without_marks

GONE = "It is not in this project any more."


@dataclass
class Decided:
    """The shapes as they are now stored, the ids of the labels as they were given, and what was not done."""

    shapes: list[Revision] = field(default_factory=list)
    labels: list[int] = field(default_factory=list)
    refused: list[dict[str, str]] = field(default_factory=list)

    @contextmanager
    def attempt(self, subject_id: object) -> Iterator[None]:
        """Each decision has its own transaction, so that one stale shape does not hold up the others."""
        try:
            with transaction.atomic():
                yield
        except CoverslipError as error:
            self.refused.append({"id": str(subject_id), "detail": str(error)})


def decide(
    *,
    project: Project,
    decision: str,
    by: User,
    remark: str = "",
    shapes: Sequence[Mapping[str, Any]] = (),
    labels: Sequence[Mapping[str, Any]] = (),
) -> Decided:
    """A shape has its `id`, the `version` that she saw, and perhaps a `class_id`. A label may have an `answer`."""
    remark = without_marks(remark)
    if remark:
        remark = with_references(remark, project, by)
    if decision == Decision.RETURN and not remark:
        raise CoverslipError("Say in a remark what he should change.")
    slides = visible(by, Slide).filter(project=project)
    decided = Decided()

    current = Revision.objects.with_unapproved().filter(slide__in=slides, shape__in=[seen["id"] for seen in shapes])
    stored_shapes = {revision.shape_id: revision for revision in current.select_related("shape__slide__project")}
    for seen in sorted(shapes, key=_order(stored_shapes, decision)):
        with decided.attempt(seen["id"]):
            shape = _found(stored_shapes, seen["id"]).shape
            decided.shapes.append(decide_shape(shape, seen["version"], decision, by, remark, seen.get("class_id")))

    stored_labels = Label.objects.filter(slide__in=slides, shape=None).in_bulk([seen["id"] for seen in labels])
    for seen in labels:
        with decided.attempt(seen["id"]):
            decide_label(_found(stored_labels, seen["id"]), decision, by, remark, seen.get("answer", ""))
            decided.labels.append(seen["id"])
    return decided


def _found(stored: Mapping[Any, Any], subject_id: object) -> Any:
    if subject_id not in stored:
        raise CoverslipError(GONE)
    return stored[subject_id]


def _order(stored: Mapping[Any, Revision], decision: str) -> Callable[[Mapping[str, Any]], bool]:
    """A fully annotated region is approved after the shapes in it, and reopened before them."""
    region_ids = {shape_id for shape_id, revision in stored.items() if revision.kind == ShapeKind.REVIEWED}
    if decision == Decision.REOPEN:
        return lambda seen: seen["id"] not in region_ids
    return lambda seen: seen["id"] in region_ids
