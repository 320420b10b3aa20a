"""Two people work at random on the same slides, and the database holds exactly what their screens have said."""

import os
from contextlib import ExitStack

import pytest

from tests.browser.driving import session_cookies
from tests.browser.walk.device import Device
from tests.browser.walk.scene import Scene
from tests.browser.walk.walking import Walk

pytestmark = [pytest.mark.browser, pytest.mark.slow, pytest.mark.usefixtures("database_beside_playwright", "home")]
SEEDS = os.environ.get("COVERSLIP_WALK_SEEDS", "1").split(",")
STEPS = int(os.environ.get("COVERSLIP_WALK_STEPS", "40"))
MOST_EXTRA_STEPS = 200
"""The walk goes on until every kind of action has happened several times."""
SLOW_CLOCK = "{ const now = Date.now; Date.now = () => now() - 3600_000; }"
SMALL_TILES = "if (location.host) localStorage.setItem('coverslip-tile-px', 100)"  # so that all are in the page


@pytest.fixture
def scene():
    return Scene()


@pytest.fixture
def devices(browser, live_server, signed_in, scene):
    first, second = scene.people
    with ExitStack() as contexts:
        devices = []
        for name, user in {"first": first, "second": second, "first, on a slow clock": first}.items():
            context = browser.new_context(base_url=live_server.url, viewport={"width": 1366, "height": 768})
            contexts.enter_context(context)
            context.add_cookies(session_cookies(signed_in(user), live_server))
            context.add_init_script(SMALL_TILES)
            devices.append(Device(name, str(user), context))
        devices[-1].context.add_init_script(SLOW_CLOCK)
        yield devices


@pytest.mark.parametrize("seed", SEEDS)
def test_the_database_holds_exactly_what_the_screens_said(scene, devices, seed):
    walk = Walk(scene, devices, int(seed))
    try:
        for number in range(STEPS + MOST_EXTRA_STEPS):
            if number >= STEPS and not walk.lacking():
                break
            walk.step()
    finally:
        print(f"COVERSLIP_WALK_SEEDS={seed} COVERSLIP_WALK_STEPS={STEPS}", *walk.steps, walk.counts, sep="\n")
    assert not walk.lacking()
    assert walk.rows_compared > 10
