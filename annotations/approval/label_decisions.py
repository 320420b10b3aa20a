"""A decision about a trainee's label of a slide. Like any answer, it adds a row."""

from annotations.approval.feedback import record_feedback, withdraw_feedback
from annotations.approval.models import Decision, Feedback, Outcome
from annotations.labels.answers import label_slide, update_consensus
from annotations.labels.models import Label
from annotations.shapes.editing import lock_slide
from coverslip.accounts.models import User
from coverslip.errors import CoverslipError


def decide_label(label: Label, decision: str, by: User, remark: str, answer: str) -> None:
    """Call in a transaction. An `answer` other than his corrects it, and becomes the reviewer's own label."""
    slide = label.slide
    lock_slide(slide)
    label.refresh_from_db()
    if decision == Decision.REOPEN:
        _reopen(label)
    else:
        feedback = Feedback(slide=slide, trainee=label.author, reviewer=by, remark=remark, label_before=label)
        feedback.outcome, feedback.label_after = _decide(label, decision, by, answer)
        record_feedback(feedback)
    update_consensus(slide)


def _decide(label: Label, decision: str, by: User, answer: str) -> tuple[Outcome, Label | None]:
    """The outcome, and the label that takes this one's place."""
    if label.approved or not label.current or not label.answer:
        raise CoverslipError("This label has been changed or decided in the meantime.")
    slide = label.slide
    slide.labels.filter(pk=label.pk).update(current=False)
    if decision == Decision.DELETE:
        return Outcome.DELETED, None
    if decision == Decision.RETURN:
        returned = slide.labels.create(
            author=label.author, answer=label.answer, assisted=label.assisted, approved=False, returned=True
        )
        return Outcome.RETURNED, returned
    if answer in ("", label.answer):
        # What she saw of the model may have swayed her, so it counts as much as what he saw.
        assisted = label.assisted or slide.exposures.filter(user=by).exists()
        return Outcome.APPROVED, slide.labels.create(author=label.author, answer=label.answer, assisted=assisted)
    label_slide(slide=slide, answer=answer, by=by)
    return Outcome.CORRECTED, slide.labels.get(shape=None, author=by, current=True)


def _reopen(label: Label) -> None:
    """`label` is the one that was decided. It waits again, as it did before."""
    slide = label.slide
    feedback = Feedback.objects.filter(label_before=label).first()
    if feedback is None:
        raise CoverslipError("There is no decision about this label to undo.")
    result = feedback.label_after
    later_labels = slide.labels.filter(shape=None, author=label.author, pk__gt=(result or label).pk)
    if (result and not result.current) or later_labels.filter(current=True).exists():
        raise CoverslipError("The label has been changed since the decision.")
    if result:
        slide.labels.filter(pk=result.pk).update(current=False)
    if result and feedback.outcome == Outcome.CORRECTED:
        _restore_answer_before(result)
    slide.labels.filter(pk=label.pk).update(current=True)
    withdraw_feedback(feedback)


def _restore_answer_before(correction: Label) -> None:
    """Give the reviewer her earlier answer again, or an empty one."""
    earlier_labels = correction.slide.labels.filter(shape=None, author=correction.author, pk__lt=correction.pk)
    earlier = earlier_labels.order_by("-id").first()
    answer = earlier.answer if earlier else ""
    assisted = earlier is not None and earlier.assisted
    correction.slide.labels.create(author=correction.author, answer=answer, assisted=assisted)
