"""One training runs on a machine at a time."""

import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import filelock
from django.conf import settings

from coverslip.jobs.models import Job, State
from coverslip.jobs.runner import Run
from coverslip.storage.files import read_json, write_json


@contextmanager
def machine_training_lock(run: Run) -> Iterator[None]:
    """A job that pauses for a more urgent one lends it its turn, and the pieces of one job share theirs."""
    path = settings.HOME / f"training-{socket.gethostname()}.lock"
    turn, holder = filelock.FileLock(path, is_singleton=True), path.with_suffix(".json")
    with ExitStack() as held:
        while not _take_turn(turn, held):
            if _may_join(run.job, holder):
                break
            run.report(0, "Waiting for another training on this machine")
        else:
            if turn.lock_counter > 1:  # lent, so the lender's name goes back afterwards
                held.callback(write_json, holder, read_json(holder))
            write_json(holder, {"pk": run.job.pk, "attempt": run.job.attempt})
        yield


def _take_turn(turn: filelock.BaseFileLock, held: ExitStack) -> bool:
    try:
        held.enter_context(turn.acquire(timeout=1))
    except filelock.Timeout:
        return False
    return True


def _may_join(job: Job, holder: Path) -> bool:
    """A stalled worker still has the lock, but not its job."""
    if not holder.exists():
        return False
    training = Job.objects.filter(state=State.RUNNING, **read_json(holder)).first()
    return training is None or (None not in (job.share, training.share) and job.parent_id == training.parent_id)
