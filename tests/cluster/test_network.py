"""Web, two workers, PostgreSQL and Redis on hosts of their own, and the short version of benchmarks/cluster."""

import json
import subprocess
import sys
import time
import uuid

import pytest

from benchmarks.cluster.results import CAME_BACK, MOSTLY_AT_WORK
from benchmarks.cluster.trial import Plan, run_trial
from tests.cluster.conftest import METHODS
from tests.support.helpers import install_methods, require
from tests.support.rig.browser import outline
from tests.support.rig.cluster import SERVERS, cluster_in
from tests.support.rig.network import DELAY_MS, JITTER_MS, can_make_networks
from tests.support.rig.services import eventually, postgres_program

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("network")]

LOCK_ALL_SLIDES = """
from coverslip_site.startup import set_up_django
set_up_django()
from django.db import transaction
from coverslip.slides.models import Slide
with transaction.atomic():
    print(len(Slide.objects.select_for_update()), flush=True)
    input()
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    require(can_make_networks() and postgres_program("initdb"), "needs root, nftables, VDE and PostgreSQL")
    folder = tmp_path_factory.mktemp("network")
    plugins = install_methods(folder / "plugins", METHODS)
    environment = {"PYTHONPATH": str(plugins), "TRAIN_WHILE_THERE_IS": str(folder / "hold")}
    with cluster_in(folder, people=4, slides=1, **environment) as running:
        yield running


@pytest.fixture
def admin(cluster):
    return cluster.site.browser(cluster.seeded["admin"])


@pytest.fixture
def hold(cluster):
    """Training goes on, without a word to the database, until this file is removed."""
    path = cluster.site.folder / "hold"
    path.touch()
    yield path
    path.unlink(missing_ok=True)


def isolating(host):
    others = [other for other in SERVERS if other != host]
    return [(host, other) for other in others] + [(other, host) for other in others]


def begin_training(cluster, admin, method):
    """The attempt, and the folder that it writes to."""
    status, answer = admin.insist("POST", "projects/1/rounds/", {"method": method})
    assert status == 202, answer
    [(number,)] = cluster.site.rows("SELECT max(number) FROM training_round")
    folder = cluster.site.home / "models" / "1" / str(number) / "segmenter"
    eventually((folder / "begun.json").exists, 60)
    [attempt] = [attempt for attempt in cluster.witness.running() if attempt.kind == "round"]
    return attempt, folder


def test_nothing_is_lost_or_stale_under_kills_partitions_and_delay(cluster):
    plan = Plan(kills=8, partitions=2, seconds=25, round_request={"method": "slowness"}, pause=1)
    results = run_trial(cluster, plan)
    print(results.tables())
    assert results.violations() == []
    assert set(results.idleness()) <= {MOSTLY_AT_WORK, CAME_BACK}  # which so few faults may miss by chance
    assert sum(bool(fault.jobs) for fault in results.faults) >= 2


def test_a_worker_that_is_cut_off_leaves_its_replacements_files_alone(cluster, admin, hold):
    attempt, folder = begin_training(cluster, admin, "slowness")
    returned_before = cluster.witness.testify().returned
    with cluster.network.cut(isolating(attempt.host)):
        eventually(lambda: json.loads((folder / "begun.json").read_text()) != attempt.pid, 60)
        hold.unlink()
        cluster.site.wait_for_jobs(60)
    eventually(lambda: cluster.witness.testify().returned > returned_before)
    assert cluster.witness.testify().stale == []
    assert json.loads((folder / "weights.json").read_text()) != attempt.pid
    assert cluster.site.rows(f"SELECT state, crashes FROM jobs_job WHERE id = {attempt.job}") == [("done", 1)]


def test_the_witness_sees_a_stale_file_and_a_stale_row(cluster, admin, hold):
    attempt, folder = begin_training(cluster, admin, "carelessness")
    cluster.site.execute(f"UPDATE jobs_job SET state = 'cancelled' WHERE id = {attempt.job}")
    hold.unlink()
    eventually(lambda: attempt not in cluster.witness.running())
    stale = [write.partition(": ")[2] for write in cluster.witness.testify().stale]
    cluster.site.execute(f"DELETE FROM witness.takeovers WHERE job = {attempt.job}")  # for the other tests
    assert stale[:2] == ["projects_project", f"open {folder / 'weights.json'}"]


def test_the_locks_of_a_client_that_is_cut_off_are_released(cluster, admin):
    command = [*cluster.network.hosts["worker-1"].launcher, sys.executable, "-c", LOCK_ALL_SLIDES]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    path = f"slides/{cluster.seeded['slides'][0]['id']}/shapes/{uuid.uuid4()}/"
    edit = {"base_version": 0, "kind": "reviewed", "geometry": outline(50, 50, 20)}
    with subprocess.Popen(command, env=cluster.site.environment, **pipes) as holder:
        assert int(holder.stdout.readline()) > 0
        with cluster.network.cut([("worker-1", "postgres")]):
            began = time.monotonic()
            assert admin.insist("PUT", path, edit, seconds=0)[0] == 200
            assert time.monotonic() - began > 2  # so it did wait for the lock


def test_jobs_run_while_nobody_reaches_redis(cluster, admin):
    with cluster.network.cut(isolating("redis")) as cut:
        status, job = admin.insist("POST", "projects/1/annotation-exports/", {})
        assert status == 202
        eventually(lambda: admin.insist("GET", f"jobs/{job['id']}/")[1]["state"] == "done")
    assert cut.dropped_packets > 0


def test_a_delayed_link_is_slow_but_works(cluster):
    postgres = cluster.servers["postgres"]
    with cluster.network.delayed("postgres"):
        began = time.monotonic()
        assert postgres.answers()  # which takes three round trips
        assert time.monotonic() - began > 6 * (DELAY_MS - JITTER_MS) / 1000
