"""Keeps uploads and imports from filling the disk, which the database shares."""

import shutil

from django.conf import settings

from coverslip.errors import CoverslipError


def require_disk_space(size: int = 0) -> None:
    """Refuse if writing `size` bytes would leave less than `MIN_FREE_BYTES` free."""
    usable = shutil.disk_usage(settings.HOME).free - settings.MIN_FREE_BYTES
    if size > usable:
        needed = f"{size / 1e9:,.2f} GB are needed, and " if size else ""
        raise CoverslipError(f"the server's disk is too full: {needed}{max(0, usable) / 1e9:,.2f} GB can be used")
