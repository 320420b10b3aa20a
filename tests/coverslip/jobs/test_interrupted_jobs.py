"""A worker that is killed, or stalls and wakes, just as a job puts its files in place."""

import shutil
import zipfile
from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.utils import timezone

from annotations.import_export.jobs import CONVERT_ANNOTATIONS
from coverslip.jobs.claiming import claim
from coverslip.jobs.files import offer_download, output_folder
from coverslip.jobs.kinds import JobKind
from coverslip.jobs.models import Job, Queue
from coverslip.jobs.queue import submit
from coverslip.jobs.recovery import recover_stale_jobs
from coverslip.jobs.runner import Run
from coverslip.storage.files import guarding_writes
from tests.support.helpers import work
from training.methods.resume_checks import FITTED_FILE
from training.rounds.training_lock import _may_join, machine_training_lock
from training.versions.cards import keep_part


class Killed(BaseException):
    pass


def die(*given, **options):
    raise Killed


def take_back_all_jobs():
    Job.objects.update(heartbeat_at=timezone.now() - timedelta(minutes=5))
    recover_stale_jobs()


def downloaded(job):
    job.refresh_from_db()
    assert job.state == "done", job.cause
    with zipfile.ZipFile(job.folder / job.result["download"]) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


DOWNLOAD = JobKind("test-download", Queue.SHORT, f"{__name__}:run_download")


def run_download(run, arguments):
    folder = output_folder(run.job)
    if run.job.attempt == 1:
        (folder / "half.txt").write_text("ha")
        if arguments["stalls"]:
            take_back_all_jobs()
            work()
        else:
            die()
    else:
        (folder / "whole.txt").write_text("whole")
    folder.mkdir(exist_ok=True)  # as the next file of a worker that wakes does
    return offer_download(run.job, "files")


@pytest.mark.parametrize("stalls", [False, True])
def test_a_download_holds_the_work_of_the_last_attempt_alone(project, settings, stalls):
    job = submit(DOWNLOAD, project=project, title="Export", arguments={"stalls": stalls})
    settings.JOB_STALE_SECONDS = 0
    if not stalls:
        with pytest.raises(Killed):
            work()
        take_back_all_jobs()
    work()
    assert downloaded(job) == {"whole.txt": b"whole"}
    assert [path.name for path in job.folder.iterdir()] == ["files.zip"]


def test_an_upload_stays_until_its_job_is_done(project, settings, monkeypatch):
    (folder := settings.HOME / "uploads" / ("0" * 32)).mkdir(parents=True)
    (folder / "a.geojson").write_text(
        '{"type": "Feature", "properties": {}, "geometry": {"type": "Point", "coordinates": [1, 2]}}'
    )
    arguments = {"path": str(folder / "a.geojson"), "slide": "", "format": "asap", "image": ""}
    job = submit(CONVERT_ANNOTATIONS, project=project, title="Convert", arguments=arguments)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "make_archive", die)
        with pytest.raises(Killed):
            work()
    take_back_all_jobs()
    work()
    assert (list(downloaded(job)), folder.exists()) == (["a.xml"], False)


def test_a_kept_part_does_not_pass_for_fitted_while_it_is_copied(tmp_path):
    earlier, later = (SimpleNamespace(folder=tmp_path / name) for name in "12")
    (earlier.folder / "segmenter").mkdir(parents=True)
    for name in (FITTED_FILE, "a.safetensors", "z.safetensors"):
        (earlier.folder / "segmenter" / name).write_text(name)
    visible = []
    with guarding_writes(lambda: visible.append(len(list(later.folder.glob("segmenter/[!.]*"))))):
        keep_part(SimpleNamespace(name="segmenter"), earlier, later)
    assert visible == [0, 1]
    assert sorted(path.read_text() for path in later.folder.glob("segmenter/*")) == ["a.safetensors", "z.safetensors"]


def test_a_training_that_has_lent_its_turn_still_keeps_others_out(project, settings):
    jobs = [submit(DOWNLOAD, project=project, title="Train", arguments={}) for _ in range(3)]
    host, guest = (Run(claim(Job.objects.all())) for _ in range(2))
    with machine_training_lock(host):
        with machine_training_lock(guest):
            pass
        guest.release()
        assert not _may_join(jobs[2], next(settings.HOME.glob("training-*.json")))
