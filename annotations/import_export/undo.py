"""Undoing an import. Its shapes are deleted and its changes taken back as a person would, so their history stays."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet

from annotations.import_export.bulk_insert import chunks, insert, let_others_write
from annotations.import_export.importer import fetch_import, require_idle
from annotations.import_export.jobs import UNDO_IMPORT, ImportIdArguments
from annotations.import_export.models import AnnotationImport, ImportState, RepeatedShape
from annotations.shapes.editing import append_revisions, lock_slide
from annotations.shapes.models import GEOMETRY_TEXT, Revision, ShapeKind
from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.jobs.models import Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.references import slide_reference
from coverslip.slides.models import Slide
from coverslip.wording import counted

SHAPES_IN_A_TRANSACTION = 20_000


@transaction.atomic
def start_import_undo(*, batch: AnnotationImport, by: User | None) -> Job:
    require_idle(batch, ImportState.SAVED)
    outlined = Revision.objects.filter(current=True, batch__is_outlining=True, batch__state=ImportState.SAVED)
    if outlined.filter(shape__in=_brought_by(batch).values("shape")).exists():
        raise CoverslipError("Points or boxes of this import have been turned into outlines. Undo that first.")
    record_event(by, "undid import", batch)
    arguments = ImportIdArguments({"import": batch.pk})
    batch.job = submit(UNDO_IMPORT, project=batch.project, title="Undo an import", arguments=arguments, by=by)
    batch.save(update_fields=["job"])
    return batch.job


def _brought_by(batch: AnnotationImport) -> QuerySet[Revision]:
    """The first revisions of the shapes that the import added, and of those that an earlier one had added for it."""
    repeated = Revision.objects.filter(shape__repeats__batch=batch, version=1, batch__isnull=False)
    return Revision.objects.filter(Q(batch=batch, version=1) | Q(pk__in=repeated.values("pk")))


def _untouched(revisions: QuerySet[Revision]) -> QuerySet[Revision]:
    """The revisions of shapes that nobody has changed or labelled since. The others are people's work now."""
    return _in_force(revisions).filter(shape__labels=None)


def _in_force(revisions: QuerySet[Revision]) -> QuerySet[Revision]:
    """The revisions that are current, or were followed only by changes of imports that have been undone."""
    later = Revision.objects.filter(shape=OuterRef("shape"), version__gt=OuterRef("version"))
    lasting = later.exclude(batch__state=ImportState.UNDONE, deleted=False)
    return revisions.filter(Q(current=True) | ~Exists(lasting), deleted=False)


def _changes_by(batch: AnnotationImport) -> QuerySet[Revision]:
    """The import's edits of shapes that were there before. Its undoing writes a second revision for each."""
    own = Revision.objects.filter(batch=batch, version__gt=1, deleted=False)
    return own.exclude(Exists(own.filter(shape=OuterRef("shape"), version__lt=OuterRef("version"))))


def _removable(revisions: QuerySet[Revision]) -> QuerySet[Revision]:
    """The untouched revisions that no other import needs. One whose undoing has begun needs none."""
    standing = AnnotationImport.objects.filter(state=ImportState.SAVED).exclude(job__kind=UNDO_IMPORT.name)
    repeats = RepeatedShape.objects.filter(shape=OuterRef("shape"), batch__in=standing)
    return _untouched(revisions).exclude(batch__in=standing).exclude(Exists(repeats))


def run_undo_import(run: Run, arguments: ImportIdArguments) -> dict[str, Any]:
    batch = fetch_import(run, arguments)
    for slide in Slide.objects.filter(pk__in=_changes_by(batch).values("slide")):
        with run.fenced(exclusive=True):
            _restore_shapes(slide, batch, run.job.created_by)
    removable = _removable(_brought_by(batch))
    # Reviewed regions go first: without their outlines, they would call every object in them background.
    ordered = removable.alias(later=~Q(kind=ShapeKind.REVIEWED)).order_by("later", "slide", "id")
    rows = list(ordered.values_list("slide", "id"))
    for number, chunk in enumerate(chunks(rows, SHAPES_IN_A_TRANSACTION)):
        run.report(number * SHAPES_IN_A_TRANSACTION / len(rows))
        with run.fenced(exclusive=True):
            for slide_id, slide_rows in groupby(sorted(chunk), key=lambda row: row[0]):
                revision_ids = [revision_id for _, revision_id in slide_rows]
                for ids in chunks(revision_ids):
                    _delete_shapes(Slide(pk=slide_id), ids, batch, run.job.created_by)
        let_others_write()
    batch.state = ImportState.UNDONE
    batch.save(update_fields=["state"])
    return _result(batch, run.job.created_by)


