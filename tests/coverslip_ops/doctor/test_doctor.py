import json
import os
import shutil
from datetime import timedelta

import pytest
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from coverslip.imaging.sources import Source
from coverslip.jobs.models import Job, Worker
from coverslip.slides.importer import import_slide
from coverslip.slides.manifest import ManifestRow
from coverslip_ops.backup import database_snapshot
from coverslip_ops.backup.backup import back_up
from coverslip_ops.doctor.diagnosis import examine
from tests.coverslip_ops.backup.comparing import damage, files_in, installation_in
from tests.support.archives import (
    archive_of,
    import_archive,
    no_trial,  # noqa: F401
)
from tests.support.helpers import picture, save_png, work
from tests.support.rig.services import free_port
from tests.training.import_export.test_models import exported, imported


def found(name, what="problems", **options):
    return next(check[what] for check in examine(**options)["checks"] if check["name"] == name)


@pytest.mark.long
@pytest.mark.usefixtures("no_trial")
def test_every_stored_file_has_a_hash_however_it_came(small, home, tmp_path):
    imported(small, exported(small.versions.get(), tmp_path / "model.zip"))
    import_archive(archive_of(small, tmp_path / "whole.zip"))
    import_archive(archive_of(small, tmp_path / "bare.zip", slides=False), name="Bare")
    work()
    stored = [name for name in files_in(home) if name.name != ".checksums.json"]
    assert found("Files", "summary") == f"Compared {len(stored)} files with their hashes."
    assert examine()["ok"]
    assert "without their files" in found("Files", "notes")[0]


def test_damage_is_named_and_repaired_from_the_backup(small, home, target):
    back_up(target)
    (first, second), version, before = small.slides.all(), small.versions.get(), files_in(home)
    damage(first.path)
    damage(version.folder / "card.json")
    shutil.rmtree(second.folder)
    next(first.predictions.get().folder.glob("map-0/0/*")).unlink()
    assert [problem.partition(". ")[0] for problem in found("Files")] == [
        "Slide train.png in Nails: damaged: pyramid.tif",
        "Slide validation.png in Nails: all its files are missing",
        "Version 1 of Nails: damaged: card.json",
        "The prediction of version 1 for train.png in Nails: missing: map-0/0/0_0.png",
    ]
    assert len(found("Files", quick=True)) == 2
    assert examine(repairing=True)["ok"]
    assert files_in(home) == before


def test_without_a_backup_a_prediction_is_made_again_and_a_slide_imported_again(small, tmp_path):
    slide = small.slides.first()
    damage(next(slide.predictions.get().folder.glob("regions/*")))
    damage(slide.folder / "thumbnail.jpg")
    (problem,) = found("Files", repairing=True)
    assert f"move {slide.folder} away and import" in problem
    moved = slide.folder.rename(tmp_path / "moved")
    import_slide(project=small, source=Source(moved / "original" / slide.name), row=ManifestRow(), by=None)
    work()
    assert slide.predictions.get().call
    assert examine()["ok"]


def test_a_changed_file_in_place_is_a_problem_and_old_leftovers_are_a_note(project, home, tmp_path):
    file = save_png(tmp_path / "outside.png", picture(64, 48))
    import_slide(project=project, source=Source(file), row=ManifestRow(), by=None, in_place=True)
    for name in ("slides/.crashed", "models/7/1", "models/7/2"):
        (home / name).mkdir(parents=True)
    for path in (home / "slides/.crashed", home / "models/7/1", *home.glob("slides/*/*")):
        os.utime(path, (0, 0))
    assert examine()["ok"]
    assert found("Files", "notes")[0].endswith("may be deleted: models/7/1, slides/.crashed.")
    damage(file)
    assert "was imported in place, and its file has changed" in found("Files", quick=True)[0]


def test_workers_jobs_disk_settings_and_database(project, settings):
    long_ago = timezone.now() - timedelta(hours=1)
    Job.objects.create(project=project, title="Round 1", queue="train", state="running", heartbeat_at=long_ago)
    assert examine()["ok"]
    assert found("Jobs", "notes") == ["Interrupted: 'Round 1' in Nails. Work goes on when a worker starts."]

    for queue in ("short", "train"):
        Worker.objects.create(name="here:1", queue=queue, seen_at=timezone.now())
    settings.MIN_FREE_BYTES, settings.BEHIND_TLS = 10**18, True
    problems = {check["name"]: " ".join(check["problems"]) for check in examine()["checks"]}
    assert "coverslip worker --queues predict" in problems["Workers"]
    assert "'Round 1' in Nails" in problems["Jobs"]
    assert "too full" in problems["Disk"]
    assert "SESSION_COOKIE_SECURE" in problems["Settings"]

    future = MigrationRecorder.Migration.objects.create(app="slides", name="0099_future")
    (problem,) = found("Database")
    future.delete()
    assert "A newer Coverslip" in problem


@pytest.mark.sqlite
def test_a_damaged_page_of_sqlite_is_found(project, monkeypatch):
    copy_sqlite = database_snapshot.copy_sqlite

    def copy_badly(source, target):
        copy_sqlite(source, target)
        with target.open("r+b") as file:
            file.seek(target.stat().st_size // 2)
            file.write(bytes(10 * 4096))

    monkeypatch.setattr(database_snapshot, "copy_sqlite", copy_badly)
    assert found("Database")[0].startswith("It is damaged")


def test_the_command_names_all_that_is_down_and_no_password(tmp_path):
    address = f"me:hunter2@127.0.0.1:{free_port()}"
    broken = installation_in(tmp_path, DATABASE_URL=f"postgres://{address}/db", BROKER_URL=f"redis://{address}/0")
    done = broken.call("doctor", "--json")
    assert done.returncode == 1
    assert [each["file"] for each in json.loads(done.stdout)["failed"]] == ["Broker", "Database"]
    assert len(done.stderr.splitlines()) == 2
    assert "hunter2" not in done.stdout + done.stderr


def test_a_site_admin_sees_the_state_and_the_last_backup(cast, signed_in, tmp_path):
    cast.admin.is_superuser = True
    cast.admin.save()
    client = signed_in(cast.admin)
    assert client.get("/api/system/").json()["last_backup_at"] is None
    made_at = back_up(tmp_path / "<b>")["made_at"]
    state = client.get("/api/system/").json()
    assert (state["ok"], state["last_backup_at"][:26]) == (True, made_at[:26])
    assert f"ago, into {tmp_path}/&lt;b&gt;." in client.get("/system/").text
