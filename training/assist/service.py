"""How the web process asks the assistant, which is the process beside it that keeps networks loaded."""

import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from pkgutil import resolve_name
from typing import Generic, TypeVar

import msgspec
from django.conf import settings
from django.utils.crypto import salted_hmac
from rest_framework.exceptions import APIException

from coverslip.errors import CoverslipError

LOOPBACK = "127.0.0.1"
TIMEOUT_SECONDS = 60
MAX_WAITING = 10  # of a web process's 16 threads, so that there are always some left for saving and for tiles

Question = TypeVar("Question")
Answer = TypeVar("Answer")

_waiting = threading.BoundedSemaphore(MAX_WAITING)


class AssistantUnavailable(APIException):
    """Live help is switched off, or lacks something that an admin has to supply."""

    status_code = HTTPStatus.CONFLICT


class AssistantBusy(APIException):
    """The same question may well be answered a moment later."""

    status_code = HTTPStatus.TOO_MANY_REQUESTS
    default_detail = "Live help is busy. Try again in a moment."


def assistant_key() -> str:
    """Other programs on the machine can reach the assistant's port, but they cannot work out this key."""
    return salted_hmac("assistant", "key", algorithm="sha256").hexdigest()


@dataclass(frozen=True)
class Service(Generic[Question, Answer]):
    """A function that runs in the assistant. Each is declared in a tool's `services.py`, which imports no torch.

    `handler` is its path, as `module:function`. It checks no access, so the endpoint that asks has to.
    """

    name: str
    handler: str
    question_type: type[Question]
    answer_type: type[Answer]

    def ask(self, question: Question) -> Answer:
        """The handler's `CoverslipError` is raised here again, and its `InstallationFault` as unavailable."""
        if not settings.ASSISTANT_PORT:
            raise AssistantUnavailable("Live help is switched off on this server.")
        if not _waiting.acquire(blocking=False):
            raise AssistantBusy
        try:
            status, body = self._post(msgspec.json.encode(question))
        except (OSError, HTTPException) as error:
            raise AssistantBusy("Live help does not answer. Try again in a moment.") from error
        finally:
            _waiting.release()
        if status == HTTPStatus.BAD_REQUEST:
            raise CoverslipError(body.decode())
        if status != HTTPStatus.OK:
            raise AssistantUnavailable(body.decode())
        return msgspec.json.decode(body, type=self.answer_type)

    def answer(self, body: bytes) -> bytes:
        """The other end of `ask`."""
        handler: Callable[[Question], Answer] = resolve_name(self.handler)
        question = msgspec.json.decode(body, type=self.question_type)
        return msgspec.json.encode(handler(question))

    def _post(self, body: bytes) -> tuple[int, bytes]:
        with closing(HTTPConnection(LOOPBACK, settings.ASSISTANT_PORT, timeout=TIMEOUT_SECONDS)) as connection:
            connection.request("POST", f"/{self.name}", body, {"Authorization": assistant_key()})
            response = connection.getresponse()
            return response.status, response.read()
