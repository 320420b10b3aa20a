import uuid

import numpy as np
import pytest
import shapely
from PIL.ImageColor import getrgb
from playwright.sync_api import expect

from annotations.shapes.geometry import to_geojson
from tests.browser.driving import Viewer
from tests.support.general import CELLS, COLOURS, LAYERS, painted
from tests.support.rig.services import eventually

pytestmark = pytest.mark.browser
KINDS = {"palette": ("tissue-regions", LAYERS), "dots": ("cells", CELLS)}


@pytest.fixture
def project_id(site, method):
    template, boxes = KINDS[method]
    classes = list(dict.fromkeys(name for name, _ in boxes))
    project = {"name": uuid.uuid4().hex, "template": template, "classes": classes, "method": method}
    return site.api("projects/", project)["id"]


@pytest.fixture
def colours(site, project_id):
    return {entry["name"]: getrgb(entry["colour"]) for entry in site.api(f"projects/{project_id}/classes/")}


@pytest.fixture
def taught(site, page, upload, project_id, method):
    """The viewer on a slide without shapes, whose two classes the model has learnt from another."""
    _, boxes = KINDS[method]
    # The cells' slide is wide, because a small one cannot be zoomed far out.
    pixels = painted(boxes, width=1200, ground=COLOURS["dermis"]) if method == "dots" else painted(boxes)
    teacher = upload(pixels, "teacher")
    class_ids = {entry["name"]: entry["id"] for entry in site.api(f"projects/{project_id}/classes/")}
    for name, box in boxes:
        shape = {"kind": "outline", "class_id": class_ids[name], "geometry": to_geojson(shapely.box(*box))}
        site.api(f"slides/{teacher}/shapes/{uuid.uuid4()}/", shape | {"base_version": 0}, "PUT")
    pixels[0, 0] = 0  # or it would be the same slide
    viewer = Viewer(site, page, upload(pixels, "new")).open(200, 150)
    site.api(f"projects/{project_id}/rounds/", {"method": method})
    viewer.wait_for_overlay(1)
    return viewer


def shown(viewer, *places):
    """For each pair of a point and a colour, whether that colour is within two pixels of the point."""
    pixels, coordinates = viewer.look(190)
    near = [pixels[np.abs(coordinates - point).max(axis=2) <= 2] for point, _ in places]
    return [(np.abs(seen - colour).max(axis=1) < 20).any() for seen, (_, colour) in zip(near, places, strict=True)]


@pytest.mark.parametrize("method", ["palette"])
def test_tissues_share_one_layer_are_named_under_the_pointer_and_stay_hidden(taught, page, colours):
    layers = [((200, 80), colours["epidermis"]), ((200, 200), colours["dermis"])]
    page.locator("#opacity").fill("100")
    eventually(lambda: shown(taught, *layers) == [True, True])
    expect(page.locator("#legend button")).to_have_text(["epidermis", "dermis"])
    page.mouse.move(*taught.on_screen((200, 200)))
    expect(page.locator("#under-pointer")).to_have_text("Model: dermis")
    expect(page.locator("#verdict")).to_contain_text("By model version 1")
    expect(page.locator(".side")).not_to_contain_text("asked")
    expect(page.locator("#answers, #review-findings:visible, .painted-findings canvas")).to_have_count(0)

    page.locator("#legend").get_by_role("button", name="epidermis").focus()
    taught.press("Space")
    eventually(lambda: shown(taught, *layers) == [False, True])
    expect(page.locator("#legend :focus")).to_have_attribute("aria-pressed", "false")
    requests = []
    page.on("request", lambda request: "/maps/" in request.url and requests.append(request.url))
    page.reload()
    eventually(lambda: shown(taught, *layers) == [False, True])
    assert len(requests) == 1
    page.get_by_role("button", name="Show all (1 hidden)").click()
    eventually(lambda: shown(taught, *layers) == [True, True])


@pytest.mark.parametrize("method", ["dots"])
def test_cells_have_their_types_colours_and_can_be_hidden_and_retyped(taught, page, colours):
    cells = [((148, 208), colours["lymphocyte"]), ((235, 80), colours["mitosis"])]
    eventually(lambda: shown(taught, *cells) == [True, True])
    expect(page.locator("#verdict .counts > *")).to_have_text(["lymphocyte", "3", "mitosis", "1"])
    lymphocytes = page.locator("#legend").get_by_role("button", name="lymphocyte")
    lymphocytes.click()
    eventually(lambda: shown(taught, *cells) == [False, True])
    taught.press("n")
    expect(page.locator("#finding-text")).to_have_text("Mitosis? Confidence 100% (1 of 1)")
    taught.press("Escape")

    page.get_by_role("button", name="Show all").click()
    page.reload()
    taught.open(200, 150, 5)  # a lymphocyte is a dot now, without an outline
    expect(page.locator(".painted-findings canvas")).to_be_visible()
    taught.click((150, 212))
    expect(page.locator("#finding-text")).to_contain_text("Lymphocyte?")
    page.locator("#reject-as").select_option(label="mitosis")
    [shape] = taught.saved_shapes()
    assert (shape["origin"], shape["geometry"].bounds) == ("accepted", pytest.approx((140, 200, 156, 216), abs=0.5))
    expect(page.locator("#selection-title")).to_contain_text("itosis")
