"""Keeps uploads and imports from filling the disk, which the database shares."""

import shutil
from pathlib import Path

from django.conf import settings

from coverslip.errors import CoverslipError
from coverslip.wording import format_bytes


def require_disk_space(size: int = 0, folder: Path | None = None) -> None:
    """Refuse if writing `size` bytes would leave less than `MIN_FREE_BYTES` free, by default in the home folder."""
    free = shutil.disk_usage(folder or settings.HOME).free
    if size > free - settings.MIN_FREE_BYTES:
        shortage = f"it has {format_bytes(free)} free, and {format_bytes(settings.MIN_FREE_BYTES)} must stay free"
        if free > settings.MIN_FREE_BYTES:
            shortage = f"{format_bytes(size)} are needed, {shortage}"
        raise CoverslipError(f"the server's disk is too full: {shortage}")
