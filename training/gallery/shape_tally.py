"""How many shapes of each class, author and state a slide has. It is cached with `SlideObjectCounts`."""

from collections import defaultdict
from typing import NamedTuple

from django.db.models import BooleanField, Count, ExpressionWrapper, Q

from annotations.shapes.models import OBJECT_KINDS, Revision, RevisionQuerySet, ShapeKind

CLASSED_KINDS = [*OBJECT_KINDS, ShapeKind.LINE]
NO_AUTHOR = 0  # of what an import has brought without naming anybody


class ShapeCount(NamedTuple):
    class_id: int | None
    tied: bool
    approval: str
    by_author: dict[str, int]
    """By the author's id, as text for JSON."""


def classed_shapes() -> RevisionQuerySet:
    """The current revisions of the shapes that say what something is, whether they are approved or not."""
    return Revision.objects.drawn().filter(kind__in=CLASSED_KINDS)


def tally_shapes(slide_id: int) -> list[ShapeCount]:
    shapes = classed_shapes().filter(slide=slide_id)
    shapes = shapes.annotate(is_tied=ExpressionWrapper(Q(tied__isnull=False), BooleanField()))
    kinds = shapes.values_list("shape_class", "is_tied", "shape__author", "approved", "returned")
    tally = defaultdict[tuple[int | None, bool, str], dict[str, int]](dict)
    for class_id, tied, author_id, approved, returned, count in kinds.annotate(Count("pk")).order_by():
        approval = Revision(approved=approved, returned=returned).approval
        tally[class_id, tied, approval][str(author_id or NO_AUTHOR)] = count
    return [ShapeCount(*kind, by_author) for kind, by_author in tally.items()]
