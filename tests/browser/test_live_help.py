"""Click to outline and the live preview, with the real assistant and its networks, on synthetic rods."""

import re
import uuid

import cv2
import numpy as np
import pytest
import shapely
from playwright.sync_api import expect

from annotations.shapes.geometry import to_geojson
from tests.browser.driving import Viewer
from tests.browser.test_tablet import Tablet
from tests.support.helpers import picture
from tests.support.rig.services import eventually
from tests.support.stacks import save_imagej

pytestmark = [pytest.mark.browser, pytest.mark.slow]
LOADING_MS = 90_000
WIDTH, HEIGHT = 440, 330
RODS = [((40, 40), (130, 60)), ((50, 130), (140, 110)), ((200, 50), (280, 90)), ((190, 150), (280, 160))]
BLOTS = [(70, 260), (200, 270), (340, 250)]
ROD_PX = 17


@pytest.fixture(scope="module")
def site(serve_site):
    with serve_site(short_training=True, COVERSLIP_LIVE_HELP="on") as installation:
        yield installation


def synthetic_slide():
    pixels = picture(WIDTH, HEIGHT)
    for start, end in RODS:
        cv2.line(pixels, start, end, (110, 20, 100), ROD_PX)
    for centre in BLOTS:
        cv2.circle(pixels, centre, 20, (20, 20, 150), -1)
    return cv2.GaussianBlur(pixels, (0, 0), 1)


def rod(index):
    return shapely.LineString(RODS[index]).buffer(ROD_PX / 2)


def middle(index):
    return np.mean(RODS[index], axis=0)


def iou(first, second):
    return first.intersection(second).area / first.union(second).area


@pytest.fixture
def viewer(site, page, upload):
    return Viewer(site, page, upload(synthetic_slide())).open(WIDTH / 2, HEIGHT / 2)


@pytest.fixture
def put(site, project_id):
    """Stores a shape as a colleague's page would."""
    class_ids = {entry["name"]: entry["id"] for entry in site.api(f"projects/{project_id}/classes/")}

    def shape(slide_id, geometry, name, kind="outline"):
        body = {"base_version": 0, "kind": kind, "geometry": to_geojson(geometry), "class_id": class_ids.get(name)}
        site.api(f"slides/{slide_id}/shapes/{uuid.uuid4()}/", body, "PUT")

    return shape


def wait_for_outlines(viewer):
    expect(viewer.page.locator("#map.outlining")).to_have_count(0, timeout=LOADING_MS)
    viewer.expect_state("Saved")


def wait_for_draft(viewer):
    bar = viewer.page.locator("#preview-bar")
    viewer.expect_state("Saved")
    expect(bar).to_have_attribute("aria-busy", "false", timeout=LOADING_MS)
    expect(viewer.page.locator("#accept-preview")).to_be_visible(timeout=LOADING_MS)


def share_painted(viewer, point, is_painted):
    """Of the screen's pixels within six of the slide's around the point."""
    pixels, places = viewer.look(230)
    return is_painted(pixels[np.abs(places - point).max(axis=-1) < 6]).mean()


def is_hatching(pixels):
    """Tinea's colour, on a rod or a blot."""
    return pixels[..., 1] > 110


def test_clicks_made_before_the_view_is_ready_each_give_one_outline(viewer):
    page = viewer.page
    viewer.press("j")
    page.mouse.dblclick(*viewer.on_screen(middle(0)))
    viewer.press("4")
    viewer.drag((185, 35), (295, 105))
    viewer.press("1")
    wait_for_outlines(viewer)
    first, second = viewer.saved_shapes()
    assert iou(first["geometry"], rod(0)) > 0.75
    assert iou(second["geometry"], rod(2)) > 0.75
    assert [(shape["origin"], shape["version"]) for shape in (first, second)] == [("clicked", 1)] * 2
    assert first["class_id"] != second["class_id"]
    expect(page.locator("#selection-about")).to_have_text("Outlined with a click by admin.")
    expect(page.locator("#click-state")).to_have_attribute("data-state", "ready")
    viewer.press("Shift+S")
    expect(page).to_have_url(re.compile(f"/shapes/{second['id']}/similar/"))


