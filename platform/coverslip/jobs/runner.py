"""Running jobs: claim by conditional update, and fence by attempt."""

import logging
import math
import pkgutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic

from django.conf import settings
from django.db import transaction
from django.db.models import F, Q, QuerySet, Sum
from django.db.models.functions import Now
from django.utils import timezone

from coverslip.devices import device_in_use
from coverslip.errors import CoverslipError
from coverslip.jobs.kinds import Arguments, JobKind, job_kinds
from coverslip.jobs.models import Job, Queue, State
from coverslip.jobs.queue import cancel, settle_waiting_parents, wake_for, worker_alive
from coverslip.jobs.recovery import sweep
from coverslip.jobs.retries import repeating, retry_during_outage
from coverslip.outages import DATABASE_FAULTS, installation_fault
from coverslip.projects.access import lock
from coverslip.slides.file_notes import store_file_notes
from coverslip.slides.names import with_names
from coverslip.storage.files import guarding_writes

logger = logging.getLogger(__name__)
REPORT_EVERY_SECONDS = 0.5
HEARTBEAT_SECONDS = 3
OUTAGES = 10
NAMELESS_RESULTS = ("summary", "download")
POSTPONEMENTS = 100
COMMAND_PATIENCE_SECONDS = 10
UNEXPECTED = (
    "Something unexpected went wrong. Your slides, shapes and labels are safe, so try again. If it fails again, "
    "whoever runs the server needs the worker's log and this: {}"
)


class Stopped(BaseException):
    """The job was cancelled or another attempt took it over. No Exception, so that no handler swallows it."""


class Postponed(BaseException):
    """The job steps back into the queue for more urgent work."""


class _Waiting(BaseException):
    """The job leaves its worker until its pieces are done."""


@dataclass(frozen=True)
class Piece(Generic[Arguments]):
    """Work that a job shares out. The title tells it from the others; `share` is its part of the job's progress."""

    title: str
    arguments: Arguments
    share: float


