"""Telling people that a long round has ended. Workers look for such rounds, since a job can end in many places."""

from datetime import timedelta

from django.db import transaction
from django.urls import reverse

from coverslip.audit.models import Event, EventKind
from coverslip.jobs.models import JobState
from coverslip.notifications.models import NotificationKind
from coverslip.notifications.notifying import announce_once, is_announced, notify
from coverslip.projects.access import team_of
from coverslip.projects.models import Role
from coverslip.recency import recent
from training.rounds.jobs import ROUND
from training.rounds.models import Round

NEWS_FOR = timedelta(days=1)
SHORT_WAIT = timedelta(minutes=5)
KINDS = {JobState.DONE: NotificationKind.ROUND_ENDED, JobState.FAILED: NotificationKind.ROUND_FAILED}


def announce_ended_rounds() -> None:
    # The jobs of an imported archive have no kind.
    ended = Round.objects.filter(recent("job__finished_at", NEWS_FOR), job__kind=ROUND.name, job__state__in=KINDS)
    asked_for = ended.filter(automatic=False).select_related("job")
    job_fields = ("job__state", "job__created_by", "job__created_at", "job__finished_at")
    for round_ in asked_for.only("project", "preset", "effort", *job_fields):
        key = f"round {round_.pk} ended {round_.job.finished_at}"  # one that is tried again ends again
        if _is_long(round_) and not is_announced(key) and not _ended_before_a_restore(round_):
            _announce(round_, key)


def _is_long(round_: Round) -> bool:
    """A quick round, and a first one without labels, count only where they have kept people waiting."""
    assert round_.job.finished_at
    if round_.preset != "quick" and round_.effort:
        return True
    return round_.job.finished_at - round_.job.created_at > SHORT_WAIT


def _ended_before_a_restore(round_: Round) -> bool:
    """People may have been told of it after the backup was made."""
    changes = Event.objects.filter(project_id=round_.project_id, kind=EventKind.CHANGED)
    return changes.filter(action="restored backup", at__gt=round_.job.finished_at).exists()


@transaction.atomic
def _announce(round_: Round, key: str) -> None:
    if not announce_once(key, round_.project):
        return
    people = set(team_of(round_.project, [Role.ADMIN]))
    if round_.job.created_by:  # a site admin need not be a member
        people.add(round_.job.created_by)
    kind = KINDS[JobState(round_.job.state)]
    notify(people, kind, project=round_.project, path=reverse("round", args=[round_.pk]), by=None)
