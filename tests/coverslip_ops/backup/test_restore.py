"""What a restore refuses, before it has changed anything."""

import dataclasses
import json
import shutil

import pytest
from django.apps import apps
from django.contrib.sessions.models import Session
from django.core.management import call_command
from django.db import connection, migrations, models
from django.db.migrations.state import ProjectState
from django.utils import timezone

from coverslip.accounts.models import Token, User
from coverslip.accounts.users import create_token
from coverslip.errors import CoverslipError
from coverslip.jobs.models import Worker
from coverslip.projects.lifecycle import create_project
from coverslip.projects.members import invite
from coverslip.projects.models import Invitation, Project
from coverslip_ops.backup import schema
from coverslip_ops.backup.backup import back_up
from coverslip_ops.backup.restore import restore
from coverslip_ops.backup.store import BackupStore
from studies.design.links import issue_link
from studies.design.models import Study, working_links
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
    (target / "backup.json").write_text(json.dumps({"format": 2, "version": "10.0"}))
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


@pytest.mark.parametrize("still_open", [True, False])
def test_a_restore_can_close_every_way_in(project, cast, signed_in, target, monkeypatch, still_open):
    signed_in(cast.annotator)
    create_token(user=cast.annotator, name="Script")
    invite(project=project, role="admin", by=None)
    reader = Study.objects.create(project=project, name="Panel", answers=[], stage="open").readers.create(name="One")
    issue_link(reader=reader, by=None)
    back_up(target)
    call_command("flush", interactive=False)
    monkeypatch.setattr(schema, "rebuild", lambda *_: apps)

    notes = " ".join(restore(target, close_access=not still_open)["notes"])
    account = User.objects.filter(username="annotator", is_active=True)
    ways_in = (account, Token.objects, Session.objects, Invitation.objects, working_links())
    assert [each.count() for each in ways_in] == [still_open] * 5
    assert ("--activate" in notes and "Panel need new links" in notes) != still_open
    assert ("--close-access" in notes) == still_open
