import subprocess

import pytest

from coverslip.accounts.models import User
from coverslip_site.demo.location import may_run_here
from tests.support.installation import Installation
from tests.support.rig.services import eventually, kill_tree


def test_the_demo_takes_a_named_folder_that_is_empty_but_never_the_default_one(home, monkeypatch):
    assert may_run_here()
    monkeypatch.delenv("COVERSLIP_HOME")
    assert not may_run_here()


def test_a_demo_goes_on_after_its_visitor_has_added_a_project(project):
    assert not may_run_here()
    User.objects.create(username="demo", is_superuser=True)
    assert may_run_here()


@pytest.mark.slow
def test_the_demo_leaves_a_real_installation_alone(tmp_path):
    lab = Installation(tmp_path, XDG_DATA_HOME=str(tmp_path / "data"))
    lab.add_admin()
    command = [lab.executable, "demo", "--port", "0"]
    with subprocess.Popen(command, env=lab.environment, stderr=subprocess.PIPE, text=True) as demo:
        try:
            eventually(lambda: "Making synthetic slides" in demo.stderr.readline(), 120)
        finally:
            kill_tree(demo.pid)
    assert (lab.rows("SELECT * FROM projects_project"), len(lab.rows("SELECT * FROM accounts_user"))) == ([], 1)
    lab.home = tmp_path / "data" / "coverslip-demo"
    assert lab.rows("SELECT name FROM projects_project") == [("Nail demo (synthetic)",)]
