import pytest
from playwright.sync_api import expect

from tests.browser.driving import Viewer, open_tab
from tests.support.helpers import picture

pytestmark = pytest.mark.browser
MARKUP = "<img src=x onerror=alert(1)>"


def test_scripts_keep_names_as_text_and_an_admin_erases_a_case(site, page, project_id, upload):
    def expect_as_text(place):
        expect(page.locator(place)).to_contain_text(MARKUP)
        expect(page.locator("[onerror]")).to_have_count(0)

    first = site.api(f"projects/{project_id}/classes/")[0]
    site.api(f"classes/{first['id']}/", {"name": MARKUP}, "PATCH")
    slide = upload(picture(900, 600), "scan")
    site.api(f"slides/{slide}/", {"case": MARKUP}, "PATCH")
    viewer = Viewer(site, page, slide).open(450, 300)
    viewer.outline(400, 250, 500, 350)
    assert len(viewer.saved_shapes()) == 1
    viewer.press("m")
    viewer.click((450, 300))
    expect_as_text("#classes")
    expect_as_text("#selection")

    page.goto(f"/projects/{project_id}/files/")
    page.get_by_label("or camera images").set_input_files({"name": f"{MARKUP}.png", "mimeType": "", "buffer": b"x"})
    expect_as_text("#chosen")

    page.get_by_role("link", name="Cases").click()
    page.get_by_role("link", name="Erase…").click()
    page.get_by_label("Type its name").fill("another")
    page.get_by_role("button", name="Erase for good").click()
    expect_as_text("[role=alert]")
    page.get_by_label("Type its name").fill(MARKUP)
    page.get_by_role("button", name="Erase for good").click()
    expect(page.locator("#job")).to_contain_text("1 slide, 1 shape.")
    assert not list((site.folder / "home" / "slides" / str(project_id)).iterdir())

    open_tab(page, "Audit")
    page.get_by_label("What").select_option("viewed")
    page.get_by_role("button", name="Search").click()
    expect(page.get_by_role("row", name="Viewed slide")).to_contain_text("deleted since")
    expect(page.get_by_role("row", name="Erased case")).to_have_count(0)
    page.goto("/audit/")
