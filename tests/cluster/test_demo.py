"""The demo, from a wheel built of the files that an image is built of, in another folder."""

import re
import shutil
import subprocess
import sys
import sysconfig
import urllib.parse
import urllib.request
from functools import partial
from pathlib import Path

import pytest

from coverslip.projects.template_files import project_templates
from tests.support.helpers import ROOT
from tests.support.installation import Installation

pytestmark = pytest.mark.slow


@pytest.fixture
def installed(tmp_path):
    """A new environment with the wheel in it, which borrows only the dependencies from this one."""
    source, environment = tmp_path / "source", tmp_path / "environment"
    source.mkdir()
    for name in re.findall(r"^!([^/\n]+)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        copy = partial(shutil.copytree, ignore=shutil.ignore_patterns("node_modules", "static", "__pycache__"))
        (copy if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", source], check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    install = ["--python", environment / "bin" / "python", "install", "--no-deps", *source.glob("dist/*.whl")]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": str(environment)}))
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    shutil.rmtree(source)
    return Installation(tmp_path, executable=environment / "bin" / "coverslip", migrated=False)


def signs_in(site, password):
    browser = urllib.request.build_opener(urllib.request.HTTPCookieProcessor())
    token = re.search(r'csrfmiddlewaretoken" value="(\w+)', browser.open(f"{site.url}/").read().decode())[1]
    form = urllib.parse.urlencode({"username": "demo", "password": password, "csrfmiddlewaretoken": token})
    return b"Nail demo (synthetic)" in browser.open(f"{site.url}/sign-in/", form.encode()).read()


def is_learning(site, project):
    """benchmarks/demo.py waits until they have all learnt."""
    rounds = site.api(f"projects/{project}/rounds/")
    return rounds and all(each["job"]["state"] != "failed" for each in rounds)


def test_the_demo_has_a_trained_model_and_a_new_password_on_every_start(installed):
    passwords = []
    for _ in range(2):
        with installed.serving("demo", seconds=600):
            passwords.append(re.search(r"Password: +(\S+)", installed.log.read_text())[1])
            assert [signs_in(installed, each) for each in passwords] == [False] * (len(passwords) - 1) + [True]
            installed.token = installed.token or installed.run("create-token", "demo")["token"]
            slides, [first_round] = installed.api("projects/1/slides/"), installed.api("projects/1/rounds/")
            assert all(slide["call"] and "synthetic" in slide["name"] for slide in slides)
            assert {slide["state"] for slide in slides} == {"new", "reviewed"}
            assert first_round["version"]["evaluation"]["metrics"][0]["value"]["estimate"] > 0.8
            ongoing, finished = installed.api("projects/1/studies/")
            assert [ongoing["stage"], finished["stage"]] == ["open", "closed"]
            assert all(reader["simulated"] for reader in installed.api(f"studies/{finished['id']}/readers/"))
            assert installed.api(f"studies/{finished['id']}/results/")["models"]
            assert [reading["answers"] for reading in installed.api("readings/")] == [[None] * 10]
            assert urllib.request.urlopen(f"{installed.url}/static/app/viewer.js").status == 200
            projects = installed.api("projects/")
            assert sorted(each["template"] for each in projects) == sorted(project_templates())
            assert all(is_learning(installed, each["id"]) for each in projects)
