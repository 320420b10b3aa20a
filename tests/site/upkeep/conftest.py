import pytest

from coverslip_site.upkeep import backup, inspecting
from tests.site.archive.conftest import busy, small, telling_ids  # noqa: F401


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    for module in (backup, inspecting):
        monkeypatch.setattr(module, "SETTLING_SECONDS", 0)


@pytest.fixture
def target(tmp_path):
    return tmp_path / "backup"
