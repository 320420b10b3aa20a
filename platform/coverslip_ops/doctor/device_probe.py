"""Trying this machine's device in another process, so that this one stays free of torch."""

import json
import subprocess
import sys
from functools import cache

from coverslip.devices import Device, device_setting
from coverslip.errors import CoverslipError

PROBE_SECONDS = 120


@cache
def probe_device() -> Device:
    device_setting()  # a wrong setting is refused here, in its own words
    command = [sys.executable, "-P", "-m", "training.methods.hardware"]
    try:
        process = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=PROBE_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise CoverslipError("PyTorch hangs here. Check the driver, or set COVERSLIP_DEVICE=cpu.") from error
    if process.returncode:
        last_line = process.stderr.strip().rpartition("\n")[2]
        cause = last_line[:200] or f"it ended with status {process.returncode}"
        raise CoverslipError(f"PyTorch does not work here ({cause}). Install it again, or set COVERSLIP_DEVICE=cpu.")
    return Device(**json.loads(process.stdout))


def require_gpu() -> None:
    device = probe_device()
    if device.fallback:
        raise CoverslipError(f"{device.fallback} Until the card works, leave --gpu out.")
    if not device.card:
        raise CoverslipError("PyTorch uses no card here. Check the driver and COVERSLIP_DEVICE, or leave --gpu out.")
