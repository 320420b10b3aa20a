"""The lock that lets only one training run on a machine at a time."""

import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import filelock
from django.conf import settings

from coverslip.jobs.models import Job, JobState
from coverslip.jobs.runner import Run
from coverslip.storage.files import read_json, write_json


@contextmanager
def machine_training_lock(run: Run) -> Iterator[None]:
    """Wait until no other training runs on this machine.

    A job that pauses for a more urgent one lends it the lock, and the pieces of one job share it.
    """
    path = settings.HOME / f"training-{socket.gethostname()}.lock"
    file_lock = filelock.FileLock(path, is_singleton=True)
    holder_file = path.with_suffix(".json")
    with ExitStack() as stack:
        while True:
            if _try_acquire(file_lock, stack):
                if file_lock.lock_counter > 1:  # it is lent, so the lender is the holder again afterwards
                    stack.callback(write_json, holder_file, read_json(holder_file))
                write_json(holder_file, {"pk": run.job.pk, "attempt": run.job.attempt})
                break
            if _may_join(run.job, holder_file):
                break
            run.report(0, "Waiting for another training on this machine")
        yield


def _try_acquire(file_lock: filelock.BaseFileLock, stack: ExitStack) -> bool:
    try:
        stack.enter_context(file_lock.acquire(timeout=1))
    except filelock.Timeout:
        return False
    return True


def _may_join(job: Job, holder_file: Path) -> bool:
    """Whether a job may train without the lock: its holder has lost its job, or is a piece of the same job."""
    if not holder_file.exists():
        return False
    holder = Job.objects.filter(state=JobState.RUNNING, **read_json(holder_file)).first()
    if holder is None:  # a stalled worker still has the lock
        return True
    both_are_pieces = job.share is not None and holder.share is not None
    return both_are_pieces and job.parent_id == holder.parent_id
