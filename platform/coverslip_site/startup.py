"""What every process does first."""

import gc
import logging
import os

import django

from coverslip.errors import CoverslipError

MIGRATE_LOCK, RESTORING_FILE = "migrate.lock", "restoring.json"
YOUNG_OBJECTS = 50_000  # at Python's 700, libraries and long lists of rows are searched for garbage again and again


def set_up_django() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "coverslip_site.settings")
    # Threads that spin while they wait make training twenty times slower as soon as anything else wants a core.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    gc.set_threshold(YOUNG_OBJECTS)
    django.setup()
    gc.freeze()
    logging.captureWarnings(True)


def migrate() -> None:
    """Bring the database up to date, one process at a time."""
    import filelock
    from django.conf import settings

    from coverslip_site.upkeep import schema
    from coverslip_site.upkeep.pairing import require_pair

    if (settings.HOME / RESTORING_FILE).exists():
        raise CoverslipError(
            f"A restore into {settings.HOME} has not finished. Wait for it, or run `coverslip restore` again."
        )
    with filelock.FileLock(settings.HOME / MIGRATE_LOCK):
        require_pair()
        if schema.unknown_migrations():
            raise CoverslipError("A newer Coverslip has used this database. Install that version here too.")
        if schema.is_behind():
            schema.migrate_to_the_end()
