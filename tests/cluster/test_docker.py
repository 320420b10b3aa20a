"""docker/ without an engine: Compose reads the files, and their commands run natively.

Only what a container would provide is changed: host names and ports become free ones on loopback, and paths ours.
"""

import json
import os
import re
import shutil
import ssl
import subprocess
import sys
import tempfile
import urllib.parse
import urllib.request
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
import yaml

from tests.support.helpers import ROOT, picture, require, save_png
from tests.support.installation import PASSWORD
from tests.support.rig.services import eventually, free_port, has_ended, kill_tree, postgres_program

pytestmark = pytest.mark.slow
SETTINGS = {"COVERSLIP_HOST": "localhost", "POSTGRES_PASSWORD": "f00d" * 8, "REDIS_PASSWORD": "cafe" * 8}
PATIENT = "Zebedee-Quartz"


@pytest.fixture
def configure(tmp_path):
    """`docker compose config` on a copy of docker/, with these lines in its .env."""
    plugin = shutil.which("docker") and not subprocess.run(["docker", "compose"], capture_output=True).returncode
    require(plugin or shutil.which("docker-compose"), "Docker Compose is not installed")
    folder = shutil.copytree(ROOT / "docker", tmp_path / "docker")

    def run(settings):
        (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        command = [*(["docker", "compose"] if plugin else ["docker-compose"]), "--profile", "gpu", "config"]
        environment = {name: os.environ[name] for name in ("PATH", "HOME", "DOCKER_CONFIG") if name in os.environ}
        return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)

    return run


def test_no_secret_has_a_default_and_no_service_is_root_or_unchecked(configure):
    for name in SETTINGS:
        refused = configure(SETTINGS | {name: ""})
        assert (refused.returncode > 0, "Set " in refused.stderr) == (True, True), name
    services = yaml.safe_load(configure(SETTINGS).stdout)["services"]
    assert set(services) == {"web", "worker", "gpu-worker", "postgres", "redis", "proxy"}
    for service in services.values():
        assert service["user"].split(":")[0] not in ("root", "0")
        assert service["healthcheck"]["test"]
    assert [name for name, service in services.items() if "ports" in service] == ["proxy"]


class Native:
    def __init__(self, services, folder, stack):
        self.services, self.folder, self.stack, self.processes = services, folder, stack, {}
        self.ports = {port: str(free_port()) for port in ("5432", "6379", "8000", "8080", "8081", "8443")}
        self.user = "nobody" if os.geteuid() == 0 else None
        (folder / "Caddyfile").write_text(self.local((ROOT / "docker" / "Caddyfile").read_text()))

    def local(self, text):
        text = re.sub(r"0\.0\.0\.0|\b(web|postgres|redis)(?=:\d)", "127.0.0.1", text).replace("$$", "$")
        text = re.sub(r"\b\d{4}\b", lambda port: self.ports.get(port[0], port[0]), text)
        return text.replace("/etc/caddy", str(self.folder))

    def options(self, name):
        programs = [Path(sys.executable).parent, Path(postgres_program("initdb")).parent, os.environ["PATH"]]
        image = {
            "PATH": os.pathsep.join(map(str, programs)),
            "PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "platform")]),
            "HOME": str(self.folder),
            "COVERSLIP_HOME": str(self.folder / "home"),
            "PGDATA": str(self.folder / "database"),
        }
        own = {key: self.local(value) for key, value in self.services[name]["environment"].items()}
        if "COVERSLIP_URL" in own:
            own["COVERSLIP_URL"] += f":{self.ports['8443']}"
        return {"env": image | own, "cwd": self.folder, "user": self.user if name == "postgres" else None}

    def run(self, name, *command, **options):
        return subprocess.run(command, capture_output=True, text=True, **self.options(name), **options)

    def start(self, name, *more):
        command = [*map(self.local, self.services[name]["command"]), *more]
        with (self.folder / f"{name}.log").open("w") as log:
            self.processes[name] = process = subprocess.Popen(command, stdout=log, stderr=log, **self.options(name))
        self.stack.callback(lambda: (process.poll() is None and kill_tree(process.pid), process.wait()))

    def wait_until_healthy(self, name):
        kind, *test = map(self.local, self.services[name]["healthcheck"]["test"])
        command = ["sh", "-c", *test] if kind == "CMD-SHELL" else test
        eventually(lambda: self.processes[name].poll() is not None or not self.run(name, *command).returncode, 90)
        assert self.processes[name].poll() is None, self.log(name)

    def start_postgres(self):
        """First what its image does with POSTGRES_USER and POSTGRES_PASSWORD."""
        create = """initdb -U "$POSTGRES_USER" -A scram-sha-256 -E UTF8 --no-sync --pwfile=<(echo "$POSTGRES_PASSWORD")
            echo "CREATE DATABASE $POSTGRES_USER" | postgres --single postgres"""
        self.run("postgres", "bash", "-ec", create, check=True)
        self.start("postgres", "--listen_addresses=127.0.0.1", "--unix_socket_directories=")

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()


