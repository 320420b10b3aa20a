import re

import numpy as np
import pytest
import shapely
from playwright.sync_api import expect

from tests.browser.driving import Viewer
from tests.support.helpers import picture
from tests.support.rig.services import eventually

pytestmark = pytest.mark.browser


def test_each_tool_draws_where_the_pointer_was(viewer):
    viewer.outline(200, 50, 260, 90)
    viewer.drag((300, 50), (380, 50), (380, 110), (300, 110))  # freehand
    viewer.press("r")
    viewer.drag((400, 50), (450, 120))
    viewer.press("o")
    viewer.click((500, 70))
    viewer.press("v")
    viewer.drag((700, 400), (930, 500))
    viewer.press("b")
    viewer.drag((200, 200), (300, 200))
    shapes = viewer.saved_shapes()
    assert [shape["kind"] for shape in shapes] == ["outline", "outline", "box", "point", "reviewed", "outline"]
    expected = [
        (200, 50, 260, 90),
        (300, 50, 380, 110),
        (400, 50, 450, 120),
        (500, 70, 500, 70),
        (700, 400, 900, 500),
        (191, 191, 309, 209),
    ]
    assert np.array([shape["geometry"].bounds for shape in shapes]) == pytest.approx(np.array(expected), abs=1.1)


def test_the_wand_takes_the_object_under_it(viewer):
    viewer.open(630, 310)
    eventually(lambda: viewer.look(4)[0][..., 1].max() < 60)
    viewer.press("w")
    viewer.click((630, 310))
    [shape] = viewer.saved_shapes()
    assert shape["geometry"].bounds == pytest.approx((600, 300, 660, 320), abs=1.5)


def test_brush_adds_and_eraser_and_alt_make_holes(viewer):
    viewer.outline(200, 100, 400, 300)
    viewer.press("b")
    viewer.drag((390, 200), (450, 200))
    viewer.drag((500, 400), (520, 400), holding="Shift")
    viewer.drag((250, 150), (260, 150), holding="Alt")
    viewer.press("e", "]")
    viewer.click((330, 250))
    [shape] = viewer.saved_shapes()
    assert sorted(len(part.interiors) for part in shape["geometry"].geoms) == [0, 2]
    covered = shapely.contains_xy(shape["geometry"], [445, 510, 255, 330], [200, 400, 150, 263])
    assert covered.tolist() == [True, True, False, False]


def test_a_stroke_joins_the_outlines_that_it_crosses_and_one_undo_parts_them(viewer):
    viewer.outline(200, 100, 260, 200)
    viewer.outline(300, 100, 360, 200)
    viewer.press("b")
    viewer.drag((150, 150), (400, 150))
    assert viewer.saved_bounds() == [pytest.approx((141, 100, 409, 200), abs=1)]
    viewer.press("Control+z")
    assert viewer.saved_bounds() == [(200, 100, 260, 200), (300, 100, 360, 200)]


def test_without_live_help_the_click_tool_says_why_and_offers_the_wand(viewer):
    page = viewer.page
    expect(page.locator("#show-preview")).to_have_count(0)
    viewer.press("j")
    expect(page.locator("#advice")).to_contain_text("Live help is switched off on this server.")
    page.get_by_role("button", name="Take the wand").click()
    expect(page.locator("#map")).to_have_attribute("data-tool", "wand")


def test_vertices_can_be_moved_and_removed_and_a_box_stays_a_box(viewer):
    viewer.outline(200, 100, 400, 300)
    viewer.press("m")
    viewer.drag((400, 300), (450, 350))
    assert viewer.saved_bounds() == [(200, 100, 450, 350)]
    viewer.drag((450, 350), holding="Alt")
    eventually(lambda: viewer.saved_bounds() == [(200, 100, 400, 300)])  # once it is known to be no double click
    viewer.press("Delete", "r")
    viewer.drag((500, 100), (600, 200))
    viewer.press("m")
    viewer.drag((600, 200), (650, 260))
    assert viewer.saved_shapes()[0]["geometry"].area == pytest.approx(150 * 160, rel=0.02)


def test_a_class_key_changes_a_shape_only_in_the_move_tool(viewer, site, project_id):
    names = {entry["id"]: entry["name"] for entry in site.api(f"projects/{project_id}/classes/")}
    viewer.outline(200, 100, 300, 200)
    viewer.press("4")
    viewer.outline(400, 100, 500, 200)
    assert [names[shape["class_id"]] for shape in viewer.saved_shapes()] == ["tinea", "serum"]
    viewer.press("m")
    viewer.click((250, 150))
    viewer.press("Shift+Digit3")
    assert [names[shape["class_id"]] for shape in viewer.saved_shapes()] == ["serum", "not pathological"]


