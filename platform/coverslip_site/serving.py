"""The web server and the worker processes beside it."""

import ipaddress
import logging
import signal
import subprocess
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from celery import current_app
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from kombu import Queue as BrokerQueue
from waitress.channel import HTTPChannel
from waitress.server import create_server

from coverslip.errors import CoverslipError
from coverslip.jobs.models import Queue

logger = logging.getLogger(__name__)
# Short jobs never wait behind training. Training and prediction share a process, and so the cores and a warm torch.
LANES = ((Queue.SHORT,), (Queue.TRAIN, Queue.PREDICT))
THREADS = 8
GRACE_SECONDS = 5


class _CalmChannel(HTTPChannel):
    """Waitress's loop spins while a thread is sending its answer, which took a third of the time of a tile.

    That thread needs the loop's help only once it has filled its buffer, and wakes it when it is done.
    """

    def writable(self) -> bool:
        sends_itself = self.requests and self.total_outbufs_len < self.adj.outbuf_high_watermark and not self.will_close
        return not sends_itself and bool(super().writable())


def listen(host: str, port: int) -> Any:
    """Bind now, so that a taken port is reported before any slow work."""
    if not _is_loopback(host) and not settings.BEHIND_TLS:
        raise CoverslipError(
            f"Serving on {host} would send passwords and slides over the network unencrypted. Put a TLS proxy in "
            "front and set COVERSLIP_URL to its https:// address."
        )
    tempfile.tempdir = str(settings.FILE_UPLOAD_TEMP_DIR)  # waitress spools uploads there, and /tmp is often small
    warnings.filterwarnings("ignore", "No directory at", UserWarning)
    try:
        server: Any = create_server(
            get_wsgi_application(),
            host="127.0.0.1" if host == "localhost" else host,
            port=port,
            threads=THREADS,
            max_request_body_size=settings.MAX_SLIDE_BYTES,
            url_scheme="https" if settings.BEHIND_TLS else "http",
            ident="Coverslip",
        )
    except (OSError, ValueError) as error:
        raise CoverslipError(f"Cannot listen on {host}, port {port} ({error}). Try another with --port.") from error
    server.channel_class = _CalmChannel
    return server


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def interrupt_on_signals() -> None:
    """Also where the shell has started us with Ctrl+C ignored, as it does for background jobs."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)


@contextmanager
def workers() -> Iterator[None]:
    """Keep one worker process alive for each lane while the block runs."""
    with current_app.connection_for_write() as broker:  # two workers creating the broker's tables would collide
        for queue in Queue.values:
            BrokerQueue(queue, channel=broker.default_channel).queue_declare()
    processes = {lane: _spawn(lane) for lane in LANES}
    stopping = threading.Event()

    def replace_the_dead() -> None:
        while not stopping.wait(2):
            for lane, process in processes.items():
                if process.poll() is not None:
                    logger.warning("The %s worker ended with %s; starting another.", lane[0], process.returncode)
                    processes[lane] = _spawn(lane)

    watcher = threading.Thread(target=replace_the_dead, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stopping.set()
        watcher.join()
        for process in processes.values():
            try:
                process.communicate(timeout=GRACE_SECONDS)  # closes its input, which tells it to end
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def _spawn(queues: tuple[str, ...]) -> subprocess.Popen[bytes]:
    # -P keeps the user's own folders named `training` or `annotations` off the import path.
    command = [sys.executable, "-P", "-m", "coverslip_site.worker", *queues]
    # Its own group spares it the Ctrl+C. In a session of its own, Linux would ignore its low priority.
    return subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0)
