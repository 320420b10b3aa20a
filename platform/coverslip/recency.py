"""Whether a stored time is recent.

A time far in the future is not: it was stored before the clock was set back, and says nothing about the present.
"""

from datetime import datetime, timedelta

from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone

MAX_CLOCK_SKEW = timedelta(minutes=1)  # between the machines of one installation


def is_recent(moment: datetime, span: timedelta) -> bool:
    return abs(timezone.now() - moment) <= span


def recent(field: str, span: timedelta, now: datetime | Now | None = None) -> Q:
    """Matches the rows whose time is within `span` of now. Pass `Now()` to go by the database's clock."""
    now = now or timezone.now()
    return Q(**{f"{field}__gte": now - span, f"{field}__lte": now + span})


def outdated(field: str, span: timedelta, now: datetime | Now | None = None) -> Q:
    """Matches the rows that have a time, and one that is not `recent`."""
    now = now or timezone.now()
    return Q(**{f"{field}__lt": now - span}) | Q(**{f"{field}__gt": now + span})
