"""The viewer on an upright tablet, with a pen and no keyboard."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.driving import Viewer
from tests.support.helpers import picture

pytestmark = pytest.mark.browser


class Tablet(Viewer):
    def tap(self, *points):
        """As a real pen does, it slides a little while it is down."""
        pen = self.page.context.new_cdp_session(self.page)
        for point in points:
            x, y = self.on_screen(point)
            for kind, slid, buttons in (("Moved", 0, 0), ("Pressed", 0, 1), ("Moved", 3, 1), ("Released", 3, 0)):
                event = {"type": f"mouse{kind}", "x": x + slid, "y": y, "pointerType": "pen", "buttons": buttons}
                pen.send("Input.dispatchMouseEvent", event | {"button": "left" if buttons or slid else "none"})

    def push(self, *names):
        for name in names:
            self.page.get_by_role("button", name=name, exact=True).tap()


@pytest.fixture
def tablet(site, new_page, upload):
    page = new_page(viewport={"width": 820, "height": 1180}, has_touch=True, is_mobile=True)
    return Tablet(site, page, upload(picture(900, 600))).open(450, 300)


def test_a_pen_does_all_that_keys_do_to_an_outline(tablet):
    tablet.push("Polygon")
    tablet.tap((200, 100), (300, 150))
    expect(tablet.page.get_by_role("button", name="Subtract")).to_be_disabled()
    tablet.push("Discard")
    tablet.tap((200, 100), (400, 100), (400, 300), (200, 300), (150, 350))
    tablet.push("Take back a vertex", "Close the outline")
    assert tablet.saved_bounds() == [(200, 100, 400, 300)]

    tablet.push("Subtract")
    tablet.tap((250, 150), (300, 150), (300, 200), (250, 200), (258, 158))
    tablet.push("Add")
    tablet.tap((400, 100), (500, 200), (400, 300))
    tablet.push("Close the outline")
    [shape] = tablet.saved_shapes()
    assert shape["geometry"].area == pytest.approx(200 * 200 - 50 * 50 + 100 * 100, rel=0.01)

    tablet.push("Move")
    tablet.tap((700, 500))
    expect(tablet.page.locator("#selection")).to_be_hidden()
    tablet.tap((350, 250))
    tablet.push("Remove vertices")
    tablet.page.wait_for_timeout(400)  # OpenLayers takes any two taps within 250 ms for a double tap
    tablet.tap((508, 200))
    expect(tablet.page.locator("#selection-title")).to_contain_text(re.compile(r"2,3\d\d µm²"))
    assert tablet.saved_bounds() == [(200, 100, 400, 300)]


def test_a_pen_measures_a_distance_and_a_region(tablet):
    tablet.push("Ruler")
    tablet.tap((200, 100), (200, 400))
    tablet.push("Measure")
    tablet.tap((300, 100), (500, 100), (500, 300))
    tablet.push("Close the outline")
    distance, region = tablet.saved_shapes()
    assert (distance["kind"], distance["geometry"].length) == ("distance", pytest.approx(300, abs=1))
    assert (region["kind"], region["geometry"].area) == ("measuring", pytest.approx(20_000, rel=0.01))


def test_the_slide_gets_the_width_and_every_button_fits_a_finger(tablet):
    assert tablet.box["width"] > 740
    for button in tablet.page.locator("button:visible:not(.ol-overviewmap *)").all():
        box = button.bounding_box()
        assert min(box["width"], box["height"]) >= 36, button.inner_text()
        assert box["x"] + box["width"] <= 820, button.inner_text()
    tablet.push("10×")
    expect(tablet.page.locator("#magnification")).to_have_text("10×")


def test_the_next_class_renames_no_outline_unless_she_has_tapped_it(tablet):
    tablet.push("Polygon")
    tablet.tap((200, 100), (400, 100), (400, 300))
    tablet.push("Close the outline", "Move", "serum")
    assert [shape["version"] for shape in tablet.saved_shapes()] == [1]
    expect(tablet.page.locator("#selection-title")).to_contain_text("Tinea")
    tablet.tap((350, 150))
    tablet.push("bacteria")
    expect(tablet.page.locator("#toast")).to_have_text("The shape is now bacteria.")


def test_a_long_class_name_leaves_every_key_and_button_on_the_screen(site, project_id, tablet, page):
    tinea = site.api(f"projects/{project_id}/classes/")[0]["id"]
    site.api(f"classes/{tinea}/", {"name": "Trichophyton_mentagrophytes_var_interdigitale_arthroconidia"}, "PATCH")
    Viewer(site, page, tablet.slide_id).open(450, 300)
    for screen, parts in ((page, "#classes kbd"), (tablet.page, "#classes button")):
        expect(screen.locator("#classes")).to_contain_text("arthroconidia")
        edges = screen.locator(parts).evaluate_all("parts => parts.map(part => part.getBoundingClientRect().right)")
        assert len(edges) == 13
        assert max(edges) <= screen.viewport_size["width"]
        assert screen.locator(".side").evaluate("side => side.scrollWidth <= side.clientWidth")
