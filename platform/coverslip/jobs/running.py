"""Running jobs: claim by conditional update, fence by attempt, recover by heartbeat."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

from django.conf import settings
from django.db import DatabaseError, connection, transaction
from django.db.models import F, Q, QuerySet, Sum
from django.utils import timezone

from coverslip.errors import CoverslipError
from coverslip.jobs.models import Job, State
from coverslip.jobs.queue import KINDS, Kind, cancel, settle_waiting_parents, wake, worker_alive
from coverslip.projects.access import lock

logger = logging.getLogger(__name__)
REPORT_EVERY_SECONDS = 0.5
HEARTBEAT_SECONDS = 3
RESTARTS = 1


class Stopped(BaseException):
    """The job was cancelled or another attempt took it over. No Exception, so that no handler swallows it."""


class Postponed(BaseException):
    """The job steps back into the queue for more urgent work."""


class _Waiting(BaseException):
    """The job leaves its worker until its pieces are done."""


@dataclass(frozen=True)
class Piece:
    """Work that a job shares out. The title tells it from the others; `share` is its part of the job's progress."""

    title: str
    arguments: dict[str, Any]
    share: float


class Run:
    """One attempt at a job."""

    def __init__(self, job: Job, queues: Sequence[str] = (), host: "Run | None" = None) -> None:
        self.job, self._queues, self._host = job, queues, host
        self._reported = self._let_through = 0.0
        self._guest: Run | None = None

    @property
    def _row(self) -> QuerySet[Job]:
        return Job.objects.filter(pk=self.job.pk, attempt=self.job.attempt, state=State.RUNNING)

    def report(self, progress: float, message: str = "") -> None:
        if time.monotonic() - self._reported >= REPORT_EVERY_SECONDS:
            self._reported = time.monotonic()
            self._update(progress=progress, **({"message": message[:300]} if message else {}))
            if self.job.share is not None and self.job.parent_id:
                self._tell_parent(self.job.parent_id, message)

    def _tell_parent(self, parent: int, message: str) -> None:
        pieces = Job.objects.filter(parent=parent, share__isnull=False)
        progress = pieces.aggregate(done=Sum(F("share") * F("progress")))["done"]
        Job.objects.filter(pk=parent, state=State.RUNNING).update(progress=progress, message=message[:300])

    def share_out(self, kind: Kind, pieces: Sequence[Piece]) -> None:
        """Have any workers do the pieces. Until they are done the handler ends here; then it is run again."""
        with self.fenced():
            states = dict(self.job.pieces.values_list("title", "state"))
            common = {"project": self.job.project, "kind": kind.name, "queue": kind.queue, "priority": self.priority}
            for piece in (piece for piece in pieces if piece.title not in states):
                self.job.children.create(title=piece.title, arguments=piece.arguments, share=piece.share, **common)
                transaction.on_commit(partial(wake, kind.queue))
        if any(states.get(piece.title) != State.DONE for piece in pieces):
            raise _Waiting

    @contextmanager
    def fenced(self, *, exclusive: bool = False) -> Iterator[None]:
        """A transaction that happens only while this attempt still owns the job.

        An `exclusive` one locks the project, and does so first: whoever holds a project goes on to change its jobs.
        """
        with transaction.atomic():
            if exclusive:
                lock(self.job.project)
            self._update()
            yield

    def set_priority(self, priority: int) -> None:
        self._update(priority=priority)

    @property
    def priority(self) -> int:
        return self._row.values_list("priority", flat=True).first() or 0

    def _more_urgent(self) -> QuerySet[Job]:
        return Job.objects.filter(state=State.QUEUED, queue__in=self._queues, priority__gt=self.priority)

    def give_way(self) -> None:
        """For handlers that resume cheaply: step back if this worker has something more urgent waiting."""
        if self._more_urgent().exists() or (self._host and self._host.priority >= self.priority):
            raise Postponed

    def let_through(self) -> None:
        """For handlers that do not: pause, and run the more urgent jobs here and now."""
        if time.monotonic() - self._let_through >= REPORT_EVERY_SECONDS:
            while job := claim(self._more_urgent()):
                self._guest = Run(job, self._queues, host=self)
                self._guest.execute()
            self._guest, self._let_through = None, time.monotonic()

    def release(self) -> None:
        if self._guest:
            self._guest.release()
        self._row.filter(cancel_requested=False).update(state=State.QUEUED, message="")
        self._end(State.CANCELLED)

    def execute(self) -> None:
        try:
            with repeating(lambda: self._row.update(heartbeat_at=timezone.now()), HEARTBEAT_SECONDS):
                result = KINDS[self.job.kind].handler(self)
        except Stopped:
            self._end(State.CANCELLED)
        except Postponed:
            self.release()
        except _Waiting:
            self._row.update(heartbeat_at=None, attempt=F("attempt") + 1)
            settle_waiting_parents()
        except KeyboardInterrupt:
            self._end(State.CANCELLED)
            raise
        except CoverslipError as error:
            self._end(State.FAILED, cause=str(error))
        except Exception as error:
            logger.exception("Job %s failed", self.job.pk)
            reason = error.strerror if isinstance(error, OSError) and error.strerror else repr(error)[:300]
            self._end(State.FAILED, cause=f"Unexpected error: {reason}. The worker's log has the details.")
        else:
            self._end(State.DONE, result=result, progress=1)

    def _update(self, **fields: Any) -> None:
        if not self._row.filter(cancel_requested=False).update(heartbeat_at=timezone.now(), **fields):
            raise Stopped

    def _end(self, state: State, **fields: Any) -> None:
        self._row.update(state=state, message="", finished_at=timezone.now(), **fields)
        if self.job.share is not None:
            settle_waiting_parents()


