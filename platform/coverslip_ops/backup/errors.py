"""System errors in words. A description is part of a sentence, without a full stop."""

from collections.abc import Iterator
from contextlib import contextmanager

from coverslip.errors import CoverslipError


@contextmanager
def explain_os_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CoverslipError(f"{describe_os_error(error)}. Put that right and run the command again.") from error


def describe_os_error(error: OSError) -> str:
    cause = error.strerror or str(error)
    return f"{cause} ({error.filename})" if error.filename else cause


def describe_database_error(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return first_line.rstrip(".")
