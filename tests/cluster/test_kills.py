"""The short version of benchmarks/kills.py, on SQLite. test_network.py kills the servers of a cluster."""

import pytest

from benchmarks.kills import kill_in_turn

pytestmark = pytest.mark.slow


def test_nothing_acknowledged_is_lost_when_each_server_is_killed(new_site):
    site = new_site(cluster=False)
    found = kill_in_turn(site, 2, {"method": "slowness"}, gap=0.3, pause=1.5)
    assert (found["lost"], found["extra"], found["refused"], found["repeated_findings"]) == (0, 0, [], 0)
    assert min(found["edits"], found["votes"], found["sent_again"], found["jobs"]["done"]) > 0
    assert found["kills_during_a_job"].total() > 0
    assert not {"queued", "running"} & set(found["jobs"])
    assert [cause for cause in found["causes"] if "died twice" not in cause] == []
