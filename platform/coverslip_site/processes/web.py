"""The web server: waitress in this very process with SQLite, and gunicorn's several processes with PostgreSQL."""

import gc
import ipaddress
import socket
import tempfile
import threading
import warnings
from importlib import import_module
from typing import Any

from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from django.db import connection
from waitress.channel import HTTPChannel
from waitress.server import create_server

from coverslip.errors import CoverslipError
from coverslip_site.processes.supervisor import ChildProcess, supervise

THREADS = 8


class _NonSpinningChannel(HTTPChannel):
    """Keeps waitress's loop from spinning while a thread sends its response, which costs a third of a tile's time.

    That thread needs the loop's help only once it has filled its buffer, and wakes it when it is done.
    """

    def writable(self) -> bool:
        buffer_has_room = self.total_outbufs_len < self.adj.outbuf_high_watermark
        if self.requests and buffer_has_room and not self.will_close:
            return False
        return bool(super().writable())


def listen(host: str, port: int) -> socket.socket:
    """Open the server's socket. It is separate from serving, so that a taken port is reported before slow work."""
    if not _is_loopback(host) and not settings.BEHIND_TLS:
        raise CoverslipError(
            f"Serving on {host} would send passwords and slides over the network unencrypted. Put a TLS proxy in "
            "front and set COVERSLIP_URL to its https:// address."
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise CoverslipError(f"Cannot listen on {host}, port {port} ({error}). Try another with --port.") from error


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def serve_on(listener: socket.socket) -> None:
    """Serve requests until Ctrl+C."""
    if connection.vendor == "sqlite":
        create_waitress_server(listener).run()
    else:
        connection.close()
        descriptor = listener.fileno()
        gunicorn = ChildProcess("gunicorn", arguments=(str(descriptor),), descriptors=(descriptor,))
        with supervise([gunicorn]):
            threading.Event().wait()


def preload_views() -> None:
    """Import all views, and keep the garbage collector from going through their libraries during a request."""
    for module in (settings.ROOT_URLCONF, "scipy.sparse", "scipy.special"):  # SciPy would wait until it is first used
        import_module(module)
    gc.freeze()


def application() -> Any:
    """The WSGI application, with all views imported."""
    warnings.filterwarnings("ignore", "No directory at", UserWarning)
    handler = WSGIHandler()
    preload_views()
    return handler


def create_waitress_server(listener: socket.socket) -> Any:
    """A waitress server for the socket, ready to `run()`."""
    tempfile.tempdir = str(settings.FILE_UPLOAD_TEMP_DIR)  # waitress spools uploads there, and /tmp is often small
    server: Any = create_server(
        application(),
        sockets=[listener],
        threads=THREADS,
        connection_limit=500,  # a browser keeps six open
        max_request_body_size=settings.MAX_SLIDE_BYTES,
        clear_untrusted_proxy_headers=not settings.BEHIND_TLS,
        ident="Coverslip",
    )
    server.channel_class = _NonSpinningChannel
    return server
