import shutil
from itertools import count

import pytest
from django.apps import apps
from django.core.management import call_command
from django.db import connection

from coverslip_ops.backup import backup, schema
from coverslip_ops.backup.restore import restore
from coverslip_ops.doctor import file_checks
from tests.support.filled_projects import busy, small, telling_ids  # noqa: F401


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    for module in (backup, file_checks):
        monkeypatch.setattr(module, "SETTLING_SECONDS", 0)


@pytest.fixture
def target(tmp_path):
    return tmp_path / "backup"


@pytest.fixture
def restore_anew(home, target, settings, tmp_path, monkeypatch):
    """Restores as on a new machine: another home folder and secret key, and an empty database that counts from 1.

    The last home folder is lost, unless `old_home` is true. The tables are not made anew, which would take seconds.
    """
    monkeypatch.setattr(schema, "rebuild", lambda *_: apps)
    numbers = count(2)

    def run(folder=target, *, old_home=False, **options):
        connection.close()
        call_command("flush", interactive=False)
        if old_home:
            options["old_home"] = settings.HOME
        else:
            shutil.rmtree(settings.HOME)
        settings.HOME = tmp_path / f"home-{next(numbers)}"
        (settings.HOME / "uploads").mkdir(parents=True)
        settings.SECRET_KEY = "that of a new home folder"
        return restore(folder, **options)

    return run
