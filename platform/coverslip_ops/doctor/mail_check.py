"""The check of mail. It goes by what workers have met, and does not connect to the mail server itself."""

from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from coverslip.mail.models import Mail, MailState
from coverslip.mail.outbox import mail_is_set_up
from coverslip.recency import recent
from coverslip.wording import counted, listed

OVERDUE_AFTER = timedelta(minutes=5)
REFUSALS_SHOW_FOR = timedelta(days=7)


def mail_summary() -> str:
    if not mail_is_set_up():
        return "No mail server is set, so nothing is mailed."
    sent = Mail.objects.filter(recent("sent_at", timedelta(days=7))).count()
    return f"It goes through {settings.EMAIL_HOST}:{settings.EMAIL_PORT}. In the last week: {counted(sent, 'mail')}."


def mail_problems() -> list[str]:
    waiting = Mail.objects.filter(state=MailState.WAITING)
    failed = waiting.exclude(failure="").order_by("due_at").last()
    overdue = waiting.filter(due_at__lt=timezone.now() - OVERDUE_AFTER).count()
    if overdue:
        return [f"No worker sends mail ({overdue:,} waiting). Start one with the variables `COVERSLIP_MAIL_*`."]
    if failed:
        return [f"Mail cannot be sent ({waiting.count():,} waiting), and is tried again by itself. {failed.failure}"]
    return []


def mail_notes() -> list[str]:
    refused = list(Mail.objects.filter(recent("due_at", REFUSALS_SHOW_FOR), state=MailState.REFUSED))
    if not refused:
        return []
    addresses = listed(sorted({mail.address for mail in refused}))
    return [f"Mail to {addresses} was refused, and is not tried again. {refused[-1].failure}"]
