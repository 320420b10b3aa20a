"""How an attempt ends: its job is done, failed, cancelled, queued again, or waits for its pieces."""

from collections.abc import Callable, Mapping
from typing import Any

from django.db.models import F
from django.utils import timezone

from coverslip.devices import device_in_use
from coverslip.errors import CoverslipError
from coverslip.jobs.claiming import Lease
from coverslip.jobs.interruptions import Postponed, Stopped, Waiting
from coverslip.jobs.kinds import job_kinds
from coverslip.jobs.models import Job, JobState, Queue
from coverslip.jobs.queue import settle_waiting_parents
from coverslip.outages import DATABASE_FAULTS, installation_fault
from coverslip.slides.file_notes import store_file_notes

MAX_OUTAGES = 10
RESULT_KEYS_WITHOUT_NAMES = ("summary", "download")
LOST_DATABASE = (
    "It lost its database again and again. Your slides, shapes and labels are safe, so try again once the database and "
    "the network are steady. Whoever runs the server may need this: {}"
)
UNEXPECTED_ERROR = (
    "Something unexpected went wrong. Your slides, shapes and labels are safe, so try again. If it fails again, "
    "whoever runs the server needs the worker's log and this: {}"
)


class OutcomeRecorder:
    """Stores the end of one attempt in the job's row, unless the attempt has lost its lease.

    The handler fills the public attributes through `Run`. They take effect only if the job is done.
    """

    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        self._job = lease.job
        self.actions_when_done: list[Callable[[], None]] = []
        self.arguments_to_keep: Mapping[str, Any] | None = None
        self.slide_id_by_text: dict[str, int | None] = {}

    def record_result(self, result: dict[str, Any]) -> None:
        """The handler has returned. This may be called again, if the database's answer was lost."""
        if self._lease.heartbeat():
            self._store_result(result)
        if Job.objects.filter(pk=self._job.pk, attempt=self._job.attempt, state=JobState.DONE).exists():
            for action in self.actions_when_done:
                action()

    def _store_result(self, result: dict[str, Any]) -> None:
        kind = job_kinds()[self._job.kind]
        if kind.names_files:
            details = {key: value for key, value in result.items() if key not in RESULT_KEYS_WITHOUT_NAMES}
            result = result | store_file_notes(self._job.project, details, self.slide_id_by_text)
        arguments = self.arguments_to_keep or kind.without_file_arguments(self._job.arguments)
        device_fields = device_note_fields(self._job)
        if device_fields:
            notes = [*result.get("notes", ()), device_fields["device_note"]]
            result = result | {"notes": notes}
        self._end(JobState.DONE, result=result, arguments=arguments, progress=1, **device_fields)

    def record_error(self, error: BaseException, release: Callable[[], None]) -> None:
        """The handler has raised `error`. `release` is called where the job is to be tried again."""
        if not self._lease.heartbeat():
            return
        if isinstance(error, Stopped | KeyboardInterrupt):
            self._end(JobState.CANCELLED)
        elif isinstance(error, Postponed):
            release()
        elif isinstance(error, Waiting):
            self._lease.row.update(heartbeat_at=None, attempt=F("attempt") + 1)
            settle_waiting_parents()
        elif fault := installation_fault(error):
            self._end(JobState.FAILED, cause=fault)
        elif isinstance(error, CoverslipError):
            self._fail(str(error))
        elif isinstance(error, DATABASE_FAULTS) and self._job.outages < MAX_OUTAGES:
            self._lease.row.update(outages=self._job.outages + 1)
            release()
        elif isinstance(error, DATABASE_FAULTS):
            self._fail(LOST_DATABASE.format(repr(error)[:300]))
        else:
            self._fail(_describe_unexpected_error(error))

    def requeue(self) -> None:
        """Put the job back into the queue, or end it if somebody has cancelled it."""
        self._lease.row.filter(cancel_requested=False).update(state=JobState.QUEUED, message="")
        self._end(JobState.CANCELLED)  # finds no row if the job was queued just now

    def _fail(self, cause: str) -> None:
        kind = job_kinds().get(self._job.kind)
        if kind and kind.names_files:
            cause = store_file_notes(self._job.project, cause, {})
        self._end(JobState.FAILED, cause=cause)

    def _end(self, state: JobState, **fields: Any) -> None:
        self._lease.row.update(state=state, message="", finished_at=timezone.now(), **fields)
        if self._job.is_piece:
            settle_waiting_parents()


def device_note_fields(job: Job) -> dict[str, str]:
    """The value for `Job.device_note` if a training has fallen back to the processor, and otherwise no field."""
    device = device_in_use()
    if device and device.fallback and job.queue == Queue.TRAIN:
        return {"device_note": device.fallback}
    return {}


def _describe_unexpected_error(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return UNEXPECTED_ERROR.format(error.strerror)
    return UNEXPECTED_ERROR.format(repr(error)[:300])
