"""One JSON document for each line of the log.

File names, search terms and the texts of exceptions may name a patient, so a line holds no text that was put together
at run time: only messages as they stand in the source, numbers, and the places in the code that an exception passed.
"""

import json
import logging
import os
import traceback
from datetime import UTC, datetime
from typing import Any

EXTRA_FIELDS = ("route", "method", "status", "seconds", "user", "job", "kind", "attempt", "outcome", "child")
# Other libraries write their values, and so perhaps a file's name, into the message itself.
TRUSTED_LOGGERS = ("coverslip", "annotations", "training", "studies", "gunicorn", "celery.worker")


class JsonLogFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "process": record.process,
            "message": _safe_message(record),
        }
        for name in EXTRA_FIELDS:
            if hasattr(record, name):
                line[name] = getattr(record, name)
        if record.exc_info and record.exc_info[1]:
            line["errors"] = _describe_with_causes(record.exc_info[1])
        return json.dumps(line, default=lambda value: "…", ensure_ascii=False)


def _safe_message(record: logging.LogRecord) -> str:
    """The record's message without any text that was put into it at run time."""
    if record.name == "django.request":
        return "A request failed"
    if record.name == "py.warnings":
        place_and_category = record.getMessage().split(": ")[:2]
        return ": ".join(place_and_category)
    if not record.name.startswith(TRUSTED_LOGGERS) or not isinstance(record.msg, str):
        return f"See {record.pathname}:{record.lineno}"
    message = record.msg.strip()
    if record.args and isinstance(record.args, tuple):
        return message % tuple(_safe_argument(argument) for argument in record.args)
    if record.name.startswith("gunicorn"):
        # gunicorn puts what it could not parse of a request, address and all, after a colon.
        return message.partition(": ")[0]
    return message


def _safe_argument(argument: object) -> object:
    return argument if isinstance(argument, int | float) else "…"


def _describe_with_causes(error: BaseException | None) -> list[dict[str, Any]]:
    descriptions = []
    while error:
        descriptions.append(_describe_error(error))
        error = error.__cause__
    return descriptions


def _describe_error(error: BaseException) -> dict[str, Any]:
    """The exception's type, traceback and error code, but not its text."""
    frames = traceback.walk_tb(error.__traceback__)
    description: dict[str, Any] = {
        "type": f"{type(error).__module__}.{type(error).__qualname__}",
        "at": [f"{frame.f_code.co_filename}:{line} {frame.f_code.co_name}" for frame, line in frames],
    }
    database_code = getattr(error, "sqlite_errorname", None) or getattr(error, "pgcode", None)
    if isinstance(error, OSError) and isinstance(error.errno, int):
        description["code"] = os.strerror(error.errno)
    elif database_code:
        description["code"] = database_code
    return description
