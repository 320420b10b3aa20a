"""The project's admin, who keeps the workers busy."""

import random
import threading
from contextlib import suppress
from typing import Any

from sqlalchemy.exc import OperationalError

from tests.support.rig.cluster import Cluster

ACTIVE_JOBS = "SELECT kind, state FROM jobs_job WHERE state IN ('queued', 'running')"
FAILED_JOBS = "SELECT id, attempt, cause FROM jobs_job WHERE state = 'failed' ORDER BY id"
PAUSE_SECONDS = 1.5


class Admin:
    """`causes` has the cause of every failure that she has seen, by job and attempt."""

    def __init__(self, cluster: Cluster, round_request: dict[str, Any], seed: int) -> None:
        self._site = cluster.site
        self._browser = cluster.site.browser(cluster.seeded["admin"])
        self._project = f"projects/{cluster.seeded['project']}"
        self._slide_ids = [slide["id"] for slide in cluster.seeded["slides"]]
        self._round_request = round_request
        self._rng = random.Random(seed)
        self.causes: dict[tuple[int, int], str] = {}
        self.refused: list[object] = []

    def work_until(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            with suppress(OperationalError):  # the database has just been killed
                self.try_failed_jobs_again()
                self._ask_for_work()
            stopping.wait(PAUSE_SECONDS)

    def try_failed_jobs_again(self) -> None:
        for job, attempt, cause in self._site.rows(FAILED_JOBS):
            if (job, attempt) not in self.causes:
                self.causes[job, attempt] = cause
                self._browser.insist("POST", f"jobs/{job}/retry/")

    def _ask_for_work(self) -> None:
        active = {tuple(row) for row in self._site.rows(ACTIVE_JOBS)}
        if not any(kind == "round" for kind, _ in active):
            self._start("rounds", self._round_request)
        if ("export-annotations", "queued") not in active:
            self._start("annotation-exports", {})
        versions = self._site.rows("SELECT number FROM training_modelversion")
        if versions and ("predict-slide", "queued") not in active:  # an old overlay that was pruned is predicted again
            (number,) = self._rng.choice(versions)
            slide_id = self._rng.choice(self._slide_ids)
            self._browser.insist("POST", f"slides/{slide_id}/predictions/", {"version": number})

    def _start(self, route: str, request: dict[str, Any]) -> None:
        status, answer = self._browser.insist("POST", f"{self._project}/{route}/", request)
        if status != 202:
            self.refused.append([status, answer])
