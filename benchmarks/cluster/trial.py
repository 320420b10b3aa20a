"""One run: people and jobs at work under faults, and afterwards the look at what is stored."""

import json
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy.exc import OperationalError

from benchmarks.cluster.admin import ACTIVE_JOBS, Admin
from benchmarks.cluster.faults import Faults
from benchmarks.cluster.results import Results
from benchmarks.kills import REPEATED_FINDINGS
from tests.support.rig.cluster import Cluster
from tests.support.rig.ledger import Ledger, annotating

PROGRESS_SECONDS = 30
SETTLING_SECONDS = 900
RESTARTED_JOBS = """
    SELECT id FROM jobs_job WHERE state = 'done' AND (outages > 0 OR id IN (SELECT job FROM witness.takeovers))
"""


@dataclass(frozen=True)
class Plan:
    """`round_request` starts a round. `pause` is the mean time between one person's edits and votes."""

    kills: int
    partitions: int
    seconds: float
    round_request: dict[str, Any]
    pause: float
    seed: int = 0


def run_trial(cluster: Cluster, plan: Plan, show: Callable[[str], object] = print) -> Results:
    began = time.monotonic()
    faults = Faults(cluster, seconds=plan.seconds, seed=plan.seed)
    admin = Admin(cluster, plan.round_request, plan.seed)
    tasks = faults.tasks(kills=plan.kills, partitions=plan.partitions)
    with annotating(cluster.site, cluster.seeded, plan.pause) as ledger, ThreadPoolExecutor(len(tasks) + 1) as pool:
        try:
            working = pool.submit(admin.work_until, faults.aborting)
            pending = {pool.submit(task) for task in tasks}
            while pending and not working.done():
                ended, pending = wait(pending, PROGRESS_SECONDS, FIRST_EXCEPTION)
                for future in ended:
                    future.result()
                show(f"{time.monotonic() - began:5.0f} s: {_progress(cluster, faults, ledger)}")
        finally:
            faults.aborting.set()
        cluster.wait_until_ready()
        working.result()
    show("The faults are over. Waiting for the remaining jobs.")
    return _inspect(cluster, faults, admin, ledger, began)


def _progress(cluster: Cluster, faults: Faults, ledger: Ledger) -> str:
    counts = Counter(f"{fault.kind}s" for fault in faults.happened)
    counts.update({kind: len(entries) for kind, entries in ledger.acknowledged.items()})
    with suppress(OperationalError):
        counts.update(dict(cluster.site.rows("SELECT kind, count(*) FROM jobs_job WHERE state = 'done' GROUP BY 1")))
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())


def _inspect(cluster: Cluster, faults: Faults, admin: Admin, ledger: Ledger, began: float) -> Results:
    site = cluster.site
    with suppress(AssertionError):  # jobs without an end are reported
        site.wait_for_jobs(SETTLING_SECONDS)
        admin.try_failed_jobs_again()
        site.wait_for_jobs(SETTLING_SECONDS)
    jobs = Counter((kind, state) for kind, state in site.rows("SELECT kind, state FROM jobs_job"))
    restarted = site.rows(RESTARTED_JOBS)
    doctor = json.loads(site.call("doctor", "--json").stdout)
    ledger.refused += admin.refused
    return Results(
        faults=faults.happened,
        writes=ledger.audit(site),
        longest_wait=max(ledger.waits, default=0),
        jobs=jobs,
        restarted=len(restarted),
        causes=list(admin.causes.values()),
        unended=len(site.rows(ACTIVE_JOBS)),
        findings=site.rows("SELECT count(*) FROM training_finding")[0][0],
        repeated_findings=len(site.rows(REPEATED_FINDINGS)),
        testimony=cluster.witness.testify(),
        doctor_problems=[failure["cause"] for failure in doctor["failed"]],
        seconds=time.monotonic() - began,
    )
