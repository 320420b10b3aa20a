"""Loading the network, and the assistant's one copy of it."""

import threading
import time

from coverslip.errors import InstallationFault
from coverslip.slides.models import Slide
from training.assist.outline.features import Picture
from training.assist.outline.sam import WEIGHTS, Sam
from training.assist.view import open_picture
from training.methods.hardware import best_hardware
from training.methods.weights import pretrained_file

RETRY_SECONDS = 300  # without a network, each attempt to fetch the weights keeps everybody waiting


def load_network() -> Sam:
    return Sam(pretrained_file(WEIGHTS), best_hardware())


class SamLoader:
    """Loads the network at its first use, and remembers for a while why it could not."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._sam: Sam | None = None
        self._fault = ""
        self._retry_at = 0.0

    def load(self) -> Sam:
        with self._lock:
            if self._sam is None and time.monotonic() >= self._retry_at:
                try:
                    self._sam = load_network()
                except InstallationFault as fault:
                    self._fault = str(fault)
                    self._retry_at = time.monotonic() + RETRY_SECONDS
            if self._sam is None:
                raise InstallationFault(self._fault)
            return self._sam


loader = SamLoader()


def slide_picture(slide: Slide, plane: int | None = None, windows: str = "") -> Picture:
    reader = open_picture(slide, plane, windows)
    return Picture(loader.load(), reader, (slide.path, plane, reader.display))
