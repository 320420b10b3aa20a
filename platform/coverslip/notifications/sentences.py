"""Putting notifications into words."""

from coverslip.accounts.models import User
from coverslip.mail.kinds import colleague
from coverslip.notifications.models import Notification, NotificationKind
from coverslip.wording import counted

# For once and for several times. `where` names a slide, and is empty in a mail.
SENTENCES = {
    NotificationKind.MENTIONED: (
        "{who} has mentioned you in a note{where}.",
        "{who} has mentioned you {count} times in notes{where}.",
    ),
    NotificationKind.REPLIED: (
        "{who} has replied to a note{where}.",
        "{who} has written {count} replies to notes{where}.",
    ),
    NotificationKind.ASSIGNED: ("{who} has given you {slides}.",) * 2,
    NotificationKind.TO_APPROVE: ("{who} has finished work{where} that waits for your approval.",) * 2,
    NotificationKind.REVIEWED: ("{who} has corrected, returned or deleted work of yours{where}.",) * 2,
    NotificationKind.TO_OUTLINE: ("{who} has given you {slides} to outline blind.",) * 2,
    NotificationKind.TO_READ: (
        "{who} asks you to read the cases of a study.",
        "{who} asks you to read the cases of {count} studies.",
    ),
    NotificationKind.SECOND_ARM: (
        "The second part of your reading has begun.",
        "The second parts of {count} of your readings have begun.",
    ),
    NotificationKind.ROUND_ENDED: ("A round of training has finished.", "{count} rounds of training have finished."),
    NotificationKind.ROUND_FAILED: ("A round of training has failed.", "A round of training has failed {count} times."),
}


def sentence_in_site(notification: Notification) -> str:
    where = f" on {notification.slide.reference}" if notification.slide else ""
    return sentence(notification.kind, notification.actor, notification.count, where)


def sentence(kind: str, actor: User | None, count: int, where: str = "") -> str:
    once, several = SENTENCES[NotificationKind(kind)]
    wording = once if count == 1 else several
    who = colleague(actor, "Coverslip")
    return wording.format(who=who, count=f"{count:,}", slides=counted(count, "slide"), where=where)
