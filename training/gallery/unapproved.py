"""How much of trainees' work the gallery has in each state, for its links."""

from typing import NamedTuple

from django.db.models import QuerySet

from annotations.shapes.models import Approval
from coverslip.accounts.models import User
from coverslip.slides.models import Slide
from training.gallery.label_source import slide_labels
from training.gallery.shape_tally import classed_shapes
from training.gallery.source import Content
from training.gallery.work_source import IN_STATE


class Unapproved(NamedTuple):
    content: str
    approval: str
    size: int


def count_unapproved(slides: QuerySet[Slide], author: User | None) -> list[Unapproved]:
    """Of one author or of all, the kinds of unapproved work that there are."""
    shapes = classed_shapes().filter(slide__in=slides)
    labels = slide_labels().filter(slide__in=slides)
    if author:
        shapes = shapes.filter(shape__author=author)
        labels = labels.filter(author=author)
    counts = []
    for approval in (Approval.WAITING, Approval.RETURNED):
        counts.append(Unapproved(Content.SHAPES, approval, shapes.filter(IN_STATE[approval]).count()))
        counts.append(Unapproved(Content.LABELS, approval, labels.filter(IN_STATE[approval]).count()))
    return [count for count in counts if count.size]
