"""A whole assignment, from the draft to the adopted consensus."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser.driving import Viewer
from tests.support.helpers import PINK, picture
from tests.support.rig.services import eventually

pytestmark = pytest.mark.browser


def assert_no_shape_shows(viewer):
    """Tiles can be drawn before shapes, so a clean screen proves nothing until the shapes are fetched and painted."""
    page = viewer.page

    def is_bare_slide():
        pixels, _ = viewer.look(250)
        return np.abs(pixels - PINK).max() < 10 and np.ptp(pixels, axis=(0, 1)).max() < 10

    eventually(is_bare_slide)  # the tiles have arrived
    # The viewer polls again only after it has taken in all shapes that the last poll announced.
    for _ in range(2):
        page.wait_for_event("response", lambda response: re.search(r"/api/layers/\d+/$", response.url))
        expect(page.locator(".painted-shapes")).to_have_attribute("aria-busy", "false")
        assert is_bare_slide(), "somebody's shape shows"


def test_two_people_outline_a_view_blind_and_their_consensus_is_adopted(site, page, new_page, upload, project_id):
    site.api(f"projects/{project_id}/members/", {"username": "colleague", "role": "annotator"})
    mine = Viewer(site, page, upload(picture(5000, 3000)))
    mine.open(900, 600).outline(700, 400, 760, 440)
    mine.expect_state("Saved")
    mine.press("v")  # a tool that the blind viewer does not have
    page.on("dialog", lambda dialog: dialog.accept())

    page.goto(f"/projects/{project_id}/assignments/")
    page.get_by_label("Name").fill("Hyphae")
    for name in ("admin", "colleague"):
        page.get_by_label(name).check()
    page.get_by_role("button", name="Next: choose slides").click()
    page.get_by_role("link", name="slide.png").wait_for()
    assignment = page.url
    for centre in ((900, 600), (4000, 2000)):
        mine.open(*centre)
        page.get_by_role("button", name="Assign this view").click()
        page.wait_for_url(assignment)
    expect(page.get_by_text("2 regions")).to_be_visible()
    page.get_by_role("button", name="Start the assignment").click()
    page.get_by_role("link", name="Start outlining").wait_for()

    theirs = Viewer(site, new_page("colleague"), mine.slide_id)
    theirs.page.goto(f"/projects/{project_id}/")
    theirs.page.get_by_role("link", name="Outline", exact=True).click()
    theirs.page.wait_for_url("**/layers/**")
    theirs.page.goto("/")
    for viewer, box in ((mine, (800, 500, 900, 560)), (theirs, (820, 500, 920, 560))):
        viewer.open(900, 600)
        assert "/layers/" in viewer.page.url
        expect(viewer.page.get_by_role("button", name="Move", exact=True)).to_have_attribute("aria-pressed", "true")
        assert_no_shape_shows(viewer)
        viewer.press("r")
        expect(viewer.page.locator("#toast")).to_contain_text("it has no rectangle")
        viewer.outline(*box)
        if viewer is mine:
            viewer.open(1201, 801, 1 / 16).outline(1200, 800, 1202, 802)
        viewer.press("Shift+V")
        viewer.page.get_by_role("button", name="Show it").click()
        viewer.press("Shift+V")
        expect(viewer.page.get_by_text("You have finished.")).to_be_visible()

    expect(page.get_by_text("Everybody has finished.")).to_be_visible()
    page.get_by_role("button", name="Close and compare").click()
    expect(page.locator("#dice tbody")).to_contain_text("0.80")
    page.get_by_role("link", name="Show the map").click()
    expect(page.locator("#place")).to_contain_text("3 places")
    mine.centre, mine.scale, mine.box = np.array([1201, 801]), 25, page.locator("#map").bounding_box()
    page.goto(f"{page.url.split('#')[0]}#x=1201&y=801&scale=25")
    eventually(lambda: (np.abs(mine.look(2)[0] - (255, 149, 0)).max(axis=2) < 30).any())
    mine.press("Shift+N")
    expect(page.locator("#people")).to_contain_text("colleague: nothing")
    with page.expect_response("**/patches/?map=majority*"):
        mine.press("c")
    expect(page.get_by_label("Where they differ")).not_to_be_checked()

    page.goto(assignment)
    page.get_by_role("button", name="Adopt the consensus").click()
    expect(page.get_by_text("is among the project's shapes")).to_be_visible()
    shapes = mine.open(900, 600).saved_shapes()
    assert [(shape["kind"], shape["origin"]) for shape in shapes] == [
        ("outline", "consensus"),
        ("reviewed", "consensus"),
    ]
    assert shapes[0]["geometry"].bounds == pytest.approx((820, 500, 900, 560), abs=1)


def test_two_people_mark_cells_blind_and_are_matched_one_to_one(site, page, new_page, upload, project_id):
    site.api(f"projects/{project_id}/members/", {"username": "colleague", "role": "annotator"})
    mine = Viewer(site, page, upload(picture(1200, 900)))
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"/projects/{project_id}/assignments/")
    page.get_by_label("Name").fill("Yeasts")
    for name in ("admin", "colleague", "Single objects"):
        page.get_by_label(name).check()
    page.get_by_role("button", name="Next: choose slides").click()
    page.get_by_label("slide.png").check()
    page.get_by_role("button", name="Add", exact=True).click()
    page.get_by_role("button", name="Start the assignment").click()
    page.get_by_role("link", name="Start outlining").wait_for()

    mine.open(600, 450).press("o")
    mine.click((500, 400), (700, 400))
    theirs = Viewer(site, new_page("colleague"), mine.slide_id).open(600, 450)
    theirs.press("r")
    theirs.drag((480, 380), (530, 430))
    for viewer in (theirs, mine):
        viewer.expect_state("Saved")
        viewer.press("Shift+V")
        expect(viewer.page.get_by_text("You have finished.")).to_be_visible()

    page.get_by_role("button", name="Close and compare").click()
    expect(page.locator("#dice tbody")).to_contain_text("0.67")
    page.get_by_role("link", name="Show the map").click()
    expect(page.locator("#place")).to_have_text("1 object.")
    mine.press("n")
    expect(page.locator("#people")).to_contain_text("colleague: nothing")
