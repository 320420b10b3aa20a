"""The queue in projects of regions and of cells: the database holds what the screen said. All images are synthetic."""

import re
import uuid
from collections import Counter

import pytest
import shapely
from playwright.sync_api import expect

from annotations.shapes.geometry import from_geojson, to_geojson
from tests.browser.driving import Viewer
from tests.support.general import COLOURS, GLASS, painted
from tests.support.rig.services import eventually

pytestmark = pytest.mark.browser
REGIONS = {"template": "tissue-regions", "method": "palette", "classes": ["epidermis", "dermis"]}
CELLS = {"template": "cells", "method": "dots", "classes": ["lymphocyte", "mitosis"]}


@pytest.fixture
def project_id(site, request):
    return site.api("projects/", {"name": uuid.uuid4().hex} | request.param)["id"]


@pytest.fixture
def names(site, project_id):
    return {row["id"]: row["name"] for row in site.api(f"projects/{project_id}/classes/")}


@pytest.fixture
def teach(site, project_id, upload, names):
    """Outline the boxes on a slide of their own, which is then kept out of the queue, and train."""

    def train(boxes, ground):
        slide = upload(painted(boxes, 128, 128, ground), "taught")
        class_ids = {name: class_id for class_id, name in names.items()}
        shapes = [{"kind": "outline", "class_id": class_ids[name], "box": box} for name, box in boxes]
        for shape in [*shapes, {"kind": "reviewed", "box": (0, 0, 128, 128)}]:
            shape["geometry"] = to_geojson(shapely.box(*shape.pop("box")))
            site.api(f"slides/{slide}/shapes/{uuid.uuid4()}/", shape | {"base_version": 0}, "PUT")
        cases = [case["id"] for case in site.api(f"projects/{project_id}/cases/")]
        site.api(f"projects/{project_id}/splits/", {"cases": cases, "split": "train"})
        site.api(f"projects/{project_id}/rounds/", {})
        eventually(lambda: {job["state"] for job in site.api(f"projects/{project_id}/jobs/")} <= {"done", "cancelled"})

    return train


def enter_queue(site, page, project_id):
    """The viewer at the first square, as the queue has placed it."""
    page.goto(f"/projects/{project_id}/review/")
    page.get_by_role("button", name="Go to the next spot").click()
    expect(page.locator("#review-item")).to_contain_text("Y stores")
    viewer = Viewer(site, page, int(re.search(r"/slides/(\d+)", page.url)[1]))
    page.wait_for_timeout(800)  # the address follows the view
    view = dict(re.findall(r"(\w+)=([\d.]+)", page.url.partition("#")[2]))
    viewer.centre = [float(view["x"]), float(view["y"])]
    viewer.scale = float(view["scale"])
    viewer.box = page.locator("#map").bounding_box()
    return viewer


def stored(site, slide, names):
    shapes = site.api(f"slides/{slide}/shapes/")
    return [(row["origin"], names.get(row["class_id"], row["kind"]), from_geojson(row["geometry"])) for row in shapes]


@pytest.mark.parametrize("project_id", [REGIONS], indirect=True)
def test_a_square_of_tissue_is_stored_as_the_card_said(site, page, project_id, upload, teach, names):
    layers = [("epidermis", (0, 32, 128, 64)), ("dermis", (0, 64, 128, 128))]
    slide = upload(painted(layers, 128, 128), "new")
    teach(layers, (240, 240, 238))
    viewer = enter_queue(site, page, project_id)
    card = page.locator("#review-item")
    expect(card).to_contain_text("Y stores the dashed areas: 50% dermis, 25% epidermis.")
    viewer.press("1")
    viewer.outline(-10, 64, 140, 96)
    expect(card).to_contain_text("25% dermis")
    viewer.press("y")
    expect(card).to_contain_text("The queue is empty")
    shares = {(origin, name): round(100 * area.area / 128**2) for origin, name, area in stored(site, slide, names)}
    stroke = {("drawn", "epidermis"): 25}
    square = {("drawn", "reviewed"): 100}
    assert shares == stroke | square | {("accepted", "epidermis"): 25, ("accepted", "dermis"): 25}

    viewer.press("u")
    expect(card).to_contain_text("25% dermis")
    page.locator("#review-item-class").select_option(label="dermis")
    expect(card).to_contain_text("The queue is empty")
    shares = {(origin, name): round(100 * area.area / 128**2) for origin, name, area in stored(site, slide, names)}
    assert shares == stroke | square | {("drawn", "dermis"): 75}


