"""`Run` is one attempt at a job: it calls the job's handler, which reports progress and writes through it."""

import logging
import math
import pkgutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic

from django.db import transaction
from django.db.models import F, QuerySet, Sum

from coverslip.errors import CoverslipError
from coverslip.jobs.claiming import HEARTBEAT_SECONDS, Lease, claim
from coverslip.jobs.interruptions import Postponed, Stopped, Waiting
from coverslip.jobs.kinds import Arguments, JobKind, job_kinds
from coverslip.jobs.models import Job, JobState
from coverslip.jobs.outcomes import OutcomeRecorder, device_note_fields
from coverslip.jobs.queue import wake_for
from coverslip.jobs.retries import repeating, retry_during_outage
from coverslip.projects.access import lock_project
from coverslip.storage.files import guarding_writes

logger = logging.getLogger(__name__)
REPORT_EVERY_SECONDS = 0.5
MAX_POSTPONEMENTS = 100
COMMAND_OUTAGE_SECONDS = 10  # how long a command waits for the database; a worker waits for ever


@dataclass(frozen=True)
class Piece(Generic[Arguments]):
    """A part of a job that any worker can run. Its title is unique within the job, and `share` weighs its progress."""

    title: str
    arguments: Arguments
    share: float


class Run:
    """One attempt at a job that has been claimed.

    `worker_jobs` are the jobs that its worker may claim, among which it looks for more urgent ones. It is None in a
    command. `paused_run` is the attempt that has paused in this process to run this one.
    """

    def __init__(self, job: Job, worker_jobs: QuerySet[Job] | None = None, paused_run: "Run | None" = None) -> None:
        self.job = job
        self._lease = Lease(job)
        self._outcome = OutcomeRecorder(self._lease)
        self._worker_jobs = Job.objects.none() if worker_jobs is None else worker_jobs
        self._outage_seconds = COMMAND_OUTAGE_SECONDS if worker_jobs is None else math.inf
        self._paused_run = paused_run
        self._nested_run: Run | None = None
        self._reported_at = 0.0
        self._urgent_jobs_checked_at = 0.0

    def execute(self) -> None:
        """Call the handler, with heartbeats from another thread, and store how it ended."""
        started_at = time.monotonic()
        log_fields = {"job": self.job.pk, "kind": self.job.kind, "attempt": self.job.attempt}
        logger.info("Job started", extra=log_fields)
        with repeating(self._lease.heartbeat, HEARTBEAT_SECONDS):
            try:
                result = self._call_handler()
            except (Exception, KeyboardInterrupt, Stopped, Postponed, Waiting) as error:
                outcome = type(error).__name__
                if isinstance(error, Exception) and not isinstance(error, CoverslipError):
                    logger.exception("Job interrupted by an error", extra=log_fields)
                retry_during_outage(partial(self._outcome.record_error, error, self.release), self._outage_seconds)
                if isinstance(error, KeyboardInterrupt):
                    raise
            else:
                outcome = "done"
                retry_during_outage(partial(self._outcome.record_result, result), self._outage_seconds)
        seconds = round(time.monotonic() - started_at, 2)
        logger.info("Job left", extra=log_fields | {"outcome": outcome, "seconds": seconds})

    def _call_handler(self) -> dict[str, Any]:
        kind = job_kinds()[self.job.kind]
        handler = pkgutil.resolve_name(kind.handler)
        with guarding_writes(self._lease.require_ownership):
            return handler(self, self.job.arguments)

    def release(self) -> None:
        """Put the job back into the queue, and also the urgent job that it has paused for."""
        if self._nested_run:
            self._nested_run.release()
        self._outcome.requeue()

    def report(self, progress: float, message: str = "") -> None:
        """Store the progress, from 0 to 1, at most twice a second. Raises `Stopped` if the job is to stop."""
        if time.monotonic() - self._reported_at < REPORT_EVERY_SECONDS:
            return
        self._reported_at = time.monotonic()
        fields = device_note_fields(self.job)
        if message:
            fields["message"] = message[:300]
        self._lease.renew_or_stop(progress=progress, **fields)
        if self.job.is_piece and self.job.parent_id:
            self._report_to_parent(self.job.parent_id, message)

    def _report_to_parent(self, parent_id: int, message: str) -> None:
        pieces = Job.objects.filter(parent=parent_id, share__isnull=False)
        progress = pieces.aggregate(done=Sum(F("share") * F("progress")))["done"]
        parent = Job.objects.filter(pk=parent_id, state=JobState.RUNNING)
        parent.update(progress=progress, message=message[:300], **device_note_fields(self.job))

    @contextmanager
    def fenced(self, *, exclusive: bool = False) -> Iterator[None]:
        """A transaction that happens only while this attempt still owns the job.

        An `exclusive` one locks the project before the job's row. All code locks in that order, to avoid deadlock.
        """
        with transaction.atomic():
            if exclusive:
                lock_project(self.job.project)
            self._lease.renew_or_stop()
            yield
            if self._lease.seconds_since_renewal > HEARTBEAT_SECONDS:  # the row's lock has blocked the heartbeat
                self._lease.heartbeat()

    @contextmanager
    def fenced_cleanup(self) -> Iterator[None]:
        """A transaction for cleaning up: like `fenced`, but also allowed after the job has been cancelled."""
        with transaction.atomic():
            if not self._lease.heartbeat():
                raise Stopped
            yield

    def run_pieces(self, kind: JobKind[Arguments], pieces: Sequence[Piece[Arguments]]) -> None:
        """Queue the pieces as child jobs. Until all are done the handler ends here; then it is called again."""
        with self.fenced():
            state_by_title = dict(self.job.pieces.values_list("title", "state"))
            priority = self.priority
            for piece in pieces:
                if piece.title not in state_by_title:
                    self._queue_piece(kind, piece, priority)
        if any(state_by_title.get(piece.title) != JobState.DONE for piece in pieces):
            raise Waiting

    def _queue_piece(self, kind: JobKind[Arguments], piece: Piece[Arguments], priority: int) -> None:
        child = self.job.children.create(
            project=self.job.project,
            kind=kind.name,
            queue=kind.queue,
            title=piece.title,
            arguments=piece.arguments,
            share=piece.share,
            priority=priority,
            wants_gpu=self.job.wants_gpu,
        )
        wake_for(child)

    def when_done(self, action: Callable[[], None]) -> None:
        """Call `action` once this attempt has marked the job as done, to delete what another attempt would need."""
        self._outcome.actions_when_done.append(action)

    def keep_arguments(self, arguments: Mapping[str, Any]) -> None:
        """Store these arguments with the finished job, file names included, because a follow-up job needs them."""
        self._outcome.arguments_to_keep = arguments

    def attribute_to_slide(self, text: str, slide_id: int | None) -> None:
        """Say which slide a string in the result is about. A string that is about several belongs to none."""
        slide_id_by_text = self._outcome.slide_id_by_text
        first_slide_id = slide_id_by_text.setdefault(text, slide_id)
        if first_slide_id != slide_id:
            slide_id_by_text[text] = None

    @property
    def priority(self) -> int:
        """Read from the database, since a request may have raised it."""
        return self._lease.row.values_list("priority", flat=True).first() or 0

    def set_priority(self, priority: int) -> None:
        self._lease.renew_or_stop(priority=priority)

    def postpone_for_urgent_jobs(self) -> None:
        """Go back into the queue if this worker has more urgent work. For handlers that resume cheaply.

        A job that has done so very often pauses instead, so that it ends even if each attempt brings new urgent work.
        """
        if self.job.attempt > MAX_POSTPONEMENTS:
            self.run_urgent_jobs()
        elif self._more_urgent_jobs().exists() or self._delays_paused_run():
            raise Postponed

    def run_urgent_jobs(self) -> None:
        """Pause, and run the more urgent jobs in this process. For handlers that cannot resume cheaply."""
        if time.monotonic() - self._urgent_jobs_checked_at < REPORT_EVERY_SECONDS:
            return
        while job := claim(self._more_urgent_jobs()):
            self._nested_run = Run(job, self._worker_jobs, paused_run=self)
            self._nested_run.execute()
        self._nested_run = None
        self._urgent_jobs_checked_at = time.monotonic()

    def _more_urgent_jobs(self) -> QuerySet[Job]:
        return self._worker_jobs.filter(state=JobState.QUEUED, priority__gt=self.priority)

    def _delays_paused_run(self) -> bool:
        """Whether this job is no longer more urgent than the one that has paused for it."""
        return self._paused_run is not None and self._paused_run.priority >= self.priority
