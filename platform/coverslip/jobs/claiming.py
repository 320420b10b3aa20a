"""How an attempt comes to own a job, and how it finds out that it no longer does.

Each claim raises `Job.attempt`, and an attempt updates the row only while it holds that number. This fences off a
worker that wakes from a stall after another has taken its job over.
"""

import time
from typing import Any

from django.conf import settings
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


class Lease:
    """One attempt's ownership of a job that it has claimed. Heartbeats renew it."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._renewed_at = time.time()  # not the monotonic clock, which stands still while the machine sleeps

    @property
    def row(self) -> QuerySet[Job]:
        """The job's row while this attempt owns it, and nothing afterwards."""
        return Job.objects.filter(pk=self.job.pk, attempt=self.job.attempt, state=JobState.RUNNING)

    @property
    def seconds_since_renewal(self) -> float:
        return time.time() - self._renewed_at

    def heartbeat(self) -> None:
        """Renew the lease if it is still held, even for a job that is being cancelled."""
        sent_at = time.time()
        if self.row.update(heartbeat_at=Now()):
            self._renewed_at = sent_at

    def renew_or_stop(self, **fields: Any) -> None:
        """Renew the lease and store the fields. Raises `Stopped` if the job was cancelled or taken over."""
        sent_at = time.time()
        if not self.row.filter(cancel_requested=False).update(heartbeat_at=Now(), **fields):
            raise Stopped
        self._renewed_at = sent_at

    def require_ownership(self) -> None:
        """Called before a file is written: a worker that has stalled must not overwrite its replacement's files."""
        if self.seconds_since_renewal > settings.JOB_STALE_SECONDS / 2:
            self.renew_or_stop()
