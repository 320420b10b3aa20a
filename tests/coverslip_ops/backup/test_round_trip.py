"""Backup, restore and compare, from engine to engine."""

from datetime import UTC, datetime

import pytest
from django.core.files.uploadedfile import TemporaryUploadedFile
from django.db.models import JSONField, Value
from django.utils import timezone

from coverslip.imaging.sources import Source
from coverslip.jobs.claiming import claim
from coverslip.jobs.files import saved_uploads
from coverslip.jobs.models import Job, Worker
from coverslip.projects.lifecycle import create_project
from coverslip.projects.models import Project
from coverslip.slides.importer import import_slide
from coverslip.slides.manifest import ManifestRow
from coverslip.slides.uploads import add_piece, begin_upload
from coverslip.storage.checksums import record_checksums
from coverslip_ops.backup.backup import back_up
from coverslip_ops.ingest.slide_import import start_slide_import
from tests.coverslip_ops.backup.comparing import files_in, installation_in, rows_in, rows_of, with_its_restore
from tests.support.helpers import picture, save_png
from training.predictions.models import Finding

pytestmark = pytest.mark.slow


def add_what_is_easily_lost(project, cast, folder):
    """Returns a running job whose file was uploaded, and the id of a project that is gone."""
    Finding.objects.update(score=0.1 + 0.2, sureness=5e-324)
    project.rounds.filter(number=1).update(followed_by=Value(None, JSONField()))
    project.slides.update(created_at=datetime(1999, 12, 31, 23, 59, 59, 999_999, UTC), caveat="%s 'ü' \\n\n\t🍄")
    source = Source(save_png(folder / "elsewhere" / "linked.png", picture(64, 48)))
    import_slide(project=project, source=source, row=ManifestRow(), by=None, in_place=True)
    first, second = (version.folder for version in project.versions.all())
    (first / "trunk.safetensors").write_bytes(b"weights")
    (second / "trunk.safetensors").hardlink_to(first / "trunk.safetensors")
    for each in (first, second):
        record_checksums(each, "trunk.safetensors")
    upload = begin_upload(project=project, by=cast.admin, name="half.svs", size=8)
    add_piece(upload=upload, offset=0, blocks=[b"half"], checksum=None)

    with TemporaryUploadedFile("late.png", "image/png", 0, None) as file:
        file.write(save_png(folder / "late.png", picture(64, 48)).read_bytes())
        file.flush()
        with saved_uploads([file]) as paths:
            job = start_slide_import(project=project, paths=paths, by=None)
    Worker.objects.create(name="there:1", queue="short", seen_at=timezone.now())
    gone = create_project(name="Gone", template="focal-stack", by=None).pk
    Project.objects.filter(pk=gone).delete()
    return claim(Job.objects.filter(pk=job.pk)), gone


def test_an_installation_is_the_same_after_every_move(busy, cast, home, tmp_path, target, postgres):
    job, gone = add_what_is_easily_lost(busy, cast, tmp_path)
    assert back_up(target)["linked_slides"] == 1
    rows, files = rows_in(), files_in(home)
    assert {row["no_followed_by"] for row in rows["training.round"].values()} == {True, False}

    def as_restored(installation):
        """No worker has come along, and the job that one had waits for the next."""
        resumed = rows["jobs.job"][job.pk] | {"state": "queued"}
        jobs = {"sessions.session": {}, "jobs.worker": {}, "jobs.job": rows["jobs.job"] | {job.pk: resumed}}
        return with_its_restore(rows, rows_of(installation)) | jobs

    there = installation_in(tmp_path / "thère")
    there.run("restore", target, "--old-home", home)
    assert rows_of(there) == as_restored(there)
    [[stored_arguments]] = there.rows(f"SELECT arguments FROM jobs_job WHERE id = {job.pk}")
    assert ('"COVERSLIP_HOME/uploads/' in stored_arguments, str(home) in stored_arguments) == (True, False)
    assert files_in(there.folder / "home") == files
    assert (there.folder / "home/secret-key").stat().st_mode & 0o077 == 0
    assert len({path.stat().st_ino for path in there.folder.glob("home/models/*/*/trunk.safetensors")}) == 1

    assert there.run("backup", target)["new_bytes"] == 0
    rows["audit.event"] = rows_of(there)["audit.event"]  # which tell of that backup
    stray = save_png(there.folder / "home/models/99/1/stray.png", picture(8, 8))
    there.environment["DATABASE_URL"] = postgres.new_database()
    there.run("restore", target, "--in-place")
    assert rows_of(there) == as_restored(there)
    assert files_in(there.folder / "home") == files
    assert (there.folder / "home/before-restore" / stray.relative_to(there.folder / "home")).exists()
    assert not (there.folder / "home/coverslip.sqlite3").exists()

    there.run("backup", target)
    rows["audit.event"] = rows_of(there)["audit.event"]  # which tell of that backup
    again = installation_in(tmp_path / "again", DATABASE_URL=postgres.new_database())
    again.run("restore", target, "--old-home", there.home)
    assert rows_of(again) == as_restored(again)
    assert files_in(again.folder / "home") == files
    assert again.run("create-project", "New", "--template", "focal-stack")["id"] == gone + 1
