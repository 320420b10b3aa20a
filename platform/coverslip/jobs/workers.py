"""A worker's life: it takes jobs when woken, and shows that it is alive."""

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
from coverslip.jobs.models import Job, State, Worker
from coverslip.jobs.queue import GPU_WORKERS, jobs_for, living_workers, wake
from coverslip.jobs.recovery import sweep
from coverslip.jobs.runner import HEARTBEAT_SECONDS, Run, claim

FORGOTTEN_AFTER = timedelta(days=1)


class WorkerLoop:
    """One process, which runs the jobs of some queues one after another."""

    def __init__(self, queues: Sequence[str], *, gpu: bool = False) -> None:
        self.name = f"{socket.gethostname()}:{os.getpid()}"
        self.queues = queues
        self._offers_gpu = gpu
        self._run: Run | None = None
        self._claiming = threading.Lock()
        self._shown_at = self._in_touch_since = 0.0

    @property
    def gpu(self) -> bool:
        """It stops offering its card once that has failed its trial in this process."""
        device = device_in_use()
        return self._offers_gpu and (device is None or bool(device.card))

    @property
    def jobs(self) -> QuerySet[Job]:
        return jobs_for(self.queues, gpu=self.gpu)

    def drain(self) -> None:
        """Run jobs until none is left."""
        first = True
        while run := self._take():
            try:
                if first and (another := self.jobs.filter(state=State.QUEUED).first()):
                    wake(another.queue)  # one message may stand for a thousand jobs
                first = False
                run.execute()
            finally:
                self._run = None

    def _take(self) -> Run | None:
        close_old_connections()
        with self._claiming:
            self._run = Run(job, self.jobs) if (job := claim(self.jobs)) else None
            return self._run

    def show_life(self) -> None:
        """Every few seconds. An idle worker also wakes itself here, in case a message was lost."""
        state: dict[str, Any] = {"seen_at": Now(), "gpu": self.gpu}
        if device := device_in_use():
            state |= {"device": device.name, "device_note": device.fallback}
        if not Worker.objects.filter(name=self.name).update(**state):
            Worker.objects.filter(seen_at__lt=Now() - FORGOTTEN_AFTER).delete()
            rows = (Worker(name=self.name, queue=queue, **state) for queue in self.queues)
            Worker.objects.bulk_create(rows)
        now = time.time()
        if now - self._shown_at > 3 * HEARTBEAT_SECONDS:
            self._in_touch_since = now
        self._shown_at = now
        # After an outage of the database every heartbeat is old, so living workers first get time to renew theirs.
        if now - self._in_touch_since >= 2 * HEARTBEAT_SECONDS:
            sweep()
        if not self._run and (waiting := self.jobs.filter(state=State.QUEUED).first()):
            wake(GPU_WORKERS if self.gpu else waiting.queue)

    def retire(self) -> None:
        """Take no more, and put the running job back. The process has to end next."""
        self._claiming.acquire()
        if run := self._run:
            run.release()
        Worker.objects.filter(name=self.name).delete()


def queues_served_here() -> set[str]:
    return set(living_workers().filter(name__startswith=f"{socket.gethostname()}:").values_list("queue", flat=True))
