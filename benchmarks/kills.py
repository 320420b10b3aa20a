"""Ten simulated annotators edit and vote, and rounds run, while each server in turn is killed with SIGKILL.

python -m benchmarks.kills FOLDER [--sqlite] [--kills 50]
"""

import argparse
import itertools
import random
import time
from collections import Counter
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import report
from tests.support.rig.browser import Browser
from tests.support.rig.ledger import annotating
from tests.support.rig.services import Service, eventually
from tests.support.rig.site import Process, Site, site_in

PEOPLE = 10
STALE_SECONDS = "9"  # in place of 30, to shorten the run
WORKERS = "SELECT id FROM jobs_worker"
FIRST_ATTEMPT_SINCE = "AND crashes = 0 AND queue <> 'short' AND started_at > '{:%Y-%m-%d %H:%M:%S}'"
REPEATED_FINDINGS = """
    SELECT 1 FROM training_finding GROUP BY prediction_id, shape_class_id, x0, y0, x1, y1 HAVING count(*) > 1
"""


def kill_in_turn(site: Site, kills: int, request: dict[str, Any], *, gap: float, pause: float) -> dict[str, Any]:
    """`request` starts a round. A server dies up to `gap` seconds after the last one is back."""
    seeded = site.seed(people=PEOPLE, slides=3)
    admin = Browser(site.port, seeded["admin"])
    project = f"projects/{seeded['project']}/"
    rng = random.Random(0)
    victims: dict[str, Process | Service] = {"web": site.start_web(), "worker": site.start("worker"), **site.services}
    killed = Counter[str]()
    interrupted = Counter[str]()
    worker_started = datetime.now(UTC)
    site.wait_until_ready()

    def keep_busy() -> None:
        if not site.rows("SELECT id FROM jobs_job WHERE state IN ('queued', 'running')"):
            status, answer = admin.insist("POST", f"{project}rounds/", request)
            assert status == 202, answer
            admin.insist("POST", f"{project}annotation-exports/", {})

    def has_running_job(condition: str = "") -> bool:
        keep_busy()
        return bool(site.rows(f"SELECT id FROM jobs_job WHERE state = 'running' {condition}"))

    def has_more_workers_than(count: int) -> bool:
        return len(site.rows(WORKERS)) > count

    with annotating(site, seeded, pause) as ledger:
        for name in itertools.islice(itertools.cycle(victims), kills):
            keep_busy()
            time.sleep(rng.uniform(0, gap))
            # Two times in three a job that has lost its worker may finish. The third, it loses the next one too.
            if name == "worker" and killed[name] % 3 != 2:
                eventually(partial(has_running_job, FIRST_ATTEMPT_SINCE.format(worker_started)), 300)
                time.sleep(rng.uniform(0, gap))
            interrupted[name] += int(has_running_job())
            workers_before = len(site.rows(WORKERS))
            victims[name].kill()
            killed[name] += 1
            victims[name].start()
            eventually(site.health, 120)
            if name == "worker":
                worker_started = datetime.now(UTC)
                eventually(partial(has_more_workers_than, workers_before), 120)
    site.wait_for_jobs(600)
    return {**ledger.audit(site), "kills": killed, "kills_during_a_job": interrupted, **job_figures(site)}


def job_figures(site: Site) -> dict[str, Any]:
    restarted = site.rows("SELECT id FROM jobs_job WHERE state = 'done' AND crashes + outages > 0")
    return {
        "jobs": Counter(state for (state,) in site.rows("SELECT state FROM jobs_job")),
        "done_after_a_restart": len(restarted),
        "causes": Counter(cause for (cause,) in site.rows("SELECT cause FROM jobs_job WHERE state = 'failed'")),
        "repeated_findings": len(site.rows(REPEATED_FINDINGS)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sqlite", action="store_true")
    parser.add_argument("--kills", type=int, default=50)
    options = parser.parse_args()
    began = time.perf_counter()
    with site_in(options.folder, cluster=not options.sqlite, COVERSLIP_JOB_STALE_SECONDS=STALE_SECONDS) as site:
        figures = kill_in_turn(site, options.kills, {"preset": "quick", "minutes": 0.03}, gap=6, pause=0.7)
        report(**figures, doctor=site.run("doctor")["summary"], seconds=round(time.perf_counter() - began))


if __name__ == "__main__":
    main()
