"""Where networks run, and at what precision. Imports torch."""

import ctypes
import platform
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache

import torch

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype

    def autocast(self) -> AbstractContextManager[object]:
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32)

    def scaler(self) -> torch.amp.GradScaler:
        return torch.amp.GradScaler(self.device.type, enabled=self.dtype == torch.float16)


@cache
def best_hardware() -> Hardware:
    if torch.cuda.is_available():
        native_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return Hardware(torch.device("cuda"), torch.bfloat16 if native_bf16 else torch.float16)
    _keep_freed_memory()
    # Emulated bf16 is far slower than fp32, so only the instruction itself counts.
    return Hardware(torch.device("cpu"), torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32)


def _keep_freed_memory() -> None:
    """glibc hands each large activation back to the kernel, and faulting it in again costs as much as computing it."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 2**28)
        libc.mallopt(M_TRIM_THRESHOLD, 2**30)
