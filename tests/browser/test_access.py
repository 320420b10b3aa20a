import pytest
from playwright.sync_api import expect

from tests.support.installation import PASSWORD

pytestmark = pytest.mark.browser


def test_an_open_viewer_stops_showing_the_slide_when_her_access_ends(site, viewer, project_id, new_page):
    page = new_page(None)
    page.goto(site.api(f"projects/{project_id}/invitations/", {"role": "annotator"})["link"])
    for name, text in {"full_name": "Leaver", "username": "leaver", "password": PASSWORD, "again": PASSWORD}.items():
        page.locator(f"[name={name}]").fill(text)
    page.get_by_role("button", name="Create my account").click()
    page.wait_for_url(f"{site.url}/")
    page.goto(f"/slides/{viewer.slide_id}/")
    slide = page.locator(".slide-pixels canvas")
    expect(slide).to_be_visible()

    cookies = page.context.cookies()
    page.context.clear_cookies()
    expect(slide).to_be_hidden()
    page.context.add_cookies(cookies)
    expect(slide).to_be_visible()

    site.api(f"members/{site.api(f'projects/{project_id}/members/')[-1]['id']}/", method="DELETE")
    expect(page.get_by_role("heading", name="Your access has ended")).to_be_visible()
