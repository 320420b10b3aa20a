"""Handing the outbox to the mail server, through Django's backend."""

import logging
import smtplib
import ssl
from datetime import timedelta

from django.conf import settings
from django.core.mail import EmailMessage, get_connection
from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.urls import reverse
from django.utils import timezone

from coverslip.mail.aliases import create_alias
from coverslip.mail.kinds import Letter, SecretLink, mail_kinds
from coverslip.mail.letters import queue_test_mail
from coverslip.mail.models import Mail, MailState
from coverslip.mail.outbox import mail_is_set_up

logger = logging.getLogger(__name__)

SEND_SECONDS = 3
CLAIM_LASTS = timedelta(minutes=10)  # longer than all of an attempt's timeouts together
FIRST_PAUSE = timedelta(seconds=30)
LONGEST_PAUSE = timedelta(minutes=15)
LONGEST_REPLY = 200


def send_due_mail() -> None:
    if not mail_is_set_up():
        return
    now = timezone.now()
    is_due = Q(due_at__lte=now) | Q(due_at__gt=now + 2 * LONGEST_PAUSE)  # the clock may have been set back
    for mail in Mail.objects.filter(is_due, state=MailState.WAITING):
        if _claim(mail):
            _attempt(mail)


def send_test_mail_now(address: str) -> str:
    """Make one attempt from this process, and keep nothing of it. Returns why it failed, if it did."""
    with transaction.atomic():
        mail = queue_test_mail(address=address, by=None)
        _claim(mail)
    _attempt(mail)
    mail.refresh_from_db()
    mail.delete()
    return mail.failure


def _attempt(mail: Mail) -> None:
    letter = mail_kinds()[mail.kind].compose(mail)
    if letter is None:
        _unsent(mail).update(state=MailState.DROPPED, failure="")
        return
    try:
        with get_connection() as server:
            server.send_messages([_message(mail, letter)])
            # Before the goodbye, whose failure must not have the mail sent again.
            _unsent(mail).update(state=MailState.SENT, sent_at=timezone.now(), failure="")
    except (OSError, ValueError) as error:  # smtplib's and ssl's errors are OSErrors
        logger.warning("A mail could not be sent", exc_info=error)
        _record_failure(mail, error)


def _unsent(mail: Mail) -> QuerySet[Mail]:
    return Mail.objects.filter(pk=mail.pk, state=MailState.WAITING)


def _claim(mail: Mail) -> bool:
    """False if another worker has come first. If this one dies, the mail is due again when the claim has run out."""
    unclaimed = _unsent(mail).filter(attempts=mail.attempts)
    return unclaimed.update(attempts=F("attempts") + 1, due_at=timezone.now() + CLAIM_LASTS) > 0


def _message(mail: Mail, letter: Letter) -> EmailMessage:
    paragraphs = []
    for paragraph in letter.paragraphs:
        if isinstance(paragraph, SecretLink):
            paragraph = settings.PUBLIC_URL + reverse(paragraph.route, args=[create_alias(mail.link_digest)])
        paragraphs.append(paragraph)
    return EmailMessage(
        subject=letter.subject,
        body="\n\n".join(paragraphs) + "\n",
        to=[mail.address],
        reply_to=[mail.sender.email] if mail.sender and mail.sender.email else None,
        headers={"Auto-Submitted": "auto-generated"},  # so that nobody's out-of-office notice answers it
    )


def _record_failure(mail: Mail, error: Exception) -> None:
    code, reply = _reply_of(error)
    failure = _explain(error)
    if code:
        # A spam filter's reply may quote the link that it has found.
        failure += f" Its answer was {code}." if mail.link_digest else f" Its answer was: {code} {reply}"
    is_about_this_mail = isinstance(error, smtplib.SMTPRecipientsRefused | smtplib.SMTPDataError)
    state = MailState.REFUSED if is_about_this_mail and code >= 500 else MailState.WAITING
    pause = min(LONGEST_PAUSE, FIRST_PAUSE * 2 ** min(mail.attempts, 10))
    _unsent(mail).update(state=state, failure=failure, due_at=timezone.now() + pause)


def _reply_of(error: Exception) -> tuple[int, str]:
    """The code and the text of the server's answer. The code is 0 if there was none."""
    reply: bytes | str
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        [(code, reply)] = error.recipients.values()
    elif isinstance(error, smtplib.SMTPResponseException):
        code = error.smtp_code
        reply = error.smtp_error
    else:
        return 0, ""
    text = reply.decode(errors="replace") if isinstance(reply, bytes) else reply
    return code, " ".join(text.replace("\0", "").split())[:LONGEST_REPLY]


def _explain(error: Exception) -> str:
    match error:
        case smtplib.SMTPAuthenticationError():
            return "The mail server does not accept COVERSLIP_MAIL_USER and COVERSLIP_MAIL_PASSWORD."
        case smtplib.SMTPSenderRefused():
            return "The mail server takes no mail from COVERSLIP_MAIL_FROM, or wants a user name and a password."
        case smtplib.SMTPRecipientsRefused():
            return "The mail server does not accept the recipient's address."
        case smtplib.SMTPNotSupportedError():
            return "The mail server does not offer STARTTLS or signing in. Check COVERSLIP_MAIL_SECURITY."
        case smtplib.SMTPResponseException():
            return "The mail server did not take the mail."
        case ssl.SSLCertVerificationError():
            return f"The mail server's certificate is not trusted: {error.verify_message.rstrip('.')}."
        case ssl.SSLError():
            return "No encrypted connection to the mail server came about. Check COVERSLIP_MAIL_SECURITY."
        case ValueError():
            return "COVERSLIP_MAIL_HOST or COVERSLIP_MAIL_FROM cannot be used as it is written."
    return f"The mail server cannot be reached: {getattr(error, 'strerror', None) or 'it does not answer'}."
