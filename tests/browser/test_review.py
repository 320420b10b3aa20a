import re

import pytest
from playwright.sync_api import expect

from tests.browser.driving import Viewer
from tests.support.helpers import picture
from tests.support.rig.services import eventually

pytestmark = pytest.mark.browser
BOX = (200, 150, 240, 180)


@pytest.fixture
def to_train(site, project_id):
    def put_in_train():
        cases = [case["id"] for case in site.api(f"projects/{project_id}/cases/")]
        site.api(f"projects/{project_id}/splits/", {"cases": cases, "split": "train"})

    return put_in_train


@pytest.fixture
def retrain(site, project_id, viewer):
    """The darkness method, taught on the viewer's slide. The seed moves what it finds to the right."""
    viewer.outline(600, 300, 660, 320)
    viewer.press("Shift+V")
    viewer.saved_shapes()

    def start(seed=0):
        site.api(f"projects/{project_id}/rounds/", {"method": "darkness", "seed": seed})
        eventually(lambda: {job["state"] for job in site.api(f"projects/{project_id}/jobs/")} <= {"done", "cancelled"})

    return start


def origins(site, slide):
    return sorted(f"{shape['origin']} {shape['kind']}" for shape in site.api(f"slides/{slide}/shapes/"))


def test_the_queue_leads_across_slides_with_one_key_for_each_answer(site, page, project_id, upload, to_train, retrain):
    slides = [upload(picture(500, 400, [BOX]), name) for name in "abc"]
    to_train()
    retrain()
    page.goto(f"/projects/{project_id}/review/")
    expect(page.locator(".tile")).to_have_count(3)
    page.get_by_role("button", name="Go to the next spot").click()
    visited = []

    def arrive(not_at):
        eventually(lambda: page.wait_for_timeout(50) or re.search(rf"/slides/(?!{not_at}/)", page.url))
        expect(page.locator("#review-item")).to_contain_text("The model found tinea here")
        visited.append(int(re.search(r"/slides/(\d+)", page.url)[1]))

    arrive(0)
    page.keyboard.press("x")
    arrive(visited[-1])
    page.keyboard.press("u")
    arrive(visited[-1])
    assert (visited[2], origins(site, visited[0])) == (visited[0], [])
    for key in "yx":
        page.keyboard.press(key)
        arrive(visited[-1])
    page.keyboard.press("b")
    middle = page.locator("#map").bounding_box()
    page.mouse.click(middle["x"] + middle["width"] / 2, middle["y"] + middle["height"] / 2)
    page.keyboard.press("Enter")
    expect(page.locator("#advice")).to_contain_text("The queue is empty")
    assert sorted(visited[2:]) == slides
    assert [origins(site, slide) for slide in visited[2:]] == [
        ["accepted outline", "drawn reviewed"],
        ["drawn reviewed", "rejected outline"],
        ["drawn outline", "drawn reviewed"],
    ]


def test_the_gallery_settles_dozens_at_once(site, page, project_id, upload, to_train, retrain):
    slide = upload(picture(1000, 300, [(x, 100, x + 15, 120) for x in range(20, 980, 32)]), "crowded")
    to_train()
    retrain()
    page.goto(f"/projects/{project_id}/review/")
    tiles = page.locator(".tile")
    expect(tiles).to_have_count(30)
    tiles.nth(0).click()
    tiles.nth(4).click(modifiers=["Shift"])
    expect(page.locator("#notes")).to_contain_text("The model found tinea here")
    for key in ("x", "u", "ArrowRight"):
        page.keyboard.press(key)
        expect(page.get_by_text("Rejected")).to_have_count(5 if key == "x" else 0)
    for key in "44-ay":
        page.keyboard.press(key)
    expect(page.get_by_text("Accepted", exact=True)).to_have_count(28)
    assert origins(site, slide) == ["accepted outline"] * 28 + ["rejected outline"] * 2


def test_the_worklist_is_worked_by_keyboard(site, page, project_id, upload, retrain):
    retrain()
    slides = [upload(picture(500, 400, [(100, 100, 100 + size, 100 + size)]), str(size)) for size in (200, 150)]
    eventually(lambda: len(site.api(f"projects/{project_id}/worklist/")) == 3)
    page.goto(f"/projects/{project_id}/worklist/")
    page.keyboard.press("ArrowDown")
    for done, key in enumerate(("Shift+Y", "Shift+X"), 1):
        page.keyboard.press(key)
        expect(page.locator(".work.labelled")).to_have_count(done)
    assert [site.api(f"slides/{slide}/")["label"] for slide in slides] == ["positive", "negative"]
    expect(page.locator(".strip img").first).to_have_js_property("naturalWidth", 224)


def test_one_key_flips_between_the_overlays_of_two_versions(site, page, viewer, retrain):
    retrain()
    retrain(seed=200)
    moved = Viewer(site, page, viewer.slide_id).open(830, 310)
    moved.wait_for_overlay(2)

    def painted():
        return moved.look(4)[0][..., 0].mean() < 190

    eventually(painted)
    for version in (1, 2):
        moved.press("t")
        expect(page.locator("#shown-version")).to_have_text(f"Version {version}")
        eventually(lambda version=version: painted() == (version == 2))


def test_a_round_starts_by_itself_in_a_real_worker(site, project_id, viewer):
    site.api(f"projects/{project_id}/", {"round_after": 2}, "PATCH")
    viewer.outline(600, 300, 660, 320)
    viewer.press("Shift+V")
    [started] = eventually(lambda: site.api(f"projects/{project_id}/rounds/"))
    assert (started["automatic"], started["preset"]) == (True, "quick")
    site.api(f"jobs/{started['job']['id']}/cancel/", {})
