"""Turning and flipping the slide, its colours, and the trace of where she has looked."""

import re

import numpy as np
import pytest
import shapely
import shapely.geometry
from playwright.sync_api import expect

from tests.browser.driving import Viewer
from tests.browser.test_overlay import is_cyan, put, teach  # noqa: F401
from tests.support.helpers import DARK, PINK, picture
from tests.support.rig.services import eventually

pytestmark = pytest.mark.browser
OBJECT = (1600, 1480, 1660, 1500)
YELLOWED_GLASS = (225, 215, 185)


@pytest.fixture
def viewer(site, page, upload):
    """In the middle of a slide that is larger than any view of it here."""
    pixels = picture(3000, 3000, [OBJECT])
    pixels[1400:1450, 1400:1450] = YELLOWED_GLASS
    return Viewer(site, page, upload(pixels)).open(1500, 1500, turn=35, flip=True)


def colour_at(viewer, point):
    pixels, places = viewer.look(220)
    return np.median(pixels[np.abs(places - point).max(axis=-1) < 3], axis=0)


def expect_colour(viewer, point, colour):
    eventually(lambda: np.abs(colour_at(viewer, point) - colour).max() <= 4, 20)


def address_of(page):
    return {name: float(value) for name, value in re.findall(r"(\w+)=([-.\d]+)", page.evaluate("location.hash"))}


def corners_on_screen(viewer, area):
    """From the map's upper left corner."""
    corners = np.array([viewer.on_screen(corner) for corner in area.exterior.coords])
    return corners - [viewer.box["x"], viewer.box["y"]]


def assert_is_the_screen(viewer, area):
    on_screen = shapely.Polygon(corners_on_screen(viewer, area))
    assert on_screen.hausdorff_distance(shapely.box(0, 0, viewer.box["width"], viewer.box["height"])) < 1


def test_each_tool_draws_where_the_pointer_was(viewer):
    expect_colour(viewer, (1630, 1490), DARK)
    viewer.outline(1350, 1320, 1410, 1360)
    viewer.press("m")
    viewer.drag((1410, 1360), (1430, 1380))
    viewer.press("r")
    viewer.drag((1450, 1320), (1500, 1390))
    viewer.press("o")
    viewer.click((1550, 1350))
    viewer.press("w")
    viewer.click((1630, 1490))
    viewer.press("l")
    viewer.drag((1350, 1500), (1450, 1520))
    viewer.press("b")
    viewer.drag((1400, 1600), (1500, 1600))
    viewer.press("e")
    viewer.click((1500, 1600))
    viewer.expect_state("Saved")
    expected = [
        (1350, 1320, 1430, 1380),
        (1350, 1500, 1450, 1520),
        (1391, 1591, 1492, 1609),
        (1450, 1320, 1500, 1390),
        (1550, 1350, 1550, 1350),
        OBJECT,
    ]
    drawn = sorted(viewer.saved_bounds(), key=lambda bounds: (round(bounds[0], -1), bounds[1]))
    assert np.array(drawn) == pytest.approx(np.array(expected), abs=2)


def test_the_slide_follows_drag_arrows_and_overview_and_stays_as_it_lies(viewer):
    page = viewer.page

    def expect_centre(point, within=1.5):
        eventually(lambda: np.hypot(*np.subtract([address_of(page)[axis] for axis in "xy"], point)) < within, 10)
        viewer.centre = np.array([address_of(page)[axis] for axis in "xy"])

    viewer.press("m")
    viewer.drag((1630, 1490), (1622, 1490), (1500, 1500))  # the first step only starts the drag
    expect_centre((1630, 1490), within=5)
    viewer.press("ArrowRight")
    expect_centre(viewer.centre + np.array([viewer.box["width"] / 4, 0]) @ viewer.to_screen)
    overview = page.locator(".ol-overviewmap-map")
    overview.click(position={"x": 75 + 20, "y": 55})
    overview_scale = 3000 * np.abs(viewer.to_screen[0]).sum() / 110
    expect_centre(1500 + np.array([20 * overview_scale, 0]) @ viewer.to_screen, within=2 * overview_scale)
    box, frame = page.locator(".ol-overviewmap-box").bounding_box(), overview.bounding_box()
    assert box["x"] + box["width"] / 2 - frame["x"] == pytest.approx(95, abs=3)

    viewer.press(">", "|")
    expect(page.locator("#slide-turned")).to_contain_text("Turned -125°")
    expect(page).to_have_url(re.compile(r"turn=-125$"))
    page.reload()
    page.get_by_role("button", name="Turned -125°").click()
    expect(page).not_to_have_url(re.compile("turn"))
    expect(page.locator("#slide-turned")).to_be_hidden()


