"""Runs the product's own commands in an installation of their own, and measures them."""

import json
import os
import platform
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SHARED = Path(__file__).resolve().parents[2] / "shared"
FUNGI = SHARED / "data" / "fungi-tissue"
NOMINAL_MPP = 0.2743
PROJECT = "fungi"


@dataclass(frozen=True)
class Measured:
    result: dict[str, Any]
    seconds: float
    peak_mb: float


def coverslip(home: Path, *arguments: object) -> Measured:
    """With no worker alive, the command does all the work in its own process, so its peak memory is the whole."""
    command = [str(Path(sys.executable).with_name("coverslip")), *map(str, arguments), "--json"]
    environment = {name: value for name, value in os.environ.items() if name not in ("DATABASE_URL", "BROKER_URL")}
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment | {"COVERSLIP_HOME": str(home)}) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: {' '.join(command)}")
    return Measured(json.loads(output), round(time.perf_counter() - started, 1), round(usage.ru_maxrss / 1024))


def report(**figures: object) -> None:
    print(json.dumps({"cores": os.cpu_count(), "machine": platform.machine(), **figures}, indent=2))
