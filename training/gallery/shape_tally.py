"""How many shapes of each class, author and state a slide has. It is cached with `SlideObjectCounts`."""

from typing import NamedTuple

from django.db.models import BooleanField, Count, ExpressionWrapper, Q

from annotations.shapes.models import OBJECT_KINDS, Revision, RevisionQuerySet, ShapeKind

CLASSED_KINDS = [*OBJECT_KINDS, ShapeKind.LINE]


class ShapeCount(NamedTuple):
    class_id: int | None
    tied: bool
    author_id: int | None
    approval: str
    shapes: int


def classed_shapes() -> RevisionQuerySet:
    """The current revisions of the shapes that say what something is, whether they are approved or not."""
    return Revision.objects.drawn().filter(kind__in=CLASSED_KINDS)


def tally_shapes(slide_id: int) -> list[ShapeCount]:
    shapes = classed_shapes().filter(slide=slide_id)
    shapes = shapes.annotate(is_tied=ExpressionWrapper(Q(tied__isnull=False), BooleanField()))
    kinds = shapes.values_list("shape_class", "is_tied", "shape__author", "approved", "returned")
    tally = []
    for class_id, tied, author_id, approved, returned, count in kinds.annotate(Count("pk")).order_by():
        approval = Revision(approved=approved, returned=returned).approval
        tally.append(ShapeCount(class_id, tied, author_id, approval, count))
    return tally
