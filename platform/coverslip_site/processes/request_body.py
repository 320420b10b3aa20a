"""Hands a request's body from gunicorn to Django as it arrives. Nothing is stored before a view asks for it."""

import io
from typing import Any, BinaryIO

from django.conf import settings

from coverslip.slides.upload_api import PIECE_CONTENT_TYPE

SILENCE_SECONDS = 60
STREAMED_TYPES = ("multipart/form-data", PIECE_CONTENT_TYPE)


class _WholeBody:
    """Raises where a body ends before its stated length. gunicorn would pass the part on as if it were all."""

    def __init__(self, stream: BinaryIO, length: int) -> None:
        self._stream = stream
        self._remaining = length

    def read(self, size: int) -> bytes:
        expected = min(size, self._remaining)
        data = self._stream.read(expected)
        self._remaining -= len(data)
        if len(data) < expected:
            raise ConnectionAbortedError("The request was cut off.")
        return data

    def readline(self, size: int) -> bytes:
        line = self._stream.readline(size)
        self._remaining -= len(line)
        return line


def prepare_body(environ: dict[str, Any]) -> None:
    environ["gunicorn.socket"].settimeout(SILENCE_SECONDS)  # or a client that has vanished keeps its thread for good
    if environ.get("CONTENT_LENGTH"):
        environ["wsgi.input"] = _WholeBody(environ["wsgi.input"], int(environ["CONTENT_LENGTH"]))
    elif "HTTP_TRANSFER_ENCODING" in environ:
        _state_length(environ)


def _state_length(environ: dict[str, Any]) -> None:
    """Django takes a body that comes in chunks for empty. Files may have any length up to the limit."""
    if environ.get("CONTENT_TYPE", "").startswith(STREAMED_TYPES):
        environ["CONTENT_LENGTH"] = str(settings.MAX_SLIDE_BYTES)
        return
    body = environ["wsgi.input"].read(settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1)  # one more, which Django refuses
    environ["wsgi.input"] = io.BytesIO(body)
    environ["CONTENT_LENGTH"] = str(len(body))
