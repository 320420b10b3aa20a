import runpy

import pytest

from coverslip_site import settings


@pytest.mark.parametrize(("holds", "mode"), [([], 0o770), (["somebody's files"], 0o775)])
def test_an_empty_folder_that_becomes_the_home_is_closed_to_other_users(tmp_path, monkeypatch, holds, mode):
    for name in holds:
        (tmp_path / name).touch()
    tmp_path.chmod(0o775)
    monkeypatch.setenv("COVERSLIP_HOME", str(tmp_path))
    runpy.run_path(settings.__file__)
    assert tmp_path.stat().st_mode & 0o777 == mode
