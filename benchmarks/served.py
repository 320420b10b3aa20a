"""Coverslip's own server and workers, with an annotator signed in and one more view: bare Deep Zoom tiles."""

import json
import os
import signal
import subprocess
import sys
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.harness import environment_for
from coverslip_site.startup import set_up_django

ROOT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Site:
    pid: int
    port: int
    session: str

    def web_process(self) -> psutil.Process:
        """The one that answers requests, which is a fork of gunicorn's first."""
        forks = []
        for child in psutil.Process(self.pid).children():
            if "coverslip_site.processes.gunicorn" in child.cmdline():
                forks += child.children()
        return forks[0]


@contextmanager
def serving(home: Path) -> Iterator[Site]:
    command = [sys.executable, "-m", "benchmarks.served"]
    paths = os.pathsep.join([str(ROOT), str(ROOT / "platform")])
    environment = environment_for(home) | {"DJANGO_SETTINGS_MODULE": "benchmarks.settings", "PYTHONPATH": paths}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        assert process.stdout
        try:
            site = Site(process.pid, **json.loads(process.stdout.readline()))
            urllib.request.urlopen(f"http://127.0.0.1:{site.port}/healthz").close()  # waits until it answers
            yield site
        finally:
            process.send_signal(signal.SIGINT)


def sign_in() -> str:
    """The session of an admin of every project. A site admin would be spared the check of her membership."""
    from django.test import Client

    from coverslip.accounts.models import User
    from coverslip.projects.models import Project, Role

    user, _ = User.objects.get_or_create(username="benchmark")
    for project in Project.objects.all():
        project.memberships.get_or_create(user=user, role=Role.ADMIN)
    client = Client()
    client.force_login(user)
    return client.cookies["sessionid"].value


def main() -> None:
    set_up_django()
    from coverslip_ops.backup.schema import migrate

    migrate()
    from coverslip_site.processes.supervisor import interrupt_on_signals, supervise, worker_processes
    from coverslip_site.processes.web import listen, serve_on

    interrupt_on_signals()
    listener = listen("127.0.0.1", 0)
    with suppress(KeyboardInterrupt), supervise(worker_processes()):
        print(json.dumps({"port": listener.getsockname()[1], "session": sign_in()}), flush=True)
        serve_on(listener)


if __name__ == "__main__":
    main()