def test_a_view_that_is_marked_or_assigned_is_just_the_screen(site, viewer, project_id):
    page = viewer.page
    viewer.press("v")
    viewer.drag((1400, 1450), (1600, 1500))
    viewer.press("Shift+V")
    dragged, marked = (shape["geometry"] for shape in viewer.saved_shapes())
    on_screen = shapely.Polygon(corners_on_screen(viewer, dragged))
    assert on_screen.area == pytest.approx(on_screen.envelope.area, rel=0.01)
    assert_is_the_screen(viewer, marked)

    site.api(f"projects/{project_id}/members/", {"username": "colleague", "role": "annotator"})
    classes = [site.api(f"projects/{project_id}/classes/")[0]["id"]]
    draft = site.api(f"projects/{project_id}/assignments/", {"name": "A", "people": [1, 2], "classes": classes})
    page.reload()
    page.get_by_role("button", name="Assign this view").click()
    page.wait_for_url(f"**/assignments/{draft['id']}/")
    [assigned] = site.api(f"assignments/{draft['id']}/slides/")
    assert_is_the_screen(viewer, shapely.geometry.shape(assigned["area"]))


def test_overlay_findings_and_shapes_lie_on_their_object(site, page, upload, put, teach):  # noqa: F811
    box = (600, 300, 680, 330)
    viewer = Viewer(site, page, upload(picture(900, 600, [box]))).open(560, 340, turn=-70, flip=True)
    teach()
    viewer.wait_for_overlay(1)
    page.locator("#opacity").fill("100")
    layers = {
        "Overlay": is_cyan,
        "Findings": lambda pixels: pixels[..., 2] - pixels[..., 0] > 40,
        "Shapes": lambda pixels: pixels[..., 0] - pixels[..., 2] > 80,
    }
    for layer, is_painted in layers.items():
        for name in layers:
            page.locator(".toggles").get_by_label(name).set_checked(name == layer)
        if layer == "Shapes":
            put(viewer.slide_id, box)

        def is_in_place(is_painted=is_painted):
            pixels, places = viewer.look(200)
            painted = places[is_painted(pixels)]
            return len(painted) and np.abs(np.r_[painted.min(axis=0), painted.max(axis=0)] - box).max() < 3

        eventually(is_in_place, 15)


def test_colours_change_the_picture_alone_and_say_so_until_one_click_resets_them(viewer):
    page = viewer.page
    viewer.outline(1350, 1520, 1450, 1600)
    viewer.press("Escape", "f")
    page.get_by_role("button", name="View", exact=True).click()
    page.get_by_role("button", name="White balance").click()
    viewer.click((1630, 1490))
    expect(page.locator("#pick-glass")).to_contain_text("does not look like empty glass")
    viewer.click((1425, 1425))
    expect_colour(viewer, (1425, 1425), (255, 255, 255))
    page.get_by_label("Brightness").fill("-100")
    dimmed = np.array(PINK) / YELLOWED_GLASS * 255 / 2
    expect_colour(viewer, (1500, 1500), dimmed)
    expect_colour(viewer, (1400, 1560), 0.6 * dimmed + 0.4 * np.array(class_colour(page)))
    page.get_by_label("Gamma").fill("0.2")  # all is nearly black, but the wand reads the true colours
    viewer.press("w")
    expect(page.locator("#classes")).to_be_visible()
    viewer.click((1630, 1490))
    assert viewer.saved_bounds()[1:] == [pytest.approx(OBJECT, abs=2)]

    page.reload()
    page.get_by_role("button", name="Colours changed").click()
    expect_colour(viewer, (1500, 1500), PINK)
    expect(page.locator("#colours-changed")).to_be_hidden()


def class_colour(page):
    colour = page.locator("#classes .swatch").first.evaluate("swatch => getComputedStyle(swatch).backgroundColor")
    return [int(part) for part in re.findall(r"\d+", colour)]


def test_the_trace_has_the_views_that_she_rested_on_and_comes_back(site, viewer):
    page = viewer.page

    def seen():
        return {part["power"]: part["area"] for part in site.api(f"slides/{viewer.slide_id}/trace/")["seen"]}

    assert_is_the_screen(viewer, shapely.geometry.shape(eventually(seen, 15)[40]))
    page.evaluate("""async () => {
        location.hash = "x=400&y=400&scale=1";
        for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
        location.hash = "x=1500&y=1500&scale=3";
    }""")
    eventually(lambda: 10 in seen(), 15)
    assert_is_the_screen(viewer, shapely.geometry.shape(seen()[40]))

    page.goto("about:blank")
    viewer.open(1500, 1500, 12)  # too far off to count
    page.get_by_role("button", name="View", exact=True).click()
    page.get_by_label("Show it on the slide too").check()
    points = [(1500, 1500), (1500, 2400), (1500, 2900)]

    def is_darker_where_she_looked_closer():
        pixels, places = viewer.look(130)
        closely, loosely, never = (pixels[np.abs(places - point).max(axis=-1) < 30].mean() for point in points)
        return closely < loosely - 5 < never - 10

    eventually(is_darker_where_she_looked_closer, 10)
    page.get_by_role("button", name="Start afresh").click()
    page.get_by_role("button", name="Forget it").click()
    eventually(lambda: not seen(), 10)
