"""A real installation under `coverslip serve`, driven from outside as its users would."""

import json
import os
import shutil
import signal
import subprocess
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import psutil
from filelock import FileLock

from tests.support.rig.services import eventually
from tests.support.rig.site import Site

PASSWORD = "slide-box-lens-42"
DATABASE = "coverslip.sqlite3"


def start_migrated(home):
    """Migrating takes seconds, so most installations start from a copy of one empty database."""
    first = Path(os.environ["FOLDER_OF_THE_TEST_RUN"])
    with FileLock(first / "empty.lock"):
        if not (empty := first / "home" / DATABASE).exists():
            Installation(first, migrated=False).run("list-users")
    if not (home / DATABASE).exists():
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        shutil.copy(empty, home)


def web_has_loaded_torch(server):
    """Of gunicorn's processes, under a running `serve`."""
    family = psutil.Process(server.pid).children(recursive=True)
    web = [process for process in family if "coverslip_site.processes.gunicorn" in process.cmdline()]
    assert web
    return any("libtorch" in mapping.path for process in web for mapping in process.memory_maps())


class Installation(Site):
    def __init__(self, folder, *, plugins=None, executable=None, migrated=True, **environment):
        super().__init__(folder, PYTHONPATH=str(plugins or ""), **environment)
        self.log, self.token = folder / "server.log", None
        if migrated:
            start_migrated(self.home)
        if executable:
            self.executable = str(executable)
            del self.environment["PYTHONPATH"]

    def add_admin(self, name="admin"):
        self.run("create-user", name, "--admin", stdin=PASSWORD)
        self.token = self.run("create-token", name)["token"]

    def api(self, path, body=None, method=None):
        headers = {"Authorization": f"Token {self.token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        with urllib.request.urlopen(
            urllib.request.Request(f"{self.url}/api/{path}", data, headers, method=method)
        ) as answer:
            document = json.loads(answer.read() or "{}")
        return document.get("results", document)

    @contextmanager
    def serving(self, command="serve", seconds=60):
        with self.log.open("w") as log:
            arguments = [self.executable, command, "--port", str(self.port)]
            process = subprocess.Popen(arguments, stdout=log, stderr=log, env=self.environment, cwd=self.folder)
        try:
            eventually(lambda: process.poll() is not None or self.health().get("workers"), seconds)
            assert process.poll() is None, self.log.read_text()
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            process.wait(20)
            print(self.log.read_text())
