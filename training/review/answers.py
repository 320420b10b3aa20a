"""Answers to review items, which become ordinary shapes and labels."""

import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from django.db import transaction
from django.utils import timezone

from annotations.labels.answers import current_labels, label_slide
from annotations.shapes.editing import Opinion, lock_slide, save_shape
from annotations.shapes.models import Origin, Revision, ShapeKind
from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.projects.access import lock_project
from coverslip.projects.models import Project
from training.review.handout import assign_to_training, handed_out_items
from training.review.models import Answer, ReviewItem
from training.review.proposals import DrawnShapes, accepted_classes, open_proposals, unpainted
from training.review.spots import Spot, Spots, SpotState

ALLOWED_ANSWERS = {
    ReviewItem.Kind.PLACE: {Answer.ACCEPT, Answer.REJECT, Answer.DRAWN},
    ReviewItem.Kind.TISSUE: {Answer.ACCEPT, Answer.REJECT, Answer.DRAWN},
    ReviewItem.Kind.CELLS: {Answer.ACCEPT, Answer.REJECT, Answer.DRAWN},
    ReviewItem.Kind.FINDING: {Answer.ACCEPT, Answer.REJECT},
    ReviewItem.Kind.SLIDE: {Answer.LABEL},
}


class StaleAnswer(Exception):
    """The review items with these ids are not what the user saw any more."""

    def __init__(self, changed: list[int]) -> None:
        self.changed = changed


@transaction.atomic
def answer_review_items(
    *,
    project: Project,
    spots: Sequence[int],
    answer: str,
    by: User,
    class_id: int | None = None,
    label: str = "",
    seen: Mapping[str, str] | None = None,
) -> None:
    """Give one answer to the review items with the ids `spots`: to all of them, or to none.

    Giving the same answer twice changes nothing. `class_id` says what the proposals really are, or what all of a
    square of tissue is. `seen` has the `Spot.seen` that the user was shown for each id. Without it she must hold the
    items, and answers them as they are.
    """
    lock_project(project)
    items = list(handed_out_items(project, by).filter(pk__in=spots).order_by("slide", "id"))
    for item in items:
        lock_slide(item.slide)  # so that no shape arrives between the check and the answer
    if not seen:
        _require_held(items, spots, answer, by)
    else:
        changed = set(spots)
        for spot in map(Spots(project, by).of, items):
            if _is_stored(spot, answer, class_id, label) or _was_seen(spot, answer, seen.get(str(spot.item.pk), "")):
                changed.remove(spot.item.pk)
        if changed:
            raise StaleAnswer(sorted(changed))
    for item in items:
        if item.answer == ("" if answer == Answer.UNDO else answer):
            continue
        if answer == Answer.UNDO:
            _undo(item, by)
        else:
            _apply_answer(item, answer, by, class_id, label)
        item.turns += 1
        item.save(update_fields=["answer", "shapes", "holder", "held_at", "turns"])


def _require_held(items: list[ReviewItem], ids: Sequence[int], answer: str, by: User) -> None:
    if sum(item.holder_id == by.pk for item in items) < len(set(ids)):
        raise CoverslipError("This is not in your hands any more: it lay unanswered too long, or has left the queue.")
    if answer != Answer.UNDO and any(item.answer not in ("", answer) for item in items):
        raise CoverslipError("This has been answered differently already. Undo that first.")


def _is_stored(spot: Spot, answer: str, class_id: int | None, label: str) -> bool:
    """Whether the user has given this very answer, as when a request is sent again because its response was lost."""
    if answer == Answer.UNDO:
        return not spot.item.answer
    if spot.state != SpotState.ANSWERED or spot.item.answer != answer:
        return False
    if answer == Answer.LABEL:
        return current_labels(spot.item.slide).filter(author=spot.item.holder, answer=label).exists()
    as_answered = Revision.objects.filter(shape__in=spot.item.shapes, version=1)  # others may have changed them since
    of_other_classes = as_answered.exclude(shape_class=class_id)
    if spot.item.kind == ReviewItem.Kind.TISSUE and not class_id:
        return not as_answered.filter(kind=ShapeKind.OUTLINE, shape__origin=Origin.DRAWN).exists()
    return not class_id or not of_other_classes.exclude(kind=ShapeKind.REVIEWED).exists()


