"""What several people say one object is. The shape itself always carries their consensus."""

from collections import defaultdict
from collections.abc import Iterable
from uuid import UUID

from django.db.models import QuerySet

from annotations.formats.records import REJECTED
from annotations.labels.models import Label
from annotations.shapes.models import Revision, Shape
from coverslip.accounts.models import User
from coverslip.projects.models import ShapeClass

# An imported label has no author who could withdraw it. So it breaks ties, but one person's opinion outweighs it.
IMPORT_WEIGHT = 0.5


def current_opinions(shape: Shape) -> QuerySet[Label]:
    return shape.labels.filter(current=True).exclude(answer="").order_by("id")


def leading_classes(votes: Iterable[tuple[int | None, int | None]]) -> list[int | None]:
    """The class ids with the most (class id, author id) votes: several in a tie. None stands for "no object"."""
    weights = defaultdict[int | None, float](float)
    for class_id, author_id in votes:
        weights[class_id] += 1 if author_id else IMPORT_WEIGHT
    top_weight = max(weights.values(), default=0)
    return [class_id for class_id, weight in weights.items() if weight == top_weight]


def opinion_name(shape_class: ShapeClass | None, *, withdrawn: bool = False) -> str:
    """The answer that an opinion is stored as. A provisional class leaves the class open, so it is no answer."""
    if withdrawn or (shape_class and shape_class.provisional):
        return ""
    return shape_class.name if shape_class else REJECTED


def record_opinion(
    shape: Shape,
    shape_class: ShapeClass | None,
    by: User | None,
    *,
    withdrawn: bool = False,
    request_id: UUID | None = None,
) -> None:
    """Replace one person's opinion of a shape. The caller has locked the slide.

    No class means that it is no object at all. A provisional class withdraws the opinion.
    """
    answer = opinion_name(shape_class, withdrawn=withdrawn)
    shape.labels.filter(author=by, current=True).update(current=False)
    shape.labels.create(
        slide_id=shape.slide_id,
        author=by,
        answer=answer,
        shape_class=shape_class if answer else None,
        assisted=by is not None and shape.slide.exposures.filter(user=by).exists(),
        request_id=request_id,
    )


def implied_opinion(current: Revision) -> Label:
    """The unsaved label that stands for a shape without any: its class, as the opinion of whoever gave it."""
    author = _revision_that_set_class(current).editor
    answer = opinion_name(current.shape_class)
    return Label(author=author, answer=answer, shape_class=current.shape_class if answer else None)


def record_first_opinion(current: Revision) -> None:
    """If a shape has no labels yet, store its implied opinion."""
    shape = current.shape
    if shape.labels.exists() or not opinion_name(current.shape_class):
        return
    record_opinion(shape, current.shape_class, implied_opinion(current).author)
    # What counts is whether she had seen a prediction at that time, and only the shape's origin shows that.
    shape.labels.update(assisted=shape.model_version is not None)


def _revision_that_set_class(current: Revision) -> Revision:
    if current.version == 1:
        return current
    earliest = current
    for revision in current.shape.revisions.order_by("-version"):
        # A trainee's class is the opinion of the reviewer who approved it.
        if revision.shape_class_id != current.shape_class_id or revision.approved != current.approved:
            break
        earliest = revision
    return earliest


def apply_consensus(revision: Revision) -> None:
    """Give an unsaved revision the majority's class. In a tie it keeps its own, if that is one of the tied.

    Nobody votes on an unapproved shape. There, the last opinion is the only one.
    """
    if not revision.approved:
        _keep_last_opinion(revision.shape)
    winners = leading_classes(current_opinions(revision.shape).values_list("shape_class", "author"))
    if winners and revision.shape_class_id not in winners:
        revision.shape_class_id = winners[0]
    revision.tied = winners if len(winners) > 1 else None


def _keep_last_opinion(shape: Shape) -> None:
    last = shape.labels.latest("id")
    shape.labels.exclude(pk=last.pk).update(current=False)
    shape.labels.filter(current=True).update(approved=False)
