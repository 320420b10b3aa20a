"""The whole correction loop, with the real U-Net on the shipped `quick` schedule, in a real Celery worker."""

import cv2
import numpy as np
import pytest
import shapely.geometry
from playwright.sync_api import expect

from tests.browser.driving import Viewer
from tests.support.helpers import picture
from tests.support.rig.services import eventually

pytestmark = [pytest.mark.browser, pytest.mark.slow]
DRAWN = [((150, 120), (250, 150)), ((180, 300), (260, 230)), ((320, 140), (340, 250)), ((250, 400), (360, 380))]
UNDRAWN, LOOK_ALIKE = ((1000, 150), (1090, 200)), (1050, 420)
ROUND_SECONDS = 300


@pytest.fixture(scope="module")
def site(serve_site):
    with serve_site(short_training=False) as installation:
        yield installation


def synthetic_slide():
    """Magenta rods are hyphae. Far from all annotation lie one more rod, and a bluer blot that is no fungus."""
    pixels = picture(1300, 560)
    for start, end in (*DRAWN, UNDRAWN):
        cv2.line(pixels, start, end, (150, 40, 130), 17)
    cv2.ellipse(pixels, LOOK_ALIKE, (26, 14), 20, 0, 360, (110, 45, 160), -1)
    return (cv2.GaussianBlur(pixels, (0, 0), 1) + np.random.default_rng(0).normal(0, 3, pixels.shape)).astype(np.uint8)


def test_a_rejected_finding_is_gone_after_the_next_round(site, page, upload):
    viewer = Viewer(site, page, upload(synthetic_slide())).open(280, 270)

    def found_at(x, y):
        newest = site.api(f"slides/{viewer.slide_id}/predictions/")[0]
        findings = [finding for finding in site.api(f"predictions/{newest['id']}/findings/") if not finding["faint"]]
        return any(shapely.geometry.shape(finding["geometry"]).dwithin(shapely.Point(x, y), 30) for finding in findings)

    def overlay_shows():
        pixels = viewer.look(4)[0]
        return (pixels[..., 1] > 90).mean() > 0.5

    viewer.press("b")
    for stroke in DRAWN:
        viewer.drag(*stroke)
    page.get_by_role("button", name="Quick round").click()
    expect(page.locator("#advice")).to_contain_text("Only tinea is outlined")
    expect(page.locator("#advice button")).to_have_text(["Take the brush", "Close"])
    page.get_by_role("button", name="Take the brush").click()
    page.locator("#mark-reviewed").click()
    page.get_by_role("button", name="Quick round").click()
    viewer.wait_for_overlay(1, ROUND_SECONDS)
    assert found_at(*np.mean(UNDRAWN, axis=0))
    assert found_at(*LOOK_ALIKE)

    viewer.open(*LOOK_ALIKE)
    eventually(overlay_shows)
    viewer.press("m")
    eventually(lambda: viewer.click(LOOK_ALIKE) or page.locator("#finding").is_visible())
    viewer.press("x")
    assert viewer.saved_shapes()[-1]["origin"] == "rejected"

    page.get_by_role("button", name="Quick round").click()
    viewer.wait_for_overlay(2, ROUND_SECONDS)
    assert not found_at(*LOOK_ALIKE)
    assert found_at(*np.mean(UNDRAWN, axis=0))
    eventually(lambda: not overlay_shows())