def _restore_shapes(slide: Slide, batch: AnnotationImport, by: User | None) -> None:
    """Give each shape that the import changed its earlier state, unless it has been changed again since."""
    edits = lock_slide(slide)
    changes = list(_in_force(_changes_by(batch).filter(slide=slide)).values_list("shape", "version"))
    restored = []
    for chunk in chunks(changes):
        changed_versions = dict(chunk)
        revisions = Revision.objects.filter(shape__in=changed_versions)
        labelled = set(revisions.filter(shape__labels__isnull=False).values_list("shape", flat=True))
        current = {revision.shape_id: revision for revision in revisions.filter(current=True)}
        for earlier in revisions.filter(current=False):
            if earlier.version == changed_versions[earlier.shape_id] - 1:
                restored.append(_restored(earlier, current[earlier.shape_id], keep_class=earlier.shape_id in labelled))
        revisions.filter(current=True).update(current=False)
    for revision in restored:
        revision.editor = by
        revision.batch = batch
    append_revisions(slide, restored, edits)


def _restored(earlier: Revision, current: Revision, *, keep_class: bool) -> Revision:
    """An unsaved revision like the earlier one. A class that people have voted on stays theirs."""
    classed = current if keep_class else earlier
    return Revision(
        shape_id=current.shape_id,
        version=current.version + 1,
        kind=earlier.kind,
        plane=earlier.plane,
        geometry=earlier.geometry,
        name=earlier.name,
        shape_class_id=classed.shape_class_id,
        tied=classed.tied,
    )


def _delete_shapes(slide: Slide, revision_ids: Sequence[int], batch: AnnotationImport, by: User | None) -> None:
    """Add a deleting revision after each of these that can still be removed."""
    edits = lock_slide(slide)
    removable = _removable(Revision.objects.filter(pk__in=revision_ids))
    current = Revision.objects.filter(shape__in=removable.values("shape"), current=True).order_by("id")
    rows = list(current.values_list("id", "shape", "version", "kind", "shape_class", "plane", GEOMETRY_TEXT))
    if not rows:
        return
    old_ids, shape_ids, versions, kinds, class_ids, planes, geometries = zip(*rows, strict=True)
    Revision.objects.filter(pk__in=old_ids).update(current=False)
    insert(
        Revision(slide_id=slide.pk, deleted=True, editor=by, batch=batch),
        shape=[shape_id.hex for shape_id in shape_ids],
        version=[version + 1 for version in versions],
        kind=kinds,
        shape_class=class_ids,
        plane=planes,
        geometry=geometries,
        sequence=range(edits + 1, edits + 1 + len(rows)),
    )
    Slide.objects.filter(pk=slide.pk).update(edits=F("edits") + len(rows))


def _result(batch: AnnotationImport, by: User | None) -> dict[str, Any]:
    revisions = _brought_by(batch)
    removed = Revision.objects.filter(batch=batch, current=True, deleted=True).count()
    kept = Revision.objects.with_measurements().filter(shape__in=revisions.values("shape"), deleted=False).count()
    shared = _untouched(revisions).count()
    notes = []
    if shared:
        notes.append(f"{counted(shared, 'shape')} stayed, which another import also brought. They go with that one.")
    if kept > shared:
        notes.append(f"{counted(kept - shared, 'shape')} stayed, which people have changed or labelled since.")
    regions = Revision.objects.live().filter(kind=ShapeKind.REVIEWED, slide__in=revisions.values("slide"))
    if by:
        regions = regions.exclude(slide__embargoes__user=by)
    for slide_id in regions.values_list("slide", flat=True).distinct():
        slide = slide_reference(slide_id)
        notes.append(
            f"{slide} keeps a fully annotated region, in which whatever is no longer outlined counts as background."
        )
    summary = f"Removed {counted(removed, 'shape')}."
    changed = _changes_by(batch).count()
    restored = Revision.objects.filter(batch=batch, version__gt=1, deleted=False).count() - changed
    if batch.is_outlining:
        summary = f"Turned {counted(restored, 'outline')} back into points and boxes."
    elif restored:
        summary += f" Restored {counted(restored, 'shape')} that it had changed."
    if changed > restored:
        notes.append(f"{counted(changed - restored, 'shape')} could not be restored, having been changed again since.")
    return {"summary": summary, "removed": removed, "restored": restored, "kept": kept, "notes": notes}
