"""What the processes that `keeping_alive` starts have in common."""

import os
import sys
import threading
from collections.abc import Callable
from typing import Any

IDLE_TRANSACTION_LIMIT = 4  # times as long as a job may go without a heartbeat


def when_parent_lets_go(action: Callable[[], object]) -> None:
    """It closes our standard input, which also happens when it is killed."""

    def watch() -> None:
        while os.read(sys.stdin.fileno(), 1):
            pass
        action()

    threading.Thread(target=watch, daemon=True).start()


def limit_idle_transactions() -> None:
    """Or a process that stalls would keep its locks, and with them everybody else, for good."""
    from django.conf import settings
    from django.db.backends.signals import connection_created

    def limit(connection: Any, **_: Any) -> None:
        if connection.vendor == "postgresql":
            milliseconds = 1000 * IDLE_TRANSACTION_LIMIT * settings.JOB_STALE_SECONDS
            connection.cursor().execute("SET idle_in_transaction_session_timeout = %s", [milliseconds])

    connection_created.connect(limit, weak=False)