def test_undo_redo_history_and_restore(viewer):
    page = viewer.page
    viewer.outline(200, 100, 300, 200)
    viewer.press("m")
    viewer.drag((300, 200), (350, 250))
    viewer.press("Control+z", "Control+z")
    assert viewer.saved_bounds() == []
    viewer.press("Control+Shift+z", "Control+Shift+z", "Delete")
    assert viewer.saved_bounds() == []

    page.reload()
    page.get_by_role("button", name="1 deleted shape").click()
    page.get_by_role("button", name="Restore").click()
    assert viewer.saved_bounds() == [(200, 100, 350, 250)]
    expect(page.locator("#selection-about")).to_have_text("Drawn by admin.")
    page.get_by_role("button", name="History").click()
    page.get_by_role("button", name="Restore").last.click()
    assert viewer.saved_bounds() == [(200, 100, 300, 200)]


def test_ruler_scale_bar_and_magnification_agree_with_the_pixel_size(viewer):
    viewer.press("l")
    viewer.drag((200, 100), (500, 500))
    expect(viewer.page.locator("#selection-title")).to_have_text("Distance, 125.0 µm")
    expect(viewer.page.locator("#magnification")).to_have_text("40×")
    bar = viewer.page.locator(".ol-scale-line-inner")
    expect(bar).to_have_text(re.compile("50 [µμ]m"))
    assert bar.bounding_box()["width"] == pytest.approx(200, abs=2)
    assert [shape["kind"] for shape in viewer.saved_shapes()] == ["distance"]


def test_space_pans_with_any_tool_and_the_address_holds_the_view(viewer, upload):
    following = upload(picture(300, 300), "zebra")
    viewer.page.get_by_role("button", name="Brush").click()
    viewer.drag((450, 300), (350, 250), holding="Space")
    expect(viewer.page).to_have_url(re.compile(r"#x=5[2-5]\d\.?\d*&y=3[3-5]\d\.?\d*&scale=1$"))
    address = viewer.page.url
    viewer.page.reload()
    assert (viewer.saved_shapes(), viewer.page.url) == ([], address)
    viewer.press("PageDown")
    expect(viewer.page).to_have_url(re.compile(f"/slides/{following}/"))


def test_the_overview_shows_the_whole_slide_and_a_click_goes_there(viewer):
    overview = viewer.page.locator(".ol-overviewmap-map")
    expect(overview.locator(".overview canvas")).to_be_visible()
    overview.click(position={"x": 125, "y": 30})
    expect(viewer.page).to_have_url(re.compile(r"#x=7[45]\d[.\d]*&y=1[45]\d[.\d]*&"))


def test_a_stroke_never_changes_a_shape_of_another_class(viewer):
    viewer.outline(100, 100, 400, 400)
    viewer.press("4", "b")
    viewer.drag((200, 200), (250, 200), holding="Shift")
    viewer.press("e")
    viewer.drag((200, 300), (250, 300))
    expect(viewer.page.locator("#toast")).to_contain_text("No serum there")
    assert [shape["version"] for shape in viewer.saved_shapes()] == [1, 1]


def test_neither_the_servers_answer_nor_a_key_during_a_vertex_drag_loses_it(viewer):
    viewer.page.context.set_offline(True)
    viewer.outline(200, 100, 400, 300)
    viewer.press("m")
    viewer.page.mouse.move(*viewer.on_screen((400, 300)))
    viewer.page.mouse.down()
    viewer.page.context.set_offline(False)
    viewer.expect_state("Saved")
    viewer.page.mouse.move(*viewer.on_screen((450, 350)), steps=4)
    viewer.press("b")
    viewer.page.mouse.up()
    assert viewer.saved_bounds() == [(200, 100, 450, 350)]


def test_a_palm_is_no_part_of_a_pen_stroke(viewer):
    viewer.press("b")
    steps = [
        ("pen", "down", 200, 100),
        ("pen", "move", 300, 100),
        ("touch", "down", 500, 400),
        ("touch", "move", 520, 420),
        ("touch", "up", 520, 420),
        ("pen", "move", 400, 100),
        ("pen", "up", 400, 100),
    ]
    for kind, phase, *point in steps:
        x, y = viewer.on_screen(point)
        details = {"pointerType": kind, "pointerId": len(kind), "isPrimary": True, "clientX": x, "clientY": y}
        viewer.page.locator("#map > .ol-viewport").dispatch_event(f"pointer{phase}", details)
    assert viewer.saved_bounds() == [pytest.approx((191, 91, 409, 109), abs=1)]


def test_marking_a_view_too_coarse_to_show_hyphae_asks_first(site, page, upload):
    wide = Viewer(site, page, upload(picture(3000, 2000), "wide")).open(1500, 1000, 6)
    wide.press("Shift+V")
    assert wide.saved_shapes() == []
    page.get_by_role("button", name="Mark it anyway").click()
    assert wide.saved_bounds() == [(0, 0, 3000, 2000)]
