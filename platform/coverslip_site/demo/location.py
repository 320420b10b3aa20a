"""Keeps the demo out of a laboratory's installation."""

import os
import sys
from typing import NoReturn

import platformdirs
from django.db import connection

from coverslip.accounts.models import User
from coverslip.accounts.users import DEMO_USERNAME
from coverslip.projects.models import Project

SETTINGS_OF_AN_INSTALLATION = ("DATABASE_URL", "BROKER_URL", "COVERSLIP_URL", "COVERSLIP_OIDC_")


def own_folder() -> str:
    return platformdirs.user_data_dir("coverslip-demo")


def may_run_here() -> bool:
    """Whether `COVERSLIP_HOME` names the demo's own folder, one that is empty, or one that the demo has begun.

    The default home folder never counts, as the laboratory's work will go there later.
    """
    home = os.environ.get("COVERSLIP_HOME")
    return bool(home) and (home == own_folder() or not _holds_other_work())


def _holds_other_work() -> bool:
    """It migrates nothing, so it reads only columns that every release has."""
    if Project._meta.db_table not in connection.introspection.table_names():
        return False
    if User.objects.filter(username=DEMO_USERNAME, is_superuser=True).exists():
        return False
    return User.objects.exclude(username=DEMO_USERNAME).exists() or Project.objects.filter(synthetic=False).exists()


def restart_in_own_folder() -> NoReturn:
    """Settings are read once, so the command starts again."""
    environment = {"COVERSLIP_HOME": own_folder()}
    for name, value in os.environ.items():
        if not name.startswith(SETTINGS_OF_AN_INSTALLATION):
            environment.setdefault(name, value)
    connection.close()
    os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)
