"""How an attempt comes to own a job, and how it finds out that it no longer does.

Each claim raises `Job.attempt`, and an attempt updates the row only while it holds that number. This fences off a
worker that comes back from a stall or a network fault after another has taken its job over.
"""

import math
import time
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from coverslip.jobs.interruptions import Stopped
from coverslip.jobs.models import Job, JobState

HEARTBEAT_SECONDS = 3


def claim(candidates: QuerySet[Job]) -> Job | None:
    """Mark the most urgent queued job among the candidates as running, and return it. None if there is none."""
    while job := candidates.filter(state=JobState.QUEUED).order_by("-priority", "id").first():
        attempt = job.attempt + 1
        unclaimed = Job.objects.filter(pk=job.pk, state=JobState.QUEUED, attempt=job.attempt)
        if unclaimed.update(state=JobState.RUNNING, attempt=attempt, started_at=timezone.now(), heartbeat_at=Now()):
            job.state = JobState.RUNNING
            job.attempt = attempt
            return job
    return None


class Stopwatch:
    """The time since it was made, or more: the monotonic clock misses a sleep, and the other one can be set back."""

    def __init__(self) -> None:
        self._wall_start = time.time()
        self._monotonic_start = time.monotonic()

    @property
    def seconds(self) -> float:
        return max(abs(time.time() - self._wall_start), time.monotonic() - self._monotonic_start)


class Lease:
    """One attempt's ownership of a job that it has claimed. Heartbeats renew it."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._since_renewal: Stopwatch | None = None  # the answer to its claim may have been long on its way

    @property
    def row(self) -> QuerySet[Job]:
        """The job's row while this attempt owns it, and nothing afterwards."""
        return Job.objects.filter(pk=self.job.pk, attempt=self.job.attempt, state=JobState.RUNNING)

    @property
    def seconds_since_renewal(self) -> float:
        return self._since_renewal.seconds if self._since_renewal else math.inf

    def heartbeat(self) -> bool:
        """Renew the lease, even for a job that is being cancelled. False if it is no longer held."""
        return self._renew(self.row)

    def renew_or_stop(self, **fields: Any) -> None:
        """Renew the lease and store the fields. Raises `Stopped` if the job was cancelled or taken over."""
        if not self._renew(self.row.filter(cancel_requested=False), **fields):
            raise Stopped

    def require_ownership(self) -> None:
        """Called before a file is changed: a worker that is stalled or cut off must leave its replacement's alone."""
        if self.seconds_since_renewal > settings.JOB_STALE_SECONDS / 2:
            self.renew_or_stop()

    def _renew(self, row: QuerySet[Job], **fields: Any) -> bool:
        since_sending = Stopwatch()
        if not row.update(heartbeat_at=Now(), **fields):
            return False

        def note_renewal() -> None:
            self._since_renewal = since_sending

        transaction.on_commit(note_renewal)  # other workers never see a heartbeat that is rolled back
        return True
