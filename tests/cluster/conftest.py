import shutil
from contextlib import ExitStack

import pytest

from tests.support.helpers import install_methods, require
from tests.support.installation import start_migrated
from tests.support.rig.services import postgres_program
from tests.support.rig.site import site_in

METHODS = """[coverslip.methods]
darkness = tests.plugins:DARKNESS
slowness = tests.cluster.slowness:SLOWNESS
carelessness = tests.cluster.slowness:CARELESSNESS
"""


@pytest.fixture
def slow_plugin_folder(tmp_path):
    return install_methods(tmp_path / "plugins", METHODS)


@pytest.fixture
def new_site(tmp_path, slow_plugin_folder):
    """An installation of separate processes, with a method that takes its time."""
    with ExitStack() as sites:

        def make(*, cluster, **options):
            if cluster:
                require(postgres_program("initdb") and shutil.which("redis-server"), "PostgreSQL or Redis is missing")
            options = {"PYTHONPATH": str(slow_plugin_folder), "COVERSLIP_JOB_STALE_SECONDS": "7"} | options
            site = sites.enter_context(site_in(tmp_path, cluster=cluster, **options))
            if not cluster:
                start_migrated(site.home)
            sites.callback(lambda: print(site.logs()[-20_000:]))
            return site

        yield make
