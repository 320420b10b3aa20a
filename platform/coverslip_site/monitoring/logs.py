"""One JSON document for each line of the log.

File names, search terms and the texts of exceptions may name a patient, so a line holds no text that was put together
at run time: only messages as they stand in the source, numbers, and the places in the code that an exception passed.
"""

import json
import logging
import os
import traceback
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

FIELDS = ("route", "method", "status", "seconds", "user", "job", "kind", "attempt", "outcome", "child")
# Other libraries write their values, and so perhaps a file's name, into the message itself.
KNOWN_MESSAGES = ("coverslip", "annotations", "training", "studies", "gunicorn", "celery.worker")


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "process": record.process,
            "message": _message(record),
        }
        line |= {name: getattr(record, name) for name in FIELDS if hasattr(record, name)}
        if record.exc_info and record.exc_info[1]:
            line["errors"] = list(_described(record.exc_info[1]))
        return json.dumps(line, default=lambda value: "…", ensure_ascii=False)


def _message(record: logging.LogRecord) -> str:
    if record.name == "django.request":
        return "A request failed"
    if record.name == "py.warnings":
        return ": ".join(record.getMessage().split(": ")[:2])  # its place and its category
    if not record.name.startswith(KNOWN_MESSAGES) or not isinstance(record.msg, str):
        return f"See {record.pathname}:{record.lineno}"
    if not record.args or not isinstance(record.args, tuple):
        # gunicorn puts what it could not parse of a request, address and all, after a colon.
        return record.msg.strip().partition(": ")[0] if record.name.startswith("gunicorn") else record.msg.strip()
    return record.msg.strip() % tuple(each if isinstance(each, int | float) else "…" for each in record.args)


def _described(error: BaseException | None) -> Iterator[dict[str, Any]]:
    """The exception and its causes."""
    while error:
        frames = traceback.walk_tb(error.__traceback__)
        described: dict[str, Any] = {
            "type": f"{type(error).__module__}.{type(error).__qualname__}",
            "at": [f"{frame.f_code.co_filename}:{line} {frame.f_code.co_name}" for frame, line in frames],
        }
        if isinstance(error, OSError) and isinstance(error.errno, int):
            described["code"] = os.strerror(error.errno)
        elif code := getattr(error, "sqlite_errorname", None) or getattr(error, "pgcode", None):
            described["code"] = code
        yield described
        error = error.__cause__
