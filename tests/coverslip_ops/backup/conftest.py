import pytest

from coverslip_ops.backup import backup
from coverslip_ops.doctor import file_checks
from tests.support.filled_projects import busy, small, telling_ids  # noqa: F401


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    for module in (backup, file_checks):
        monkeypatch.setattr(module, "SETTLING_SECONDS", 0)


@pytest.fixture
def target(tmp_path):
    return tmp_path / "backup"
