"""Waiting for a job from a command, which runs the job itself when no worker is alive."""

import time
from collections.abc import Callable

from django.db.models import Q

from coverslip.errors import CoverslipError
from coverslip.jobs.claiming import claim
from coverslip.jobs.models import Job, JobState
from coverslip.jobs.queue import cancel, worker_alive
from coverslip.jobs.recovery import recover_stale_jobs
from coverslip.jobs.retries import repeating
from coverslip.jobs.runner import REPORT_EVERY_SECONDS, Run
from coverslip.slides.names import with_names

POLL_SECONDS = 0.3


def wait_for(job: Job, show: Callable[[Job], None] = lambda job: None) -> Job:
    """Wait until the job ends, running it and its pieces here when no worker is alive. Raises unless it was done.

    `show` gets the job's current row again and again. The job that is returned has all names put into its result, for
    a command to print. Do not save it.
    """
    try:
        job = _poll_until_ended(job.pk, show)
    except KeyboardInterrupt:
        cancel(job=job, by=None)
        raise
    if job.state != JobState.DONE:
        raise CoverslipError(with_names(job.cause, None) or "The job was cancelled.")
    job.result = with_names(job.result, None)
    return job


def _poll_until_ended(job_id: int, show: Callable[[Job], None]) -> Job:
    job_and_pieces = Job.objects.filter(Q(pk=job_id) | Q(parent=job_id, share__isnull=False))
    while True:
        job = Job.objects.get(pk=job_id)
        if not job.active:
            return job
        show(job)
        if worker_alive(job.queue):
            time.sleep(POLL_SECONDS)
        elif claimed := claim(job_and_pieces):
            with repeating(lambda: show(Job.objects.get(pk=job_id)), REPORT_EVERY_SECONDS):
                Run(claimed).execute()
        else:
            recover_stale_jobs()
            time.sleep(POLL_SECONDS)
