"""Whether jobs are on hold because no worker is alive."""

from django.db.models import Q, QuerySet

from coverslip.jobs.models import Job, JobState
from coverslip.jobs.queue import living_workers, lost_heartbeat


def any_stalled(jobs: QuerySet[Job]) -> bool:
    """Whether any of the jobs is queued or has lost its heartbeat, and no living worker serves its queue."""
    idle = jobs.filter(Q(state=JobState.QUEUED) | Q(lost_heartbeat(), state=JobState.RUNNING))
    return idle.exclude(queue__in=living_workers().values("queue")).exists()


def lacks_worker(job: Job | None) -> bool:
    """Whether this job or one of its children is stalled."""
    return job is not None and any_stalled(Job.objects.filter(Q(pk=job.pk) | Q(parent=job)))