def test_a_click_and_a_box_find_their_objects_on_a_turned_and_flipped_slide(viewer):
    viewer.open(WIDTH / 2, HEIGHT / 2, turn=120, flip=True).press("j")
    viewer.click(middle(0))
    viewer.drag((185, 35), (295, 105))
    wait_for_outlines(viewer)
    first, second = viewer.saved_shapes()
    assert min(iou(first["geometry"], rod(0)), iou(second["geometry"], rod(2))) > 0.75


def test_going_to_the_next_slide_waits_for_the_last_click(site, page, upload):
    first = upload(synthetic_slide(), "a")
    second = upload(picture(100, 100), "b")
    viewer = Viewer(site, page, first).open(WIDTH / 2, HEIGHT / 2)
    viewer.press("j")
    expect(page.locator("#click-state")).to_have_attribute("data-state", "ready", timeout=LOADING_MS)
    held = []
    page.route("**/outline/", lambda route: held.append(route))
    with page.expect_request("**/outline/"):
        page.mouse.click(*viewer.on_screen(middle(0)))
    viewer.press("PageDown")
    page.wait_for_timeout(100)
    held[0].continue_()
    expect(page).to_have_url(re.compile(f"/slides/{second}/"))
    assert [shape["origin"] for shape in site.api(f"slides/{first}/shapes/")] == ["clicked"]


def test_a_pen_adds_to_an_outline_and_undoes_that_in_a_blind_layer(site, new_page, upload, project_id):
    slide_id = upload(synthetic_slide())
    classes = [site.api(f"projects/{project_id}/classes/")[0]["id"]]
    site.api(f"projects/{project_id}/members/", {"username": "colleague", "role": "annotator"})
    draft = site.api(f"projects/{project_id}/assignments/", {"name": "Rods", "people": [1, 2], "classes": classes})
    site.api(f"assignments/{draft['id']}/slides/", {"slides": [slide_id]})
    site.api(f"assignments/{draft['id']}/open/", {})
    page = new_page(viewport={"width": 820, "height": 1180}, has_touch=True, is_mobile=True)
    tablet = Tablet(site, page, slide_id).open(WIDTH / 2, HEIGHT / 2)
    layer_id = re.search(r"/layers/(\d+)", page.url)[1]

    def stored():
        wait_for_outlines(tablet)
        [shape] = site.api(f"layers/{layer_id}/shapes/")
        return shapely.geometry.shape(shape["geometry"])

    tablet.push("Click")
    tablet.tap(middle(0))
    one_rod = stored()
    assert iou(one_rod, rod(0)) > 0.75
    tablet.push("Add")
    tablet.tap(middle(1))
    assert shapely.contains_xy(stored(), *np.transpose([middle(0), middle(1)])).all()
    tablet.push("Undo")
    assert stored().equals(one_rod)
    expect(page.locator("#preview-bar, #similar-to-shape")).to_have_count(0)


def test_a_finger_outlines_on_a_plane_and_two_fingers_only_zoom(site, new_page, upload, tmp_path):
    planes = np.full((3, HEIGHT, WIDTH), 200, np.uint8)
    cv2.line(planes[1], *RODS[3], 40, ROD_PX)
    page = new_page(has_touch=True)
    viewer = Viewer(site, page, upload(save_imagej(tmp_path / "a.tif", planes))).open(WIDTH / 2, HEIGHT / 2)
    viewer.press(".", "j")
    page.touchscreen.tap(*viewer.on_screen(middle(3)))
    viewer.press(".")
    screen = page.context.new_cdp_session(page)
    for kind, spread in (("Start", 40), ("Move", 60), ("Move", 120), ("End", 0)):
        fingers = [{"x": 580 + side * spread, "y": 450} for side in (-1, 1) if spread]
        screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": fingers})
    expect(page).to_have_url(re.compile(r"scale=0\."))
    wait_for_outlines(viewer)
    [shape] = viewer.saved_shapes()
    assert shape["plane"] == 1
    assert iou(shape["geometry"], rod(3)) > 0.75


