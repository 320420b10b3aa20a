"""Deciding when a person's unread notifications become a mail."""

from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from coverslip.accounts.models import User
from coverslip.mail.models import Mail, MailState
from coverslip.mail.outbox import mail_is_set_up, queue_mail
from coverslip.notifications.letters import NEWS
from coverslip.notifications.models import Notification
from coverslip.recency import outdated, recent

GATHER_FOR = timedelta(minutes=2)  # time to read it in the site, and for more to come
BETWEEN_MAILS = timedelta(minutes=30)
NEWS_FOR = timedelta(days=7)  # or a new address or mail server would get all that she has ever left unread
KEPT_FOR = timedelta(days=90)


def awaiting_mail() -> QuerySet[Notification]:
    unmailed = Notification.objects.filter(recent("happened_at", NEWS_FOR), read_at=None, mailed_at=None)
    return unmailed.filter(user__is_active=True, user__wants_mail=True).exclude(user__email="")


def queue_news() -> None:
    if not mail_is_set_up():
        return
    gathered = awaiting_mail().filter(outdated("created_at", GATHER_FOR))
    for user_id in set(gathered.values_list("user", flat=True)):
        if not _has_recent_mail(user_id):
            _queue_news_for(user_id)


def _has_recent_mail(user_id: int) -> bool:
    mails = Mail.objects.filter(kind=NEWS.name, about=user_id)
    return (mails.filter(state=MailState.WAITING) | mails.filter(recent("sent_at", BETWEEN_MAILS))).exists()


@transaction.atomic
def _queue_news_for(user_id: int) -> None:
    user = User.objects.select_for_update(no_key=True).get(pk=user_id)
    news = awaiting_mail().filter(user=user)
    if news.exists() and not _has_recent_mail(user_id):  # again, as another worker may have come first
        mail = queue_mail(NEWS, user.email, about=user.pk)
        news.update(mail=mail, mailed_at=timezone.now())


def give_up_waiting_mail() -> None:
    """For a restore: what waited at the time of the backup has mostly been sent since."""
    awaiting_mail().update(mailed_at=timezone.now())
    Mail.objects.filter(state=MailState.WAITING).update(state=MailState.DROPPED, failure="")


def delete_old_news() -> None:
    long_ago = timezone.now() - KEPT_FOR
    old_notifications = Notification.objects.filter(happened_at__lt=long_ago, read_at__lt=long_ago)
    old_mails = Mail.objects.filter(created_at__lt=long_ago, link_digest="")
    for rows in (old_notifications, old_mails):
        if rows.exists():  # deleting nothing would still take SQLite's lock
            rows.delete()
