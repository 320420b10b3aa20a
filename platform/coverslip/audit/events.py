"""Writing the audit trail. Subjects go by id alone, since names of slides and cases may identify a patient."""

from datetime import timedelta
from functools import partial
from typing import Any

from django.core.cache.backends.locmem import LocMemCache
from django.db import transaction
from django.db.models import Model
from django.dispatch import Signal
from django.utils import timezone

from coverslip.accounts.models import User
from coverslip.audit.models import Event, event_kind
from coverslip.recency import recent

ACTIVITY_INTERVAL = timedelta(minutes=15)
recent_activity = LocMemCache("sittings", {"OPTIONS": {"MAX_ENTRIES": 100_000}})
event_recorded = Signal()
"""Sent with the `event` and its `subject`, inside the transaction of the change."""


def record_event(actor: User | None, action: str, subject: Model, **details: Any) -> None:
    """Add an event to the audit trail. The action begins with its verb, as in "changed role"."""
    event = _new_event(actor, action, subject, details)
    event.save()
    event_recorded.send(Event, event=event, subject=subject)


def record_activity(actor: Any, action: str, *subjects: Model) -> None:
    """Record a repeated action, such as viewing tiles or drawing, once in `ACTIVITY_INTERVAL` for each subject.

    The repeats in between cost no query.
    """
    events_by_key = {}
    for subject in subjects:
        key = _activity_key(actor, action, subject)
        if key not in recent_activity:
            events_by_key[key] = _new_event(actor, action, subject, {})
    if not events_by_key:
        return

    now = timezone.now()
    events = list(events_by_key.values())
    # Another process, with a cache of its own, may have recorded some of them.
    recorded = Event.objects.filter(
        recent("at", ACTIVITY_INTERVAL, now), actor=actor, kind=events[0].kind, action=action
    )
    recorded_at = dict(recorded.order_by().values_list("subject_id", "at"))
    Event.objects.bulk_create(event for event in events if event.subject_id not in recorded_at)

    time_left = {}
    for key, event in events_by_key.items():
        time_left[key] = recorded_at.get(event.subject_id, now) + ACTIVITY_INTERVAL - now
    transaction.on_commit(partial(_remember_activity, time_left))


def _activity_key(actor: Any, action: str, subject: Model) -> str:
    actor_id = actor.pk if actor else None
    return f"{actor_id}:{action.replace(' ', '-')}:{subject.pk}"


def _remember_activity(time_left: dict[str, timedelta]) -> None:
    for key, timeout in time_left.items():
        recent_activity.set(key, True, timeout.total_seconds())


def _new_event(actor: User | None, action: str, subject: Model, details: dict[str, Any]) -> Event:
    subject_type = str(subject._meta.model_name)
    return Event(
        actor=actor,
        kind=event_kind(action, subject_type),
        action=action,
        subject_type=subject_type,
        subject_id=str(subject.pk),
        project_id=_related_id("project", subject, details),
        case_id=_related_id("case", subject, details),
        slide_id=_related_id("slide", subject, details),
        details=details,
    )


def _related_id(model_name: str, subject: Model, details: dict[str, Any]) -> Any:
    """The id of the event's project, case or slide: the subject itself, its foreign key, or one of the details."""
    if subject._meta.model_name == model_name:
        return subject.pk
    return getattr(subject, f"{model_name}_id", details.get(model_name))
