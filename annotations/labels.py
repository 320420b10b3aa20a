"""People's answers to the project's question about a slide."""

from collections import Counter
from collections.abc import Iterable
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from annotations.models import Label
from annotations.shapes import lock_slide
from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.slides.models import DISPUTED, Slide


def consensus(answers: Iterable[str]) -> str:
    """The majority's answer, `disputed` for a tie, or nothing."""
    ranked = Counter(answer for answer in answers if answer).most_common(2)
    if len(ranked) == 2 and ranked[0][1] == ranked[1][1]:
        return DISPUTED
    return ranked[0][0] if ranked else ""


def case_label(slide_labels: Iterable[str]) -> str:
    """Positive if any slide is; otherwise what all its slides say."""
    labels = set(slide_labels)
    if "positive" in labels:
        return "positive"
    return labels.pop() if len(labels) == 1 else ""


def current_labels(slide: Slide) -> QuerySet[Label]:
    return slide.labels.filter(shape=None, current=True).exclude(answer="").select_related("author").order_by("id")


@transaction.atomic
def label_slide(*, slide: Slide, answer: str, by: User | None, request_id: UUID | None = None) -> None:
    """Set one person's answer; `by` None stands for the manifest."""
    if answer and answer not in slide.project.answers:
        raise CoverslipError(f"The label '{answer}' is not one of: {', '.join(slide.project.answers)}.")
    lock_slide(slide)
    slide.refresh_from_db()
    if request_id and Label.objects.filter(request_id=request_id).exists():
        return
    labels = slide.labels.filter(shape=None)
    before = labels.filter(author=by, current=True).values_list("request_id", flat=True).first()
    # Version 7 ids sort by time: this answer has waited in a closed tab while she gave a newer one.
    if before and request_id and before.version == request_id.version == 7 and request_id < before:
        return
    assisted = by is not None and slide.exposures.filter(user=by).exists()
    labels.filter(author=by, current=True).update(current=False)
    slide.labels.create(author=by, answer=answer, assisted=assisted, request_id=request_id)
    slide.label = consensus(current_labels(slide).values_list("answer", flat=True))
    slide.save(update_fields=["label"])
