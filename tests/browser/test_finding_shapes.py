import uuid

import pytest
import shapely
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


@pytest.fixture
def shape_ids(site, project_id, viewer):
    """Three outlines of tinea in a row, and two of serum below them."""
    classes = {entry["name"]: entry["id"] for entry in site.api(f"projects/{project_id}/classes/")}
    corners = [("tinea", 200, 200), ("tinea", 300, 200), ("tinea", 400, 200), ("serum", 200, 300), ("serum", 300, 300)]
    ids = []
    for name, x, y in corners:
        geometry = shapely.geometry.mapping(shapely.box(x, y, x + 60, y + 40))
        shape = {"base_version": 0, "kind": "outline", "class_id": classes[name], "geometry": geometry}
        ids.append(site.api(f"slides/{viewer.slide_id}/shapes/{uuid.uuid4()}/", shape, "PUT")["id"])
    expect(viewer.page.locator("#shape-count")).to_have_text("5")
    return ids


def test_she_hides_a_class_and_changes_merges_and_deletes_the_rest_together(viewer, shape_ids):
    page = viewer.page
    page.get_by_text("Shapes on this slide").click()
    expect(page.locator("#shapes-by-class button")).to_have_text(["3", "2"])
    expect(page.locator("#shapes-by-author")).to_be_hidden()
    page.locator("#shapes-by-class").get_by_role("checkbox", name="serum").uncheck()
    expect(page.locator("#hidden-shapes")).to_contain_text("2 shapes hidden")

    viewer.click((230, 320))
    expect(page.locator("#selection")).to_be_hidden()
    viewer.drag((180, 180), (380, 360), holding="Shift")
    expect(page.locator("#selection-title")).to_have_text("2 shapes selected")
    viewer.drag((430, 220), holding="Shift")
    expect(page.locator("#shape-rows [aria-selected=true]")).to_have_count(3)
    viewer.press("Delete")
    expect(page.locator("#toast")).to_have_text("3 shapes are deleted. One undo takes that back.")
    assert len(viewer.saved_shapes()) == 2
    viewer.press("Control+z")
    page.locator("#merge-shapes").click()
    expect(page.locator("#toast")).to_contain_text("Merged 3 outlines")
    assert viewer.saved_bounds() == [(200, 200, 460, 240), (200, 300, 260, 340), (300, 300, 360, 340)]

    viewer.press("Shift+V")
    expect(page.locator("#advice")).to_contain_text("2 shapes that you had hidden")
    expect(page.locator("#hidden-shapes")).to_be_hidden()
    assert len(viewer.saved_shapes()) == 3

    page.locator("#shape-rows").get_by_role("option").first.click()
    viewer.press("ArrowDown", "Shift+ArrowDown", "1")
    expect(page.locator("#toast")).to_contain_text("2 shapes are now tinea")
    assert len({shape["class_id"] for shape in viewer.saved_shapes()}) == 1


def test_an_address_leads_to_a_shape(viewer, shape_ids):
    viewer.page.goto(f"/slides/{viewer.slide_id}/?shape={shape_ids[-1]}")
    expect(viewer.page.locator("#selection-title")).to_contain_text("Serum")
    viewer.page.wait_for_url("**#x=330&y=320&*")
