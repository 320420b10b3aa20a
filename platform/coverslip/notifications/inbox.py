"""A person's notifications, and marking them as read."""

from datetime import datetime

from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from coverslip.accounts.models import User
from coverslip.notifications.models import Notification, NotificationKind
from coverslip.projects.access import visible
from coverslip.projects.models import Membership, Project
from coverslip.slides.models import Slide

FOR_READERS_TOO = (NotificationKind.TO_READ, NotificationKind.SECOND_ARM)
FIRST_PAGE = "/"


def notifications_of(user: User) -> QuerySet[Notification]:
    """Those about projects and slides that she may see now."""
    in_team = Q(project__in=visible(user, Project))
    as_reader = Q(kind__in=FOR_READERS_TOO, project__in=Membership.objects.filter(user=user).values("project"))
    slide_is_visible = Q(slide=None) | Q(Exists(visible(user, Slide).filter(pk=OuterRef("slide"))))
    return Notification.objects.filter(in_team | as_reader, slide_is_visible, user=user)


def unread_of(user: User) -> QuerySet[Notification]:
    return notifications_of(user).filter(read_at=None)


def bell_state(user: User, path: str) -> dict[str, int]:
    """How many notifications she has in all, how many are unread `elsewhere`, and how many lead to this page.

    Everybody passes the first page, so arriving there does not count as reading.
    """
    unread = Q(read_at=None)
    leads_here = Q(path=path) & ~Q(path=FIRST_PAGE)
    return notifications_of(user).aggregate(
        total=Count("pk"), elsewhere=Count("pk", unread & ~leads_here), here=Count("pk", unread & leads_here)
    )


def mark_read(
    *, user: User, ids: list[int] | None = None, path: str | None = None, until: datetime | None = None
) -> None:
    """Mark those that match all that is given. `until` spares what has happened since she looked."""
    unread = unread_of(user)
    if ids is not None:
        unread = unread.filter(pk__in=ids)
    if path is not None:
        unread = unread.filter(path=path)
    if until is not None:
        unread = unread.filter(happened_at__lte=until)
    unread.update(read_at=timezone.now())
