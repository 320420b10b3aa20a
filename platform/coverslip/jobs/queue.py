"""Submitting, cancelling and retrying jobs, and waking the workers that may take them."""

import logging
from collections.abc import Mapping, Sequence
from datetime import timedelta
from functools import partial
from typing import Any

from celery import current_app
from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone
from kombu import Queue as BrokerQueue

from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.jobs.kinds import Arguments, JobKind
from coverslip.jobs.models import ACTIVE_STATES, Job, JobState, Queue, Worker
from coverslip.projects.models import Project
from coverslip.recency import outdated, recent

logger = logging.getLogger(__name__)
WAKE_TASK = "coverslip.wake"
GPU_WORKERS = "gpu"  # the broker's queue that only workers with a GPU listen to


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
    fields = {
        "project": project,
        "kind": kind.name,
        "queue": kind.queue,
        "title": title[:300],
        "arguments": arguments,
        "created_by": by,
        "priority": priority,
        "parent": parent,
        "wants_gpu": wants_gpu,
    }
    if merge_key:
        job, created = Job.objects.get_or_create(merge_key=merge_key, state__in=ACTIVE_STATES, defaults=fields)
        if job.priority < priority:
            Job.objects.filter(pk=job.pk, priority__lt=priority).update(priority=priority)
    else:
        job = Job.objects.create(**fields)
        created = True
    if created and parent is None:  # a parent's worker goes on to its children, and the others look by themselves
        wake_for(job)
    return job


def submit_many(
    kind: JobKind[Any], drafts: Sequence[Job], *, project: Project, priority: int = 0, parent: Job | None = None
) -> None:
    """Queue thousands of jobs, to run in this order. Each draft is unsaved, with a title, arguments and a merge key."""
    active = project.jobs.filter(kind=kind.name, state__in=ACTIVE_STATES)
    active_priorities = dict(active.values_list("merge_key", "priority"))
    new_jobs = []
    for job in drafts:
        job.project = project
        job.kind = kind.name
        job.queue = kind.queue
        job.priority = priority
        job.parent = parent
        job.title = job.title[:300]
        if job.merge_key not in active_priorities:
            new_jobs.append(job)
        elif active_priorities[job.merge_key] < priority:
            active.filter(merge_key=job.merge_key, priority__lt=priority).update(priority=priority)
    Job.objects.bulk_create(new_jobs, batch_size=500, ignore_conflicts=True)
    if drafts:
        transaction.on_commit(partial(wake, kind.queue))


def wake_for(job: Job) -> None:
    """Wake a worker that may take this job, once the transaction has been committed."""
    queue = GPU_WORKERS if job.wants_gpu and _gpu_workers().exists() else job.queue
    transaction.on_commit(partial(wake, queue))


def wake(queue: str) -> None:
    try:
        current_app.send_task(WAKE_TASK, queue=queue, retry=False)
    except Exception:
        logger.warning("The broker could not be reached; workers will find the job by themselves.", exc_info=True)


def purge_broker() -> None:
    """Delete all messages, of which the SQLite broker keeps even the delivered ones. Workers find jobs without them."""
    with current_app.connection_for_write() as broker:
        for queue in (*Queue.values, GPU_WORKERS):
            BrokerQueue(queue, channel=broker.default_channel).purge()


def fresh_heartbeat(field: str = "heartbeat_at") -> Q:
    """Matches the rows whose worker is alive. Heartbeats go by the database's clock, since machines' clocks differ."""
    return recent(field, timedelta(seconds=settings.JOB_STALE_SECONDS), Now())


def lost_heartbeat(grace: timedelta = timedelta()) -> Q:
    """Matches the jobs whose heartbeat has stopped, but not those that have none as they wait for their pieces."""
    return outdated("heartbeat_at", timedelta(seconds=settings.JOB_STALE_SECONDS) + grace, Now())


def living_workers() -> QuerySet[Worker]:
    return Worker.objects.filter(fresh_heartbeat("seen_at"))


def _gpu_workers() -> QuerySet[Worker]:
    return living_workers().filter(gpu=True, queue=Queue.TRAIN)


def worker_alive(queue: str) -> bool:
    return living_workers().filter(queue=queue).exists()


