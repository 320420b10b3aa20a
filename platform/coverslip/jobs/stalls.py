from django.db.models import Q, QuerySet

from coverslip.jobs.models import Job, State
from coverslip.jobs.queue import living_workers, stale_before


def stalled(jobs: QuerySet[Job]) -> bool:
    """Whether any of them waits, or has fallen silent, with no worker alive that would take it."""
    idle = jobs.filter(Q(state=State.QUEUED) | Q(state=State.RUNNING, heartbeat_at__lt=stale_before()))
    return idle.exclude(queue__in=living_workers().values("queue")).exists()


def lacks_worker(job: Job | None) -> bool:
    return job is not None and stalled(Job.objects.filter(Q(pk=job.pk) | Q(parent=job)))
