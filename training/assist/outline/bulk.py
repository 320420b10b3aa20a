"""Turning a project's imported points and boxes into outlines.

An outlining is an `AnnotationImport` without files. So it is listed, discarded and undone as an import is, and the
revisions that it writes refer to it.
"""

from typing import Any, TypedDict

from django.db import transaction
from django.db.models import QuerySet

from annotations.import_export.importer import require_idle
from annotations.import_export.jobs import ImportIdArguments
from annotations.import_export.models import AnnotationImport, ImportState
from annotations.import_export.slide_matching import SlideFinder
from annotations.shapes.models import Origin, Revision, ShapeKind
from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.jobs.models import Job
from coverslip.jobs.queue import submit
from coverslip.projects.models import Project
from training import priorities
from training.assist.jobs import PREVIEW_OUTLINING, SAVE_OUTLINING, OutliningArguments

TITLE = "outlines for points and boxes"
MARK_KINDS = (ShapeKind.POINT, ShapeKind.BOX)


class PreviewedSlide(TypedDict):
    slide_id: int
    edits: int
    """The slide's count of edits at the preview. Later revisions are left alone."""
    marks: int


class Sample(TypedDict):
    slide_id: int
    plane: int | None
    class_id: int
    mark: dict[str, Any]
    outline: dict[str, Any] | None


class OutliningPreview(TypedDict):
    """Erasure reads `views` and `failed` of every import's preview."""

    views: list[PreviewedSlide]
    failed: list[Any]
    class_id: int | None
    samples: list[Sample]


def imported_marks(project: Project, class_id: int | None) -> QuerySet[Revision]:
    """The current revisions of the imported points and boxes of this class, or of all."""
    marks = Revision.objects.classed().filter(slide__project=project, kind__in=MARK_KINDS)
    marks = marks.filter(shape__origin=Origin.IMPORTED)
    return marks if class_id is None else marks.filter(shape_class=class_id)


def chosen_marks(project: Project, arguments: OutliningArguments, by: User | None) -> QuerySet[Revision]:
    marks = imported_marks(project, arguments["class_id"])
    if arguments["slide_id"]:
        marks = marks.filter(slide=arguments["slide_id"])
    return marks.exclude(slide__embargoes__user=by) if by else marks


@transaction.atomic
def start_outlining(
    *, project: Project, by: User | None, slide: str = "", class_id: int | None = None
) -> AnnotationImport:
    """Queue the preview. `slide` is the name of one; without it, all are meant."""
    try:
        given = SlideFinder(project, slide).given
    except CoverslipError as error:
        raise CoverslipError(f"The slide was not found: {error}.") from error
    batch = project.annotation_imports.create(title=TITLE, paths=[], is_outlining=True, created_by=by)
    arguments: OutliningArguments = {"import": batch.pk, "slide_id": given.pk if given else None, "class_id": class_id}
    if not chosen_marks(project, arguments, by).exists():
        raise CoverslipError("There are no imported points or boxes to outline. Import some, or choose others.")
    batch.job = submit(
        PREVIEW_OUTLINING,
        project=project,
        title="Preview outlines",
        arguments=arguments,
        by=by,
        priority=priorities.IN_VIEW,
    )
    batch.save(update_fields=["job"])
    return batch


@transaction.atomic
def confirm_outlining(*, batch: AnnotationImport, by: User | None) -> Job:
    """It counts as saved from now on, so that whatever part of it is done can be undone."""
    require_idle(batch, ImportState.PENDING)
    if not batch.preview:
        raise CoverslipError("There is no preview to confirm. Discard this one, and begin again.")
    record_event(by, "confirmed outlining", batch.project)
    arguments = ImportIdArguments({"import": batch.pk})
    batch.job = submit(
        SAVE_OUTLINING,
        project=batch.project,
        title="Outline points and boxes",
        arguments=arguments,
        by=by,
        priority=priorities.BATCH_INFERENCE,
    )
    batch.state = ImportState.SAVED
    batch.preview["samples"] = []  # erasure does not look into saved imports
    batch.save(update_fields=["job", "state", "preview"])
    return batch.job
