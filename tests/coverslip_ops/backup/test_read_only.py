"""A home folder that has turned read-only. The tests mount it so in a namespace of their own, as root ignores modes."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.coverslip_ops.backup.comparing import files_with, installation_in
from tests.coverslip_ops.backup.test_backup import table
from tests.support.helpers import picture, require, save_png
from tests.support.installation import Installation

pytestmark = [pytest.mark.slow, pytest.mark.sqlite]
MOUNT_AND_RUN = 'mount --bind -o ro "$COVERSLIP_HOME" "$COVERSLIP_HOME" && exec "$@"'
# The transaction outgrows the cache, so that the database's file holds a part of it when the process dies.
CRASH = """
import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
database.executescript(f'''
    PRAGMA journal_mode={sys.argv[2]}; PRAGMA cache_size=1;
    UPDATE projects_project SET question = 'saved';
    BEGIN; UPDATE projects_project SET question = 'unsaved'; CREATE TABLE filler AS SELECT zeroblob(1e6);
''')
os._exit(0)
"""


def read_only(site, *arguments):
    return site.call("--mount", "sh", "-c", MOUNT_AND_RUN, "-", site.executable, *arguments, program="unshare")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    can_mount = shutil.which("unshare") and subprocess.run(["unshare", "--mount", "true"]).returncode == 0
    require(can_mount, "a mount namespace takes root and unshare")
    site = Installation(tmp_path_factory.mktemp("original"))
    site.run("create-project", "Nails", "--template", "nail-histology")
    site.run("import-slides", "Nails", save_png(site.folder / "first.png", picture(64, 48)))
    return site


@pytest.fixture
def site(original, tmp_path):
    shutil.copytree(original.home, tmp_path / "home")
    return installation_in(tmp_path)


def crash(site, journal_mode):
    subprocess.run([sys.executable, "-c", CRASH, site.home / "coverslip.sqlite3", journal_mode], check=True)


@pytest.mark.parametrize(("journal_mode", "left_behind"), [("truncate", "-journal"), ("wal", "-wal")])
def test_it_backs_up_what_was_saved_before_a_crash(site, target, journal_mode, left_behind):
    crash(site, journal_mode)
    assert (site.home / f"coverslip.sqlite3{left_behind}").stat().st_size > 0
    process = read_only(site, "backup", target, "--json")
    assert process.returncode == 0, process.stderr
    assert "Read-only file system" in process.stderr
    assert json.loads(process.stdout)["files"] > 2
    assert [row["question"] for row in table(target, "projects_project")] == ["saved"]
    assert not list(target.rglob("new-*"))


def test_doctor_names_the_cause_and_checks_all_else(site):
    crash(site, "truncate")
    report = json.loads(read_only(site, "doctor", "--quick", "--repair", "--json").stdout)
    [problem] = report["failed"]
    assert problem["cause"].startswith(f"{site.home} cannot be written: Read-only file system. A system does that")
    assert report["checks"][-1]["summary"].startswith("Looked for 3 files")
    assert "Read-only file system. `coverslip backup` and" in read_only(site, "list-users").stderr


def test_an_encrypted_backup_of_it_is_restored_by_commands(site, target, tmp_path):
    site.add_admin()
    (tmp_path / "passphrase").write_text("forty slides in a box\r\n")
    passphrase = ("--passphrase-file", tmp_path / "passphrase")
    assert read_only(site, "backup", target, *passphrase).returncode == 0
    assert files_with(target, "Nails") == []
    restored = installation_in(tmp_path / "new")
    assert restored.run("restore", target, *passphrase)["unconfirmed"] == 1
    assert restored.run("confirm-members", "Admin")["confirmed"] == ["admin"]
    with closing(sqlite3.connect(restored.home / "coverslip.sqlite3")) as database:
        rows = database.execute("SELECT name, is_active FROM slides_slide, accounts_user").fetchall()
    assert rows == [("first.png", 1)]
