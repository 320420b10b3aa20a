"""From an invitation by mail to the first notification, with a real worker and a real mail server."""

import pytest
from playwright.sync_api import expect

from tests.support.helpers import picture, save_png
from tests.support.installation import PASSWORD
from tests.support.mail import SITE, MailServer, link_in
from tests.support.rig.services import eventually

pytestmark = [pytest.mark.browser, pytest.mark.slow]
ADDRESS = "newcomer@hospital.example"


@pytest.fixture(scope="module")
def smtp():
    with MailServer() as server:
        yield server


@pytest.fixture(scope="module")
def site(serve_site, smtp):
    with serve_site(short_training=True, COVERSLIP_URL=SITE, **smtp.environment()) as installation:
        yield installation


def test_the_server_prints_its_port_beside_its_public_address(site):
    assert f"ready at {SITE}/\nIt listens at {site.url}/" in site.log.read_text()


def test_a_newcomer_is_invited_by_mail_and_told_of_her_work(site, smtp, new_page, tmp_path):
    project = site.api("projects/", {"name": "Nails", "template": "nail-histology"})["id"]
    for name, width in (("open", 300), ("blind", 310)):
        save_png(tmp_path / f"{name}.png", picture(width, 200))
    site.run("import-slides", "Nails", tmp_path)
    [blind, open_slide] = [slide["id"] for slide in site.api(f"projects/{project}/slides/")]
    admin = new_page()
    admin.goto(f"/projects/{project}/members/")
    admin.get_by_label("Mail it to").fill(ADDRESS)
    admin.get_by_role("button", name="Create link").click()
    expect(admin.get_by_text(f"Mailed to {ADDRESS}")).to_be_visible()
    expect(admin.get_by_label("Copy this")).to_be_visible()

    page = new_page(None)
    page.goto(link_in(smtp.messages[0]))
    for name, text in {"full_name": "Newcomer", "username": "new", "password": PASSWORD, "again": PASSWORD}.items():
        page.locator(f"[name={name}]").fill(text)
    page.get_by_role("button", name="Create my account").click()
    page.get_by_role("link", name="Newcomer").click()
    expect(page.get_by_label("Address")).to_have_value(ADDRESS)
    page.get_by_label("Mail unread notifications").uncheck()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    assert page.request.get("/api/account/mail/").json() == {"email": ADDRESS, "wants_mail": False}

    page.goto(f"/slides/{open_slide}/")
    expect(page.locator("#bell")).to_be_hidden()
    people = [person["id"] for person in site.api("people/") if person["username"] in ("admin", "new")]
    classes = [site.api(f"projects/{project}/classes/")[0]["id"]]
    assignment = site.api(f"projects/{project}/assignments/", {"name": "A", "people": people, "classes": classes})["id"]
    site.api(f"assignments/{assignment}/slides/", {"slides": [blind]})
    site.api(f"assignments/{assignment}/open/", {})
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    page.get_by_role("link", name="Notifications 1 unread").click()
    expect(page.get_by_role("link", name="New admin has given you 1 slide to outline blind.")).to_be_visible()
    page.goto(f"/assignments/{assignment}/")  # by herself, and not by the notification
    eventually(lambda: page.request.get("/api/notifications/unread/").json() == {"unread": 0})
    expect(page.locator("#bell-badge")).to_be_hidden()
