"""Saving the view as a picture for print."""

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.browser.driving import Viewer
from tests.browser.test_overlay import is_cyan, put, teach  # noqa: F401
from tests.support.helpers import picture

pytestmark = pytest.mark.browser
OBJECT = (1300, 900, 1500, 1000)
STRIPES = np.s_[500:700, 900:1100]


def open_dialog(page):
    page.get_by_role("button", name="View", exact=True).click()
    page.get_by_role("button", name="Snapshot…").click()
    expect(page.locator("#snapshot-preview canvas")).to_be_visible()


def save(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save as PNG").press("Enter")
    image = Image.open(download.value.path())
    return download.value.suggested_filename, image, np.asarray(image.convert("RGB"), float)


def test_it_has_the_finer_tiles_her_orientation_the_chosen_layers_and_a_true_bar(site, page, upload, put, teach):  # noqa: F811
    pixels = picture(2400, 1600, [OBJECT])
    pixels[STRIPES][:, np.arange(200) % 4 < 2] = 255  # too fine for the screen's level
    viewer = Viewer(site, page, upload(pixels, "mueller")).open(1200, 800, 4, turn=30, flip=True)
    teach()
    viewer.wait_for_overlay(1)
    expect(page.locator("#verdict")).to_contain_text("version 1")
    page.locator("#opacity").fill("100")
    put(viewer.slide_id, (700, 900, 900, 1100))
    open_dialog(page)
    page.get_by_label("Width in mm").fill("254")
    page.get_by_label("Format").select_option("Square")
    page.get_by_label("The model's findings").uncheck()
    name, image, saved = save(page)

    assert (name, image.width, set(image.info) - {"srgb", "gamma"}) == ("snapshot-254mm-300dpi.png", 3000, {"dpi"})
    assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)
    scale = 4 * viewer.box["height"] / 3000
    rows, columns = np.mgrid[:3000:2, :3000:2]
    places = viewer.centre + (np.stack([columns, rows], -1) + 0.5 - 1500) @ viewer.to_screen * scale
    slide_part = saved[:3000:2, :3000:2]
    overlay = places[is_cyan(slide_part)]
    assert np.r_[overlay.min(axis=0), overlay.max(axis=0)] == pytest.approx(OBJECT, abs=3)
    assert slide_part[np.abs(places - (1000, 600)).max(axis=-1) < 80][:, 1].std() > 20
    assert is_cyan(saved[3000:]).any(), "the legend"
    bar_px = (saved[2500:3000, 2000:].max(axis=-1) < 10).sum(axis=1).max()
    assert bar_px * scale * 0.25 == pytest.approx(100, abs=0.5)
    [event] = site.api(f"projects/{site.api(f'slides/{viewer.slide_id}/')['project']}/audit/?kind=exported")
    assert event["action"] == "exported snapshot"


def test_nothing_is_saved_past_the_limit_or_with_a_tile_missing(viewer):
    page = viewer.page
    page.on("download", lambda download: pytest.fail("It was saved"))
    open_dialog(page)
    expect(page.locator("#snapshot-note")).to_contain_text("the picture is enlarged")
    page.get_by_label("Dots per inch").fill("1200")
    expect(page.locator("#snapshot-problem")).to_contain_text("the limit is 15")
    page.get_by_label("Dots per inch").fill("300")
    page.route("**/tiles/0/1/1/", lambda route: route.abort())
    page.get_by_role("button", name="Save as PNG").click()
    expect(page.locator("#snapshot-problem")).to_contain_text("Nothing was saved. A part of the picture has not loaded")
