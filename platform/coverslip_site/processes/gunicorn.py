"""gunicorn on a socket that is already open: `python -m coverslip_site.processes.gunicorn DESCRIPTOR`."""

import os
import shutil
import signal
import sys
import tempfile
from typing import Any

from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from coverslip_site.processes.child import limit_idle_transactions, on_stdin_closed
from coverslip_site.startup import set_up_django

THREADS = 16  # an upload or a download keeps one for as long as it lasts


class _PropagatingLogger(Logger):
    """Hands gunicorn's messages to Django's logging, and sets up no handlers of its own."""

    def setup(self, cfg: Any) -> None:
        self.error_log.propagate = True


class GunicornServer(BaseApplication):
    def __init__(self, descriptor: str) -> None:
        self.descriptor = descriptor
        super().__init__()

    def load_config(self) -> None:
        from django.conf import settings

        options = {
            "bind": f"fd://{self.descriptor}",
            "workers": settings.WEB_PROCESSES,
            "worker_class": "gthread",
            "threads": THREADS,
            "preload_app": True,
            "keepalive": 130,  # longer than a proxy keeps an idle connection, or it would send into a closed one
            "limit_request_line": 8190,  # the viewer asks for 300 findings by their ids
            "forwarded_allow_ips": "",  # the settings alone say whether a proxy's headers count
            "graceful_timeout": 5,
            "logger_class": _PropagatingLogger,
            "control_socket_disable": True,
            "when_ready": _stop_with_parent,
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        from coverslip_site.processes.wsgi import load_application

        return load_application()


def _stop_with_parent(arbiter: Any) -> None:
    on_stdin_closed(lambda: os.kill(arbiter.pid, signal.SIGTERM))


def main(descriptor: str) -> None:
    master_pid = os.getpid()
    metrics_folder = tempfile.mkdtemp(prefix="coverslip-metrics-")
    os.environ["PROMETHEUS_MULTIPROC_DIR"] = metrics_folder
    try:
        set_up_django()
        limit_idle_transactions()
        GunicornServer(descriptor).run()
    finally:
        if os.getpid() == master_pid:  # its forks end here too
            shutil.rmtree(metrics_folder)


if __name__ == "__main__":
    main(sys.argv[1])
