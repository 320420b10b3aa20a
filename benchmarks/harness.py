"""Runs the product's own commands in an installation of their own, and measures them."""

import json
import os
import platform
import re
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SHARED = Path(__file__).resolve().parents[2] / "shared"
FUNGI = SHARED / "data" / "fungi-tissue"
NOMINAL_MPP = 0.2743
PROJECT = "fungi"
COVERSLIP = str(Path(sys.executable).with_name("coverslip"))
MEMORY_CAP = 2 * 10**9


@dataclass(frozen=True)
class Measured:
    result: dict[str, Any]
    seconds: float
    peak_mb: float


def environment_for(home: Path, database_url: str = "") -> dict[str, str]:
    return os.environ | {"COVERSLIP_HOME": str(home), "DATABASE_URL": database_url, "BROKER_URL": ""}


def _start(home: Path, *arguments: object, database_url: str = "") -> subprocess.Popen[str]:
    command = [COVERSLIP, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment_for(home, database_url))


@contextmanager
def demo(home: Path) -> Iterator[Measured]:
    """Serve the demo on a free port. The result has its `url` and `password`."""
    started = time.perf_counter()
    with _start(home, "demo", "--port", 0) as process:
        assert process.stdout
        try:
            output = "".join(process.stdout.readline() for _ in range(4))
            ready = re.search(r"ready at (?P<url>\S+)/.*Password: +(?P<password>\S+)", output, re.DOTALL)
            assert ready, output
            yield Measured(ready.groupdict(), round(time.perf_counter() - started, 1), 0)
        finally:
            process.send_signal(signal.SIGINT)


def coverslip(home: Path, *arguments: object, database_url: str = "") -> Measured:
    """With no worker alive, the command does all the work in its own process, so its peak memory is the whole."""
    started = time.perf_counter()
    with _start(home, *arguments, "--json", database_url=database_url) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: coverslip {arguments[0]}")
    result = json.loads(output)
    seconds = time.perf_counter() - started
    return Measured(result, round(seconds, 1), peak_mb=round(usage.ru_maxrss / 1024))


def coverslip_with_capped_memory(home: Path, *arguments: object) -> subprocess.CompletedProcess[str]:
    """Run a command that is expected to refuse its input, with no more memory than `MEMORY_CAP`."""

    def cap_memory() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))

    command = [COVERSLIP, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=environment_for(home), preexec_fn=cap_memory)


def processor_seconds() -> float:
    """The processor time of all commands so far. It hardly depends on what else the machine is doing."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def report(**figures: object) -> None:
    print(json.dumps({"cores": os.cpu_count(), "machine": platform.machine(), **figures}, indent=2))
