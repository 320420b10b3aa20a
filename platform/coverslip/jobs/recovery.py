"""Taking jobs back from workers that have died, stalled or been cut off."""

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from coverslip.jobs.models import Job, JobState
from coverslip.jobs.queue import lost_heartbeat, settle_waiting_parents

MAX_RESTARTS = 1
WORKER_DIED = (
    "Its worker died twice while running it, or was cut off from the database. The machine may have too little memory, "
    "or a bad network."
)


def recover_stale_jobs() -> None:
    """Queue or end the running jobs whose heartbeat has stopped, and settle those that wait for their pieces."""
    stale = Job.objects.filter(lost_heartbeat(), state=JobState.RUNNING)
    if stale.exists():
        _take_back(stale)
    settle_waiting_parents()


@transaction.atomic
def _take_back(stale: QuerySet[Job]) -> None:
    # A locked row is in a transaction of its worker, which either sends a heartbeat at its end or is timed out.
    unlocked_ids = list(stale.select_for_update(skip_locked=True, no_key=True).values_list("pk", flat=True))
    abandoned = stale.filter(pk__in=unlocked_ids)
    now = timezone.now()
    # Each update finds only the jobs that those before it have left running.
    abandoned.filter(cancel_requested=True).update(state=JobState.CANCELLED, finished_at=now)
    abandoned.filter(crashes__lt=MAX_RESTARTS).update(state=JobState.QUEUED, crashes=F("crashes") + 1, message="")
    abandoned.update(state=JobState.FAILED, finished_at=now, cause=WORKER_DIED)
