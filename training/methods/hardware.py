"""Where networks run, and at what precision. Imports torch. Run as a program, it prints the device as JSON."""

import ctypes
import json
import logging
import platform
import sys
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cache

import torch
from torch.nn import functional

from coverslip.devices import AUTO, CPU, Device, device_setting, set_device_in_use

logger = logging.getLogger(__name__)
# Parameters of glibc's mallopt.
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3


@dataclass(frozen=True)
class Hardware:
    """`dtype` is for training. Whoever predicts with it has to compare the result with `full_precision`."""

    device: torch.device
    dtype: torch.dtype

    @property
    def full_precision(self) -> "Hardware":
        return replace(self, dtype=torch.float32)

    def autocast(self) -> AbstractContextManager[object]:
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32)

    def scaler(self) -> torch.amp.GradScaler:
        return torch.amp.GradScaler(self.device.type, enabled=self.dtype == torch.float16)


@cache
def best_hardware() -> Hardware:
    hardware, device = choose_hardware()
    set_device_in_use(device)
    if device.fallback:
        logger.warning("The graphics card cannot be used, so networks run on the processor")
    if not device.card:
        _keep_freed_memory()
    return hardware


@contextmanager
def sparing_a_core() -> Iterator[None]:
    """For small steps while people work. Threads wait for each other at every layer, so one busy core stalls all."""
    threads = torch.get_num_threads()
    torch.set_num_threads(max(1, threads - 1))
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def choose_hardware() -> tuple[Hardware, Device]:
    """The graphics card if it passes a trial, or else the processor."""
    wanted = device_setting()
    if wanted == CPU:
        return _processor(), Device()
    with warnings.catch_warnings(record=True) as complaints:  # all that torch says about a driver that is too old
        warnings.simplefilter("always")
        available = torch.cuda.is_available()
    if not available:
        if complaints:
            return _fall_back("A graphics card", str(complaints[0].message))
        if wanted == AUTO:
            return _processor(), Device()
        return _fall_back("A graphics card", "PyTorch finds none")
    device = torch.device("cuda" if wanted == AUTO else wanted)
    card = str(device)
    try:
        card = torch.cuda.get_device_name(device)
        hardware = _graphics_card(device)
        _try_out(hardware)
    except Exception as error:  # torch raises several kinds, among them AssertionError for a card that is not there
        return _fall_back(f"The graphics card {card}", str(error))
    return hardware, Device(card)


def _processor() -> Hardware:
    # Emulated bf16 is far slower than fp32, so only the instruction itself counts.
    native_bf16 = torch.cpu._is_avx512_bf16_supported()
    return Hardware(torch.device("cpu"), torch.bfloat16 if native_bf16 else torch.float32)


def _graphics_card(device: torch.device) -> Hardware:
    # Unless told otherwise, cuDNN rounds the inputs of an fp32 convolution to 10 bits.
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
    with torch.cuda.device(device):
        native_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
    return Hardware(device, torch.bfloat16 if native_bf16 else torch.float16)


def _try_out(hardware: Hardware) -> None:
    """A card that is older than this build of torch counts as available, and fails only at its first computation."""
    for precision in (hardware.full_precision, hardware):
        with torch.inference_mode(False), torch.enable_grad(), precision.autocast():
            kernel = torch.ones(8, 8, 3, 3, device=hardware.device, requires_grad=True)
            maps = functional.conv2d(torch.ones(1, 8, 10, 10, device=hardware.device), kernel)
            (gradient,) = torch.autograd.grad((maps / 72 @ maps).float().mean(), kernel)
        if not gradient.isfinite().all().item():
            raise ArithmeticError("a trial computation gave no number")


def _fall_back(card: str, message: str) -> tuple[Hardware, Device]:
    first_line = message.strip().partition("\n")[0]
    reason = first_line.partition(". ")[0].rstrip(".")[:200]
    fallback = (
        f"{card} cannot be used ({reason}), so networks run on the processor, which is slower. Install a driver and a "
        "PyTorch that support the card and restart Coverslip, or set COVERSLIP_DEVICE=cpu."
    )
    return _processor(), Device(fallback=fallback)


def _keep_freed_memory() -> None:
    """glibc hands each large activation back to the kernel, and faulting it in again costs as much as computing it."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 2**28)
        libc.mallopt(M_TRIM_THRESHOLD, 2**30)


if __name__ == "__main__":
    _, chosen_device = choose_hardware()
    json.dump(asdict(chosen_device), sys.stdout)