class Run:
    """One attempt at a job. `others` are the jobs that its worker could take instead; a command has none."""

    def __init__(self, job: Job, others: QuerySet[Job] | None = None, host: "Run | None" = None) -> None:
        self.job, self._others, self._host = job, Job.objects.none() if others is None else others, host
        self._patience = COMMAND_PATIENCE_SECONDS if others is None else math.inf
        self._reported = self._let_through = 0.0
        self._owned_at = time.time()  # not the monotonic clock, which stands still while the machine sleeps
        self._guest: Run | None = None
        self._when_done: list[Callable[[], None]] = []
        self._arguments_to_keep: Mapping[str, Any] | None = None
        self._slide_ids: dict[str, int | None] = {}

    @property
    def _kind(self) -> JobKind[Any]:
        return job_kinds()[self.job.kind]

    @property
    def _row(self) -> QuerySet[Job]:
        return Job.objects.filter(pk=self.job.pk, attempt=self.job.attempt, state=State.RUNNING)

    def report(self, progress: float, message: str = "") -> None:
        if time.monotonic() - self._reported >= REPORT_EVERY_SECONDS:
            self._reported = time.monotonic()
            self._update(progress=progress, **({"message": message[:300]} if message else {}), **self._device_note())
            if self.job.share is not None and self.job.parent_id:
                self._tell_parent(self.job.parent_id, message)

    def _tell_parent(self, parent: int, message: str) -> None:
        pieces = Job.objects.filter(parent=parent, share__isnull=False)
        progress = pieces.aggregate(done=Sum(F("share") * F("progress")))["done"]
        waiting = Job.objects.filter(pk=parent, state=State.RUNNING)
        waiting.update(progress=progress, message=message[:300], **self._device_note())

    def _device_note(self) -> dict[str, str]:
        """The field that tells whoever waits for a training why it is slow."""
        device = device_in_use()
        if device and device.fallback and self.job.queue == Queue.TRAIN:
            return {"device_note": device.fallback}
        return {}

    def share_out(self, kind: JobKind[Arguments], pieces: Sequence[Piece[Arguments]]) -> None:
        """Have any workers do the pieces. Until they are done the handler ends here; then it is run again."""
        with self.fenced():
            states = dict(self.job.pieces.values_list("title", "state"))
            common = {"project": self.job.project, "kind": kind.name, "queue": kind.queue, "priority": self.priority}
            for piece in (piece for piece in pieces if piece.title not in states):
                own = {"title": piece.title, "arguments": piece.arguments, "share": piece.share}
                wake_for(self.job.children.create(wants_gpu=self.job.wants_gpu, **own, **common))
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
            if time.time() - self._owned_at > HEARTBEAT_SECONDS:  # its lock has kept the heartbeat out
                self._beat()

    @contextmanager
    def clearing_away(self) -> Iterator[None]:
        """As `fenced`, but also after the job has been cancelled."""
        with transaction.atomic():
            if not self._row.update(heartbeat_at=Now()):
                raise Stopped
            yield

    def when_done(self, action: Callable[[], None]) -> None:
        """For clearing away what another attempt would need. It happens once this one has ended the job."""
        self._when_done.append(action)

    def keep_arguments(self, arguments: Mapping[str, Any]) -> None:
        """For a job that ends with a question, whose answer needs the files again."""
        self._arguments_to_keep = arguments

    def attribute(self, text: str, slide_id: int | None) -> None:
        """Say which slide a string in the result is about. One that is about several, or about none, has no owner."""
        if self._slide_ids.setdefault(text, slide_id) != slide_id:
            self._slide_ids[text] = None

    def set_priority(self, priority: int) -> None:
        self._update(priority=priority)

    @property
    def priority(self) -> int:
        return self._row.values_list("priority", flat=True).first() or 0

    def _more_urgent(self) -> QuerySet[Job]:
        return self._others.filter(state=State.QUEUED, priority__gt=self.priority)

    def give_way(self) -> None:
        """For handlers that resume cheaply: step back if this worker has something more urgent waiting.

        A job that has done so very often pauses instead, so that it ends even if each attempt brings new urgent work.
        """
        if self.job.attempt > POSTPONEMENTS:
            self.let_through()
        elif self._more_urgent().exists() or (self._host and self._host.priority >= self.priority):
            raise Postponed

    def let_through(self) -> None:
        """For handlers that do not: pause, and run the more urgent jobs here and now."""
        if time.monotonic() - self._let_through >= REPORT_EVERY_SECONDS:
            while job := claim(self._more_urgent()):
                self._guest = Run(job, self._others, host=self)
                self._guest.execute()
            self._guest, self._let_through = None, time.monotonic()

    def release(self) -> None:
        if self._guest:
            self._guest.release()
        self._row.filter(cancel_requested=False).update(state=State.QUEUED, message="")
        self._end(State.CANCELLED)

    def execute(self) -> None:
        began, about = time.monotonic(), {"job": self.job.pk, "kind": self.job.kind, "attempt": self.job.attempt}
        logger.info("Job started", extra=about)
        with repeating(self._beat, HEARTBEAT_SECONDS):
            try:
                handler = pkgutil.resolve_name(self._kind.handler)
                with guarding_writes(self._require_ownership):
                    result = handler(self, self.job.arguments)
            except (Exception, KeyboardInterrupt, Stopped, Postponed, _Waiting) as error:
                outcome = type(error).__name__.lstrip("_")
                if isinstance(error, Exception) and not isinstance(error, CoverslipError):
                    logger.exception("Job interrupted by an error", extra=about)
                retry_during_outage(partial(self._end_after, error), self._patience)
                if isinstance(error, KeyboardInterrupt):
                    raise
            else:
                outcome = "done"
                retry_during_outage(partial(self._end_with, result), self._patience)
        logger.info("Job left", extra=about | {"outcome": outcome, "seconds": round(time.monotonic() - began, 2)})

    def _end_with(self, result: dict[str, Any]) -> None:
        if self._kind.names_files:
            details = {key: value for key, value in result.items() if key not in NAMELESS_RESULTS}
            result = result | store_file_notes(self.job.project, details, self._slide_ids)
        arguments = self._arguments_to_keep or self._kind.without_file_arguments(self.job.arguments)
        device_note = self._device_note()
        if device_note:
            result = result | {"notes": [*result.get("notes", ()), *device_note.values()]}
        self._end(State.DONE, result=result, arguments=arguments, progress=1, **device_note)

    def _end_after(self, error: BaseException) -> None:
        if isinstance(error, Stopped | KeyboardInterrupt):
            self._end(State.CANCELLED)
        elif isinstance(error, Postponed):
            self.release()
        elif isinstance(error, _Waiting):
            self._row.update(heartbeat_at=None, attempt=F("attempt") + 1)
            settle_waiting_parents()
        elif fault := installation_fault(error):
            self._end(State.FAILED, cause=fault)
        elif isinstance(error, CoverslipError):
            self._fail(str(error))
        elif isinstance(error, DATABASE_FAULTS) and self.job.outages < OUTAGES:
            self._row.update(outages=self.job.outages + 1)
            self.release()
        else:
            reason = error.strerror if isinstance(error, OSError) and error.strerror else repr(error)[:300]
            self._fail(UNEXPECTED.format(reason))

    def _fail(self, cause: str) -> None:
        kind = job_kinds().get(self.job.kind)
        if kind and kind.names_files:
            cause = store_file_notes(self.job.project, cause, {})
        self._end(State.FAILED, cause=cause)

    def _beat(self) -> None:
        asked = time.time()
        if self._row.update(heartbeat_at=Now()):
            self._owned_at = asked

    def _require_ownership(self) -> None:
        """A worker that wakes from a stall must not write over the files of its replacement."""
        if time.time() - self._owned_at > settings.JOB_STALE_SECONDS / 2:
            self._update()

    def _update(self, **fields: Any) -> None:
        asked = time.time()
        if not self._row.filter(cancel_requested=False).update(heartbeat_at=Now(), **fields):
            raise Stopped
        self._owned_at = asked

    def _end(self, state: State, **fields: Any) -> None:
        if self._row.update(state=state, message="", finished_at=timezone.now(), **fields) and state == State.DONE:
            for action in self._when_done:
                action()
        if self.job.share is not None:
            settle_waiting_parents()