def _was_seen(spot: Spot, answer: str, seen: str) -> bool:
    fitting_state = SpotState.ANSWERED if answer == Answer.UNDO else SpotState.OPEN
    return spot.state == fitting_state and spot.is_unchanged(seen, answer)


def _apply_answer(item: ReviewItem, answer: str, by: User, class_id: int | None, label: str) -> None:
    item.answer = answer
    item.holder = by
    item.held_at = timezone.now()
    if answer == Answer.SKIP:
        return
    allowed = ALLOWED_ANSWERS[ReviewItem.Kind(item.kind)]
    if answer not in allowed or (answer == Answer.LABEL and not label):
        raise CoverslipError(f"A spot of the kind '{item.kind}' takes the answer {' or '.join(sorted(allowed))}.")
    assign_to_training(item)
    if answer == Answer.LABEL:
        label_slide(slide=item.slide, answer=label, by=by)
    elif item.kind == ReviewItem.Kind.TISSUE:
        _answer_tissue(item, answer, by, class_id)
        return
    elif answer != Answer.DRAWN:
        _save_proposals(item, by, class_id, accepting=answer == Answer.ACCEPT)
    if item.kind in ReviewItem.SQUARES:
        _add_shape(item, by, kind=ShapeKind.REVIEWED, geometry=item.geometry)


def _answer_tissue(item: ReviewItem, answer: str, by: User, class_id: int | None) -> None:
    """A few strokes say nothing about the tissue between them, so `drawn` does not mark the square."""
    if answer == Answer.DRAWN:
        return
    if class_id:
        classes = accepted_classes(item.slide.project, item.kind)
        for area in unpainted([{"geometry": item.geometry}], item, classes, _drawn_shapes(item)):
            _add_shape(item, by, kind=ShapeKind.OUTLINE, geometry=area["geometry"], class_id=class_id)
    elif answer == Answer.ACCEPT:
        _save_proposals(item, by, None, accepting=True)
    _add_shape(item, by, kind=ShapeKind.REVIEWED, geometry=item.geometry)


def _drawn_shapes(item: ReviewItem) -> DrawnShapes:
    return DrawnShapes(Revision.objects.drawn().filter(slide=item.slide))


def _save_proposals(item: ReviewItem, by: User, chosen_class_id: int | None, *, accepting: bool) -> None:
    """Store the open proposals as shapes: of the chosen class, or else of the proposed one if they are accepted."""
    classes = accepted_classes(item.slide.project, item.kind)
    for proposal in open_proposals(item, classes, _drawn_shapes(item), accepting=accepting):
        class_id = chosen_class_id or None
        if accepting and class_id is None:
            class_id = proposal["class_id"]
        _add_shape(
            item,
            by,
            kind=ShapeKind.POINT if proposal["geometry"]["type"] == "Point" else ShapeKind.OUTLINE,
            geometry=proposal["geometry"],
            class_id=class_id,
            origin=Origin.ACCEPTED if class_id in classes else Origin.REJECTED,
            model_version=item.version.number,
        )


def _add_shape(item: ReviewItem, by: User, **fields: Any) -> None:
    revision = save_shape(slide=item.slide, shape_id=uuid.uuid4(), base_version=0, by=by, **fields)
    item.shapes.append(str(revision.shape_id))


def _undo(item: ReviewItem, by: User) -> None:
    """Delete the answer's shapes, unless somebody has edited or labelled them since, and put her earlier label back."""
    for revision in Revision.objects.drawn().filter(shape__in=item.shapes, version=1):
        save_shape(
            slide=item.slide,
            shape_id=revision.shape_id,
            base_version=1,
            kind=revision.kind,
            geometry=revision.geometry,
            class_id=revision.shape_class_id,
            by=by,
            deleted=True,
            opinion=Opinion.UNDONE,
        )
    if item.answer == Answer.LABEL:
        _restore_label(item, by)
    item.answer = ""
    item.shapes = []
    item.held_at = timezone.now()


def _restore_label(item: ReviewItem, by: User) -> None:
    """A label that she has given since the answer stays."""
    own_labels = item.slide.labels.filter(shape=None, author=by)
    if own_labels.filter(created_at__gte=item.held_at).count() > 1:
        return
    earlier_answer = own_labels.filter(current=False).order_by("-id").values_list("answer", flat=True).first()
    label_slide(slide=item.slide, answer=earlier_answer or "", by=by)
