import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from django.test import Client

from coverslip.accounts.models import User
from coverslip.projects.creation import create_project
from tests.helpers import SHARED, add_slide, picture
from training.methods import registry

PLUGINS = """[coverslip.methods]
brightness = tests.plugins:BRIGHTNESS
darkness = tests.plugins:DARKNESS
"""


def pytest_collection_modifyitems(items):
    for item in items:
        if "transactional_db" in item.fixturenames:
            item.add_marker("database")


def pytest_runtest_setup(item):
    needs = {"shared": SHARED.is_dir(), "browser": shutil.which("chromium")}
    for marker, present in needs.items():
        if item.get_closest_marker(marker) and not present:
            reason = {"shared": "../shared/data is missing", "browser": "chromium is not on the PATH"}[marker]
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def plugin_folder(tmp_path_factory) -> Path:
    """What installing a package with two methods would leave on the import path."""
    info = tmp_path_factory.mktemp("site") / "lab_methods-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: lab-methods\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(PLUGINS)
    return info.parent


@pytest.fixture
def home(transactional_db, settings, tmp_path, plugin_folder, monkeypatch):
    settings.HOME = tmp_path / "home"
    (settings.HOME / "uploads").mkdir(parents=True)
    monkeypatch.syspath_prepend(plugin_folder)
    registry.installed.cache_clear()
    return settings.HOME


@pytest.fixture
def project(home):
    return create_project(name="Nails", template="nail-histology", by=None)


@pytest.fixture
def cast(project):
    """The same four people in every test. The outsider is the admin of another project."""
    people = {name: User.objects.create_user(name) for name in ("admin", "annotator", "reader", "outsider")}
    for role in ("admin", "annotator", "reader"):
        project.memberships.create(user=people[role], role=role)
    create_project(name="Elsewhere", template="nail-histology", by=people["outsider"])
    return SimpleNamespace(**people)


@pytest.fixture
def signed_in():
    def client_of(user):
        client = Client()
        client.force_login(user)
        return client

    return client_of


@pytest.fixture
def slide(project):
    return add_slide(project, "first", picture(400, 300))
