"""Changing the brightness and channels of a fluorescence image while looking at it."""

import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.browser.driving import Viewer
from tests.support.fluorescence import save_ome
from tests.support.rig.services import eventually

pytestmark = pytest.mark.browser


def square(signal):
    values = np.full((600, 900), 100, np.uint16)
    values[200:400, 350:550] += signal
    return values


def expect_colour(viewer, colour):
    x, y = viewer.on_screen((450, 300))

    def is_shown():
        shot = viewer.page.screenshot(clip={"x": x, "y": y, "width": 4, "height": 4})
        return np.abs(np.asarray(Image.open(io.BytesIO(shot)).convert("RGB"))[0, 0] - np.array(colour)).max() <= 4

    eventually(is_shown, 20)


def test_she_changes_the_windows_for_herself_and_then_for_the_project(site, page, upload, tmp_path):
    first = upload(save_ome(tmp_path / "a.tif", {"DAPI": square(2000), "FITC": square(800)}), "first")
    second = upload(save_ome(tmp_path / "b.tif", {"DAPI": square(1000), "FITC": square(800)}), "second")
    viewer = Viewer(site, page, first).open(450, 300)
    expect_colour(viewer, (0, 255, 255))
    page.get_by_role("checkbox", name="FITC").uncheck()
    expect_colour(viewer, (0, 0, 255))
    page.get_by_label("DAPI: max, as a value").fill("4100")
    page.keyboard.press("Enter")
    expect_colour(viewer, (0, 0, 127))
    assert not site.api(f"slides/{first}/windows/")["channels"][0]["chosen"]

    viewer = Viewer(site, page, second).open(450, 300)
    expect(page.locator("#windows-state")).to_have_text("Changed for you only.")
    expect_colour(viewer, (0, 0, 64))
    page.get_by_role("button", name="Set for all slides").click()
    expect(page.locator("#windows-state")).to_contain_text("as an admin has set it")
    dapi, fitc = site.api(f"slides/{first}/windows/")["channels"]
    assert (dapi["high"], fitc["shown"]) == (4100, False)
    page.get_by_role("button", name="Fit to all slides").press("Enter")  # a click in that place would be a second one
    expect_colour(viewer, (0, 255, 127))
