"""A stalled worker and a full disk, with real processes."""

import json
import subprocess
import uuid
from contextlib import suppress

import psutil
import pytest

from tests.support.helpers import require
from tests.support.rig.browser import Browser
from tests.support.rig.ledger import annotating
from tests.support.rig.services import eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def hold(tmp_path, monkeypatch):
    """Training goes on until this file is removed, however slow the test is."""
    (path := tmp_path / "hold").touch()
    monkeypatch.setenv("TRAIN_WHILE_THERE_IS", str(path))
    return path


def start_round(admin):
    status, started = admin.insist("POST", "projects/1/rounds/", {"method": "slowness"})
    assert status == 202, started
    return started["job"]["id"]


def test_a_stalled_worker_that_wakes_after_its_replacement_changes_nothing(hold, new_site):
    site = new_site(cluster=True, COVERSLIP_LOG_LEVEL="info")
    admin = Browser(site.port, site.seed(people=0, slides=0, cases=0)["admin"])
    site.start_web()
    workers = [site.start("worker", "--queues", "train,predict") for _ in range(2)]
    job, part = start_round(admin), site.home / "models" / "1" / "1" / "segmenter"
    eventually((part / "begun.json").exists, 60)
    stalled = psutil.Process(json.loads((part / "begun.json").read_text()))
    stalled.suspend()
    hold.unlink()
    site.wait_for_jobs(90)
    files = {path: path.read_bytes() for path in part.parent.rglob("*") if path.is_file()}
    rows = site.rows("SELECT * FROM jobs_job ORDER BY id")

    stalled.resume()
    log = next(each.log for each in workers if each.process.pid == stalled.ppid())
    eventually(lambda: '"outcome": "Stopped"' in log.read_text())
    assert json.loads((part / "weights.json").read_text()) != stalled.pid
    assert {path: path.read_bytes() for path in part.parent.rglob("*") if path.is_file()} == files
    assert site.rows("SELECT * FROM jobs_job ORDER BY id") == rows
    assert site.rows(f"SELECT state, crashes FROM jobs_job WHERE id = {job}") == [("done", 1)]


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    mounted = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=20m", "none", disk], capture_output=True)
    require(mounted.returncode == 0, "mounting a small disk needs root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    with (disk / uuid.uuid4().hex).open("wb", buffering=0) as filler, suppress(OSError):
        while True:
            filler.write(bytes(4096))


def make_room(disk):
    for path in disk.iterdir():
        if path.is_file():
            path.unlink()


def test_a_full_disk_loses_nothing_and_is_named_as_the_cause(hold, small_disk, new_site):
    site = new_site(cluster=False, home=small_disk / "home", COVERSLIP_MIN_FREE_BYTES="0")
    seeded = site.seed(people=3, slides=1)
    admin = Browser(site.port, seeded["admin"])
    site.start_web()
    site.start("worker")
    site.wait_until_ready()
    with annotating(site, seeded, pause=0.1) as ledger:
        job = start_round(admin)
        eventually((site.home / "models" / "1" / "1" / "segmenter" / "begun.json").exists, 60)

        def has_stopped_the_round():
            fill(small_disk)  # again, since a journal that ends frees a little
            hold.unlink(missing_ok=True)
            return '"job": ' in site.logs()

        eventually(has_stopped_the_round)
        status, answer = admin.send("PUT", "slides/1/label/", {"answer": "positive"})
        assert (status, "disk is full" in answer["detail"]) == (507, True)
        assert admin.send("GET", "projects/1/versions/")[1]["results"] == []
        make_room(small_disk)
    found = ledger.audit(site)
    assert (found["lost"], found["extra"], found["refused"], found["sent_again"] > 0) == (0, 0, [], True)
    site.wait_for_jobs(30)
    assert "disk is full" in admin.send("GET", f"jobs/{job}/")[1]["cause"]
    assert admin.send("POST", f"jobs/{job}/retry/")[0] == 204
    site.wait_for_jobs(60)
    assert site.rows("SELECT DISTINCT state FROM jobs_job") == [("done",)]
