"""All of an import or nothing, without one long transaction.

Its shapes are written in short transactions, as revisions that are not current and so exist for nobody. One last
transaction makes them current.
"""

import time
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence

import shapely
from django.db import connection, transaction
from django.db.models import F

from annotations.import_export.bulk_insert import TURN_SECONDS, insert, let_others_write, pieces
from annotations.import_export.class_mapping import Incoming
from annotations.import_export.models import AnnotationImport, ImportState
from annotations.shapes.editing import lock_slide
from annotations.shapes.models import Origin, Revision, Shape, ShapeKind
from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.jobs.runner import Run
from coverslip.slides.models import Slide

SHAPES_IN_A_TRANSACTION = 5000


class Overtaken(Exception):
    """Another import has put shapes on one of the slides meanwhile, and they may be the same."""


class StagedImport:
    def __init__(self, batch: AnnotationImport, run: Run, by: User | None) -> None:
        self._batch, self._run, self._by = batch, run, by
        self._saved_before = set(self._saved())
        self._edits_before: dict[Slide, int] = {}
        self.added = Counter[Slide]()
        # Ids that count up go to one end of each index; random ones would touch all its pages in every transaction.
        self._next_id = uuid.uuid4().int >> 32 << 32
        self._busy = 0.0

    def add(self, slide: Slide, incoming: Sequence[Incoming]) -> Iterator[float]:
        """What one file has for the slide. Yields the share that is written."""
        source = self._edits_before.setdefault(slide, slide.edits) + self.added[slide] + 1
        for number, some in enumerate(pieces(incoming, SHAPES_IN_A_TRANSACTION), 1):
            self._write(slide, some, source)
            yield min(1, number * SHAPES_IN_A_TRANSACTION / len(incoming))

    def _write(self, slide: Slide, some: Sequence[Incoming], source: int) -> None:
        ids = [f"{self._next_id + index:032x}" for index in range(len(some))]
        first = self._edits_before[slide] + self.added[slide] + 1
        rejected = [each.class_id is None and each.kind != ShapeKind.REVIEWED for each in some]
        origins = [Origin.REJECTED.value if each else Origin.IMPORTED.value for each in rejected]
        columns = {
            "kind": [str(each.kind) for each in some],
            "shape_class": [each.class_id for each in some],
            "plane": [each.plane for each in some],
            "geometry": shapely.to_geojson([each.geometry for each in some]).tolist(),
            "sequence": range(first, first + len(some)),
        }
        started = time.monotonic()
        with self._run.fenced():
            insert(Shape(slide=slide, author=self._by, source=source), id=ids, origin=origins)
            template = Revision(slide=slide, version=1, current=False, editor=self._by, batch=self._batch)
            insert(template, shape=ids, **columns)
        self._next_id += len(some)
        self.added[slide] += len(some)
        self._busy += time.monotonic() - started
        if self._busy > TURN_SECONDS:
            self._busy = 0
            let_others_write()

    def publish(self) -> None:
        with self._run.fenced(exclusive=True):
            since = set(self._saved()) - self._saved_before
            if since and set(self.added) & set(Slide.objects.filter(revisions__batch__in=since).distinct()):
                raise Overtaken
            for slide in sorted(self.added, key=lambda each: each.pk):
                edits = lock_slide(slide)
                # Viewers ask for "all after n", so these must come after whatever was drawn meanwhile.
                later = F("sequence") + (edits - self._edits_before[slide])
                own = Revision.objects.filter(slide=slide, sequence__gt=self._edits_before[slide], batch=self._batch)
                own.update(current=True, **({"sequence": later} if edits != self._edits_before[slide] else {}))
                Slide.objects.filter(pk=slide.pk).update(edits=edits + self.added[slide])
                record(self._by, "imported annotations", slide, shapes=self.added[slide])
            self._batch.state, self._batch.shapes, self._batch.preview = ImportState.SAVED, self.added.total(), None
            self._batch.save(update_fields=["state", "shapes", "preview"])
            AnnotationImport.objects.filter(pk=self._batch.pk).update(paths=[], slide_name="")

    def _saved(self) -> list[int]:
        others = self._batch.project.annotation_imports.exclude(state=ImportState.PENDING)
        return list(others.values_list("pk", flat=True))


def discard_staged(batch: AnnotationImport, run: Run | None = None) -> None:
    """Remove what an import has written but not published. Nobody has seen it, so nothing refers to it.

    Its own job gives its `run`: once that has lost the job, the rows may be a later attempt's.
    """
    staged = Revision.objects.filter(batch=batch, batch__state=ImportState.PENDING)
    for some in pieces(list(staged.values_list("id", "shape")), SHAPES_IN_A_TRANSACTION):
        with run.clearing_away() if run else transaction.atomic():
            for rows in pieces(some):
                revisions, shapes = zip(*rows, strict=True)
                # `delete` would first load every row, to look for others that refer to it.
                Revision.objects.filter(pk__in=revisions)._raw_delete(connection.alias)
                Shape.objects.filter(pk__in=shapes)._raw_delete(connection.alias)
        let_others_write()
