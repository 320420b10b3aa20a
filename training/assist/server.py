"""The assistant's end of the services. It loads a tool, and torch with it, only when somebody uses that tool."""

import logging
import socket
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from django.db import connection
from django.utils.crypto import constant_time_compare

from coverslip.errors import CoverslipError, InstallationFault
from training.assist.outline import services as outline_services
from training.assist.preview import services as preview_services
from training.assist.service import TIMEOUT_SECONDS, Service, assistant_key
from training.assist.similar import services as similar_services

logger = logging.getLogger(__name__)
SERVICES: dict[str, Service[Any, Any]] = {
    service.name: service
    for service in (*outline_services.SERVICES, *preview_services.SERVICES, *similar_services.SERVICES)
}
FAILED = "Live help has failed. The server's log has the cause."


class AssistantServer(ThreadingHTTPServer):
    """Serves on a socket that is already open, so that questions wait there while the process restarts."""

    def __init__(self, listener: socket.socket) -> None:
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    timeout = TIMEOUT_SECONDS
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        if not constant_time_compare(self.headers.get("Authorization", ""), assistant_key()):
            self.send_error(HTTPStatus.FORBIDDEN)
            return
        question = self.rfile.read(int(self.headers["Content-Length"]))
        status, body = _answer(SERVICES[self.path.removeprefix("/")], question)
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments: Any) -> None:
        """The web process logs the request."""


def _answer(service: Service[Any, Any], question: bytes) -> tuple[HTTPStatus, bytes]:
    try:
        return HTTPStatus.OK, service.answer(question)
    except InstallationFault as fault:
        return HTTPStatus.SERVICE_UNAVAILABLE, str(fault).encode()
    except CoverslipError as error:
        return HTTPStatus.BAD_REQUEST, str(error).encode()
    except Exception:
        logger.exception("Live help has failed", extra={"service": service.name})
        return HTTPStatus.INTERNAL_SERVER_ERROR, FAILED.encode()
    finally:
        connection.close()  # each question has a thread, and so a connection, of its own
