"""A real installation in a folder of its own, driven from outside as its users would."""

import json
import os
import shutil
import signal
import subprocess
import sys
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from benchmarks.rig.services import eventually, free_port

PASSWORD = "slide-box-lens-42"
DATABASE = "coverslip.sqlite3"
ROOT = Path(__file__).parents[1]


def start_migrated(home):
    """Migrating takes seconds, so most installations start from a copy of one empty database."""
    first = Path(os.environ["FOLDER_OF_THE_TEST_RUN"])
    with FileLock(first / "empty.lock"):
        if not (empty := first / "home" / DATABASE).exists():
            Installation(first, migrated=False).run("list-users")
    if not (home / DATABASE).exists():
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        shutil.copy(empty, home)


class Installation:
    def __init__(self, folder, *, plugins=None, executable=None, migrated=True, **environment):
        if migrated:
            start_migrated(folder / "home")
        self.folder = folder
        self.executable = str(executable or Path(sys.executable).with_name("coverslip"))
        ours = ("DJANGO_SETTINGS_MODULE", "DATABASE_URL", "PYTHONPATH")
        self.environment = {name: value for name, value in os.environ.items() if name not in ours}
        self.environment |= {"COVERSLIP_HOME": str(folder / "home"), **environment}
        if not executable:
            folders = filter(None, [plugins, ROOT, ROOT / "platform"])
            self.environment["PYTHONPATH"] = os.pathsep.join(map(str, folders))
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = folder / "server.log"
        self.token = None

    def call(self, *arguments, stdin=""):
        command = [self.executable, *map(str, arguments)]
        return subprocess.run(
            command, input=stdin, capture_output=True, text=True, env=self.environment, cwd=self.folder
        )

    def run(self, *arguments, stdin=""):
        done = self.call(*arguments, "--json", stdin=stdin)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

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

    def has_workers(self):
        try:
            with urllib.request.urlopen(f"{self.url}/healthz", timeout=1) as answer:
                return json.load(answer)["workers"]
        except OSError:
            return False

    @contextmanager
    def serving(self, command="serve", seconds=60):
        with self.log.open("w") as log:
            arguments = [self.executable, command, "--port", str(self.port)]
            process = subprocess.Popen(arguments, stdout=log, stderr=log, env=self.environment, cwd=self.folder)
        try:
            eventually(lambda: process.poll() is not None or self.has_workers(), seconds)
            assert process.poll() is None, self.log.read_text()
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            process.wait(20)
            print(self.log.read_text())
