import gc
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from django.contrib.contenttypes.management import create_contenttypes
from django.db.models.signals import post_migrate
from django.test import Client

from coverslip.accounts.models import User
from coverslip.audit.events import recent_activity
from coverslip.projects.lifecycle import create_project
from coverslip_ops.backup.home_marker import mark_in_use
from coverslip_site.startup import YOUNG_OBJECTS
from tests.support.helpers import CHROMIUM, ROOT, SHARED, add_slide, install_methods, picture, require
from tests.support.mail import MailServer
from tests.support.rig.services import Postgres, Redis, postgres_program
from training.methods import registry

BROWSER_ON_THEIR_OWN = ("test_random_walk", "test_second_click")  # they take minutes
BROWSER_WITH_TORCH = ("test_gallery", "test_loop", "test_screening", "test_team_study")
PLUGINS = """[coverslip.methods]
brightness = tests.plugins:BRIGHTNESS
darkness = tests.plugins:DARKNESS
dots = tests.plugins:DOTS
palette = tests.plugins:PALETTE
"""


def pytest_configure():
    """Emptying the database after each test would fill these two tables again, which nothing reads."""
    post_migrate.disconnect(dispatch_uid="django.contrib.auth.management.create_permissions")
    post_migrate.disconnect(create_contenttypes)
    gc.set_threshold(YOUNG_OBJECTS)


def pytest_collection_finish():
    gc.freeze()  # or the collector would go through all that has been imported, again and again


def group_of(path):
    """The tests of a group run in one process. Most browser tests form only two, as each starts a server."""
    if path.parent.name != "browser" or path.stem in BROWSER_ON_THEIR_OWN:
        return str(path.relative_to(ROOT / "tests").with_suffix(""))
    return "browser-with-torch" if path.stem in BROWSER_WITH_TORCH else "browser"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item.path)))
        if "transactional_db" in item.fixturenames and not item.get_closest_marker("sqlite"):
            item.add_marker("database")


def pytest_runtest_setup(item):
    if item.get_closest_marker("shared"):
        require(SHARED.is_dir(), "../shared/data is missing")
    if item.get_closest_marker("browser"):
        require(CHROMIUM, "chromium is not on the PATH")


@pytest.fixture(scope="session")
def postgres():
    """A server of the tests' own. `new_database()` gives the URL of an empty database."""
    require(postgres_program("initdb"), "PostgreSQL's server is not installed")
    with Postgres("fsync=off") as server:
        yield server


@pytest.fixture
def redis():
    require(shutil.which("redis-server"), "redis-server is not on the PATH")
    with Redis() as server:
        yield server


@pytest.fixture
def mail_server(home, settings):
    """A real SMTP server on a loopback port, and the settings that lead to it."""
    with MailServer() as server:
        server.use_in(settings)
        yield server


@pytest.fixture(scope="session")
def plugin_folder(tmp_path_factory) -> Path:
    return install_methods(tmp_path_factory.mktemp("site"), PLUGINS)


@pytest.fixture
def home(transactional_db, settings, tmp_path, plugin_folder, monkeypatch):
    settings.HOME = tmp_path / "home"
    (settings.HOME / "uploads").mkdir(parents=True)
    mark_in_use()
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # only a power cut would tell
    monkeypatch.syspath_prepend(plugin_folder)
    recent_activity.clear()
    registry.installed.cache_clear()
    yield (folder := settings.HOME)
    shutil.rmtree(folder, ignore_errors=True)  # before it has been written to the disk


@pytest.fixture
def project(home):
    return create_project(name="Nails", template="nail-histology", by=None)


@pytest.fixture
def cast(project):
    """The same four people in every test. The outsider is the admin of another project."""
    people = {name: User.objects.create_user(name) for name in ("admin", "annotator", "reader", "outsider")}
    for role in ("admin", "annotator", "reader"):
        project.memberships.create(user=people[role], role=role)
    create_project(name="Elsewhere", template="nail-histology", by=people["outsider"], classes=["tinea"])
    return SimpleNamespace(**people)


@pytest.fixture
def trainee(project):
    user = User.objects.create_user("trainee")
    project.memberships.create(user=user, role="trainee")
    return user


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
