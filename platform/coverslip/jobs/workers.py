"""The loop of a worker process: it takes jobs and sends heartbeats."""

import os
import socket
import threading
from collections.abc import Sequence
from datetime import timedelta
from queue import Empty, Queue
from typing import Any

from django.db import close_old_connections, connection
from django.db.models import QuerySet
from django.db.models.functions import Now

from coverslip.devices import device_in_use
from coverslip.jobs.claiming import HEARTBEAT_SECONDS, claim
from coverslip.jobs.models import Job, JobState, Worker
from coverslip.jobs.queue import claimable_jobs, living_workers, wake
from coverslip.jobs.recovery import recover_stale_jobs
from coverslip.jobs.retries import repeat
from coverslip.jobs.runner import Run
from coverslip.recency import outdated, recent

FORGOTTEN_AFTER = timedelta(days=1)
ON_TIME_WITHIN = timedelta(seconds=3 * HEARTBEAT_SECONDS)
POLL_SECONDS = 3
SQLITE_POLL_SECONDS = 0.2  # that broker hands a message on only once a second, and a look at the jobs costs little


class WorkerLoop:
    """One process, which runs the jobs of some queues one after another."""

    def __init__(self, queues: Sequence[str], *, gpu: bool = False) -> None:
        self.name = f"{socket.gethostname()}:{os.getpid()}"
        self.queues = queues
        self._offers_gpu = gpu
        self._run: Run | None = None
        self._claiming = threading.Lock()
        self._wakeups = Queue[None]()
        self._heartbeats_on_time = 0

    @property
    def gpu(self) -> bool:
        """Whether it offers a GPU. It stops doing so once the card has failed in this process."""
        device = device_in_use()
        return self._offers_gpu and (device is None or bool(device.card))

    @property
    def jobs(self) -> QuerySet[Job]:
        return claimable_jobs(self.queues, gpu=self.gpu)

    def run_forever(self) -> None:
        """Run jobs when woken, and look for them now and then, so that none waits for a broker that is away."""
        self._wakeups.put(None)
        repeat(self._wait_and_drain, until=lambda: False)

    def wake(self) -> None:
        """From another thread. It returns once no job is left, so that a busy worker takes no messages from others."""
        self._wakeups.put(None)
        self._wakeups.join()

    def _wait_and_drain(self) -> None:
        try:
            self._wakeups.get(timeout=SQLITE_POLL_SECONDS if connection.vendor == "sqlite" else POLL_SECONDS)
        except Empty:
            self._drain()
            return
        try:
            self._drain()
        finally:
            self._wakeups.task_done()

    def _drain(self) -> None:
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
        queued = self.jobs.filter(state=JobState.QUEUED).first()
        if queued:
            wake(queued.queue)

    def _claim_next(self) -> Run | None:
        close_old_connections()
        with self._claiming:
            job = claim(self.jobs)
            self._run = Run(job, self.jobs) if job else None
            return self._run

    def send_heartbeat(self) -> None:
        """Send this worker's heartbeat, and take jobs back from dead workers. Call it every few seconds."""
        own_rows = Worker.objects.filter(name=self.name)
        is_on_time = own_rows.filter(recent("seen_at", ON_TIME_WITHIN, Now())).exists()
        self._heartbeats_on_time = self._heartbeats_on_time + 1 if is_on_time else 0
        self._update_worker_rows()
        # After an outage of the database, or a jump of its clock, every heartbeat looks lost. So living workers first
        # get time to renew theirs.
        if self._heartbeats_on_time >= 2:
            recover_stale_jobs()

    def _update_worker_rows(self) -> None:
        fields: dict[str, Any] = {"seen_at": Now(), "gpu": self.gpu}
        device = device_in_use()
        if device:
            fields |= {"device": device.name, "device_note": device.fallback}
        if not Worker.objects.filter(name=self.name).update(**fields):
            Worker.objects.filter(outdated("seen_at", FORGOTTEN_AFTER, Now())).delete()
            Worker.objects.bulk_create(Worker(name=self.name, queue=queue, **fields) for queue in self.queues)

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
