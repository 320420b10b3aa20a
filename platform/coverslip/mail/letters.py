"""The mail with which a site admin tries the settings."""

from django.conf import settings

from coverslip.accounts.models import User
from coverslip.mail.kinds import Letter, MailKind
from coverslip.mail.models import Mail
from coverslip.mail.outbox import queue_mail


def _compose_test(mail: Mail) -> Letter:
    return Letter(
        "A test from Coverslip", ["Mail from Coverslip works. Its links lead here:", f"{settings.PUBLIC_URL}/"]
    )


TEST = MailKind("test", _compose_test)


def queue_test_mail(*, address: str, by: User | None) -> Mail:
    return queue_mail(TEST, address, about=0, by=by)
