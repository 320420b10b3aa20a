"""A slide whose prediction fails is tried once, until somebody asks again or its files change."""

import shutil

import pytest

from coverslip.errors import CoverslipError
from coverslip.imaging.sources import Source
from coverslip.jobs.claiming import claim
from coverslip.jobs.models import Job, Queue
from coverslip.jobs.queue import claimable_jobs, retry
from coverslip.jobs.runner import Run
from coverslip.slides.importer import import_slide
from coverslip.slides.manifest import ManifestRow
from coverslip_ops.backup.backup import back_up
from coverslip_ops.doctor import file_checks
from coverslip_ops.doctor.diagnosis import examine
from coverslip_ops.ingest.slide_import import start_slide_import
from tests.support.helpers import annotated_slide, picture, save_png, save_pyramid, train, work
from training.predictions.jobs import PREDICT_SLIDE
from training.predictions.scheduling import pin_predictions, record_presence, request_overlay, request_predictions
from training.rounds.lifecycle import start_round


@pytest.fixture
def scan(tmp_path):
    return save_pyramid(tmp_path / "share.tif", picture(400, 300))


@pytest.fixture
def vanished(project, cast, scan, monkeypatch):
    """A slide imported in place, whose file has gone since."""
    monkeypatch.setattr(file_checks, "SETTLING_SECONDS", 0)
    annotated_slide(project, cast.annotator, "judged", "validation", mpp=0.5)
    annotated_slide(project, cast.annotator, "learnt", "train", mpp=0.5)
    slide, _ = import_slide(project=project, source=Source(scan), row=ManifestRow(), by=None, in_place=True)
    scan.rename(scan.with_name("moved.tif"))
    return slide


def jobs_of(slide):
    return list(Job.objects.filter(kind=PREDICT_SLIDE.name, arguments__slide=slide.pk).values_list("state", "attempt"))


def problems(name, **options):
    return next(check["problems"] for check in examine(quick=True, **options)["checks"] if check["name"] == name)


def test_a_quick_round_ends_although_one_slide_always_fails(project, vanished):
    started = start_round(project=project, by=None, method="darkness", preset="quick")
    worker_jobs = claimable_jobs(Queue.values)
    for _ in range(30):
        if job := claim(worker_jobs):
            Run(job, worker_jobs).execute()
    started.job.refresh_from_db()
    assert (started.job.state, started.job.attempt) == ("done", 2)
    assert jobs_of(vanished) == [("failed", 1)]


def test_neither_a_visit_nor_other_work_repeats_a_failed_prediction(project, cast, vanished):
    version = train(project)
    work()
    record_presence(slide=vanished, user=cast.annotator, x=0, y=0)
    request_predictions(project, parent=None)
    with pytest.raises(CoverslipError, match=r"Version 1 could not predict this slide.*cannot be reached"):
        request_overlay(version, vanished)
    assert jobs_of(vanished) == [("failed", 1)]


def test_a_person_can_have_it_tried_again(project, vanished):
    version = train(project)
    work()
    retry(job=version.round.job, by=None)
    work()
    assert jobs_of(vanished) == [("failed", 2)]
    pin_predictions(version, [vanished])
    assert jobs_of(vanished) == [("queued", 0)]


def test_it_is_tried_again_when_its_file_is_imported_again(project, vanished, scan):
    train(project)
    work()
    start_slide_import(project=project, paths=[str(scan.with_name("moved.tif"))], by=None)
    work()
    assert jobs_of(vanished) == [("done", 1)]
    assert vanished.predictions.get().call


def test_doctor_and_the_system_page_name_it_until_it_is_mended(project, cast, vanished, scan, signed_in):
    assert "share.tif in Nails was imported in place, and its file has changed or gone" in problems("Files")[0]
    train(project)
    work()
    (problem,) = problems("Predictions")
    assert problem.startswith("Version 1 of Nails could not predict share.tif: the slide's file cannot be reached")
    cast.admin.is_superuser = True
    cast.admin.save()
    assert "could not predict share.tif" in signed_in(cast.admin).get("/system/").text

    scan.with_name("moved.tif").rename(scan)
    request_predictions(project, parent=None)
    work()
    assert examine(quick=True)["ok"]


def test_a_repair_has_the_slide_predicted(project, cast, tmp_path, monkeypatch):
    monkeypatch.setattr(file_checks, "SETTLING_SECONDS", 0)
    annotated_slide(project, cast.annotator, "learnt", "train")
    source = Source(save_png(tmp_path / "new.png", picture(400, 300)))
    slide, _ = import_slide(project=project, source=source, row=ManifestRow(), by=None)
    back_up(tmp_path / "backup")
    shutil.rmtree(slide.folder)
    train(project)
    work()
    assert problems("Files")
    assert problems("Predictions")
    assert not problems("Predictions", repairing=True)
    work()
    assert slide.predictions.get().call


def test_a_round_that_a_vanished_scan_stops_names_it(project, cast):
    annotated_slide(project, cast.annotator, "learnt", "train")
    annotated_slide(project, cast.annotator, "judged", "validation").path.unlink()
    with pytest.raises(CoverslipError, match=r"judged.png cannot be read: .* Put its file back"):
        train(project)