@pytest.fixture
def native(configure):
    programs = [postgres_program("initdb"), *map(shutil.which, ("redis-server", "caddy", "wget"))]
    require(all(programs), "PostgreSQL, Redis, Caddy or wget is missing")
    services = yaml.safe_load(configure(SETTINGS | {"COVERSLIP_METRICS_TOKEN": "for-metrics"}).stdout)["services"]
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        Path(folder).chmod(0o777)
        yield Native(services, Path(folder), stack)


class Visitor:
    """Trusts the proxy's own authority alone."""

    def __init__(self, native):
        authority = next(native.folder.rglob("authorities/local/root.crt"))
        secure = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=authority))
        self.cookies = urllib.request.HTTPCookieProcessor()
        self.opener, self.url = (
            urllib.request.build_opener(secure, self.cookies),
            f"https://localhost:{native.ports['8443']}",
        )

    def open(self, path, form=None, **headers):
        token = {cookie.name: cookie.value for cookie in self.cookies.cookiejar}.get("csrftoken", "")
        body = None if form is None else urllib.parse.urlencode(form).encode()
        headers |= {"X-CSRFToken": token, "Origin": self.url}
        return self.opener.open(urllib.request.Request(self.url + path, body, headers), timeout=30)


def test_the_commands_of_the_compose_file_serve_over_tls_and_log_no_name(native):
    native.start_postgres()
    for names in (["redis", "proxy"], ["web", "worker"]):
        for name in names:
            native.start(name)
        for name in ("postgres", *names):
            native.wait_until_healthy(name)
    native.run("web", "coverslip", "check", "--deploy", "--fail-level", "WARNING", check=True)
    native.run("web", "coverslip", "create-user", "simulated-admin", "--admin", input=PASSWORD, check=True)

    visitor = Visitor(native)
    assert "max-age" in visitor.open("/").headers["Strict-Transport-Security"]
    visitor.open("/sign-in/", {"username": "simulated-admin", "password": PASSWORD})
    assert {cookie.name: cookie.secure for cookie in visitor.cookies.cookiejar}["sessionid"]
    visitor.open("/api/projects/", {"name": "Nails", "template": "nail-histology"})
    save_png(native.folder / "slides" / f"{PATIENT}.png", picture(300, 200))
    (native.folder / "slides" / f"{PATIENT}-2.tif").write_bytes(b"II*\0" + bytes(range(200)))
    assert native.run("web", "coverslip", "import-slides", "Nails", "slides").returncode == 1
    [slide] = json.load(visitor.open(f"/api/projects/1/slides/?q={PATIENT}"))["results"]
    assert visitor.open(f"/api/slides/{slide['id']}/tiles/0/0/0/").headers["Content-Type"] == "image/jpeg"

    metrics = visitor.open("/metrics", Authorization="Bearer for-metrics").read().decode()
    assert 'coverslip_request_seconds_count{method="POST",route="/api/projects/",status="201"} 1.0' in metrics
    assert 'coverslip_ended_jobs{kind="import-slides",state="done"} 1.0' in metrics
    assert 'coverslip_workers{queue="train"} 1.0' in metrics
    lines = [json.loads(line) for name in ("web", "worker") for line in native.log(name).splitlines() if "{" in line]
    assert {"import-slides", "/api/projects/<int:pk>/slides/"} <= {
        each.get("kind") or each.get("route") for each in lines
    }
    assert any(each["logger"] == "gunicorn.error" for each in lines)

    for name in ("web", "worker"):
        family = psutil.Process(native.processes[name].pid).children(recursive=True)
        native.processes[name].terminate()
        assert (native.processes[name].wait(20), all(map(has_ended, family))) == (0, True)
    with pytest.raises(urllib.error.HTTPError, match="502"):
        visitor.open(f"/api/projects/1/slides/?q={PATIENT}")
    assert [name for name in native.processes if PATIENT in native.log(name)] == []
    assert native.run("worker", *native.services["worker"]["healthcheck"]["test"][1:]).returncode == 1
