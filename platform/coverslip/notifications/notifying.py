"""Telling people what has happened."""

from collections.abc import Iterable

from django.db.models import F

from coverslip.accounts.models import User
from coverslip.notifications.models import Notification, NotificationKind
from coverslip.projects.models import Project
from coverslip.slides.models import Slide


def notify(
    people: Iterable[User],
    kind: NotificationKind,
    *,
    project: Project,
    path: str,
    by: User | None,
    slide: Slide | None = None,
    count: int = 1,
) -> None:
    """Tell everybody but the one who did it. Call it in the transaction of the change.

    A repeat of something unread only raises its count, so that a busy hour makes one line and one mail.
    """
    subject = {"project": project, "kind": kind, "actor": by, "slide": slide, "path": path}
    for person in people:
        if person == by:
            continue
        unread = Notification.objects.filter(user=person, read_at=None, **subject)
        if not unread.update(count=F("count") + count):
            Notification.objects.create(user=person, count=count, **subject)
