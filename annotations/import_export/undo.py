"""Taking an import back. Its shapes are deleted as a person would delete them, so their history stays."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from django.db import transaction
from django.db.models import F, Q, QuerySet

from annotations.import_export.bulk_insert import insert, let_others_write, pieces
from annotations.import_export.importer import import_of, require_idle
from annotations.import_export.jobs import UNDO_IMPORT, ImportIdArguments
from annotations.import_export.models import AnnotationImport, ImportState
from annotations.shapes.editing import lock_slide
from annotations.shapes.models import GEOMETRY_TEXT, Revision, ShapeKind
from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.jobs.models import Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.slides.models import Slide
from coverslip.wording import counted

SHAPES_IN_A_TRANSACTION = 20_000


@transaction.atomic
def start_undoing(*, batch: AnnotationImport, by: User | None) -> Job:
    require_idle(batch, ImportState.SAVED)
    record(by, "undid import", batch)
    batch.job = submit(
        UNDO_IMPORT,
        project=batch.project,
        title="Undo an import",
        arguments=ImportIdArguments({"import": batch.pk}),
        by=by,
    )
    batch.save(update_fields=["job"])
    return batch.job


def _untouched(revisions: QuerySet[Revision]) -> QuerySet[Revision]:
    """What somebody has changed or given an opinion on since is her work now."""
    return revisions.filter(current=True, deleted=False, shape__labels=None)


def run_undo_import(run: Run, arguments: ImportIdArguments) -> dict[str, Any]:
    batch = import_of(run)
    own = Revision.objects.filter(batch=batch)
    # Reviewed regions go first: without their outlines, they would call every object in them background.
    rows = _untouched(own).alias(later=~Q(kind=ShapeKind.REVIEWED)).order_by("later", "slide", "id")
    to_do = list(rows.values_list("slide", "id"))
    for number, some in enumerate(pieces(to_do, SHAPES_IN_A_TRANSACTION)):
        run.report(number * SHAPES_IN_A_TRANSACTION / len(to_do))
        with run.fenced(exclusive=True):
            for slide_id, pairs in groupby(sorted(some), lambda pair: pair[0]):
                for ids in pieces([pk for _, pk in pairs]):
                    _delete(Slide(pk=slide_id), ids, batch, run.job.created_by)
        let_others_write()
    batch.state = ImportState.UNDONE
    batch.save(update_fields=["state"])

    removed = own.filter(current=True, deleted=True).count()
    kept = Revision.objects.live().filter(shape__in=own.values("shape"))
    notes = []
    if count := kept.count():
        notes.append(f"{counted(count, 'shape')} stayed, which people have changed or labelled since.")
    regions = Revision.objects.live().filter(kind=ShapeKind.REVIEWED, slide__in=own.values("slide"))
    if by := run.job.created_by:
        regions = regions.exclude(slide__embargoes__user=by)
    for name in regions.values_list("slide__name", flat=True).distinct():
        notes.append(f"{name} keeps a reviewed region, in which whatever is no longer outlined counts as background.")
    return {"summary": f"Removed {counted(removed, 'shape')}.", "removed": removed, "kept": count, "notes": notes}


def _delete(slide: Slide, ids: Sequence[int], batch: AnnotationImport, by: User | None) -> None:
    edits = lock_slide(slide)
    still = _untouched(Revision.objects.filter(pk__in=ids)).annotate(text=GEOMETRY_TEXT)
    if not (rows := list(still.values_list("id", "shape", "kind", "shape_class", "plane", "text"))):
        return
    old, shapes, kinds, classes, planes, geometries = zip(*rows, strict=True)
    Revision.objects.filter(pk__in=old).update(current=False)
    insert(
        Revision(slide_id=slide.pk, version=2, deleted=True, editor=by, batch=batch),
        shape=[each.hex for each in shapes], kind=kinds, shape_class=classes, plane=planes, geometry=geometries,
        sequence=range(edits + 1, edits + 1 + len(rows)),
    )  # fmt: skip
    Slide.objects.filter(pk=slide.pk).update(edits=F("edits") + len(rows))
