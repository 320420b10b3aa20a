import pytest
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from coverslip.errors import CoverslipError
from coverslip_ops.backup.schema import migrate


def test_an_empty_database_is_refused_beside_the_slides_of_another(home):
    migrate()
    (home / "slides" / "1" / "abc").mkdir(parents=True)
    with pytest.raises(CoverslipError, match="holds slides, but the database is empty"):
        migrate()


def test_a_machine_without_the_shared_folder_is_refused(project, settings, tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "vendor", "postgresql")
    settings.HOME = tmp_path
    with pytest.raises(CoverslipError, match="is not its home folder"):
        migrate()


def test_an_older_version_leaves_a_newer_database_alone(home):
    recorder = MigrationRecorder(connection)
    recorder.record_applied("jobs", "9999_to_come")
    try:
        with pytest.raises(CoverslipError, match="A newer Coverslip"):
            migrate()
    finally:
        recorder.record_unapplied("jobs", "9999_to_come")
