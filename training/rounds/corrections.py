"""Counting what people have changed since a round. What they have taken back again does not count."""

from uuid import UUID

import shapely
from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery, Value
from django.db.models.functions import Coalesce

from annotations.import_export.bulk_insert import pieces
from annotations.labels.models import Label
from annotations.shapes.geometry import from_stored
from annotations.shapes.models import GEOMETRY_TEXT, Revision
from coverslip.projects.models import Project, Split
from training.rounds.models import STOPPED_STATES, Round

NOBODY = Value(0)  # an import


def corrections_since_last_round(project: Project) -> int:
    """Since the last round that has a version or is still under way: a stopped one has learnt nothing."""
    rounds = project.rounds.exclude(job__state__in=STOPPED_STATES, version=None)
    return corrections_since(project, rounds)


def corrections_since(project: Project, rounds: QuerySet[Round]) -> int:
    """The shapes and slide labels that a round could learn from, and that differ from what the newest of these had."""
    last_revision, last_label = rounds.values_list("last_revision", "last_label").first() or (0, 0)
    learnable = Q(slide__project=project, slide__case__split__in=["", Split.TRAIN])
    earlier = Revision.objects.filter(shape=OuterRef("shape"), id__lte=last_revision).order_by("-version")
    newer = Revision.objects.shared().filter(learnable, id__gt=last_revision)
    newer = newer.alias(was_absent=Coalesce(Subquery(earlier.values("deleted")[:1]), Value(True)))
    added_or_deleted = newer.exclude(deleted=F("was_absent"))
    kept = newer.filter(deleted=False, was_absent=False).annotate(before=Subquery(earlier.values("id")[:1]))
    edited = _edited_shapes(list(kept.values_list("shape", "before", "id")))

    labels = Label.objects.filter(learnable, id__gt=last_label, current=True).alias(person=Coalesce("author", NOBODY))
    on_slides = _changed_labels(labels.filter(shape=None), last_label, Q(slide=OuterRef("slide"), shape=None))
    on_shapes = _changed_labels(labels.exclude(shape=None), last_label, Q(shape=OuterRef("shape")))
    confirmed = _confirmations(on_shapes, last_revision).exclude(shape__in=added_or_deleted.values("shape"))
    labelled = set(confirmed.values_list("shape", flat=True))
    return added_or_deleted.count() + len(edited | labelled) + on_slides.count()


def _edited_shapes(changes: list[tuple[UUID, int, int]]) -> set[UUID]:
    """Of (shape, revision before, revision now). Each save may start a ring at another vertex, so text will not do."""
    states = {}
    for ids in pieces([pk for _, *pair in changes for pk in pair]):
        rows = Revision.objects.filter(pk__in=ids).values_list(
            "id", "kind", "shape_class", "plane", "tied", GEOMETRY_TEXT
        )
        geometries = shapely.normalize(from_stored(row[-1] for row in rows))
        for (pk, *facts, _), geometry in zip(rows, geometries, strict=True):
            states[pk] = (facts, geometry)
    return {shape for shape, before, now in changes if states[before] != states[now]}


def _changed_labels(newer: QuerySet[Label], last_label: int, same_subject: Q) -> QuerySet[Label]:
    earlier = Label.objects.filter(same_subject, id__lte=last_label).alias(by=Coalesce("author", NOBODY))
    own = earlier.filter(by=OuterRef("person")).order_by("-id")
    return newer.exclude(answer=Coalesce(Subquery(own.values("answer")[:1]), Value("")))


def _confirmations(labels: QuerySet[Label], last_revision: int) -> QuerySet[Label]:
    """Labels of shapes that the round had. A shape's first label also stores its drawer's opinion, which is no news."""
    known = Revision.objects.filter(shape=OuterRef("shape"), id__lte=last_revision)
    said_before = known.alias(by=Coalesce("editor", NOBODY)).filter(
        by=OuterRef("person"), shape_class=OuterRef("shape_class")
    )
    return labels.filter(Exists(known), ~Exists(said_before))
