"""People's answers to the project's question about a slide, and about the objects on it."""

from collections import Counter
from collections.abc import Iterable
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from annotations.labels.models import Label
from annotations.labels.opinions import keep_first_opinion, opinions_on, record_opinion, take_consensus
from annotations.shapes.editing import append_revisions, lock_slide
from annotations.shapes.geometry import from_geojson
from annotations.shapes.models import Revision, Shape, ShapeKind
from coverslip.accounts.models import User
from coverslip.audit.events import note, record
from coverslip.errors import CoverslipError
from coverslip.projects.models import ShapeClass
from coverslip.slides.models import DISPUTED, Slide


def consensus(answers: Iterable[str]) -> str:
    """The majority's answer, `disputed` for a tie, or nothing."""
    ranked = Counter(answer for answer in answers if answer).most_common(2)
    if len(ranked) == 2 and ranked[0][1] == ranked[1][1]:
        return DISPUTED
    return ranked[0][0] if ranked else ""


def case_label(slide_labels: Iterable[str]) -> str:
    """Positive if any slide is, or the one thing that was found on any; otherwise what all its slides say."""
    labels = set(slide_labels)
    if "positive" in labels:
        return "positive"
    said = labels - {"", "negative", DISPUTED} or labels
    return said.pop() if len(said) == 1 else ""


def current_labels(slide: Slide) -> QuerySet[Label]:
    return slide.labels.filter(shape=None, current=True).exclude(answer="").select_related("author").order_by("id")


@transaction.atomic
def label_slide(*, slide: Slide, answer: str, by: User | None, request_id: UUID | None = None) -> None:
    """Set one person's answer; `by` None stands for the manifest."""
    if answer and answer not in slide.project.answers:
        raise CoverslipError(f"The label '{answer}' is not one of: {', '.join(slide.project.answers)}.")
    lock_slide(slide)
    slide.refresh_from_db()
    labels = slide.labels.filter(shape=None)
    if _is_old(request_id, labels.filter(author=by)):
        return
    assisted = by is not None and slide.exposures.filter(user=by).exists()
    labels.filter(author=by, current=True).update(current=False)
    slide.labels.create(author=by, answer=answer, assisted=assisted, request_id=request_id)
    slide.label = consensus(current_labels(slide).values_list("answer", flat=True))
    slide.save(update_fields=["label"])
    if by:  # otherwise the import says who it was
        record(by, "labelled slide", slide)


@transaction.atomic
def label_shape(
    *, shape: Shape, shape_class: ShapeClass | None, by: User, withdrawn: bool = False, request_id: UUID | None = None,
    made_by_label: bool = False,
) -> None:  # fmt: skip
    """Set one person's opinion of what an object is. No class means that it is no object.

    `made_by_label`: the shape is a finding that was stored only because somebody labelled it.
    """
    edits = lock_slide(shape.slide)
    if _is_old(request_id, shape.labels.filter(author=by)):
        return
    current = shape.revisions.select_related("shape_class").get(current=True)
    keep_first_opinion(current)
    record_opinion(shape, shape_class, by, withdrawn=withdrawn, request_id=request_id)
    note(by, "labelled objects", shape.slide)
    kept = {field: getattr(current, field) for field in ("kind", "geometry", "plane", "shape_class_id", "deleted")}
    revision = Revision(shape=shape, version=current.version + 1, editor=by, **kept)
    take_consensus(revision)
    if not opinions_on(shape).exists():
        _without_opinions(revision, withdrawn, made_by_label)
    if any(getattr(revision, field) != getattr(current, field) for field in ("shape_class_id", "tied", "deleted")):
        shape.revisions.filter(current=True).update(current=False)
        append_revisions(shape.slide, [revision], edits)


def _without_opinions(revision: Revision, withdrawn: bool, made_by_label: bool) -> None:
    """It is a mere finding again if its label was all that people gave it, and otherwise waits for its class."""
    first = revision.shape.revisions.select_related("shape_class").get(version=1)
    accepted_apart = not made_by_label and first.shape_class and first.shape_class.provisional
    as_found = revision.shape.model_version and revision.geometry == first.geometry and not accepted_apart
    if withdrawn and as_found and not _is_reviewed_target(revision):
        revision.deleted = True
    elif waiting := revision.shape.slide.project.classes.filter(provisional=True).first():
        revision.shape_class = waiting


def _is_reviewed_target(revision: Revision) -> bool:
    """Without its shape, it would count as background."""
    regions = Revision.objects.live().filter(slide=revision.shape.slide_id, kind=ShapeKind.REVIEWED)
    inside = from_geojson(revision.geometry).representative_point()
    is_target = revision.shape_class is not None and revision.shape_class.is_target
    return is_target and any(from_geojson(each.geometry).intersects(inside) for each in regions)


def _is_old(request_id: UUID | None, own: QuerySet[Label]) -> bool:
    if request_id is None:
        return False
    before = own.filter(current=True).values_list("request_id", flat=True).first()
    return is_overtaken(request_id, before) or Label.objects.filter(request_id=request_id).exists()


def is_overtaken(request_id: UUID | None, stored: UUID | None) -> bool:
    """Version 7 ids sort by time: this answer has waited in a closed tab while she gave the stored one."""
    return bool(request_id and stored and stored.version == request_id.version == 7 and request_id < stored)
