"""What a restore refuses, before it has changed anything."""

import dataclasses
import json
import shutil

import pytest
from django.core.management import call_command
from django.db import connection, migrations, models
from django.db.migrations.state import ProjectState
from django.utils import timezone

from coverslip.errors import CoverslipError
from coverslip.jobs.models import Worker
from coverslip.projects.lifecycle import create_project
from coverslip.projects.models import Project
from coverslip_ops.backup import schema
from coverslip_ops.backup.backup import back_up
from coverslip_ops.backup.restore import restore
from coverslip_ops.backup.store import BackupStore
from tests.coverslip_ops.backup.comparing import damage


@pytest.fixture(autouse=True)
def no_rebuilding(monkeypatch):
    monkeypatch.setattr(schema, "rebuild", lambda *_: pytest.fail("The restore has begun."))


def refused(folder, cause, **options):
    with pytest.raises(CoverslipError, match=cause):
        restore(folder, **options)


def test_an_installation_in_use_is_left_alone(slide, target, settings):
    back_up(target)
    refused(target, "has data.*Set COVERSLIP_HOME to a new folder", in_place=True)
    call_command("flush", interactive=False)
    refused(target, "holds this installation's files.*--in-place")
    settings.SECRET_KEY = "another"
    refused(target, "files of another installation", in_place=True)
    Worker.objects.create(name="here:1", queue="train", seen_at=timezone.now())
    refused(target, "is running. Stop")


def test_only_a_whole_backup_of_a_known_version_is_restored(slide, home, target):
    refused(target, "There is no backup")
    back_up(target)
    call_command("flush", interactive=False)
    shutil.rmtree(home / "slides")
    store, manifest = BackupStore(target), BackupStore(target).manifest()

    damage(store.path(manifest.tables["slides_slide"]["sha256"]))
    store.path(slide.sha256).unlink()
    refused(target, "missing or changed: the table slides_slide, slides/.*/original/first.png")
    store.complete(dataclasses.replace(manifest, folders={"slides": store.add_document({"../../link": "/"})}))
    refused(target, "outside the home folder")
    store.complete(dataclasses.replace(manifest, folders={}, version="9.0", migrations=["slides.0099_future"]))
    refused(target, r"newer Coverslip \(9.0\)")
    (target / "backup.json").write_text(json.dumps({"format": 3, "version": "10.0"}))
    refused(target, r"newer Coverslip \(10.0\)")
    (target / "backup.json").write_text("{")
    refused(target, "backup.json cannot be read")
    assert not (home / "restoring.json").exists()


def test_an_upgrade_does_not_give_out_the_id_of_a_deleted_row_again(home, monkeypatch):
    gone = create_project(name="Gone", template="focal-stack", by=None).pk
    Project.objects.filter(pk=gone).delete()

    def migrate(*_, **__):
        state = ProjectState.from_apps(Project._meta.apps)
        for operation in (
            migrations.AddField("project", "novel", models.IntegerField(default=0)),
            migrations.RemoveField("project", "novel"),
        ):
            before, state = state, state.clone()
            operation.state_forwards("projects", state)
            with connection.schema_editor() as editor:
                operation.database_forwards("projects", editor, before, state)

    monkeypatch.setattr(schema, "call_command", migrate)
    schema.apply_migrations()
    assert create_project(name="New", template="focal-stack", by=None).pk == gone + 1
