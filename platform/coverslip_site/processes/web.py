"""The web server's socket, and the gunicorn that serves it."""

import ipaddress
import socket
import threading

from django.conf import settings
from django.db import connection

from coverslip.errors import CoverslipError
from coverslip_site.processes.supervisor import ChildProcess, supervise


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
    descriptor = listener.fileno()
    gunicorn = ChildProcess("gunicorn", arguments=(str(descriptor),), descriptors=(descriptor,))
    with supervise([gunicorn]):
        threading.Event().wait()
