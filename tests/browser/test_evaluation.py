"""An admin scores a version on the test cases, and compares it with another. All slides are synthetic."""

import pytest
from playwright.sync_api import expect

from tests.browser.driving import session_cookies
from tests.support.helpers import train, work
from tests.support.training.evaluations import add_test_slide, evaluated, first_version

pytestmark = [pytest.mark.browser, pytest.mark.long, pytest.mark.usefixtures("database_beside_playwright", "home")]


def test_from_a_rounds_page_to_the_paired_comparison(browser, live_server, project, cast, signed_in):
    first_version(project, cast.admin)
    add_test_slide(project, cast.admin, "missed", missed=True, lab="Bonn")
    add_test_slide(project, cast.admin, "clean", found=False, lab="Kiel")
    evaluated(project)
    second = train(project, seed=6)
    with browser.new_context(base_url=live_server.url) as context:
        context.add_cookies(session_cookies(signed_in(cast.admin), live_server))
        page = context.new_page()
        page.goto(f"/rounds/{second.round_id}/")
        page.locator("#round").get_by_role("link", name="Test results").click()
        page.get_by_role("button", name="Score it").click()
        expect(page.get_by_role("heading", name="Version 2 on the test cases")).to_be_visible()
        work()
        expect(page.get_by_text("This is look 2 of 2")).to_be_visible(timeout=15_000)
        expect(page.locator(".pictures img").first).to_have_js_property("naturalWidth", 256)
        page.get_by_role("button", name="Compare").click()
        expect(page.locator("#comparison").get_by_role("row", name="Dice")).to_contain_text("too few cases to tell")
