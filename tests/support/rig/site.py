"""An installation in a folder of its own, driven by commands."""

import json
import os
import subprocess
import sys
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import sqlalchemy

from benchmarks.harness import COVERSLIP, environment_for
from tests.support.rig.browser import LOOPBACK, Browser
from tests.support.rig.services import Postgres, Redis, eventually, free_port, kill_tree

ROOT = Path(__file__).parents[3]


class Process:
    def __init__(self, command: Sequence[object], environment: Mapping[str, str], log: Path) -> None:
        self.command = [str(part) for part in command]
        self.environment = environment
        self.log = log
        self.start()

    def start(self) -> None:
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, env=self.environment)

    def kill(self) -> None:
        if self.process.poll() is None:
            kill_tree(self.process.pid)
        self.process.wait()


def _json_output(process: subprocess.CompletedProcess[str]) -> Any:
    assert process.returncode == 0, process.stderr[-3000:] + process.stdout[-3000:]
    return json.loads(process.stdout)


class Site:
    executable = COVERSLIP

    def __init__(self, folder: Path, home: Path | None = None, **environment: str) -> None:
        self.folder = folder.absolute()
        self.home = (home or folder / "home").absolute()
        self.address = LOOPBACK
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = environment_for(self.home) | environment
        self.environment.pop("DJANGO_SETTINGS_MODULE", None)
        paths = [environment.get("PYTHONPATH"), str(ROOT), str(ROOT / "platform")]
        self.environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        self.services: dict[str, Postgres | Redis] = {}
        self.processes: list[Process] = []

    def call(self, *arguments: object, stdin: str = "", program: str = "") -> subprocess.CompletedProcess[str]:
        command = [program or self.executable, *map(str, arguments)]
        return subprocess.run(
            command, input=stdin, capture_output=True, text=True, env=self.environment, cwd=self.folder
        )

    def run(self, *arguments: object, stdin: str = "") -> Any:
        return _json_output(self.call(*arguments, "--json", stdin=stdin))

    def seed(self, **options: object) -> Any:
        """See `seeding.seed`."""
        process = self.call("-m", "tests.support.rig.seeding", json.dumps(options), program=sys.executable)
        return _json_output(process)

    def start(self, *arguments: object, before: Sequence[object] = (), **environment: str) -> Process:
        log = self.folder / f"{arguments[0]}-{len(self.processes)}.log"
        process = Process([*before, self.executable, *arguments], self.environment | environment, log)
        self.processes.append(process)
        return process

    def start_web(self) -> Process:
        return self.start("serve", "--no-workers", "--port", self.port)

    def kill_all(self) -> None:
        for process in self.processes:
            process.kill()

    def browser(self, session: str) -> Browser:
        return Browser(self.port, session, self.address)

    def health(self) -> dict[str, Any]:
        """Empty unless the server answers."""
        with suppress(OSError), urllib.request.urlopen(f"{self.url}/healthz", timeout=5) as answer:
            return json.load(answer)
        return {}

    def wait_until_ready(self) -> None:
        eventually(lambda: self.health().get("workers"), 120)

    def rows(self, query: str) -> list[Any]:
        """Run a query directly on the database."""
        with self._engine().connect() as connection:
            return list(connection.execute(sqlalchemy.text(query)))

    def execute(self, script: str) -> None:
        with self._engine().begin() as connection:
            connection.exec_driver_sql(script)

    def _engine(self) -> sqlalchemy.Engine:
        postgres_url = self.environment["DATABASE_URL"].replace("postgres:", "postgresql+psycopg2:")
        sqlite_url = f"sqlite:///{quote(str(self.home / 'coverslip.sqlite3'))}?timeout=60"
        return sqlalchemy.create_engine(postgres_url or sqlite_url, poolclass=sqlalchemy.NullPool)

    def wait_for_jobs(self, seconds: float) -> None:
        eventually(lambda: not self.rows("SELECT id FROM jobs_job WHERE state IN ('queued', 'running')"), seconds)

    def logs(self) -> str:
        return "".join(process.log.read_text() for process in self.processes)


@contextmanager
def site_in(folder: Path, *, cluster: bool, home: Path | None = None, **environment: str) -> Iterator[Site]:
    """On PostgreSQL and Redis of its own, or else on SQLite. Whatever it starts ends with the block."""
    folder.mkdir(parents=True, exist_ok=True)
    site = Site(folder, home, **environment)
    with ExitStack() as running:
        if cluster:
            postgres = running.enter_context(Postgres())
            redis = running.enter_context(Redis())
            site.services = {"postgres": postgres, "redis": redis}
            site.environment |= {"DATABASE_URL": postgres.url(), "BROKER_URL": redis.url()}
        running.callback(site.kill_all)
        yield site
