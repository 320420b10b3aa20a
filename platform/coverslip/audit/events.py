"""Writing the audit trail. Subjects go by id alone, since names of slides and cases may identify a patient."""

from collections.abc import Iterable
from datetime import timedelta
from functools import partial
from typing import Any

from django.core.cache.backends.locmem import LocMemCache
from django.db import transaction
from django.db.models import Model
from django.utils import timezone

from coverslip.accounts.models import User
from coverslip.audit.models import Event, kind_of

SITTING = timedelta(minutes=15)
sittings = LocMemCache("sittings", {"OPTIONS": {"MAX_ENTRIES": 100_000}})


def record(actor: User | None, action: str, subject: Model, **details: Any) -> None:
    _event(actor, action, subject, details).save()


def note(actor: Any, action: str, *subjects: Model) -> None:
    """`record` for what comes in streams, such as tiles and strokes: once a sitting, and in between without a query."""
    keyed = {f"{actor and actor.pk}:{action.replace(' ', '-')}:{each.pk}": each for each in subjects}
    if not (new := {key: _event(actor, action, each, {}) for key, each in keyed.items() if key not in sittings}):
        return
    now, first = timezone.now(), next(iter(new.values()))
    recent = Event.objects.filter(actor=actor, kind=first.kind, at__gt=now - SITTING, action=action)
    by_other_processes = dict(recent.order_by().values_list("subject_id", "at"))
    Event.objects.bulk_create(each for each in new.values() if each.subject_id not in by_other_processes)
    left = [(key, SITTING - (now - by_other_processes.get(each.subject_id, now))) for key, each in new.items()]
    transaction.on_commit(partial(_remember, left))


def _remember(left: Iterable[tuple[str, timedelta]]) -> None:
    for key, time in left:
        sittings.set(key, True, time.total_seconds())


def _event(actor: User | None, action: str, subject: Model, details: dict[str, Any]) -> Event:
    subject_type = str(subject._meta.model_name)
    ids = {
        f"{name}_id": subject.pk if name == subject_type else getattr(subject, f"{name}_id", details.get(name))
        for name in ("project", "case", "slide")
    }
    about = {"action": action, "subject_type": subject_type, "subject_id": str(subject.pk), "details": details}
    return Event(actor=actor, kind=kind_of(action, subject_type), **about, **ids)
