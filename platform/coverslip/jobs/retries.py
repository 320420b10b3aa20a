"""Retrying and repeating actions, so that a worker outlasts an outage of the database."""

import itertools
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.db import connection

from coverslip.outages import DATABASE_FAULTS

logger = logging.getLogger(__name__)


def retry_during_outage(action: Callable[[], object], seconds: float) -> None:
    """Call `action` until it meets no database fault. After `seconds`, the fault is raised."""
    deadline = time.monotonic() + seconds
    for attempt in itertools.count():
        try:
            action()
            return
        except DATABASE_FAULTS:
            if time.monotonic() > deadline:
                raise
            if attempt == 0:
                logger.warning("Waiting for the database", exc_info=True)
            connection.close()
            time.sleep(min(attempt, 2))


def repeat(action: Callable[[], object], until: Callable[[], bool]) -> None:
    """Call `action` again and again, even after it has failed. `until` is asked before each call, and may wait."""
    failing = False
    while not until():
        try:
            action()
            failing = False
        except Exception:
            if not failing:
                logger.warning("A recurring task failed, and will be repeated", exc_info=True)
            failing = True
            connection.close()
    connection.close()


@contextmanager
def repeating(action: Callable[[], object], seconds: float) -> Iterator[None]:
    """Call `action` at this interval on another thread while the block runs, even after it has failed."""
    done = threading.Event()
    thread = threading.Thread(target=repeat, args=(action, lambda: done.wait(seconds)), daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
