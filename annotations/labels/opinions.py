"""What several people say one object is. The shape itself always carries their consensus."""

from collections import Counter
from collections.abc import Iterable
from uuid import UUID

from django.db.models import QuerySet

from annotations.formats.items import REJECTED
from annotations.labels.models import Label
from annotations.shapes.models import Revision, Shape
from coverslip.accounts.models import User
from coverslip.projects.models import ShapeClass

# An import names nobody, so nobody could take it back: it breaks ties, but one person's word beats it.
IMPORT_WEIGHT = 0.5


def opinions_on(shape: Shape) -> QuerySet[Label]:
    return shape.labels.filter(current=True).exclude(answer="").order_by("id")


def leading(votes: Iterable[tuple[int | None, int | None]]) -> list[int | None]:
    """The class ids with the most (class id, author id) votes: several in a tie. None stands for "no object"."""
    weights = Counter[int | None]()
    for class_id, author in votes:
        weights[class_id] += 1 if author else IMPORT_WEIGHT  # type: ignore[assignment]
    return [class_id for class_id, weight in weights.items() if weight == max(weights.values())]


def record_opinion(
    shape: Shape, shape_class: ShapeClass | None, by: User | None, *, withdrawn: bool = False,
    request_id: UUID | None = None,
) -> None:  # fmt: skip
    """Call with the slide locked. No class means that it is no object at all."""
    withdrawn |= bool(shape_class and shape_class.provisional)
    shape.labels.filter(author=by, current=True).update(current=False)
    shape.labels.create(
        slide_id=shape.slide_id,
        author=by,
        answer="" if withdrawn else shape_class.name if shape_class else REJECTED,
        shape_class=None if withdrawn else shape_class,
        assisted=by is not None and shape.slide.exposures.filter(user=by).exists(),
        request_id=request_id,
    )


def keep_first_opinion(current: Revision) -> None:
    """Until a shape has labels, its class is the opinion of whoever gave it."""
    if not current.shape.labels.exists() and not (current.shape_class and current.shape_class.provisional):
        given = current
        for earlier in current.shape.revisions.order_by("-version"):
            if earlier.shape_class_id != current.shape_class_id:
                break
            given = earlier
        record_opinion(current.shape, current.shape_class, given.editor)
        # What counts is whether she had seen a prediction then, and only the shape's origin tells of that.
        current.shape.labels.update(assisted=current.shape.model_version is not None)


def take_consensus(revision: Revision) -> None:
    """Give an unsaved revision the majority's class. In a tie it keeps its own, if that is one of the tied."""
    best = leading(opinions_on(revision.shape).values_list("shape_class", "author"))
    if best and revision.shape_class_id not in best:
        revision.shape_class_id = best[0]
    revision.tied = best if len(best) > 1 else None
