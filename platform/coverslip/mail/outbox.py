"""Putting mail into the outbox. Only workers talk to the mail server, so no request waits for it."""

from collections.abc import Iterable

from django.conf import settings

from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.mail.addresses import NO_ADDRESS, is_address
from coverslip.mail.kinds import MailKind
from coverslip.mail.models import Mail
from coverslip.projects.models import Project


def mail_is_set_up() -> bool:
    return bool(settings.EMAIL_HOST)


def queue_mail(
    kind: MailKind,
    address: str,
    *,
    about: int,
    by: User | None = None,
    project: Project | None = None,
    link_digest: str = "",
) -> Mail:
    """Call it in the transaction of the change, so that both are stored or neither."""
    if not mail_is_set_up():
        raise CoverslipError(
            "No mail server is set, so nothing can be mailed. docs/notifications.md says how to set one."
        )
    if not is_address(address):
        raise CoverslipError(NO_ADDRESS)
    return Mail.objects.create(
        kind=kind.name, about=about, address=address, sender=by, project=project, link_digest=link_digest
    )


def mails_by_link(link_digests: Iterable[str]) -> dict[str, Mail]:
    """The latest mail that carries each of these links, if there is one."""
    mails = Mail.objects.filter(link_digest__in=list(link_digests)).exclude(link_digest="")
    return {mail.link_digest: mail for mail in mails}
