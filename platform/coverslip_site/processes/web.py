"""The web server's socket, the gunicorn that serves it, and the assistant beside that."""

import ipaddress
import socket
import threading

from django.conf import settings
from django.db import connection

from coverslip.errors import CoverslipError
from coverslip_site.processes.supervisor import ChildProcess, supervise
from training.assist.service import LOOPBACK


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
    connection.close()
    with socket.create_server((LOOPBACK, 0)) as assistant_listener, supervise(_children(listener, assistant_listener)):
        threading.Event().wait()


def _children(listener: socket.socket, assistant_listener: socket.socket) -> list[ChildProcess]:
    if not settings.LIVE_HELP:
        return [_child_on("gunicorn", listener)]
    _, port = assistant_listener.getsockname()
    return [
        _child_on("gunicorn", listener, COVERSLIP_ASSISTANT_PORT=str(port)),
        # With an arena for each thread, glibc would keep a network's working memory once for each user.
        _child_on("assistant", assistant_listener, MALLOC_ARENA_MAX="1"),
    ]


def _child_on(module: str, listener: socket.socket, **variables: str) -> ChildProcess:
    descriptor = listener.fileno()
    return ChildProcess(module, (str(descriptor),), descriptors=(descriptor,), variables=tuple(variables.items()))
