"""The process that gives live help, on a socket that is already open: `python -m ...assistant DESCRIPTOR`."""

import os
import socket
import sys
import threading

from coverslip_site.processes.child import limit_idle_transactions, on_stdin_closed
from coverslip_site.startup import set_up_django

FORGET_SECONDS = 60


def main(descriptor: str) -> None:
    from coverslip.jobs.retries import repeating
    from coverslip_ops.erasure.file_cleanup import CLOSE_INTERVAL_SECONDS, close_erased_slides
    from training.assist.resources import forget_unused
    from training.assist.server import AssistantServer

    limit_idle_transactions()
    on_stdin_closed(lambda: os._exit(0))
    AssistantServer(socket.socket(fileno=int(descriptor))).start()
    with repeating(close_erased_slides, CLOSE_INTERVAL_SECONDS), repeating(forget_unused, FORGET_SECONDS):
        threading.Event().wait()


if __name__ == "__main__":
    set_up_django()
    main(sys.argv[1])
