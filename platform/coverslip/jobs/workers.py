"""The loop of a worker process: it takes jobs when it is woken, and sends heartbeats."""

import os
import socket
import threading
import time
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.db import close_old_connections
from django.db.models import QuerySet
from django.db.models.functions import Now

from coverslip.devices import device_in_use
from coverslip.jobs.claiming import HEARTBEAT_SECONDS, claim
from coverslip.jobs.models import Job, JobState, Worker
from coverslip.jobs.queue import GPU_WORKERS, claimable_jobs, living_workers, wake
from coverslip.jobs.recovery import recover_stale_jobs
from coverslip.jobs.runner import Run

FORGOTTEN_AFTER = timedelta(days=1)


class WorkerLoop:
    """One process, which runs the jobs of some queues one after another."""

    def __init__(self, queues: Sequence[str], *, gpu: bool = False) -> None:
        self.name = f"{socket.gethostname()}:{os.getpid()}"
        self.queues = queues
        self._offers_gpu = gpu
        self._run: Run | None = None
        self._claiming = threading.Lock()
        self._last_heartbeat_at = 0.0
        self._connected_since = 0.0

    @property
    def gpu(self) -> bool:
        """Whether it offers a GPU. It stops doing so once the card has failed in this process."""
        device = device_in_use()
        return self._offers_gpu and (device is None or bool(device.card))

    @property
    def jobs(self) -> QuerySet[Job]:
        return claimable_jobs(self.queues, gpu=self.gpu)

    def drain(self) -> None:
        """Run jobs until none is left."""
        is_first = True
        while run := self._claim_next():
            try:
                if is_first:
                    self._wake_another_worker()
                is_first = False
                run.execute()
            finally:
                self._run = None

    def _wake_another_worker(self) -> None:
        """One message from the broker may stand for a thousand jobs."""
        queued = self._first_queued_job()
        if queued:
            wake(queued.queue)

    def _first_queued_job(self) -> Job | None:
        return self.jobs.filter(state=JobState.QUEUED).first()

    def _claim_next(self) -> Run | None:
        close_old_connections()
        with self._claiming:
            job = claim(self.jobs)
            self._run = Run(job, self.jobs) if job else None
            return self._run

    def send_heartbeat(self) -> None:
        """Send this worker's heartbeat, and take jobs back from dead workers. Call it every few seconds."""
        self._update_worker_rows()
        now = time.time()
        if now - self._last_heartbeat_at > 3 * HEARTBEAT_SECONDS:
            self._connected_since = now
        self._last_heartbeat_at = now
        # After an outage of the database every heartbeat is old, so living workers first get time to renew theirs.
        if now - self._connected_since >= 2 * HEARTBEAT_SECONDS:
            recover_stale_jobs()
        if not self._run:
            self._wake_itself()

    def _update_worker_rows(self) -> None:
        fields: dict[str, Any] = {"seen_at": Now(), "gpu": self.gpu}
        device = device_in_use()
        if device:
            fields |= {"device": device.name, "device_note": device.fallback}
        if not Worker.objects.filter(name=self.name).update(**fields):
            Worker.objects.filter(seen_at__lt=Now() - FORGOTTEN_AFTER).delete()
            Worker.objects.bulk_create(Worker(name=self.name, queue=queue, **fields) for queue in self.queues)

    def _wake_itself(self) -> None:
        """A job's message may have been lost."""
        queued = self._first_queued_job()
        if queued:
            wake(GPU_WORKERS if self.gpu else queued.queue)

    def retire(self) -> None:
        """Take no more jobs, and put the running one back into the queue. The process has to end next."""
        self._claiming.acquire()
        run = self._run  # read once, since the thread that runs it may clear it
        if run:
            run.release()
        Worker.objects.filter(name=self.name).delete()


def queues_served_here() -> set[str]:
    """The queues that have a living worker on this machine."""
    local_workers = living_workers().filter(name__startswith=f"{socket.gethostname()}:")
    return set(local_workers.values_list("queue", flat=True))
