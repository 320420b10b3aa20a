"""People's answers to the project's question about a slide, and about the objects on it."""

from collections import Counter
from collections.abc import Iterable
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from annotations.approval.feedback import follow_edit
from annotations.approval.rules import require_may_change, set_approval
from annotations.labels.models import Label
from annotations.labels.opinions import (
    apply_consensus,
    current_opinions,
    implied_opinion,
    opinion_name,
    record_first_opinion,
    record_opinion,
)
from annotations.shapes.editing import append_revisions, lock_slide
from annotations.shapes.geometry import from_geojson
from annotations.shapes.models import Revision, Shape, ShapeKind
from coverslip.accounts.models import User
from coverslip.audit.events import record_activity, record_event
from coverslip.errors import CoverslipError
from coverslip.projects.access import is_trainee
from coverslip.projects.models import Project, ShapeClass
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
    """Each person's present answer about the whole slide, whether approved or not."""
    return slide.labels.filter(shape=None, current=True).exclude(answer="").select_related("author").order_by("id")


@transaction.atomic
def label_slide(
    *, slide: Slide, answer: str, by: User | None, request_id: UUID | None = None, replaces: str | None = None
) -> bool:
    """Set one person's answer; `by` None stands for the manifest.

    `replaces` is the answer of hers that she saw. Returns False if a newer one of hers stands, and so stays.
    """
    lock_slide(slide)
    slide.refresh_from_db()
    _check_answer(slide.project, answer)
    labels = slide.labels.filter(shape=None)
    if is_repeated(request_id):
        return True
    own = labels.filter(author=by, current=True).first() or Label()
    if _is_outdated(own, request_id, replaces):
        return own.answer == answer
    if replaces == answer and not own.returned:
        return True
    waits = by is not None and is_trainee(by, slide.project_id)
    if waits and own.approved and own.answer:
        raise CoverslipError("Your label has been approved, so only a reviewer can change it. Leave her a note.")
    assisted = by is not None and slide.exposures.filter(user=by).exists()
    labels.filter(author=by, current=True).update(current=False)
    slide.labels.create(author=by, answer=answer, assisted=assisted, request_id=request_id, approved=not waits)
    update_consensus(slide)
    if by:  # otherwise the import says who it was
        record_event(by, "labelled slide", slide)
    return True


def update_consensus(slide: Slide) -> None:
    """Call with the slide locked."""
    answers = current_labels(slide).filter(approved=True).values_list("answer", flat=True)
    slide.label = majority_answer(answers) if slide.project.makes_calls else ""
    slide.save(update_fields=["label"])


def _check_answer(project: Project, answer: str) -> None:
    if not project.makes_calls:
        raise CoverslipError("Slides have no labels in this project. An admin can change that in its settings.")
    if answer and answer not in project.answers:
        raise CoverslipError(f"The label '{answer}' is not one of: {', '.join(project.answers)}.")


@transaction.atomic
def label_shape(
    *,
    shape: Shape,
    shape_class: ShapeClass | None,
    by: User,
    withdrawn: bool = False,
    request_id: UUID | None = None,
    replaces: str | None = None,
    made_by_label: bool = False,
) -> bool:
    """Set one person's opinion of what an object is. No class means that it is no object.

    `replaces` and the result are those of `label_slide`.
    `made_by_label`: the shape is a finding that was stored only because somebody labelled it.
    """
    edits = lock_slide(shape.slide)
    if is_repeated(request_id):
        return True
    current = shape.revisions.select_related("shape_class").get(current=True)
    require_may_change(current, by)
    own = _own_opinion(current, by)
    if _is_outdated(own, request_id, replaces):
        return own.current_name == opinion_name(shape_class, withdrawn=withdrawn)
    if withdrawn and own.author_id is None and shape.author_id != by.pk:
        return True  # she has said nothing here, and a colleague's provisional class is not hers to withdraw
    record_first_opinion(current)
    record_opinion(shape, shape_class, by, withdrawn=withdrawn, request_id=request_id)
    record_activity(by, "labelled objects", shape.slide)
    revision = current.successor(by)
    set_approval(revision, current, by)
    apply_consensus(revision)
    if not current_opinions(shape).exists():
        _reset_unlabelled_shape(revision, withdrawn, made_by_label)
    class_changed = revision.shape_class_id != current.shape_class_id
    if class_changed or revision.tied != current.tied or revision.deleted != current.deleted:
        shape.revisions.filter(current=True).update(current=False)
        append_revisions(shape.slide, [revision], edits)
        follow_edit(revision, current, by)
    return True


def _own_opinion(current: Revision, user: User) -> Label:
    """The user's present label of the shape, or an empty one."""
    labels = current.shape.labels
    if labels.exists():
        return labels.filter(author=user, current=True).first() or Label()
    implied = implied_opinion(current)
    return implied if implied.author == user else Label()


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
    regions = Revision.objects.drawn().filter(slide=revision.shape.slide_id, kind=ShapeKind.REVIEWED)
    return any(from_geojson(region.geometry).intersects(point) for region in regions)


def is_repeated(request_id: UUID | None) -> bool:
    return request_id is not None and Label.objects.filter(request_id=request_id).exists()


def _is_outdated(own: Label, request_id: UUID | None, replaces: str | None) -> bool:
    """Whether a request was made without knowing the user's present label.

    Devices' clocks differ, so the request's time counts only if it does not say what it replaces.
    """
    if replaces is None:
        return is_older_request(request_id, own.request_id)
    return replaces != own.current_name


def is_older_request(request_id: UUID | None, stored: UUID | None) -> bool:
    """Whether a request is older than the stored one, as when it has waited in a closed tab.

    Only version 7 UUIDs tell, since they sort by time.
    """
    if request_id is None or stored is None:
        return False
    return request_id.version == 7 and stored.version == 7 and request_id < stored
