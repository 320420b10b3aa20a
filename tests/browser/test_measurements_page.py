"""The page of measurements keeps her choices as she sorts, plots and adds a ratio."""

import pytest
from playwright.sync_api import expect

from tests.browser.driving import session_cookies
from tests.support.general import CELLS, COLOURS, cells_project, painted, slide_of_cells
from tests.support.helpers import add_slide, train, work

pytestmark = [pytest.mark.browser, pytest.mark.slow, pytest.mark.usefixtures("database_beside_playwright", "home")]


def test_she_sorts_plots_and_downloads_a_ratio(browser, live_server, signed_in, cast):
    project = cells_project(cast.admin)
    slide_of_cells(project, "taught", cast.admin, split="train", mpp=0.5, lab="North")
    for number in range(1, 8):
        pixels = painted(CELLS[number % 4 :], ground=COLOURS["dermis"])
        add_slide(project, f"field-{number}", pixels, mpp=0.5, lab="North" if number % 2 else "South", split="train")
    train(project, "")
    work()
    slide_of_cells(project, "waiting", mpp=0.5)
    with browser.new_context(base_url=live_server.url, viewport={"width": 1366, "height": 768}) as context:
        context.add_cookies(session_cookies(signed_in(cast.admin), live_server))
        page = context.new_page()
        page.goto(f"/projects/{project.pk}/measurements/")
        page.get_by_text("Add a ratio of classes").click()
        page.get_by_role("group", name="These classes").get_by_label("mitosis").check()
        for name in ("mitosis", "lymphocyte"):
            page.get_by_role("group", name="Divided by these").get_by_label(name).check()
        page.get_by_role("button", name="Show the ratio").click()
        expect(page.locator("figure svg")).to_contain_text("mitosis / (lymphocyte + mitosis)")
        page.get_by_role("link", name="Sort by mitosis / (lymphocyte + mitosis)").click()
        expect(page.locator("tbody tr").first).to_contain_text("field-3.png")
        page.locator("#group").select_option("none")
        expect(page.locator("figure svg")).to_contain_text("8 cases")
        expect(page.locator("tbody tr").first).to_contain_text("field-3.png")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download as CSV").click()
        assert '"ratio_mitosis/lymphocyte,mitosis"' in download.value.path().read_text("utf-8-sig")
