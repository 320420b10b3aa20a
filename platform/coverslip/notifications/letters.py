"""The mail that gathers a person's unread notifications."""

from collections import defaultdict

from django.conf import settings
from django.urls import reverse

from coverslip.accounts.models import User
from coverslip.mail.kinds import Letter, MailKind
from coverslip.mail.models import Mail
from coverslip.mail.personal import address_for_news
from coverslip.notifications.inbox import unread_of
from coverslip.notifications.models import Notification, NotificationKind
from coverslip.notifications.sentences import sentence

SUBJECTS = {
    NotificationKind.MENTIONED: "You were mentioned",
    NotificationKind.REPLIED: "There is a reply",
    NotificationKind.ASSIGNED: "You have new slides",
    NotificationKind.TO_APPROVE: "Work waits for your approval",
    NotificationKind.REVIEWED: "Your work was reviewed",
    NotificationKind.TO_OUTLINE: "You have slides to outline blind",
    NotificationKind.TO_READ: "You have cases to read",
    NotificationKind.SECOND_ARM: "The second part of your reading has begun",
    NotificationKind.ROUND_ENDED: "A round has finished",
    NotificationKind.ROUND_FAILED: "A round has failed",
}


def _compose_news(mail: Mail) -> Letter | None:
    user = User.objects.get(pk=mail.about)
    if address_for_news(user) != mail.address:
        # If she has corrected her address, the next mail takes them there.
        mail.notifications.update(mail=None, mailed_at=None)
        return None
    news = list(unread_of(user).filter(mail=mail).select_related("actor"))
    if not news:
        return None
    groups = defaultdict[tuple[str, User | None], list[Notification]](list)
    for notification in news:
        groups[notification.kind, notification.actor].append(notification)
    paragraphs = [_paragraph(group) for group in groups.values()]
    paragraphs.append(f"You can turn these mails off on your account page:\n{settings.PUBLIC_URL}{reverse('account')}")
    is_one_kind = len({notification.kind for notification in news}) == 1
    subject = SUBJECTS[NotificationKind(news[0].kind)] if is_one_kind else "There is news for you"
    return Letter(f"Coverslip: {subject}", paragraphs)


def _paragraph(group: list[Notification]) -> str:
    """One sentence for all that one person has done of one kind, and the link to it."""
    first = group[0]
    count = sum(notification.count for notification in group)
    path = reverse("notification", args=[first.pk]) if len(group) == 1 else reverse("notifications")
    return f"{sentence(first.kind, first.actor, count)}\n{settings.PUBLIC_URL}{path}"


NEWS = MailKind("news", _compose_news)
