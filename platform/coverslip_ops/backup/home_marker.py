"""Checking that the database and the home folder belong together.

Folders are named by ids, so a database beside the wrong home folder would take another's files for its own.
"""

from django.conf import settings
from django.db import connection

from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.projects.models import Project

IN_USE_FILE = "in-use"


def database_has_data() -> bool:
    tables = connection.introspection.table_names()
    return any(model._meta.db_table in tables and model._base_manager.exists() for model in (User, Project))


def require_matching_home() -> None:
    home = settings.HOME
    if not database_has_data():
        if any(home.glob("slides/*/*")):
            raise CoverslipError(
                f"{home} holds slides, but the database is empty. Set DATABASE_URL as it was, or COVERSLIP_HOME to a "
                "new folder. To change databases, use `coverslip backup` and `coverslip restore`."
            )
    elif connection.vendor != "sqlite" and not (home / IN_USE_FILE).exists():
        raise CoverslipError(
            f"The database is in use, but {home} is not its home folder. Mount the shared folder, and set "
            "COVERSLIP_HOME to it."
        )


def mark_in_use() -> None:
    marker = settings.HOME / IN_USE_FILE
    if not marker.exists():
        marker.touch()
