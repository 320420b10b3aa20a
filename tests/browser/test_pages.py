import re
import uuid

import pytest
import shapely
from playwright.sync_api import expect

from annotations.shapes.geometry import to_geojson
from tests.browser.driving import open_tab
from tests.support.helpers import picture, save_png

pytestmark = pytest.mark.browser


def test_an_admin_sets_up_a_project_and_a_colleague_joins(page, new_page, tmp_path):
    page.goto("/")
    page.get_by_role("link", name=re.compile("New project|Create your first project")).click()
    page.get_by_text("Or repeat a published method").click()
    page.get_by_label("Nail histology").check()
    page.get_by_label("Name of the project").fill("Toenails")
    page.get_by_role("button", name="Create project").click()
    page.get_by_role("link", name="Add slides").click()
    (tmp_path / "broken.svs").write_text("no slide")
    (tmp_path / "list.csv").write_text("file;case;label\ngood.png;P7;negative\n")
    page.get_by_label("or camera images").set_input_files(
        [save_png(tmp_path / "good.png", picture(200, 200)), tmp_path / "broken.svs", tmp_path / "list.csv"]
    )
    page.get_by_role("button", name="Upload slides").click()
    page.get_by_role("button", name="Import the slides").click()
    expect(page.locator(".notice.bad")).to_contain_text("broken.svs: it is damaged")
    page.get_by_role("link", name="Go to the slides").click()
    expect(page.get_by_role("row", name="good.png")).to_contain_text("Negative")

    expect(page.locator("[aria-current=step]")).to_contain_text("0 of 6 cases")
    open_tab(page, "Model")
    expect(page.locator(".notice.warn:visible")).to_contain_text("No tinea is outlined")
    open_tab(page, "Slides", "Cases")
    page.get_by_label("P7").check()
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_role("row", name="P7")).to_contain_text("Test")

    open_tab(page, "Manage", "Classes and settings")
    names, targets = page.get_by_placeholder("New class"), page.get_by_label("Counts towards positive")
    names.nth(3).fill("plasma")
    targets.first.uncheck()
    expect(page.get_by_role("alert")).to_contain_text("needs a target")
    page.reload()
    expect(names.nth(3)).to_have_value("plasma")
    expect(targets.first).to_be_checked()

    open_tab(page, "Members")
    expect(page.get_by_text("works on this computer alone")).to_be_visible()
    page.get_by_role("button", name="Create link").click()
    guest = new_page(None)
    guest.goto(page.get_by_label("Copy this").input_value())
    entries = {
        "Your name": "Guest",
        "Choose a user name": "guest",
        "Choose a password": "lens-lamp-9",
        "again": "lens-lamp-9",
    }
    for label, text in entries.items():
        guest.get_by_label(label).fill(text)
    guest.get_by_role("button", name="Create my account").click()
    guest.get_by_role("link", name="Toenails").click()
    guest.get_by_role("link", name="good.png").click()
    expect(guest.locator("#classes")).to_contain_text("plasma")
    expect(guest.locator("#save-state")).to_have_text("Saved")
    expect(guest.get_by_role("button", name="Quick round")).to_have_count(0)


def test_a_new_project_keeps_what_was_typed_and_gets_and_drops_a_call(page):
    page.goto("/new-project/")
    page.get_by_label("Cells found and counted by type").check()
    page.get_by_label("Name of the project").fill("Infiltrate")
    page.get_by_label("Your classes").fill("1. lymphocyte\n2. mitosis\n3. Lymphocyte")
    page.get_by_role("button", name="Create project").click()
    expect(page.get_by_role("alert")).to_contain_text("already is a class named 'Lymphocyte'")
    expect(page.get_by_label("Your classes")).to_have_value("1. lymphocyte\n2. mitosis\n3. Lymphocyte")
    page.get_by_label("Your classes").fill("1. lymphocyte\n2. mitosis")
    page.get_by_role("button", name="Create project").click()

    open_tab(page, "Manage", "Classes and settings")
    expect(page.get_by_label("Counts towards positive")).to_have_count(0)
    page.get_by_text("Also call each slide positive or negative").click()
    page.get_by_role("checkbox", name="mitosis").check()
    page.get_by_role("button", name="Ask for a call").click()
    expect(page.get_by_label("The question")).to_have_value("Is there mitosis on this slide?")
    page.get_by_label("Counts towards positive").nth(1).uncheck()
    expect(page.get_by_label("The question")).to_have_count(0)
    expect(page.get_by_label("The model learns it").nth(1)).to_be_checked()
    expect(page.get_by_text("Also call each slide positive or negative")).to_be_visible()


def test_a_chosen_preset_survives_the_page_updating_itself(page, viewer, project_id):
    viewer.outline(590, 290, 670, 330)
    viewer.saved_shapes()
    reviewed = {"kind": "reviewed", "base_version": 0, "geometry": to_geojson(shapely.box(0, 0, 900, 600))}
    viewer.site.api(f"slides/{viewer.slide_id}/shapes/{uuid.uuid4()}/", reviewed, "PUT")
    page.goto(f"/projects/{project_id}/rounds/")
    page.get_by_label("Quick").check()
    page.locator("#rounds").evaluate("part => part.toggleAttribute('data-busy')")  # as while a round is validated
    expect(page.locator("#rounds[data-busy]")).to_have_count(0)
    expect(page.get_by_label("Quick")).to_be_checked()


def test_a_page_that_a_job_has_overtaken_renews_itself(page, project_id, upload):
    url = f"/projects/{project_id}/"
    stale = page.request.get(url).text().replace("</main>", '</main><span id="overtaken" hidden></span>')
    upload(picture(60, 60), "late")
    page.route(f"**{url}", lambda route: route.fulfill(body=stale, content_type="text/html"), times=1)
    page.goto(url)
    expect(page.get_by_role("link", name="late.png")).to_be_visible()


def test_the_api_reference_works_under_the_content_security_policy(page):
    page.goto("/api/")
    expect(page.get_by_role("button", name="GET /api/").first).to_be_visible()  # a long list is drawn as she scrolls
