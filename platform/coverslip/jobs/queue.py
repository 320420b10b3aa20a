"""Asking for slow work, and stopping or repeating it."""

import logging
from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from typing import Any

from celery import current_app
from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.expressions import Combinable
from django.db.models.functions import Now
from django.utils import timezone

from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.jobs.kinds import Arguments, JobKind
from coverslip.jobs.models import ACTIVE, Job, Queue, State, Worker
from coverslip.projects.models import Project

logger = logging.getLogger(__name__)
WAKE_TASK = "coverslip.wake"
GPU_WORKERS = "gpu"  # the broker's queue that only they listen to


def submit(
    kind: JobKind[Arguments],
    *,
    project: Project,
    title: str,
    arguments: Arguments,
    by: User | None = None,
    priority: int = 0,
    parent: Job | None = None,
    merge_key: str = "",
    wants_gpu: bool = False,
) -> Job:
    """Queue a job. If an active one has the same merge key, that one is returned, with the higher priority."""
    fields = {"project": project, "kind": kind.name, "queue": kind.queue, "title": title[:300], "arguments": arguments}
    fields |= {"created_by": by, "priority": priority, "parent": parent, "wants_gpu": wants_gpu}
    if merge_key:
        job, created = Job.objects.get_or_create(merge_key=merge_key, state__in=ACTIVE, defaults=fields)
        if job.priority < priority:
            Job.objects.filter(pk=job.pk, priority__lt=priority).update(priority=priority)
    else:
        job, created = Job.objects.create(**fields), True
    if created and parent is None:  # a parent's worker goes on to its children, and the sweeper wakes the others
        wake_for(job)
    return job


def submit_many(
    kind: JobKind[Any], drafts: Sequence[Job], *, project: Project, priority: int = 0, parent: Job | None = None
) -> None:
    """`submit` for thousands. Each draft has a title, arguments and a merge key; they run in this order."""
    active = project.jobs.filter(kind=kind.name, state__in=ACTIVE)
    waiting = dict(active.values_list("merge_key", "priority"))
    for job in drafts:
        job.project, job.kind, job.queue, job.priority, job.parent = project, kind.name, kind.queue, priority, parent
        job.title = job.title[:300]
        if waiting.get(job.merge_key, priority) < priority:
            active.filter(merge_key=job.merge_key, priority__lt=priority).update(priority=priority)
    Job.objects.bulk_create([job for job in drafts if job.merge_key not in waiting], 500, ignore_conflicts=True)
    if drafts:
        transaction.on_commit(partial(wake, kind.queue))


def wake_for(job: Job) -> None:
    queue = GPU_WORKERS if job.wants_gpu and _gpu_workers().exists() else job.queue
    transaction.on_commit(partial(wake, queue))


def wake(queue: str) -> None:
    try:
        current_app.send_task(WAKE_TASK, queue=queue, retry=False)
    except Exception:
        logger.warning("The broker could not be reached; the sweeper will wake a worker later.", exc_info=True)


def stale_before() -> Combinable:
    """By the database's clock, since those of several machines may differ."""
    return Now() - timedelta(seconds=settings.JOB_STALE_SECONDS)


def living_workers() -> QuerySet[Worker]:
    return Worker.objects.filter(seen_at__gt=stale_before())


def _gpu_workers() -> QuerySet[Worker]:
    return living_workers().filter(gpu=True, queue=Queue.TRAIN)


def worker_alive(queue: str) -> bool:
    return living_workers().filter(queue=queue).exists()


def jobs_for(queues: Sequence[str], *, gpu: bool = False) -> QuerySet[Job]:
    """What a worker may take. Without a GPU, it leaves jobs that want one for as long as a worker has one."""
    jobs = Job.objects.filter(queue__in=queues)
    return jobs if gpu else jobs.exclude(Exists(_gpu_workers()), wants_gpu=True)


def stop_jobs(jobs: QuerySet[Job]) -> None:
    """Waiting jobs end now; running ones at their next report of progress."""
    jobs.filter(state=State.QUEUED).update(state=State.CANCELLED, cancel_requested=True, finished_at=timezone.now())
    jobs.filter(state=State.RUNNING).update(cancel_requested=True)


def settle_waiting_parents() -> None:
    """A job that waits for its pieces goes on when all are done, and ends as soon as one fails or is cancelled."""
    for job in Job.objects.filter(state=State.RUNNING, heartbeat_at=None):
        waiting = Job.objects.filter(pk=job.pk, attempt=job.attempt, state=State.RUNNING)
        pieces = list(job.pieces)
        failed = next((each for each in pieces if each.state == State.FAILED), None)
        if failed or job.cancel_requested or any(each.state == State.CANCELLED for each in pieces):
            ending = {"state": State.FAILED, "cause": failed.cause} if failed else {"state": State.CANCELLED}
            with transaction.atomic():
                if waiting.update(message="", finished_at=timezone.now(), **ending):
                    stop_jobs(job.pieces)
        elif not any(each.active for each in pieces) and waiting.update(state=State.QUEUED, message=""):
            wake_for(job)


def _with_children(job: Job) -> QuerySet[Job]:
    return Job.objects.filter(Q(pk=job.pk) | Q(parent=job))


@transaction.atomic
def cancel(*, job: Job, by: User | None) -> None:
    stop_jobs(_with_children(job))
    settle_waiting_parents()
    record(by, "cancelled job", job)


@transaction.atomic
def retry(*, job: Job, by: User | None) -> None:
    """Queue whatever failed or was cancelled, of the job and its children, once more. Of equal ones, the last."""
    ended = _with_children(job).filter(state__in=[State.FAILED, State.CANCELLED])
    queues = set(ended.values_list("queue", flat=True))
    if not queues:
        raise CoverslipError("Only a job that failed or was cancelled can be tried again.")
    taken_over = Job.objects.filter(state__in=ACTIVE).exclude(merge_key="").values("merge_key")
    repeated = ended.exclude(merge_key="").filter(merge_key=OuterRef("merge_key"), pk__gt=OuterRef("pk"))
    try:
        queued = ended.exclude(merge_key__in=taken_over).exclude(Exists(repeated)).update(
            state=State.QUEUED, cancel_requested=False, crashes=0, outages=0, cause="", message="", progress=0,
            finished_at=None,
        )  # fmt: skip
    except IntegrityError:
        queued = 0
    if not queued:
        raise CoverslipError("Work of the same kind is already waiting or running. Try again when it has ended.")
    record(by, "retried job", job)
    for queue in queues:
        transaction.on_commit(partial(wake, queue))
