"""The broker in the home folder, with real processes."""

import sqlite3
import sys
from contextlib import closing

import pytest

from tests.support.rig.services import eventually

pytestmark = pytest.mark.slow

PREAMBLE = "from coverslip_site.startup import set_up_django; set_up_django(); from coverslip.jobs.queue import *; "


def test_messages_are_delivered_and_purged_in_a_home_folder_whose_path_looks_like_an_address(tmp_path, new_site):
    site = new_site(cluster=False, home=tmp_path / "odd" / "a%20b?c=d;e #ü")

    def run(code):
        done = site.call("-c", PREAMBLE + code, program=sys.executable)
        assert (done.returncode, done.stderr) == (0, "")

    def undelivered():
        with closing(sqlite3.connect(site.home / "broker.sqlite3")) as broker:
            return [visible for (visible,) in broker.execute("SELECT visible FROM kombu_message")]

    run("wake('short'); wake('short'); wake('gpu')")
    site.start("worker", "--queues", "short")
    eventually(lambda: undelivered() == [0, 0, 1], 60)
    run("purge_broker()")
    assert undelivered() == []
    assert list(site.home.parent.iterdir()) == [site.home]