@contextmanager
def repeating(action: Callable[[], object], seconds: float) -> Iterator[None]:
    """Call `action` on a thread of its own, every so often, while the block runs."""
    done = threading.Event()

    def loop() -> None:
        while not done.wait(seconds):
            try:
                action()
            except DatabaseError:
                logger.warning("The database did not answer; trying again.", exc_info=True)
                connection.close()
        connection.close()

    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def claim(candidates: QuerySet[Job]) -> Job | None:
    """The most urgent waiting job among the candidates, now ours; None when there is none."""
    while job := candidates.filter(state=State.QUEUED).order_by("-priority", "id").first():
        now = timezone.now()
        untaken = Job.objects.filter(pk=job.pk, state=State.QUEUED, attempt=job.attempt)
        if untaken.update(state=State.RUNNING, attempt=job.attempt + 1, started_at=now, heartbeat_at=now):
            job.state, job.attempt = State.RUNNING, job.attempt + 1
            return job
    return None


def sweep(queues: Sequence[str]) -> None:
    """Take jobs back from workers that died, and wake the workers of these queues if their message was lost."""
    now = timezone.now()
    stale = Job.objects.filter(
        state=State.RUNNING, heartbeat_at__lt=now - timedelta(seconds=settings.JOB_STALE_SECONDS)
    )
    if stale.exists():
        stale.filter(cancel_requested=True).update(state=State.CANCELLED, finished_at=now)
        stale.filter(crashes__lt=RESTARTS).update(state=State.QUEUED, crashes=F("crashes") + 1, message="")
        cause = "Its worker died twice while running it. The machine may have too little memory."
        stale.update(state=State.FAILED, finished_at=now, cause=cause)
    settle_waiting_parents()
    if waiting := Job.objects.filter(state=State.QUEUED, queue__in=queues).first():
        wake(waiting.queue)


def wait_for(job: Job, show: Callable[[Job], None] = lambda job: None) -> Job:
    """Wait until the job ends, running it and its pieces here when no worker is alive. Raises unless it was done."""
    pk = job.pk
    try:
        while (job := Job.objects.get(pk=pk)).active:
            show(job)
            if not worker_alive(job.queue):
                if claimed := claim(Job.objects.filter(Q(pk=pk) | Q(parent=pk, share__isnull=False))):
                    with repeating(lambda: show(Job.objects.get(pk=pk)), REPORT_EVERY_SECONDS):
                        Run(claimed).execute()
                    continue
                sweep([])
            time.sleep(0.3)
    except KeyboardInterrupt:
        cancel(job=job, by=None)
        raise
    if job.state != State.DONE:
        raise CoverslipError(job.cause or "The job was cancelled.")
    return job