def claim(candidates: QuerySet[Job]) -> Job | None:
    """The most urgent waiting job among the candidates, now ours; None when there is none."""
    while job := candidates.filter(state=State.QUEUED).order_by("-priority", "id").first():
        untaken = Job.objects.filter(pk=job.pk, state=State.QUEUED, attempt=job.attempt)
        if untaken.update(state=State.RUNNING, attempt=job.attempt + 1, started_at=timezone.now(), heartbeat_at=Now()):
            job.state, job.attempt = State.RUNNING, job.attempt + 1
            return job
    return None


def wait_for(job: Job, show: Callable[[Job], None] = lambda job: None) -> Job:
    """Wait until the job ends, running it and its pieces here when no worker is alive. Raises unless it was done.

    This is for commands, so the result has all names put in. Do not save it.
    """
    pk = job.pk
    try:
        while (job := Job.objects.get(pk=pk)).active:
            show(job)
            if not worker_alive(job.queue):
                if claimed := claim(Job.objects.filter(Q(pk=pk) | Q(parent=pk, share__isnull=False))):
                    with repeating(lambda: show(Job.objects.get(pk=pk)), REPORT_EVERY_SECONDS):
                        Run(claimed).execute()
                    continue
                sweep()
            time.sleep(0.3)
    except KeyboardInterrupt:
        cancel(job=job, by=None)
        raise
    if job.state != State.DONE:
        raise CoverslipError(with_names(job.cause, None) or "The job was cancelled.")
    job.result = with_names(job.result, None)
    return job
