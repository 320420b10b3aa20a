"""Taking jobs back from workers that have died or stalled."""

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from coverslip.jobs.models import Job, State
from coverslip.jobs.queue import settle_waiting_parents, stale_before

RESTARTS = 1


def sweep() -> None:
    silent = Job.objects.filter(state=State.RUNNING, heartbeat_at__lt=stale_before())
    if silent.exists():
        with transaction.atomic():
            # A locked row is in a transaction of its worker, which either beats at its end or is timed out.
            unlocked = list(silent.select_for_update(skip_locked=True, no_key=True).values_list("pk", flat=True))
            stale, now = silent.filter(pk__in=unlocked), timezone.now()
            stale.filter(cancel_requested=True).update(state=State.CANCELLED, finished_at=now)
            stale.filter(crashes__lt=RESTARTS).update(state=State.QUEUED, crashes=F("crashes") + 1, message="")
            cause = "Its worker died twice while running it. The machine may have too little memory."
            stale.update(state=State.FAILED, finished_at=now, cause=cause)
    settle_waiting_parents()
