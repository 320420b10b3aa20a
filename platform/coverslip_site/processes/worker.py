"""One worker for some queues: `python -m coverslip_site.processes.worker QUEUE... [gpu]`.

Most imports are inside the functions, since they need Django to be set up first.
"""

import math
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack

from coverslip_site.processes.child import limit_idle_transactions, on_stdin_closed
from coverslip_site.startup import set_up_django

NICENESS = 10
DUE_ROUNDS_SECONDS = 2
OBJECT_COUNTS_SECONDS = 3
UPGRADES_SECONDS = 5
ABANDONED_UPLOADS_SECONDS = 3600
PURGE_BROKER_SECONDS = 60


def main(broker_queues: list[str]) -> None:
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
        loop.wake()

    def stop() -> None:
        try:
            loop.retire()
        finally:
            os._exit(0)

    if not runs_short_jobs:
        os.nice(NICENESS)
    limit_idle_transactions()
    on_stdin_closed(stop)
    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=stop).start())
    retry_during_outage(loop.send_heartbeat, math.inf)
    with repeating(loop.send_heartbeat, HEARTBEAT_SECONDS), ExitStack() as stack:
        for task, seconds in periodic_tasks:
            stack.enter_context(repeating(task, seconds))
        _listen_to_broker(loop.name, broker_queues)
        loop.run_forever()


def _periodic_tasks(runs_short_jobs: bool) -> list[tuple[Callable[[], object], float]]:
    """The functions that a worker calls in the background, each with its interval in seconds."""
    from django.conf import settings

    from coverslip.jobs.queue import purge_broker
    from coverslip.mail.delivery import SEND_SECONDS, send_due_mail
    from coverslip.slides.uploads import delete_abandoned_uploads
    from coverslip_ops.announcing import ANNOUNCE_SECONDS, announce_what_is_due
    from coverslip_ops.erasure.eraser import resume_erasures
    from coverslip_ops.erasure.file_cleanup import CLOSE_INTERVAL_SECONDS, close_erased_slides
    from coverslip_ops.ingest.previews import delete_abandoned_previews
    from coverslip_ops.ingest.watched_folders import scan_watched_folders
    from coverslip_ops.ledger.recording import CATCH_UP_SECONDS, keep_ledger
    from coverslip_site.sign_in.rechecking import LOOK_SECONDS, recheck_provider_grants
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
            (delete_abandoned_previews, ABANDONED_UPLOADS_SECONDS),
            (delete_abandoned_uploads, ABANDONED_UPLOADS_SECONDS),
            (recheck_provider_grants, LOOK_SECONDS),
            (purge_broker, PURGE_BROKER_SECONDS),
            (resume_erasures, CLOSE_INTERVAL_SECONDS),
            (keep_ledger, CATCH_UP_SECONDS),
            (announce_what_is_due, ANNOUNCE_SECONDS),
            (send_due_mail, SEND_SECONDS),
        ]
    tasks.append((close_erased_slides, CLOSE_INTERVAL_SECONDS))
    return tasks


def _listen_to_broker(name: str, broker_queues: list[str]) -> None:
    """Celery gets a thread, since jobs need the main one: glibc reuses large blocks of memory only there."""
    from coverslip_site.celery import app

    worker = app.WorkController(
        queues=broker_queues,
        hostname=name,
        pool_cls="solo",
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    threading.Thread(target=worker.start, daemon=True).start()


if __name__ == "__main__":
    set_up_django()
    main(sys.argv[1:])
