"""One Celery worker for some queues: `python -m coverslip_site.processes.worker QUEUE... [gpu]`."""

import math
import os
import sys
import warnings
from contextlib import ExitStack

from coverslip_site.processes.child import limit_idle_transactions, when_parent_lets_go
from coverslip_site.startup import set_up_django

NICENESS = 10
CENSUS_SECONDS = 3
UPGRADES_SECONDS = 5
DUE_ROUNDS_SECONDS, CLEARING_SECONDS = 2, 3600


def main(listens_to: list[str]) -> None:
    from celery.exceptions import SecurityWarning
    from django.conf import settings

    from coverslip.jobs.models import Queue
    from coverslip.jobs.queue import GPU_WORKERS, WAKE_TASK
    from coverslip.jobs.retries import repeating, retry_during_outage
    from coverslip.jobs.runner import HEARTBEAT_SECONDS
    from coverslip.jobs.workers import WorkerLoop
    from coverslip.slides.uploads import clear_abandoned
    from coverslip_ops.erasure.eraser import resume_erasures
    from coverslip_ops.erasure.traces import CLOSING_SECONDS, let_go_of_erased_slides
    from coverslip_ops.ingest.watched_folders import look_at_watched_folders
    from coverslip_site.celery import app
    from training.measurements.count_cache import catch_up
    from training.rounds.automatic import start_due_rounds
    from training.versions.card_upgrade import queue_upgrades

    lane = WorkerLoop([queue for queue in listens_to if queue != GPU_WORKERS], gpu=GPU_WORKERS in listens_to)

    @app.task(name=WAKE_TASK)
    def wake() -> None:
        lane.drain()

    def end() -> None:
        try:
            lane.retire()
        finally:
            os._exit(0)

    if Queue.SHORT not in lane.queues:
        os.nice(NICENESS)
    warnings.simplefilter("ignore", SecurityWarning)  # about running as root; a message here carries nothing
    limit_idle_transactions()
    when_parent_lets_go(end)
    retry_during_outage(lane.show_life, math.inf)
    with repeating(lane.show_life, HEARTBEAT_SECONDS), ExitStack() as chores:
        if Queue.SHORT in lane.queues:
            chores.enter_context(repeating(start_due_rounds, DUE_ROUNDS_SECONDS))
            chores.enter_context(repeating(catch_up, CENSUS_SECONDS))
            chores.enter_context(repeating(queue_upgrades, UPGRADES_SECONDS))
            chores.enter_context(repeating(look_at_watched_folders, settings.WATCH_SECONDS / 3))
            chores.enter_context(repeating(clear_abandoned, CLEARING_SECONDS))
            chores.enter_context(repeating(resume_erasures, CLOSING_SECONDS))
        chores.enter_context(repeating(let_go_of_erased_slides, CLOSING_SECONDS))
        options = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True, "quiet": True}
        app.Worker(queues=listens_to, hostname=lane.name, pool_cls="solo", redirect_stdouts=False, **options).start()


if __name__ == "__main__":
    set_up_django()
    main(sys.argv[1:])
