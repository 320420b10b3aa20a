"""People's answers to the project's question about a slide, and about the objects on it."""

from collections import Counter
from collections.abc import Iterable
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from annotations.labels.models import Label
from annotations.labels.opinions import apply_consensus, current_opinions, record_first_opinion, record_opinion
from annotations.shapes.editing import append_revisions, lock_slide
from annotations.shapes.geometry import from_geojson
from annotations.shapes.models import Revision, Shape, ShapeKind
from coverslip.accounts.models import User
from coverslip.audit.events import record_activity, record_event
from coverslip.errors import CoverslipError
from coverslip.projects.models import ShapeClass
from coverslip.slides.models import DISPUTED, Slide


def majority_answer(answers: Iterable[str]) -> str:
    """The most frequent answer, `disputed` for a tie, or an empty string if there is no answer."""
    counts = Counter(answer for answer in answers if answer)
    if not counts:
        return ""
    top_count = max(counts.values())
    winners = [answer for answer, count in counts.items() if count == top_count]
    return winners[0] if len(winners) == 1 else DISPUTED


def case_label(slide_labels: Iterable[str]) -> str:
    """A case's label from those of its slides, or an empty string if they do not decide it.

    It is positive if any slide is. Otherwise it is the only finding on any slide, or what all slides agree on.
    """
    labels = set(slide_labels)
    if "positive" in labels:
        return "positive"
    findings = labels - {"", "negative", DISPUTED}
    candidates = findings or labels
    return candidates.pop() if len(candidates) == 1 else ""


def current_labels(slide: Slide) -> QuerySet[Label]:
    """Each person's present answer about the whole slide."""
    return slide.labels.filter(shape=None, current=True).exclude(answer="").select_related("author").order_by("id")


@transaction.atomic
def label_slide(*, slide: Slide, answer: str, by: User | None, request_id: UUID | None = None) -> None:
    """Set one person's answer; `by` None stands for the manifest."""
    if answer and answer not in slide.project.answers:
        raise CoverslipError(f"The label '{answer}' is not one of: {', '.join(slide.project.answers)}.")
    lock_slide(slide)
    slide.refresh_from_db()
    labels = slide.labels.filter(shape=None)
    if _is_repeated_or_outdated(request_id, labels.filter(author=by)):
        return
    assisted = by is not None and slide.exposures.filter(user=by).exists()
    labels.filter(author=by, current=True).update(current=False)
    slide.labels.create(author=by, answer=answer, assisted=assisted, request_id=request_id)
    slide.label = majority_answer(current_labels(slide).values_list("answer", flat=True))
    slide.save(update_fields=["label"])
    if by:  # otherwise the import says who it was
        record_event(by, "labelled slide", slide)


@transaction.atomic
def label_shape(
    *,
    shape: Shape,
    shape_class: ShapeClass | None,
    by: User,
    withdrawn: bool = False,
    request_id: UUID | None = None,
    made_by_label: bool = False,
) -> None:
    """Set one person's opinion of what an object is. No class means that it is no object.

    `made_by_label`: the shape is a finding that was stored only because somebody labelled it.
    """
    edits = lock_slide(shape.slide)
    if _is_repeated_or_outdated(request_id, shape.labels.filter(author=by)):
        return
    current = shape.revisions.select_related("shape_class").get(current=True)
    record_first_opinion(current)
    record_opinion(shape, shape_class, by, withdrawn=withdrawn, request_id=request_id)
    record_activity(by, "labelled objects", shape.slide)
    revision = Revision(
        shape=shape,
        version=current.version + 1,
        editor=by,
        kind=current.kind,
        geometry=current.geometry,
        plane=current.plane,
        shape_class_id=current.shape_class_id,
        deleted=current.deleted,
    )
    apply_consensus(revision)
    if not current_opinions(shape).exists():
        _reset_unlabelled_shape(revision, withdrawn, made_by_label)
    class_changed = revision.shape_class_id != current.shape_class_id
    if class_changed or revision.tied != current.tied or revision.deleted != current.deleted:
        shape.revisions.filter(current=True).update(current=False)
        append_revisions(shape.slide, [revision], edits)


def _reset_unlabelled_shape(revision: Revision, withdrawn: bool, made_by_label: bool) -> None:
    """Change the unsaved revision of a shape on which nobody has an opinion any more.

    A finding that people only labelled is deleted, which leaves the model's finding. Any other shape gets the
    project's provisional class, if there is one.
    """
    shape = revision.shape
    first = shape.revisions.select_related("shape_class").get(version=1)
    began_provisional = first.shape_class is not None and first.shape_class.provisional
    accepted_without_label = began_provisional and not made_by_label
    is_unedited_finding = bool(shape.model_version) and revision.geometry == first.geometry
    if withdrawn and is_unedited_finding and not accepted_without_label and not _is_reviewed_target(revision):
        revision.deleted = True
        return
    provisional_class = shape.slide.project.classes.filter(provisional=True).first()
    if provisional_class:
        revision.shape_class = provisional_class


def _is_reviewed_target(revision: Revision) -> bool:
    """Whether the shape is a target inside a reviewed region, where deleting it would make it background."""
    if revision.shape_class is None or not revision.shape_class.is_target:
        return False
    point = from_geojson(revision.geometry).representative_point()
    regions = Revision.objects.live().filter(slide=revision.shape.slide_id, kind=ShapeKind.REVIEWED)
    return any(from_geojson(region.geometry).intersects(point) for region in regions)


def _is_repeated_or_outdated(request_id: UUID | None, own_labels: QuerySet[Label]) -> bool:
    if request_id is None:
        return False
    stored_id = own_labels.filter(current=True).values_list("request_id", flat=True).first()
    return is_older_request(request_id, stored_id) or Label.objects.filter(request_id=request_id).exists()


def is_older_request(request_id: UUID | None, stored: UUID | None) -> bool:
    """Whether a request is older than the stored one, as when it has waited in a closed tab.

    Only version 7 UUIDs tell, since they sort by time.
    """
    if request_id is None or stored is None:
        return False
    return request_id.version == 7 and stored.version == 7 and request_id < stored
