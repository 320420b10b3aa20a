"""Whether this web server can save what people send."""

import tempfile

from django.conf import settings
from django.db import DatabaseError
from django.db.models import F

from coverslip.accounts.models import RateLimitCounter
from coverslip.outages import DISK_IS_FULL, is_full_disk

PROBE_BYTES = 65536  # about what saving a shape takes, with the database's journal


def obstacle_to_saving() -> str:
    """The reason why nothing can be saved, or an empty text. It names no path, as anybody may ask."""
    try:
        with tempfile.TemporaryFile(dir=settings.HOME / "uploads") as probe:
            probe.write(bytes(PROBE_BYTES))
            probe.flush()
        RateLimitCounter.objects.filter(pk=0).update(count=F("count"))  # a write, although no row has that id
    except (OSError, DatabaseError) as error:
        if is_full_disk(error):
            return DISK_IS_FULL
        return "The home folder cannot be written." if isinstance(error, OSError) else "The database takes no changes."
    return ""
