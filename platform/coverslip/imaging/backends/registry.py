"""Chooses the backend for a slide file. A new backend is added here."""

from pathlib import Path

from coverslip.imaging.backends.channel_backend import ChannelBackend, StoredImage, has_channels
from coverslip.imaging.backends.openslide_backend import OpenSlideBackend
from coverslip.imaging.backends.protocol import SlideBackend
from coverslip.imaging.backends.stack_backend import StackBackend, is_stack


def open_backend(path: Path) -> SlideBackend:
    if has_channels(path):
        return ChannelBackend(StoredImage(path))
    if is_stack(path):
        return StackBackend(path)
    return OpenSlideBackend(path)
