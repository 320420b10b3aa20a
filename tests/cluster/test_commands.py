"""The command line and the server as processes."""

import json
import socket
import subprocess
import sys

import psutil
import pytest

from tests.support.helpers import ROOT, picture, save_png
from tests.support.installation import Installation, web_has_loaded_torch
from tests.support.rig.services import eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def lab(tmp_path, slow_plugin_folder):
    """Run from a folder that has folders named like our packages, as users' folders do."""
    installation = Installation(tmp_path, plugins=slow_plugin_folder)
    for name in "ab":
        pixels = picture(300, 200, [(50, 50, 120, 80)])
        save_png(tmp_path / "training" / f"{name}.png", pixels)
        save_png(tmp_path / "annotations" / f"{name}.png", (pixels[..., 1] < 90).astype("uint8") * 255)
    (tmp_path / "list.csv").write_text("file,split,label\na.png,train,positive\nb.png,validation,positive\n")
    installation.run("create-project", "nails", "--template", "nail-histology")
    installation.run("import-slides", "nails", "training", "--manifest", "list.csv", "--mpp", "0.25")
    installation.run("import-annotations", "nails", "annotations", "--map", "0=background,255=tinea")
    return installation


def workers_of(process):
    return [child for child in psutil.Process(process.pid).children() if child.status() != psutil.STATUS_ZOMBIE]


def test_the_commands_do_the_loop_without_a_server(lab):
    trained = lab.run("train", "nails", "--method", "darkness")
    assert (trained["version"], trained["promoted"], trained["skipped"]) == (1, True, [])
    assert trained["metrics"]["dice"]["estimate"] == 1
    lab.run("predict", "nails", "training", "--out", "out", "--mpp", "0.25", "--masks")
    manage = [sys.executable, ROOT / "manage.py", "export-annotations", "nails", "--out", "out/shapes", "--json"]
    done = subprocess.run(manage, env=lab.environment, cwd=lab.folder, capture_output=True, check=True)
    assert json.loads(done.stdout)["summary"] == "Exported the shapes of 2 slides."
    written = sorted(path.name for path in (lab.folder / "out").rglob("a.*"))
    assert written == ["a.geojson", "a.geojson", "a.mask.png"]
    assert (lab.folder / "out" / "results.csv").read_text().splitlines()[1].startswith("a.png,positive,0.03")

    (lab.folder / "training" / "bad.jpg").write_text("x")
    again = lab.call("import-slides", "nails", "training", "--json")
    assert (again.returncode, json.loads(again.stdout)["skipped"]) == (1, ["a.png", "b.png"])
    assert "Error: bad.jpg: " in again.stderr
    for arguments, message in [
        (["train", "toes"], "There is no project 'toes'. Projects: nails."),
        (["predict", "nails", "training", "--out", "out", "--model", "7"], "There is no version 7. Versions: 1."),
        (["serve", "--host", "0.0.0.0"], "unencrypted"),
        (["worker", "--queues", "short,slow"], "There is no queue 'slow'."),
    ]:
        refused = lab.call(*arguments)
        assert (refused.returncode, len(refused.stderr.splitlines()), message in refused.stderr) == (1, 1, True)


def test_a_round_survives_its_workers_death(lab):
    lab.environment["COVERSLIP_JOB_STALE_SECONDS"] = "7"
    lab.add_admin()
    with lab.serving() as server:
        started = lab.api("projects/1/rounds/", {"method": "slowness"})
        eventually((lab.folder / "home/models/1/1/segmenter/begun.json").exists, 60)
        next(worker for worker in workers_of(server) if "train" in worker.cmdline()).kill()
        eventually(lambda: all(slide["call"] for slide in lab.api("projects/1/slides/")), 180)
        assert lab.api(f"rounds/{started['id']}/")["job"]["state"] == "done"
        assert "A process has ended; starting another" in lab.log.read_text()
        workers = workers_of(server)  # with the web server
        assert sorted(worker.nice() - psutil.Process().nice() for worker in workers) == [0, 0, 10]
    assert (server.returncode, psutil.wait_procs(workers, 1)[1]) == (0, [])


def test_a_networks_round_survives_its_workers_death_and_the_web_process_never_loads_torch(lab):
    lab.environment["COVERSLIP_JOB_STALE_SECONDS"] = "7"
    lab.add_admin()
    with lab.serving() as server:
        started = lab.api("projects/1/rounds/", {"preset": "quick", "minutes": 0.15})
        eventually(lambda: "Validation Dice" in lab.api(f"rounds/{started['id']}/")["curves"], 120)
        next(worker for worker in workers_of(server) if "train" in worker.cmdline()).kill()
        eventually(lambda: all(slide["call"] for slide in lab.api("projects/1/slides/")), 180)
        assert lab.api(f"rounds/{started['id']}/")["job"]["state"] == "done"
        assert not web_has_loaded_torch(server)


def test_workers_end_when_the_server_is_killed_and_a_taken_port_is_named(tmp_path):
    lab = Installation(tmp_path)
    with lab.serving() as server:
        workers = workers_of(server)
        assert "Try another with --port" in lab.call("serve", "--port", lab.port).stderr
        server.kill()
        eventually(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in workers))
    with socket.socket() as probe:
        assert probe.connect_ex(("127.0.0.1", lab.port)) != 0
