"""Set-up that the supervisor's child processes share."""

import os
import sys
import threading
from collections.abc import Callable
from typing import Any

IDLE_TRANSACTION_LIMIT = 4  # times as long as a job may go without a heartbeat


def on_stdin_closed(action: Callable[[], object]) -> None:
    """Run `action` when standard input closes, which means that the parent asks us to stop or has been killed."""

    def watch() -> None:
        while os.read(sys.stdin.fileno(), 1):
            pass
        action()

    threading.Thread(target=watch, daemon=True).start()


def limit_idle_transactions() -> None:
    """Have PostgreSQL end this process's idle transactions, so that its locks are released if it stalls."""
    from django.conf import settings
    from django.db.backends.signals import connection_created

    def limit(connection: Any, **_: Any) -> None:
        if connection.vendor == "postgresql":
            milliseconds = 1000 * IDLE_TRANSACTION_LIMIT * settings.JOB_STALE_SECONDS
            connection.cursor().execute("SET idle_in_transaction_session_timeout = %s", [milliseconds])

    connection_created.connect(limit, weak=False)
