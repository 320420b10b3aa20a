"""Recording a reviewer's decision, so that the trainee can see what became of his work."""

from django.db.models import QuerySet
from django.urls import reverse

from annotations.approval.models import Feedback, Outcome
from annotations.shapes.geometry import from_geojson
from annotations.shapes.models import Revision
from coverslip.accounts.models import User
from coverslip.audit.events import record_activity
from coverslip.notifications.models import NotificationKind
from coverslip.notifications.notifying import notify, retract
from coverslip.projects.access import is_trainee, visible
from coverslip.projects.models import Project


def feedback_for(user: User, project: Project) -> QuerySet[Feedback]:
    """The decisions that have something to teach. A trainee sees only those about his own work."""
    feedback = visible(user, Feedback).filter(slide__project=project).exclude(outcome=Outcome.APPROVED, remark="")
    if is_trainee(user, project.pk):
        feedback = feedback.filter(trainee=user)
    return feedback.select_related("trainee", "reviewer", "label_before", "label_after")


def record_feedback(feedback: Feedback) -> None:
    feedback.save()
    record_activity(feedback.reviewer, "reviewed trainee", feedback.slide)
    if feedback.trainee and feedback.is_instructive:
        project = feedback.slide.project
        path = reverse("approvals", args=[project.pk])
        notify([feedback.trainee], NotificationKind.REVIEWED, project=project, path=path, by=feedback.reviewer)


def withdraw_feedback(feedback: Feedback) -> None:
    """For a decision that has been undone."""
    feedback.delete()
    if feedback.trainee and feedback.is_instructive:
        retract(feedback.trainee, NotificationKind.REVIEWED, project=feedback.slide.project, by=feedback.reviewer)


def record_shape_feedback(decided: Revision, by: User, remark: str = "") -> None:
    """`decided` is the stored revision that approves, returns or deletes a trainee's shape."""
    shape = decided.shape
    unapproved = shape.revisions.filter(approved=False, version__lt=decided.version).order_by("-version")
    handed_in = unapproved.filter(editor=shape.author).first() or unapproved[0]
    feedback = Feedback(
        slide=decided.slide,
        trainee=shape.author,
        reviewer=by,
        outcome=_outcome(handed_in, decided),
        remark=remark,
        shape_before=handed_in,
        shape_after=decided,
    )
    record_feedback(feedback)


def follow_edit(revision: Revision, previous: Revision | None, by: User) -> None:
    """Deleting a trainee's shape with the ordinary tools is a decision too, and undoing that takes it back."""
    if previous is None or previous.approved or revision.shape.author_id == by.pk:
        return
    if revision.deleted and not previous.deleted:
        record_shape_feedback(revision, by)
    elif previous.deleted and not revision.deleted:
        for feedback in Feedback.objects.filter(shape_after=previous):
            withdraw_feedback(feedback)


def _outcome(handed_in: Revision, decided: Revision) -> Outcome:
    if decided.deleted:
        return Outcome.DELETED
    if decided.returned:
        return Outcome.RETURNED
    same_class = handed_in.shape_class_id == decided.shape_class_id
    same_place = handed_in.plane == decided.plane
    same_outline = from_geojson(handed_in.geometry).equals(from_geojson(decided.geometry))
    return Outcome.APPROVED if same_class and same_place and same_outline else Outcome.CORRECTED
