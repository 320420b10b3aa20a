"""Keeping processes alive for as long as a command runs."""

import logging
import signal
import subprocess
import sys
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from celery import current_app
from kombu import Queue as BrokerQueue
from kombu.exceptions import OperationalError

from coverslip.errors import CoverslipError
from coverslip.jobs.models import Queue
from coverslip.jobs.queue import GPU_WORKERS

logger = logging.getLogger(__name__)
GRACE_SECONDS = 8


@dataclass(frozen=True)
class Child:
    module: str
    arguments: tuple[str, ...]
    descriptors: tuple[int, ...] = ()

    def spawn(self) -> subprocess.Popen[bytes]:
        # -P keeps the user's own folders named `training` or `annotations` off the import path.
        command = [sys.executable, "-P", "-m", f"{__package__}.{self.module}", *self.arguments]
        # Its own group spares it the Ctrl+C. In a session of its own, Linux would ignore its low priority.
        return subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0, pass_fds=self.descriptors)


def workers(queues: Collection[str] = tuple(Queue.values), *, gpu: bool = False) -> list[Child]:
    """Short jobs never wait behind training. Training and prediction share a process, so the cores and a warm torch."""
    _declare_queues()
    short = tuple(queue for queue in queues if queue == Queue.SHORT)
    long = tuple(queue for queue in queues if queue != Queue.SHORT)
    return [Child("worker", lane) for lane in (short, long and long + (GPU_WORKERS,) * gpu) if lane]


def _declare_queues() -> None:
    """Two workers creating the tables of the SQLite broker would collide."""
    try:
        with current_app.connection_for_write() as broker:
            for queue in (*Queue.values, GPU_WORKERS):
                BrokerQueue(queue, channel=broker.default_channel).queue_declare()
    except OperationalError as error:
        raise CoverslipError(f"The broker cannot be reached. Check BROKER_URL. It says: {error}") from error


def interrupt_on_signals() -> None:
    """Also where the shell has started us with Ctrl+C ignored, as it does for background jobs."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)


@contextmanager
def keeping_alive(children: Sequence[Child]) -> Iterator[None]:
    processes, stopping = {child: child.spawn() for child in children}, threading.Event()

    def replace_the_dead() -> None:
        while not stopping.wait(2):
            for child, process in processes.items():
                if process.poll() is not None:
                    about = {"child": " ".join([child.module, *child.arguments]), "status": process.returncode}
                    logger.warning("A process has ended; starting another", extra=about)
                    _end([process])
                    processes[child] = child.spawn()

    watcher = threading.Thread(target=replace_the_dead, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stopping.set()
        watcher.join()
        _end(processes.values())


def _end(processes: Collection[subprocess.Popen[bytes]]) -> None:
    for process in processes:
        assert process.stdin
        process.stdin.close()  # which tells it to end
    for process in processes:
        with suppress(subprocess.TimeoutExpired):
            process.wait(GRACE_SECONDS)
        process.kill()
        process.wait()
