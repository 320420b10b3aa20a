"""Runs inside a worker, and reports which attempt at which job makes each write. It changes no behaviour.

It knows nothing of how the product fences its writes: it sees every SQL statement, and Python's own audit events for
files. `witness.py` reads its reports.
"""

import json
import os
import socket
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from django.apps import AppConfig
from django.conf import settings
from django.db.backends.signals import connection_created

# The audit events that change a file, each with the position of the file's path among its arguments.
FILE_EVENTS = {"open": 0, "os.remove": 0, "os.rename": 1, "os.truncate": 0, "os.utime": 0, "shutil.rmtree": 0}


class Probe:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._home = str(settings.HOME)
        self._log = os.open(folder / "files.jsonl", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self._attempts: list[tuple[int, int]] = []  # several while a job has paused for more urgent ones

    def watching(self, execute: Callable[[Any], None]) -> Callable[[Any], None]:
        """Wraps `Run.execute`."""

        def watched(run: Any) -> None:
            job = run.job
            marker = self._folder / "running" / f"{socket.gethostname()} {os.getpid()} {job.kind} {job.pk}"
            self._attempts.append((job.pk, job.attempt))
            marker.touch()
            try:
                execute(run)
            finally:
                self._report("left")
                marker.unlink()
                self._attempts.pop()

        return watched

    def on_connection(self, connection: Any, **_: Any) -> None:
        if self._tag_statement not in connection.execute_wrappers:
            connection.execute_wrappers.insert(0, self._tag_statement)

    def on_audit_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in FILE_EVENTS or not self._is_in_job():
            return
        if event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
            return
        path = str(arguments[FILE_EVENTS[event]])
        if path.startswith(self._home):
            self._report(event, path)

    def _is_in_job(self) -> bool:
        """A worker's heartbeats and recurring tasks are on daemon threads, and a job's own threads are not."""
        return bool(self._attempts) and not threading.current_thread().daemon

    def _tag_statement(self, execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
        if self._is_in_job():
            job, attempt = self._attempts[-1]
            sql = f"/* {job} {attempt} */ {sql}"
        return execute(sql, *rest)

    def _report(self, event: str, path: str = "") -> None:
        line = json.dumps([*self._attempts[-1], time.time(), event, path])
        os.write(self._log, f"{line}\n".encode())


class ProbeConfig(AppConfig):
    name = "tests.support.rig"

    def ready(self) -> None:
        from coverslip.jobs.runner import Run

        probe = Probe(Path(os.environ["PROBE_FOLDER"]))
        Run.execute = probe.watching(Run.execute)  # type: ignore[method-assign, assignment]
        connection_created.connect(probe.on_connection, weak=False)
        sys.addaudithook(probe.on_audit_event)
