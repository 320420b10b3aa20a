"""Saving all of an import or nothing, without one long transaction.

Its shapes are written in short transactions, as revisions that are not current and so exist for nobody. One last
transaction makes them current.
"""

import time
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager

import shapely
from django.db import connection, transaction
from django.db.models import F

from annotations.import_export.bulk_insert import TURN_SECONDS, chunks, insert, let_others_write
from annotations.import_export.models import AnnotationImport, ImportState, RepeatedShape
from annotations.import_export.returning_shapes import Change
from annotations.import_export.shape_building import IncomingShape
from annotations.shapes.editing import append_revisions, lock_slide
from annotations.shapes.models import MEASUREMENT_KINDS, Origin, Revision, Shape, ShapeKind
from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.jobs.runner import Run
from coverslip.slides.models import Slide

SHAPES_IN_A_TRANSACTION = 5000


class ConcurrentImport(Exception):
    """Meanwhile the slides have changed in a way that bears on this import, so it has to begin again.

    Another import may have added the same shapes, an undo has removed some that this one repeats, or somebody has
    edited one that it changes.
    """


class StagedImport:
    """Writes an import's shapes unseen, and then publishes them all at once. `added` counts them by slide.

    `changes` has, for each slide, the edits of stored shapes by their id. They are written when it is published.
    """

    def __init__(self, batch: AnnotationImport, run: Run, by: User | None) -> None:
        self._batch = batch
        self._run = run
        self._by = by
        self._imports_saved_before = self._saved_import_ids()
        self._edits_before: dict[Slide, int] = {}
        self.added = Counter[Slide]()
        self.changes: dict[Slide, dict[uuid.UUID, Change]] = {}
        self._repeated: set[uuid.UUID] = set()
        # Ids that count up go to one end of each index; random ones would touch all its pages in every transaction.
        self._next_id = uuid.uuid4().int >> 32 << 32
        self._seconds_writing = 0.0

    def add(self, slide: Slide, shapes: Sequence[IncomingShape]) -> Iterator[float]:
        """Write the shapes that one file has for the slide. Yields the share that is written."""
        self._edits_before.setdefault(slide, slide.edits)
        source = self._next_sequence(slide)
        for number, chunk in enumerate(chunks(shapes, SHAPES_IN_A_TRANSACTION), 1):
            self._write(slide, chunk, source)
            yield min(1, number * SHAPES_IN_A_TRANSACTION / len(shapes))

    def add_changes(self, slide: Slide, changes: Sequence[Change]) -> None:
        for change in changes:
            self.changes.setdefault(slide, {})[change.revision.shape_id] = change

    def add_repeats(self, shape_ids: Set[uuid.UUID]) -> None:
        """Record that the import also brings these shapes of earlier ones."""
        unrecorded = sorted(shape_id.hex for shape_id in shape_ids - self._repeated)
        self._repeated |= shape_ids
        for chunk in chunks(unrecorded, SHAPES_IN_A_TRANSACTION):
            with self._writing():
                insert(RepeatedShape(batch=self._batch), shape=chunk)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        started = time.monotonic()
        with self._run.fenced():
            yield
        self._seconds_writing += time.monotonic() - started
        if self._seconds_writing > TURN_SECONDS:
            self._seconds_writing = 0
            let_others_write()

    def _next_sequence(self, slide: Slide) -> int:
        return self._edits_before[slide] + self.added[slide] + 1

    def _write(self, slide: Slide, shapes: Sequence[IncomingShape], source: int) -> None:
        # All values are prepared first, to keep the transaction short.
        ids = [f"{self._next_id + index:032x}" for index in range(len(shapes))]
        origins = list(map(_origin, shapes))
        foreign_ids = [shape.id and shape.id.hex for shape in shapes]
        first_sequence = self._next_sequence(slide)
        revision_columns = {
            "shape": ids,
            "kind": [str(shape.kind) for shape in shapes],
            "shape_class": [shape.class_id for shape in shapes],
            "plane": [shape.plane for shape in shapes],
            "name": [shape.name for shape in shapes],
            "geometry": shapely.to_geojson([shape.geometry for shape in shapes]).tolist(),
            "sequence": range(first_sequence, first_sequence + len(shapes)),
        }
        with self._writing():
            insert(Shape(slide=slide, author=self._by, source=source), id=ids, origin=origins, foreign_id=foreign_ids)
            template = Revision(slide=slide, version=1, current=False, editor=self._by, batch=self._batch)
            insert(template, **revision_columns)
        self._next_id += len(shapes)
        self.added[slide] += len(shapes)

    def publish(self) -> None:
        """Make all written shapes current and mark the import as saved, in one transaction."""
        with self._run.fenced(exclusive=True):
            self._require_no_concurrent_import()
            for slide in sorted({*self.added, *self.changes}, key=lambda slide: slide.pk):
                if slide in self.added:
                    self._publish_slide(slide)
                if slide in self.changes:
                    self._publish_changes(slide)
            self._batch.state = ImportState.SAVED
            self._batch.shapes = self.added.total()
            self._batch.preview = None
            self._batch.save(update_fields=["state", "shapes", "preview"])
            # Only in the row: the caller still needs the paths, to delete the uploads.
            AnnotationImport.objects.filter(pk=self._batch.pk).update(paths=[], slide_name="")

    def _require_no_concurrent_import(self) -> None:
        saved_since = self._saved_import_ids() - self._imports_saved_before
        if saved_since:
            their_slides = Slide.objects.filter(revisions__batch__in=saved_since).distinct()
            if set(self.added) & set(their_slides):
                raise ConcurrentImport
        undone = Revision.objects.with_measurements().filter(
            deleted=True, batch__isnull=False, shape__repeats__batch=self._batch
        )
        if self._repeated and undone.exists():
            raise ConcurrentImport

    def _publish_slide(self, slide: Slide) -> None:
        edits = lock_slide(slide)
        edits_since = edits - self._edits_before[slide]
        staged = Revision.objects.filter(slide=slide, sequence__gt=self._edits_before[slide], batch=self._batch)
        if edits_since:  # viewers ask for "all after n", so these must come after whatever was drawn meanwhile
            staged.update(current=True, sequence=F("sequence") + edits_since)
        else:
            staged.update(current=True)
        Slide.objects.filter(pk=slide.pk).update(edits=edits + self.added[slide])
        record_event(self._by, "imported annotations", slide, shapes=self.added[slide])

    def _publish_changes(self, slide: Slide) -> None:
        edits = lock_slide(slide)
        changes = list(self.changes[slide].values())
        for chunk in chunks(changes):
            replaced = Revision.objects.filter(pk__in=[change.replaces for change in chunk], current=True)
            if replaced.update(current=False) < len(chunk):
                raise ConcurrentImport
        for change in changes:
            change.revision.editor = self._by
            change.revision.batch = self._batch
        append_revisions(slide, [change.revision for change in changes], edits)
        record_event(self._by, "imported annotations", slide, shapes=len(changes))

    def _saved_import_ids(self) -> set[int]:
        saved = self._batch.project.annotation_imports.exclude(state=ImportState.PENDING)
        return set(saved.values_list("pk", flat=True))


def _origin(shape: IncomingShape) -> str:
    is_rejected = shape.class_id is None and shape.kind not in (ShapeKind.REVIEWED, *MEASUREMENT_KINDS)
    return Origin.REJECTED.value if is_rejected else Origin.IMPORTED.value


def discard_staged(batch: AnnotationImport, run: Run | None = None) -> None:
    """Remove what an import has written but not published. Nobody has seen it, so nothing refers to it.

    Its own job gives its `run`: once that has lost the job, the rows may be a later attempt's.
    """
    guard = run.fenced_cleanup if run else transaction.atomic
    with guard():
        RepeatedShape.objects.filter(batch=batch, batch__state=ImportState.PENDING).delete()
    staged = Revision.objects.filter(batch=batch, batch__state=ImportState.PENDING)
    for chunk in chunks(list(staged.values_list("id", "shape")), SHAPES_IN_A_TRANSACTION):
        with guard():
            for rows in chunks(chunk):
                revision_ids, shape_ids = zip(*rows, strict=True)
                # `delete` would first load every row, to look for others that refer to it.
                Revision.objects.filter(pk__in=revision_ids)._raw_delete(connection.alias)
                Shape.objects.filter(pk__in=shape_ids)._raw_delete(connection.alias)
        let_others_write()
