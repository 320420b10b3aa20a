"""The mail that carries a reset link."""

from django.db import transaction
from django.utils import timezone

from coverslip.accounts.models import User
from coverslip.accounts.passwords import issue_reset_link, working_reset_links
from coverslip.accounts.users import hash_secret
from coverslip.mail.kinds import Letter, MailKind, SecretLink, colleague
from coverslip.mail.models import Mail
from coverslip.mail.outbox import queue_mail


def _compose_reset(mail: Mail) -> Letter | None:
    link = working_reset_links().filter(digest=mail.link_digest).first()
    if link is None:
        return None
    admin = colleague(mail.sender, "A site admin")
    paragraphs: list[str | SecretLink] = [
        f"{admin} has reset your password for Coverslip. Choose a new one here:",
        SecretLink("reset"),
        f"The link works once, until {timezone.localtime(link.expires_at):%-d %B, %H:%M %Z}. Do not pass it on.",
    ]
    return Letter("Choose a new password for Coverslip", paragraphs)


RESET = MailKind("reset", _compose_reset)


@transaction.atomic
def send_reset_link(*, user: User, by: User | None, email: str = "") -> str:
    """Issue a reset link, and mail it if an address is given. The admin gets its secret in either case."""
    secret = issue_reset_link(user=user, by=by)
    if email:
        queue_mail(RESET, email, about=user.pk, by=by, link_digest=hash_secret(secret))
    return secret