def claimable_jobs(queues: Sequence[str], *, gpu: bool = False) -> QuerySet[Job]:
    """The jobs that a worker may take. One without a GPU leaves jobs that want one to any living worker with one."""
    jobs = Job.objects.filter(queue__in=queues)
    return jobs if gpu else jobs.exclude(Exists(_gpu_workers()), wants_gpu=True)


def stop_jobs(jobs: QuerySet[Job]) -> None:
    """Cancel these jobs. Queued ones end now, and running ones at their next report of progress."""
    jobs.filter(state=JobState.QUEUED).update(
        state=JobState.CANCELLED, cancel_requested=True, finished_at=timezone.now()
    )
    jobs.filter(state=JobState.RUNNING).update(cancel_requested=True)


def settle_waiting_parents() -> None:
    """Queue the jobs whose pieces are all done, and end those of which a piece has failed or was cancelled."""
    for parent in Job.objects.filter(state=JobState.RUNNING, heartbeat_at=None):
        pieces = list(parent.pieces)
        states = {piece.state for piece in pieces}
        if JobState.FAILED in states:
            failed_piece = next(piece for piece in pieces if piece.state == JobState.FAILED)
            _end_parent(parent, state=JobState.FAILED, cause=failed_piece.cause)
        elif parent.cancel_requested or JobState.CANCELLED in states:
            _end_parent(parent, state=JobState.CANCELLED)
        elif states.isdisjoint(ACTIVE_STATES):
            _resume_parent(parent)


def _still_waiting(parent: Job) -> QuerySet[Job]:
    return Job.objects.filter(pk=parent.pk, attempt=parent.attempt, state=JobState.RUNNING)


@transaction.atomic
def _end_parent(parent: Job, **fields: Any) -> None:
    if _still_waiting(parent).update(message="", finished_at=timezone.now(), **fields):
        stop_jobs(parent.pieces)


def _resume_parent(parent: Job) -> None:
    if _still_waiting(parent).update(state=JobState.QUEUED, message=""):
        wake_for(parent)


def _with_children(job: Job) -> QuerySet[Job]:
    return Job.objects.filter(Q(pk=job.pk) | Q(parent=job))


@transaction.atomic
def cancel(*, job: Job, by: User | None) -> None:
    stop_jobs(_with_children(job))
    settle_waiting_parents()
    record_event(by, "cancelled job", job)


@transaction.atomic
def retry(*, job: Job, by: User | None) -> None:
    """Queue the job and its children again, as far as they failed or were cancelled."""
    ended = _with_children(job).filter(state__in=[JobState.FAILED, JobState.CANCELLED])
    queues = set(ended.values_list("queue", flat=True))
    if not queues:
        raise CoverslipError("Only a job that failed or was cancelled can be tried again.")
    if not _requeue(ended):
        raise CoverslipError("Work of the same kind is already waiting or running. Try again when it has ended.")
    record_event(by, "retried job", job)
    for queue in queues:
        transaction.on_commit(partial(wake, queue))


def resubmit(job: Job, arguments: Mapping[str, Any]) -> None:
    """Queue a job that has ended again, with other arguments and without its result."""
    ended = Job.objects.filter(pk=job.pk).exclude(state__in=ACTIVE_STATES)
    ended.update(arguments=arguments, result={})
    _requeue(ended)
    job.refresh_from_db()
    wake_for(job)


def _requeue(ended: QuerySet[Job]) -> int:
    """Returns how many were queued. Of jobs with one merge key only the newest is, and none if another is active."""
    active_merge_keys = Job.objects.filter(state__in=ACTIVE_STATES).exclude(merge_key="").values("merge_key")
    newer_duplicates = ended.exclude(merge_key="").filter(merge_key=OuterRef("merge_key"), pk__gt=OuterRef("pk"))
    to_queue = ended.exclude(merge_key__in=active_merge_keys).exclude(Exists(newer_duplicates))
    try:
        return to_queue.update(
            state=JobState.QUEUED,
            cancel_requested=False,
            crashes=0,
            outages=0,
            cause="",
            message="",
            progress=0,
            finished_at=None,
        )
    except IntegrityError:
        return 0
