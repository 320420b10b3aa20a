"""Telling people what has happened."""

from collections.abc import Iterable

from django.db.models import F
from django.utils import timezone

from coverslip.accounts.models import User
from coverslip.notifications.models import Announcement, Notification, NotificationKind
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

    A repeat of something that is neither read nor mailed only raises its count, so that a busy hour makes one line.
    """
    subject = {"project": project, "kind": kind, "actor": by, "slide": slide, "path": path}
    for person in people:
        if person == by:
            continue
        unread = Notification.objects.filter(user=person, read_at=None, mailed_at=None, **subject)
        if not unread.update(count=F("count") + count, happened_at=timezone.now()):
            Notification.objects.create(user=person, count=count, **subject)


def retract(person: User, kind: NotificationKind, *, project: Project, by: User | None) -> None:
    """Take back one count of what has been undone, unless she has read it or it has been mailed."""
    unread = Notification.objects.filter(
        user=person, kind=kind, project=project, actor=by, read_at=None, mailed_at=None
    )
    unread.filter(count=1).delete()
    unread.update(count=F("count") - 1)


def is_announced(key: str) -> bool:
    """It only reads, so a worker can ask often without taking the database's lock."""
    return Announcement.objects.filter(key=key).exists()


def announce_once(key: str, project: Project) -> bool:
    """True for only one of the workers that find the same thing. Tell people in the same transaction."""
    _, created = Announcement.objects.get_or_create(key=key, defaults={"project": project})
    return created
