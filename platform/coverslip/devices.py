"""The device on which this process runs its networks. `training.methods.hardware` chooses it; this needs no torch."""

import os
import re
from dataclasses import dataclass

from coverslip.errors import InstallationFault

AUTO = "auto"
CPU = "cpu"
_VALID_SETTING = re.compile(r"auto|cpu|cuda(:\d{1,2})?")


@dataclass(frozen=True)
class Device:
    """`card` is a graphics card's name, and empty for the processor. `fallback` says why a card is not used."""

    card: str = ""
    fallback: str = ""

    @property
    def name(self) -> str:
        return f"the graphics card {self.card}" if self.card else "the processor"


_in_use: Device | None = None


def device_setting() -> str:
    """The value of COVERSLIP_DEVICE: auto, cpu, cuda or cuda:N."""
    setting = os.environ.get("COVERSLIP_DEVICE", "").strip().lower() or AUTO
    if not _VALID_SETTING.fullmatch(setting):
        raise InstallationFault(f"COVERSLIP_DEVICE is '{setting}'. Set it to auto, cpu, cuda, or cuda:N for card N.")
    return setting


def set_device_in_use(device: Device) -> None:
    global _in_use
    _in_use = device


def device_in_use() -> Device | None:
    """None until the first network runs in this process."""
    return _in_use
