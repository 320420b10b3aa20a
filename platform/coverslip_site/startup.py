"""What every process does first."""

import logging
import os

import django


def set_up_django() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "coverslip_site.settings")
    # Threads that spin while they wait make training twenty times slower as soon as anything else wants a core.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    django.setup()
    logging.captureWarnings(True)


def migrate() -> None:
    """Bring the database up to date, one process at a time."""
    import filelock
    from django.conf import settings
    from django.core.management import call_command
    from django.db import connection
    from django.db.migrations.executor import MigrationExecutor

    with filelock.FileLock(settings.HOME / "migrate.lock"):
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0, interactive=False)
