"""Faults of the installation, which say nothing about the request or the file at hand."""

import errno
import os

from django.db import InterfaceError, OperationalError

DATABASE_FAULTS = (OperationalError, InterfaceError)
DISK_IS_FULL = "The server's disk is full. When there is room again, try once more."
DATABASE_IS_AWAY = "The server cannot reach its database just now. Try again in a moment."
_FULL = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT), "database or disk is full")


def is_full_disk(error: BaseException | None) -> bool:
    """By its words, which are all that libvips, safetensors and the two databases have in common."""
    while error:
        if any(words in str(error) for words in _FULL):
            return True
        error = error.__cause__
    return False