def test_the_preview_follows_strokes_and_is_accepted_as_one_step(viewer, put):
    page = viewer.page
    expect(page.locator("#preview-note")).not_to_be_empty(timeout=LOADING_MS)
    put(viewer.slide_id, shapely.box(20, 200, 420, 320), "serum")
    put(viewer.slide_id, shapely.box(300, 20, 420, 190), "serum")
    viewer.press("b")
    viewer.drag(*RODS[0])
    viewer.drag(*RODS[1])
    wait_for_draft(viewer)
    eventually(lambda: 0.05 < share_painted(viewer, middle(3), is_hatching) < 0.6)
    assert share_painted(viewer, middle(0), is_hatching) < 0.05
    before = viewer.saved_bounds()
    assert len(before) == 4

    page.get_by_role("button", name="Accept a region").click()
    viewer.drag((170, 125), (250, 185))
    expect(page.locator("#toast")).to_contain_text("Accepted")
    expect(page.locator("#map")).to_have_attribute("data-tool", "brush")
    accepted = [shape for shape in viewer.saved_shapes() if shape["origin"] == "preview"]
    region = shapely.box(170, 125, 250, 185)
    assert all(region.buffer(1).contains(shape["geometry"]) for shape in accepted)
    assert max(iou(shape["geometry"], rod(3) & region) for shape in accepted) > 0.5
    viewer.press("Control+z")
    assert viewer.saved_bounds() == before

    wait_for_draft(viewer)
    page.get_by_role("button", name="Accept in view").dblclick()
    expect(page.locator("#toast")).to_contain_text("Accepted")
    assert any(shape["geometry"].contains(shapely.Point(middle(2))) for shape in viewer.saved_shapes())
    viewer.press("Control+z")
    assert viewer.saved_bounds() == before

    viewer.open(120, 270, 0.4, turn=45, flip=True)  # the screen's upper edge crosses the last rod
    page.reload()
    wait_for_draft(viewer)
    drawn = shapely.union_all([shape["geometry"] for shape in viewer.saved_shapes()])
    eventually(lambda: viewer.press("Shift+T") or "Accepted" in page.locator("#toast").inner_text(), 20)
    added = shapely.union_all([shape["geometry"] for shape in viewer.saved_shapes()]) - drawn.buffer(0.1)
    highest = min(viewer.on_screen(vertex)[1] for vertex in shapely.get_coordinates(added))
    assert highest == pytest.approx(viewer.box["y"], abs=1)
    viewer.press("Control+z")
    assert viewer.saved_bounds() == before

    viewer.open(WIDTH / 2, HEIGHT / 2).press("Shift+P")
    eventually(lambda: share_painted(viewer, middle(3), is_hatching) == 0)
    page.reload()
    viewer.expect_state("Saved")
    expect(page.locator("#show-preview")).not_to_be_checked()


def test_rejecting_one_finding_takes_its_look_alikes_off_the_screen(site, viewer, upload, put, project_id):
    page = viewer.page
    teacher = upload(synthetic_slide()[:200], "teacher")
    for index in range(len(RODS)):
        put(teacher, rod(index), "tinea")
    put(teacher, shapely.box(0, 0, WIDTH, 200), None, "reviewed")
    site.api(f"projects/{project_id}/rounds/", {"method": "darkness"})
    viewer.wait_for_overlay(1)
    expect(page.locator("#preview-basis")).to_have_text("from version 1", timeout=LOADING_MS)

    def is_marked(point):
        """By the overlay or by the draft, below the ring that a dropped finding has at its middle."""
        return share_painted(viewer, np.add(point, (0, 11)), lambda pixels: pixels[..., 1] > 100) > 0.05

    eventually(lambda: is_marked(BLOTS[2]))
    viewer.click(BLOTS[0])
    expect(page.locator("#similar-to-finding")).to_have_attribute("href", re.compile(r"/findings/\d+/similar/"))
    viewer.press("x")
    wait_for_draft(viewer)
    expect(page.locator("#preview-note")).to_contain_text("still count")
    eventually(lambda: not is_marked(BLOTS[2]))
    assert share_painted(viewer, middle(3), is_hatching) > 0.05
    viewer.click(BLOTS[2])
    expect(page.locator("#finding")).to_be_visible()
    viewer.press("Escape", "c", "c")
    eventually(lambda: is_marked(BLOTS[2]))


def test_a_test_case_has_the_click_tool_but_no_suggestions(site, viewer, project_id):
    [case] = site.api(f"projects/{project_id}/cases/")
    site.api(f"projects/{project_id}/splits/", {"cases": [case["id"]], "split": "test"})
    viewer.page.reload()
    viewer.expect_state("Saved")
    expect(viewer.page.locator("[data-tool=click]")).to_be_visible()
    expect(viewer.page.locator("#preview-bar, #show-preview, #similar-to-shape, #similar-to-finding")).to_have_count(0)
