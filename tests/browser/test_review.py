import re

import pytest
from playwright.sync_api import expect

from tests.browser.driving import Viewer, wait_for_pictures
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
    expect(page.locator("#review-item")).to_contain_text("The queue is empty")
    assert sorted(visited[2:]) == slides
    assert [origins(site, slide) for slide in visited[2:]] == [
        ["accepted outline", "drawn reviewed"],
        ["drawn reviewed", "rejected outline"],
        ["drawn outline", "drawn reviewed"],
    ]


def test_the_queue_shows_what_is_open_and_neither_back_nor_u_surprises(
    site, page, project_id, upload, to_train, retrain
):
    for name in "ab":
        upload(picture(500, 400, [(200, 150, 225, 170), (200, 180, 225, 200)]), name)
    to_train()
    retrain()
    card = page.locator("#review-item")
    page.goto(f"/projects/{project_id}/review/")
    page.get_by_role("button", name="Go to the next spot").click()
    expect(card).to_contain_text("Y stores 2 bold cyan outlines as tinea.")
    first = int(re.search(r"/slides/(\d+)", page.url)[1])
    expect(page.locator("#overlay-controls")).to_be_visible()
    page.keyboard.press("n")
    page.locator("#reject-as").select_option(label="serum")
    expect(page.locator("#finding-text")).to_contain_text("2 of 2")
    page.keyboard.press("Escape")
    expect(card).to_contain_text("Y stores 1 bold cyan outline as tinea.")
    page.keyboard.press("y")
    page.wait_for_url(lambda url: f"/slides/{first}/" not in url)
    expect(card).to_contain_text("Y stores 2")
    page.go_back()
    expect(card).to_contain_text("You have answered this: Marked as fully annotated.")
    card.get_by_role("button", name="Leave").click()
    page.keyboard.press("u")
    expect(page.locator("#toast")).to_contain_text("while you are in the queue")
    assert f"/slides/{first}/#" in page.url
    assert origins(site, first) == ["accepted outline", "drawn reviewed", "rejected outline"]


def test_an_answer_outlives_a_lost_response_and_a_class_key_is_no_answer(
    site, page, project_id, upload, to_train, retrain
):
    slide = upload(picture(500, 400, [BOX, (400, 300, 440, 330)]), "new")
    to_train()
    retrain()
    page.goto(f"/projects/{project_id}/review/")
    expect(page.locator(".tile")).to_have_count(2)
    wait_for_pictures(page)
    page.route("**/spots/answer/", lambda route: (route.fetch(), route.abort()))
    page.keyboard.press("y")
    expect(page.get_by_text("Not saved yet", exact=True)).to_have_count(1)
    page.keyboard.press("x")
    expect(page.locator("#problem")).to_contain_text("kept on this computer")
    page.goto("about:blank")
    page.unroute_all(behavior="ignoreErrors")
    page.goto("/")
    eventually(lambda: origins(site, slide) == ["accepted outline", "rejected outline"])

    other = upload(picture(500, 400, [BOX]), "other")
    to_train()
    retrain()
    [finding] = site.api(f"projects/{project_id}/spots/take/", {"gallery": True})["spots"]
    page.goto(f"/slides/{other}/?queue={finding['id']}")
    expect(page.locator("#review-item")).to_contain_text("Y stores the finding in the white ring as tinea.")
    serum = page.locator("#classes").get_by_role("button", name="serum")
    serum.click()
    expect(serum).to_have_attribute("aria-pressed", "true")
    page.keyboard.press("y")
    eventually(lambda: origins(site, other) == ["accepted outline"])


def test_the_gallery_settles_dozens_at_once(site, page, project_id, upload, to_train, retrain):
    slide = upload(picture(1000, 300, [(x, 100, x + 15, 120) for x in range(20, 980, 32)]), "crowded")
    to_train()
    retrain()
    page.goto(f"/projects/{project_id}/review/")
    tiles = page.locator(".tile")
    expect(tiles).to_have_count(30)
    wait_for_pictures(page)
    tiles.nth(0).click()
    tiles.nth(4).click(modifiers=["Shift"])
    expect(page.locator("#notes")).to_contain_text("The model found tinea here")
    page.keyboard.press("x")
    expect(page.get_by_text("Rejected")).to_have_count(5)
    page.keyboard.press("u")
    expect(page.locator("#selected")).to_have_text("30 to go")
    expect(page.get_by_text("Rejected")).to_have_count(0)
    page.keyboard.press("ArrowRight")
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


def test_the_viewer_says_that_a_round_will_start_by_itself(site, project_id, viewer, page):
    expect(page.locator("#model-state")).not_to_contain_text("by itself")
    site.api(f"projects/{project_id}/", {"round_after": 2}, "PATCH")
    expect(page.locator("#model-state")).to_contain_text("The first round starts by itself")
