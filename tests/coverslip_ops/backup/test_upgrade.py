"""The copy of the database that an upgrade keeps."""

import errno
import os
import re
import shutil
import tarfile

import pytest
from django.db import connection

from coverslip.errors import CoverslipError
from coverslip_ops.backup import schema, table_dumps
from coverslip_ops.backup.backup import back_up
from coverslip_ops.backup.downgrade import undo_upgrade
from coverslip_ops.backup.restore import restore
from coverslip_ops.erasure.eraser import erase
from tests.coverslip_ops.backup.comparing import files_in, files_with, installation_in
from tests.coverslip_ops.backup.test_backup import table
from tests.coverslip_ops.backup.test_released import RELEASES
from tests.support.helpers import add_slide, picture, work

NAME = "Planted_Name"
LOAD_WITHOUT_MIGRATING = """
from pathlib import Path
from coverslip_ops.backup.store import open_store
from coverslip_ops.backup.table_restore import load_tables
store = open_store(Path("backup"))
load_tables(store, store.manifest())
"""


@pytest.fixture
def upgrade(monkeypatch):
    """Upgrades with the given function for a migration."""

    def run(migration=lambda: None):
        with monkeypatch.context() as patch:
            patch.setattr(schema, "is_behind", lambda: True)
            patch.setattr(schema, "apply_migrations", migration)
            schema.migrate()

    return run


def as_text(row):
    """SQLite's own clock writes three decimals of a second, and Django six."""
    return re.sub(r"(:\d\d\.\d{3})000'", r"\1'", str(sorted(row._mapping.items())))


def all_rows(site):
    if site.environment["DATABASE_URL"]:
        tables = site.rows("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    else:
        tables = site.rows("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
    rows = {name: site.rows(f'SELECT * FROM "{name}"') for (name,) in tables}
    rows["django_migrations"] = site.rows("SELECT app, name FROM django_migrations")
    return {name: sorted(map(as_text, found)) for name, found in rows.items()}


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
def test_the_last_release_is_upgraded_and_put_back(tmp_path, engine, request):
    with tarfile.open(RELEASES[-1] / "installation.tar.xz") as archive:
        archive.extractall(tmp_path, filter="tar")
    site = installation_in(tmp_path)
    if engine == "postgresql":
        site.environment["DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
        assert site.call("shell", "-c", LOAD_WITHOUT_MIGRATING).returncode == 0
        (site.home / "in-use").touch()
    rows = all_rows(site)
    files = files_in(site.home)
    site.run("create-project", "After the upgrade", "--template", "focal-stack")
    next(site.home.glob("models/*/*/card.json")).write_text("In a new format")
    assert all_rows(site)["django_migrations"] != rows["django_migrations"]
    site.run("undo-upgrade", "--yes")
    assert all_rows(site) == rows
    assert files_in(site.home) == files
    assert not (site.home / "before-upgrade").exists()


def test_an_upgrade_that_broke_off_keeps_the_copy_from_before_it(project, home, upgrade):
    def break_off():
        type(project).objects.update(name="Half migrated")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        upgrade(break_off)
    upgrade()
    assert table(home / "before-upgrade", "projects_project")[0]["name"] == "Nails"
    upgrade()
    assert table(home / "before-upgrade", "projects_project")[0]["name"] == "Half migrated"


def test_nothing_is_migrated_without_the_copy(project, upgrade, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(table_dumps, "dump_table", full)
    with pytest.raises(CoverslipError, match=r"Nothing was upgraded.*No space left on device"):
        upgrade(lambda: pytest.fail("It has migrated."))


def test_going_back_says_what_is_lost_and_reopens_no_access(project, cast, slide, upgrade, signed_in, monkeypatch):
    monkeypatch.setattr(schema, "rebuild", lambda *_: project._meta.apps)
    upgrade()
    signed_in(cast.admin).delete(f"/api/members/{cast.annotator.memberships.get().pk}/")
    assert "(1 event in the audit trail)" in undo_upgrade(confirmed=False)["summary"]
    assert not cast.annotator.memberships.exists()
    assert "all accounts are deactivated" in undo_upgrade(confirmed=True)["notes"][0]
    cast.annotator.refresh_from_db()
    assert not cast.annotator.is_active


def test_going_back_is_refused_once_there_are_new_slides(project, upgrade):
    upgrade()
    add_slide(project, "new", picture(64, 48))
    with pytest.raises(CoverslipError, match="no longer fits the files"):
        undo_upgrade(confirmed=True)


def test_an_erasure_reaches_every_copy_in_the_home_folder(project, home, target, upgrade, monkeypatch):
    hers = add_slide(project, NAME, picture(64, 48))
    back_up(target)
    later = add_slide(project, "later", picture(64, 40))
    monkeypatch.setattr("coverslip_ops.backup.restore.require_empty_database", lambda: None)
    monkeypatch.setattr(schema, "rebuild", lambda *_: project._meta.apps)
    assert restore(target, in_place=True)["ledger_complete"]
    upgrade()
    assert files_with(home / "before-upgrade", NAME)
    if connection.vendor == "sqlite":  # as a killed backup leaves it
        shutil.copy(connection.settings_dict["NAME"], home / ".snapshot.sqlite3")
    erase(subject=hers.case, by=None)
    work()
    assert files_with(home, NAME) == []
    assert files_with(home / "before-restore", later.name)
    with pytest.raises(CoverslipError, match="an erasure deletes it"):
        undo_upgrade(confirmed=True)
