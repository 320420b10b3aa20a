"""One Celery worker process for some queues: `python -m coverslip_site.worker QUEUE...`.

It ends when its standard input closes, which also happens when its parent is killed.
"""

import os
import socket
import sys
import threading
import warnings
from contextlib import ExitStack

from coverslip_site.startup import set_up_django

NICENESS = 10
DUE_ROUNDS_SECONDS, CLEARING_SECONDS = 2, 3600


def main(queues: list[str]) -> None:
    from celery.exceptions import SecurityWarning
    from django.conf import settings
    from django.db import close_old_connections
    from django.utils import timezone

    from coverslip.jobs.models import Job, Queue, Worker
    from coverslip.jobs.queue import WAKE_TASK
    from coverslip.jobs.running import HEARTBEAT_SECONDS, Run, claim, repeating, sweep
    from coverslip.slides.uploads import clear_abandoned
    from coverslip_site.celery import app
    from coverslip_site.watching import look_at_watched_folders
    from training.starting import start_due_rounds

    name = f"{socket.gethostname()}:{os.getpid()}"
    running: list[Run] = []
    claiming = threading.Lock()

    @app.task(name=WAKE_TASK)
    def wake(queue: str) -> None:
        while True:
            close_old_connections()
            with claiming:
                job = claim(Job.objects.filter(queue__in=queues))
                running[:] = [Run(job, queues)] if job else []
            if not job:
                return
            running[0].execute()

    def show_life() -> None:
        if not Worker.objects.filter(name=name).update(seen_at=timezone.now()):
            Worker.objects.bulk_create(Worker(name=name, queue=queue, seen_at=timezone.now()) for queue in queues)
        sweep([] if running else queues)

    def end_with_parent() -> None:
        while os.read(sys.stdin.fileno(), 1):
            pass
        try:
            claiming.acquire()
            for run in running:
                run.release()
            Worker.objects.filter(name=name).delete()
        finally:
            os._exit(0)

    if Queue.SHORT not in queues and hasattr(os, "nice"):
        os.nice(NICENESS)
    warnings.simplefilter("ignore", SecurityWarning)  # about running as root; a message here only ever names a queue
    threading.Thread(target=end_with_parent, daemon=True).start()
    show_life()
    with repeating(show_life, HEARTBEAT_SECONDS), ExitStack() as chores:
        if Queue.SHORT in queues:
            chores.enter_context(repeating(start_due_rounds, DUE_ROUNDS_SECONDS))
            chores.enter_context(repeating(look_at_watched_folders, settings.WATCH_SECONDS / 3))
            chores.enter_context(repeating(clear_abandoned, CLEARING_SECONDS))
        options = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True, "quiet": True}
        app.Worker(queues=queues, hostname=name, pool_cls="solo", redirect_stdouts=False, **options).start()


if __name__ == "__main__":
    set_up_django()
    main(sys.argv[1:])
