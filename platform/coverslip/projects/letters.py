"""The mail that carries an invitation."""

from django.db import transaction
from django.utils import timezone

from coverslip.accounts.models import User
from coverslip.mail.kinds import Letter, MailKind, SecretLink, colleague
from coverslip.mail.models import Mail
from coverslip.mail.outbox import queue_mail
from coverslip.projects.members import invite, open_invitations
from coverslip.projects.models import Invitation, Project


def _compose_invitation(mail: Mail) -> Letter | None:
    invitation = open_invitations().filter(digest=mail.link_digest).first()
    if invitation is None:
        return None
    admin = colleague(mail.sender, "An admin")
    paragraphs: list[str | SecretLink] = [
        f"{admin} invites you to work on microscope slides in Coverslip, as {invitation.role}. Join here:",
        SecretLink("join"),
        f"The link lets one person in, until {timezone.localtime(invitation.expires_at):%-d %B %Y}. Do not pass it on.",
    ]
    return Letter("You are invited to Coverslip", paragraphs)


INVITATION = MailKind("invitation", _compose_invitation)


@transaction.atomic
def send_invitation(
    *, project: Project, role: str, by: User | None, note: str = "", email: str = ""
) -> tuple[Invitation, str]:
    """Make an invitation, and mail it if an address is given. The admin gets its secret in either case."""
    invitation, secret = invite(project=project, role=role, by=by, note=note)
    if email:
        queue_mail(INVITATION, email, about=invitation.pk, by=by, project=project, link_digest=invitation.digest)
    return invitation, secret


def invited_address(invitation: Invitation) -> str:
    """Where the invitation was mailed. It is empty if it was not."""
    mail = Mail.objects.filter(kind=INVITATION.name, about=invitation.pk).last()
    return mail.address if mail else ""
