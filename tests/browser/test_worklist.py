"""The worklist under a hurried pointer, without a connection, in two tabs and on a phone."""

import pytest
from playwright.sync_api import expect

from tests.support.helpers import picture, save_png
from tests.support.rig.services import eventually

pytestmark = pytest.mark.browser
SLOW_CLICK_MS = 700
LONG_NAME = "nail_clipping_of_the_left_great_toe_2026_level_3_PAS_rescanned"


@pytest.fixture
def worklist(site, project_id, viewer, tmp_path):
    """The address of a worklist with 22 slides."""
    viewer.outline(600, 300, 660, 320)
    viewer.press("Shift+V")
    viewer.saved_shapes()
    for number in range(21):
        save_png(tmp_path / "new" / f"{LONG_NAME}_{number}.png", picture(200, 150, [(20, 20, 90 + number, 90)]))
    site.run("import-slides", site.api(f"projects/{project_id}/")["name"], tmp_path / "new", "--mpp", "0.25")
    site.api(f"projects/{project_id}/rounds/", {"method": "darkness"})
    eventually(lambda: len(site.api(f"projects/{project_id}/worklist/")) == 22, 120)
    return f"/projects/{project_id}/worklist/"


def answer(row, name):
    return row.locator(f"[data-answer={name}]")


def slide_ids(page):
    return [int(row.get_attribute("data-slide")) for row in page.locator(".work").all()]


def stored(site, project_id):
    return {label["slide"]: label["answer"] for label in site.api(f"projects/{project_id}/labels/")}


def test_a_click_moves_nothing_and_next_leads_on_also_on_a_phone(site, new_page, project_id, worklist):
    page = new_page(viewport={"width": 390, "height": 760})
    page.goto(worklist)
    first_ids = slide_ids(page)
    row = page.locator(".work").nth(3)
    answer(row, "positive").evaluate("button => button.scrollIntoView({block: 'end'})")
    places = "() => [scrollY, document.body.scrollHeight, document.documentElement.scrollWidth]"
    before = page.evaluate(places)
    assert before[2] == 390
    box = answer(row, "positive").bounding_box()
    for _ in range(2):
        page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        page.wait_for_timeout(SLOW_CLICK_MS)
    expect(row.get_by_role("status")).to_have_text("Saved: positive.")
    assert (page.evaluate(places), stored(site, project_id)) == (before, {first_ids[3]: "positive"})

    answer(page.locator(".work").nth(4), "negative").click()
    row.get_by_role("button", name="Withdraw my label").click()
    expect(page.locator("#save-state")).to_have_text("Saved")
    assert stored(site, project_id) == {first_ids[4]: "negative"}

    page.get_by_role("link", name="Next").click()
    expect(page.locator(".work")).to_have_count(2)
    page.wait_for_load_state()  # its rows come before the script that takes the keys
    assert len({*first_ids, *slide_ids(page)}) == 22
    for key in ("ArrowDown", "1", "1", "2"):  # one key too many
        page.keyboard.press(key)
    expect(page.locator(".work.labelled [aria-pressed=true]")).to_have_text(["Confirm positive"] * 2)


def test_answers_wait_through_a_reload_and_never_overwrite_a_newer_one(site, page, new_page, project_id, worklist):
    page.goto(worklist)
    first, second, third = slide_ids(page)[:3]
    rows = page.locator(".work")
    page.route("**/label/", lambda route: route.abort())
    answer(rows.nth(0), "positive").click()
    answer(rows.nth(1), "positive").click()
    expect(page.locator("#save-state")).to_have_text("Offline: 2 edits kept on this computer")
    page.reload()
    expect(page.locator(".work[data-stage=waiting] [aria-pressed=true]")).to_have_text(["Confirm positive"] * 2)

    tablet = new_page()
    tablet.goto(worklist)
    answer(tablet.locator(".work").first, "negative").click()
    expect(tablet.locator(".work.labelled")).to_have_count(1)
    page.unroute("**/label/")
    answer(rows.nth(2), "negative").click()
    expect(page.locator(".work.labelled")).to_have_count(2)
    expect(page.locator("#save-state")).to_have_text("Not saved: your choice is needed")
    expect(answer(rows.first, "negative")).to_have_attribute("aria-pressed", "true")
    assert stored(site, project_id) == {first: "negative", second: "positive", third: "negative"}

    page.reload()  # the slide has left the list, but the choice is still to be made
    expect(page.locator("#refusals")).to_contain_text(f"you have labelled {site.api(f'slides/{first}/')['name']}")
    page.get_by_role("button", name="Change to positive").click()
    expect(page.locator("#save-state")).to_have_text("Saved")
    assert stored(site, project_id)[first] == "positive"
