"""Recognises faults of the installation, such as a full disk, which are not the fault of a request or a file."""

import errno
import os
from collections.abc import Iterator

from django.db import DatabaseError, InterfaceError, OperationalError

from coverslip.devices import device_in_use
from coverslip.errors import CoverslipError, InstallationFault

DATABASE_FAULTS = (OperationalError, InterfaceError)
DISK_IS_FULL = "The server's disk is full. When there is room again, try once more."
DATABASE_UNREACHABLE = "The server cannot reach its database just now. Try again in a moment."
CUT_OFF = "The request was cut off. Send it again."
OUT_OF_MEMORY = "The machine ran out of memory. Close other programs, then try again."
TOO_MANY_OPEN_FILES = "The machine allows no more open files. Raise its limit (ulimit -n), then try again."
CARD_OUT_OF_MEMORY = (
    "The graphics card{} ran out of memory. Close other programs that use it and try again, or restart Coverslip with "
    "COVERSLIP_DEVICE=cpu."
)
CARD_FAILED = "The graphics card{} failed ({}). Restart Coverslip. If it fails again, set COVERSLIP_DEVICE=cpu."

# Libraries share no class for these faults, and this process may not import them, so their words have to do.
_DISK_FULL_PHRASES = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT), "database or disk is full")
_NO_MEMORY_PHRASES = (
    os.strerror(errno.ENOMEM),
    "can't allocate memory",  # torch
    "Insufficient memory",  # OpenCV, libjpeg
    "out of memory",  # libvips, libtiff
    "Out of memory",  # libtiff
    "std::bad_alloc",  # GEOS and other C++
    "failed to map segment from shared object",  # while a library is imported
    "can't start new thread",
)
_NO_CARD_MEMORY_PHRASES = (
    "CUDA out of memory",
    "CUDA error: out of memory",
    "_STATUS_ALLOC_FAILED",
    "ALLOCATION_FAILED",
)
_CARD_FAULT_PHRASES = ("CUDA error", "cuDNN error")
_MESSAGES_BY_ERRNO = {errno.ENOMEM: OUT_OF_MEMORY, errno.EMFILE: TOO_MANY_OPEN_FILES, errno.ENFILE: TOO_MANY_OPEN_FILES}


def is_full_disk(error: BaseException | None) -> bool:
    return any(_mentions(cause, _DISK_FULL_PHRASES) for cause in _causes(error))


def installation_fault(error: BaseException) -> str | None:
    """A message for the user, if the machine or a model is behind this error, however it has been wrapped."""
    if is_full_disk(error):
        return DISK_IS_FULL
    for cause in _causes(error):
        message = _machine_fault(cause)
        if message:
            return message
    for cause in _causes(error):
        if isinstance(cause, InstallationFault):
            return str(cause)
    return None


def _machine_fault(error: BaseException) -> str | None:
    if isinstance(error, CoverslipError | DatabaseError):  # their words may be a user's, or about another machine
        return None
    if isinstance(error, OSError) and error.errno:
        return _MESSAGES_BY_ERRNO.get(error.errno)
    if _mentions(error, _NO_CARD_MEMORY_PHRASES):
        return CARD_OUT_OF_MEMORY.format(_card_name())
    if _mentions(error, _CARD_FAULT_PHRASES):
        first_line, _, _ = str(error).partition("\n")
        return CARD_FAILED.format(_card_name(), first_line[:200])
    if isinstance(error, MemoryError) or _mentions(error, _NO_MEMORY_PHRASES):
        return OUT_OF_MEMORY
    return None


def _card_name() -> str:
    device = device_in_use()
    return f" {device.card}" if device and device.card else ""


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _mentions(error: BaseException, phrases: tuple[str, ...]) -> bool:
    return any(phrase in str(error) for phrase in phrases)
