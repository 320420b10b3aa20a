import shutil
from contextlib import ExitStack

import pytest

from benchmarks.rig.services import postgres_program
from benchmarks.rig.site import site_in
from tests.helpers import require

METHODS = "[coverslip.methods]\nslowness = tests.cluster.slowness:SLOWNESS\n"


@pytest.fixture
def new_site(tmp_path):
    """An installation of separate processes, with a method that takes its time."""
    (info := tmp_path / "plugins" / "slow_method-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: slow-method\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(METHODS)
    with ExitStack() as sites:

        def make(*, cluster, **options):
            if cluster:
                require(postgres_program("initdb") and shutil.which("redis-server"), "PostgreSQL or Redis is missing")
            options = {"PYTHONPATH": str(info.parent), "COVERSLIP_JOB_STALE_SECONDS": "7"} | options
            site = sites.enter_context(site_in(tmp_path, cluster=cluster, **options))
            sites.callback(lambda: print(site.logs()[-20_000:]))
            return site

        yield make
