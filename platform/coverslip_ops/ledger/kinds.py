"""The audit actions that take data or access away, what an entry keeps of each, and how a restore repeats it."""

from collections.abc import Callable
from typing import Any

from django.db.models import Model

from coverslip.audit.models import Event
from coverslip.jobs.models import Job
from coverslip.projects.models import Case, Invitation, Membership
from coverslip.slides.models import Slide
from coverslip_ops.ledger import access_removals as access
from coverslip_ops.ledger import erasures
from coverslip_ops.ledger.entries import Entry, Row
from studies.design.models import Reader, Study

Repeat = Callable[[Entry], bool]
"""Returns whether the restored database had anything to take away. It never grants, so the order does not matter."""

ERASURES: dict[str, Repeat] = {
    "erased case": erasures.erase_slides,
    "erased slide": erasures.erase_slides,
    "deleted project": erasures.delete_project,
}
REMOVALS: dict[str, Repeat] = ERASURES | {
    "deleted a vote table's analysis": erasures.delete_vote_analysis,
    "removed member": access.remove_member,
    "changed role": access.lower_role,
    "revoked invitation": access.delete_invitation,
    "accepted invitation": access.delete_invitation,
    "forbade folder": access.forbid_folder,
    "deactivated user": access.deactivate,
    "withdrew site admin": access.withdraw_site_admin,
    "revoked token": access.delete_token,
    "changed password": access.end_password,
    "used reset link": access.end_password,
    "reset password": access.end_password_and_identity,
    "created reset link": access.end_password_and_identity,
    "disconnected identity provider": access.disconnect_identity,
    "added second factor": access.end_password,  # the backup lacks the factor, and the password alone must not do
    "removed second factor": access.remove_second_factor,
    "used recovery code": access.end_recovery_codes,
    "renewed recovery codes": access.end_recovery_codes,
    "created reader link": access.replace_reader_link,
    "withdrew reader link": access.end_reader_link,
    "removed reader": access.remove_reader,
    "closed study": access.end_study_links,
    "deleted study": access.end_study_links,
}


def describe(event: Event, subject: Model) -> tuple[list[Row], dict[str, Any]]:
    """The rows and the details of the event's entry. The event's own details may hold names, and are not copied."""
    if isinstance(subject, Case | Slide):
        return erasures.describe(subject)
    if isinstance(subject, Membership) and "invitation" in event.details:
        return [Row.of(Invitation(pk=event.details["invitation"], project=subject.project))], {}
    if isinstance(subject, Membership):
        return [Row.of(subject.project), Row.of(subject.user)], {"role": subject.role}
    if isinstance(subject, Study) and "reader" in event.details:
        reader = Reader(pk=event.details["reader"], study=subject)
        return [Row.of(reader)], {"discards_votes": "discarded_votes" in event.details}
    if "job" in event.details:
        return [Row.of(subject), Row.of(Job.objects.get(pk=event.details["job"]))], {}
    return [Row.of(subject)], {}
