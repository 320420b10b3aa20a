"""Once the pretrained weights are there, a round and its predictions reach for nothing beyond the machine."""

import shutil
import socket
import subprocess
import sys

import pytest

from tests.support.helpers import picture, save_png
from tests.support.installation import Installation
from training.methods.unet.recipes import STANDARD
from training.methods.weights import pretrained_file

pytestmark = pytest.mark.slow

WATCHER = """
import os, socket, sys

def log(line):
    with open(os.environ["WATCHED"], "a") as file:
        print(line, file=file)

def watch(event, arguments):
    looks_up = event.startswith(("socket.getaddr", "socket.gethostby", "socket.getnameinfo"))
    sends = event in ("socket.connect", "socket.sendto", "socket.sendmsg") and arguments[0].family != socket.AF_UNIX
    if looks_up or sends:
        log(event)
        raise PermissionError("No connections here.")

log("watching")
sys.addaudithook(watch)
"""
# Compiled code gets past Python's hook, but in a namespace without a network the kernel counts what finds no route.
ENCLOSED = """#!/bin/sh
exec unshare -rn sh -c '"$@"; status=$?; cat /proc/net/snmp /proc/net/snmp6 > "$WATCHED.kernel"; exit $status' - "$@"
"""


class Watched:
    def __init__(self, folder):
        (folder / "sitecustomize.py").write_text(WATCHER)
        (folder / "enclosed").write_text(ENCLOSED)
        self.encloses = shutil.which("unshare") and not subprocess.run(["unshare", "-rn", "true"]).returncode
        self.log, self.before = folder / "watched", ["sh", folder / "enclosed"] if self.encloses else []
        self.lab = Installation(folder, plugins=folder, WATCHED=str(self.log))
        for name in [name for name in self.lab.environment if name.endswith("_OFFLINE") or name == "COVERSLIP_WEIGHTS"]:
            del self.lab.environment[name]

    def run(self, *command):
        """Its exit status, what the hook refused in all its processes, and how much the kernel could not route."""
        self.log.write_text("")
        done = subprocess.run([*self.before, *command], env=self.lab.environment, cwd=self.lab.folder)
        lines = self.log.read_text().split()
        assert "watching" in lines
        return done.returncode, [line for line in lines if line != "watching"], self.unrouted() if self.encloses else 0

    def unrouted(self):
        rows = [line.split() for line in self.log.with_suffix(".kernel").read_text().splitlines()]
        return int(rows[1][rows[0].index("OutNoRoutes")]) + sum(
            int(row[1]) for row in rows if row[0] == "Ip6OutNoRoutes"
        )


def test_a_round_and_its_predictions_make_no_connection(tmp_path, monkeypatch):
    monkeypatch.delenv("COVERSLIP_WEIGHTS", raising=False)
    pretrained_file(STANDARD.encoder)
    for name in "ab":
        pixels = picture(300, 200, [(50, 50, 120, 80)])
        save_png(tmp_path / "slides" / f"{name}.png", pixels)
        save_png(tmp_path / "masks" / f"{name}.png", (pixels[..., 1] < 90).astype("uint8") * 255)
    (tmp_path / "list.csv").write_text("file,split,label\na.png,train,positive\nb.png,validation,positive\n")
    watched = Watched(tmp_path)
    for command in (
        "create-project nails --template nail-histology",
        "import-slides nails slides --manifest list.csv --mpp 0.25",
        "import-annotations nails masks --map 0=background,255=tinea",
        "train nails --method unet --preset quick --minutes 0.02",
        "export-predictions nails --out found",  # which first makes those that the round has asked for
    ):
        assert watched.run(watched.lab.executable, *command.split()) == (0, [], 0), command
    assert [path.name[0] for path in sorted((tmp_path / "found").glob("*.geojson"))] == ["a", "b"]


def test_the_watchers_see_a_connection(tmp_path):
    watched = Watched(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"import socket; socket.socket().connect({server.getsockname()})"
        assert watched.run(sys.executable, "-c", connect) == (1, ["socket.connect"], 0)
        assert watched.run(sys.executable, "-c", "import socket; socket.getaddrinfo('127.0.0.1', 0)")[1] != []
        if watched.encloses:
            unhooked = f"import subprocess, sys; subprocess.run([sys.executable, '-S', '-c', {connect!r}])"
            assert watched.run(sys.executable, "-c", unhooked) == (0, [], 1)