@pytest.mark.parametrize("project_id", [CELLS], indirect=True)
def test_a_square_of_cells_is_corrected_and_stored_as_the_card_said(site, page, project_id, upload, teach, names):
    cells = [("lymphocyte", (x, y, x + 12, y + 12)) for y in (20, 70, 120) for x in (20, 60, 100, 140)]
    slide = upload(painted(cells, 180, 160, COLOURS["dermis"]), "new")
    teach([("lymphocyte", (20, 20, 32, 32)), ("mitosis", (70, 70, 90, 90))], COLOURS["dermis"])
    viewer = enter_queue(site, page, project_id)
    card = page.locator("#review-item")
    expect(card).to_contain_text(re.compile("Y stores 12 . lymphocyte, and marks"))
    viewer.click((66, 76))
    expect(card).to_contain_text("Picked: lymphocyte.")
    viewer.press("2", "n", "x", "x")
    expect(page.locator("#toast")).to_contain_text("Pick the one that is none first")
    expect(card).to_contain_text("Y stores 10 ")
    viewer.press("y")
    expect(card).to_contain_text("The queue is empty")
    shapes = stored(site, slide, names)
    assert Counter((origin, name) for origin, name, _ in shapes) == {
        ("accepted", "lymphocyte"): 10,
        ("accepted", "mitosis"): 1,
        ("rejected", "outline"): 1,
        ("drawn", "reviewed"): 1,
    }
    centres = {name: (round(area.centroid.x), round(area.centroid.y)) for _, name, area in shapes}
    assert (centres["mitosis"], centres["outline"]) == ((66, 76), (106, 76))


@pytest.mark.parametrize("project_id", [REGIONS], indirect=True)
def test_on_a_phone_no_card_covers_the_slide(site, new_page, project_id, upload, teach):
    layers = [("epidermis", (0, 32, 128, 64)), ("dermis", (0, 64, 128, 128))]
    upload(painted(layers, 128, 128), "new")
    teach(layers, GLASS)
    page = new_page(viewport={"width": 390, "height": 844}, has_touch=True)
    viewer = enter_queue(site, page, project_id)
    slide_bottom = viewer.box["y"] + viewer.box["height"]
    assert page.locator("#review-item").bounding_box()["y"] >= slide_bottom
    expect(page.get_by_role("button", name="Right as shown")).to_be_in_viewport(ratio=1)
    expect(page.locator(".ol-overviewmap")).to_be_hidden()
    page.get_by_role("button", name="Leave").click()
    viewer.press("g")
    expect(page.locator("#hot-spot")).to_be_visible()
    assert page.locator("#hot-spot").bounding_box()["y"] >= slide_bottom
    assert page.locator("#map").bounding_box() == viewer.box


@pytest.mark.parametrize("project_id", [REGIONS], indirect=True)
def test_a_view_with_mere_strokes_is_not_marked_as_reviewed_unasked(site, page, upload):
    viewer = Viewer(site, page, upload(painted([], 400, 300))).open(200, 150)
    viewer.outline(20, 20, 120, 40)
    viewer.press("Shift+V")
    expect(page.locator("#advice")).to_contain_text("Most of this view is not painted")
    assert [shape["kind"] for shape in viewer.saved_shapes()] == ["outline"]
    page.locator("#advice").get_by_role("button", name="Close").click()
    viewer.outline(10, 60, 390, 290)
    viewer.press("Shift+V")
    assert sorted(shape["kind"] for shape in viewer.saved_shapes()) == ["outline", "outline", "reviewed"]
