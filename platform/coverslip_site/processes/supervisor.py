"""Keeping processes alive for as long as a command runs."""

import logging
import os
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
POLL_SECONDS = 2


@dataclass(frozen=True)
class ChildProcess:
    """A process to keep alive: a module of this package, its arguments, and the file descriptors it inherits.

    `variables` are the names and values that it gets on top of this process's environment.
    """

    module: str
    arguments: tuple[str, ...]
    descriptors: tuple[int, ...] = ()
    variables: tuple[tuple[str, str], ...] = ()

    def spawn(self) -> subprocess.Popen[bytes]:
        # -P keeps the user's own folders named `training` or `annotations` off the import path.
        command = [sys.executable, "-P", "-m", f"{__package__}.{self.module}", *self.arguments]
        environment = os.environ | dict(self.variables)
        # Its own group spares it the Ctrl+C. In a session of its own, Linux would ignore its low priority.
        return subprocess.Popen(
            command, stdin=subprocess.PIPE, process_group=0, pass_fds=self.descriptors, env=environment
        )


def worker_processes(queues: Collection[str] = tuple(Queue.values), *, gpu: bool = False) -> list[ChildProcess]:
    """The worker processes for these queues.

    Short jobs get their own, so that they never wait behind training. Training and prediction share the other, and
    with it the cores and a loaded torch.
    """
    _declare_queues()
    children = []
    if Queue.SHORT in queues:
        children.append(ChildProcess("worker", (Queue.SHORT.value,)))
    long_queues = [queue for queue in queues if queue != Queue.SHORT]
    if long_queues:
        if gpu:
            long_queues.append(GPU_WORKERS)
        children.append(ChildProcess("worker", tuple(long_queues)))
    return children


def _declare_queues() -> None:
    """Create the queues before any worker starts. Two that created the SQLite broker's tables would collide."""
    try:
        with current_app.connection_for_write() as broker:
            for queue in (*Queue.values, GPU_WORKERS):
                BrokerQueue(queue, channel=broker.default_channel).queue_declare()
    except OperationalError as error:
        raise CoverslipError(f"The broker cannot be reached. Check BROKER_URL. It says: {error}") from error


def interrupt_on_signals() -> None:
    """Raise KeyboardInterrupt on SIGINT and SIGTERM, even in a shell's background job, which ignores SIGINT."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)


@contextmanager
def supervise(children: Sequence[ChildProcess]) -> Iterator[None]:
    """Run the children for as long as the block runs, and restart any that ends."""
    processes = {child: child.spawn() for child in children}
    stopping = threading.Event()

    def watch() -> None:
        while not stopping.wait(POLL_SECONDS):
            _restart_ended(processes)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stopping.set()
        watcher.join()
        _stop(processes.values())


def _restart_ended(processes: dict[ChildProcess, subprocess.Popen[bytes]]) -> None:
    for child, process in processes.items():
        if process.poll() is None:
            continue
        name = " ".join([child.module, *child.arguments])
        logger.warning("A process has ended; starting another", extra={"child": name, "status": process.returncode})
        _stop([process])
        processes[child] = child.spawn()


def _stop(processes: Collection[subprocess.Popen[bytes]]) -> None:
    for process in processes:
        assert process.stdin
        process.stdin.close()  # which tells it to end
    for process in processes:
        with suppress(subprocess.TimeoutExpired):
            process.wait(GRACE_SECONDS)
        process.kill()
        process.wait()
