"""A decision about one shape. Like any edit, it appends a revision."""

from annotations.approval.feedback import record_shape_feedback, withdraw_feedback
from annotations.approval.models import Decision, Feedback
from annotations.approval.rules import count_overlapping, require_settled_inside
from annotations.labels.opinions import record_opinion
from annotations.shapes.editing import append_revisions, check_class, lock_slide
from annotations.shapes.geometry import from_geojson
from annotations.shapes.models import GEOMETRY_TEXT, Revision, Shape, ShapeKind
from coverslip.accounts.models import User
from coverslip.errors import CoverslipError


def decide_shape(shape: Shape, version: int, decision: str, by: User, remark: str, class_id: int | None) -> Revision:
    """Call in a transaction. `version` is the one that the reviewer saw."""
    edits = lock_slide(shape.slide)
    current = shape.revisions.get(current=True)
    if current.version != version:
        raise CoverslipError(f"{current.editor or 'Somebody'} has changed or decided this shape in the meantime.")
    revision = _reopened(current, by) if decision == Decision.REOPEN else _decided(current, decision, by, class_id)
    shape.revisions.filter(current=True).update(current=False)
    append_revisions(shape.slide, [revision], edits)
    if decision != Decision.REOPEN:
        record_shape_feedback(revision, by, remark)
    _hand_over_opinions(revision, current)
    return revision


def _decided(current: Revision, decision: str, by: User, class_id: int | None) -> Revision:
    if current.approved or current.deleted:
        raise CoverslipError("This shape does not wait for approval.")
    revision = current.successor(by)
    revision.approved = decision == Decision.APPROVE
    revision.returned = decision == Decision.RETURN
    revision.deleted = decision == Decision.DELETE
    if revision.approved and class_id is not None:
        revision.shape_class_id = class_id
        check_class(current.shape.slide, revision, current)
    require_settled_inside(revision, current)
    return revision


def _reopened(current: Revision, by: User) -> Revision:
    """The shape as it was before the decision."""
    feedback = Feedback.objects.filter(shape_after=current).first()
    if feedback is None:
        raise CoverslipError("The last change to this shape was no decision, so there is none to undo.")
    if current.approved and current.kind != ShapeKind.REVIEWED:
        _require_no_region_rests_on(current)
    withdraw_feedback(feedback)
    revision = current.shape.revisions.get(version=current.version - 1).successor(by)
    revision.version = current.version + 1
    return revision


def _require_no_region_rests_on(approved: Revision) -> None:
    later = Revision.objects.live().filter(slide=approved.slide_id, sequence__gt=approved.sequence)
    regions = later.filter(kind=ShapeKind.REVIEWED).values_list(GEOMETRY_TEXT, flat=True)
    if count_overlapping(from_geojson(approved.geometry), list(regions)):
        raise CoverslipError("It would count as background in the fully annotated region around it. Undo that first.")


def _hand_over_opinions(revision: Revision, previous: Revision) -> None:
    """A trainee's label of an object never counts as a vote. The reviewer's takes its place when she approves."""
    shape = revision.shape
    if revision.approved == previous.approved or not shape.labels.exists():
        return
    shape.labels.update(current=False)
    record_opinion(shape, revision.shape_class, revision.editor if revision.approved else shape.author)
    shape.labels.filter(current=True).update(approved=revision.approved)
