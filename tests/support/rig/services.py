"""PostgreSQL and Redis on free ports, which can be killed and started again."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from pathlib import Path
from typing import Protocol, Self, TypeVar

import psutil
import psycopg2

Result = TypeVar("Result")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(check: Callable[[], Result], seconds: float = 30) -> Result:
    """Call `check` until its result is true, and return that result."""
    started = time.monotonic()
    while True:
        result = check()
        if result:
            return result
        waited = time.monotonic() - started
        assert waited < seconds, f"not within {seconds} s"
        time.sleep(min(0.5, 0.1 + waited / 10))  # asking takes the processor from what is waited for


def has_ended(process: psutil.Process) -> bool:
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def kill_tree(pid: int) -> None:
    """SIGKILL for a process and all that it started, as when its machine fails."""
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        root.suspend()  # or it could start another child meanwhile
        family = [root, *root.children(recursive=True)]
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        eventually(lambda: all(map(has_ended, family)))


def postgres_program(name: str) -> str | None:
    """Debian keeps the server's programs off the PATH."""
    installed = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    fallback = str(installed[-1]) if installed else None
    return shutil.which(name) or fallback


class Machine(Protocol):
    """Where a service runs, if not on loopback: a `network.Host`."""

    @property
    def address(self) -> str: ...

    def entered(self) -> AbstractContextManager[None]: ...


class Service:
    """Runs from entering its block to leaving it, with its data in a temporary folder."""

    def __init__(self, *, port: int = 0, under: Path | None = None, host: Machine | None = None) -> None:
        self.host = host
        self.address = host.address if host else "127.0.0.1"
        self.port = port or free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="coverslip-service-", dir=under))
        self.user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        if self.user:
            shutil.chown(self.folder, self.user)

    def command(self) -> Sequence[str]:
        raise NotImplementedError

    def answers(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((self.address, self.port)) == 0

    def start(self) -> None:
        with (self.folder / "log").open("a") as log, self.host.entered() if self.host else nullcontext():
            self.process = subprocess.Popen(self.command(), stdout=log, stderr=log, cwd=self.folder, user=self.user)
        eventually(lambda: self.process.poll() is not None or self.answers(), 120)
        assert self.process.poll() is None, (self.folder / "log").read_text()

    def kill(self) -> None:
        kill_tree(self.process.pid)
        self.process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.kill()
        shutil.rmtree(self.folder)


class Postgres(Service):
    """With PostgreSQL's own defaults, but for `settings` such as `fsync=off`."""

    def __init__(self, *settings: str, under: Path | None = None, host: Machine | None = None) -> None:
        super().__init__(under=under, host=host)
        self.settings = [
            f"port={self.port}",
            f"listen_addresses={self.address}",
            "unix_socket_directories=",
            "timezone=UTC",
            *settings,
        ]
        self.settings += ["dynamic_shared_memory_type=mmap"]  # in its folder, so that killing it leaves nothing behind
        options = ["-D", "data", "-U", "coverslip", "-A", "trust", "-E", "UTF8", "--locale", "C.UTF-8", "--no-sync"]
        command = [str(postgres_program("initdb")), *options]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL)
        (self.folder / "data" / "pg_hba.conf").write_text("host all all samenet trust\n")

    def command(self) -> Sequence[str]:
        options = [f"--{setting}" for setting in self.settings]
        return [str(postgres_program("postgres")), "-D", "data", *options]

    def url(self, database: str = "postgres") -> str:
        return f"postgres://coverslip@{self.address}:{self.port}/{database}"

    def answers(self) -> bool:
        try:
            psycopg2.connect(self.url()).close()
        except psycopg2.OperationalError:
            return False
        return True

    def new_database(self) -> str:
        """Create an empty database, and return its URL."""
        name = f"coverslip_{uuid.uuid4().hex}"
        with closing(psycopg2.connect(self.url())) as connection:
            connection.autocommit = True
            connection.cursor().execute(f"CREATE DATABASE {name}")
        return self.url(name)


class Redis(Service):
    def command(self) -> Sequence[str]:
        return [
            "redis-server",
            "--port",
            str(self.port),
            "--bind",
            self.address,
            "--protected-mode",
            "no",
            "--save",
            "",
        ]

    def url(self) -> str:
        return f"redis://{self.address}:{self.port}/0"
