"""One Celery worker for some queues: `python -m coverslip_site.processes.worker QUEUE... [gpu]`.

Most imports are inside the functions, since they need Django to be set up first.
"""

import math
import os
import sys
import warnings
from collections.abc import Callable
from contextlib import ExitStack

from coverslip_site.processes.child import limit_idle_transactions, on_stdin_closed
from coverslip_site.startup import set_up_django

NICENESS = 10
DUE_ROUNDS_SECONDS = 2
OBJECT_COUNTS_SECONDS = 3
UPGRADES_SECONDS = 5
ABANDONED_UPLOADS_SECONDS = 3600


def main(broker_queues: list[str]) -> None:
    from celery.exceptions import SecurityWarning

    from coverslip.jobs.claiming import HEARTBEAT_SECONDS
    from coverslip.jobs.models import Queue
    from coverslip.jobs.queue import GPU_WORKERS, WAKE_TASK
    from coverslip.jobs.retries import repeating, retry_during_outage
    from coverslip.jobs.workers import WorkerLoop
    from coverslip_site.celery import app

    job_queues = [queue for queue in broker_queues if queue != GPU_WORKERS]
    runs_short_jobs = Queue.SHORT in job_queues
    periodic_tasks = _periodic_tasks(runs_short_jobs)
    loop = WorkerLoop(job_queues, gpu=GPU_WORKERS in broker_queues)

    @app.task(name=WAKE_TASK)
    def wake() -> None:
        loop.drain()

    def stop() -> None:
        try:
            loop.retire()
        finally:
            os._exit(0)

    if not runs_short_jobs:
        os.nice(NICENESS)
    warnings.simplefilter("ignore", SecurityWarning)  # about running as root; a message here carries nothing
    limit_idle_transactions()
    on_stdin_closed(stop)
    retry_during_outage(loop.send_heartbeat, math.inf)
    with repeating(loop.send_heartbeat, HEARTBEAT_SECONDS), ExitStack() as stack:
        for task, seconds in periodic_tasks:
            stack.enter_context(repeating(task, seconds))
        _run_celery_worker(loop.name, broker_queues)


def _periodic_tasks(runs_short_jobs: bool) -> list[tuple[Callable[[], object], float]]:
    """The functions that a worker calls in the background, each with its interval in seconds."""
    from django.conf import settings

    from coverslip.slides.uploads import delete_abandoned_uploads
    from coverslip_ops.erasure.eraser import resume_erasures
    from coverslip_ops.erasure.file_cleanup import CLOSE_INTERVAL_SECONDS, close_erased_slides
    from coverslip_ops.ingest.watched_folders import scan_watched_folders
    from training.measurements.count_cache import refresh_outdated_counts
    from training.rounds.automatic import start_due_rounds
    from training.versions.card_upgrade import queue_upgrades

    tasks: list[tuple[Callable[[], object], float]] = []
    if runs_short_jobs:
        tasks += [
            (start_due_rounds, DUE_ROUNDS_SECONDS),
            (refresh_outdated_counts, OBJECT_COUNTS_SECONDS),
            (queue_upgrades, UPGRADES_SECONDS),
            (scan_watched_folders, settings.WATCH_SECONDS / 3),
            (delete_abandoned_uploads, ABANDONED_UPLOADS_SECONDS),
            (resume_erasures, CLOSE_INTERVAL_SECONDS),
        ]
    tasks.append((close_erased_slides, CLOSE_INTERVAL_SECONDS))
    return tasks


def _run_celery_worker(name: str, broker_queues: list[str]) -> None:
    from coverslip_site.celery import app

    worker = app.Worker(
        queues=broker_queues,
        hostname=name,
        pool_cls="solo",
        redirect_stdouts=False,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
        quiet=True,
    )
    worker.start()


if __name__ == "__main__":
    set_up_django()
    main(sys.argv[1:])
