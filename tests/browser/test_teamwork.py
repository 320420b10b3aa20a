"""The lead divides slides, and an annotator finishes hers."""

import re

import pytest
from playwright.sync_api import expect

from annotations.shapes.models import Revision
from annotations.teamwork.models import Task
from tests.browser.driving import session_cookies
from tests.support.helpers import add_slide, picture

pytestmark = [pytest.mark.browser, pytest.mark.long, pytest.mark.usefixtures("database_beside_playwright")]


def test_from_an_even_division_to_a_finished_slide(browser, live_server, project, cast, signed_in):
    slides = [add_slide(project, f"slide {number}", picture(400 + number, 300)) for number in range(5)]
    with browser.new_context(base_url=live_server.url, viewport={"width": 1366, "height": 768}) as context:
        context.add_cookies(session_cookies(signed_in(cast.admin), live_server))
        page = context.new_page()
        page.goto(f"/projects/{project.pk}/")
        for slide in slides[:4]:
            page.locator(f"#tick-{slide.pk}").check()
        page.get_by_role("button", name="The ticked slides").click()
        for name, share in {"admin": "4 slides", "annotator": "2 slides"}.items():
            page.get_by_role("checkbox", name=name).click()
            expect(page.get_by_role("row", name=name)).to_contain_text(share)
        page.get_by_role("button", name="Give 4 slides").click()
        expect(page.locator("#by-person").get_by_role("row", name="annotator")).to_contain_text("0 of 2")

        first, second = Task.objects.filter(owner=cast.annotator).order_by("slide_id")
        context.add_cookies(session_cookies(signed_in(cast.annotator), live_server))
        page.goto("/")
        page.get_by_role("link", name="Next", exact=True).click()
        expect(page.locator("#save-state")).to_have_text("Saved")
        page.route("**/shapes/*/", lambda route: route.abort())
        page.keyboard.press("p")
        for x, y in ((500, 300), (600, 300), (600, 400)):
            page.mouse.click(x, y)
        page.keyboard.press("End")  # the outline is still open, and cannot be sent
        expect(page.locator("#advice")).to_contain_text("not finished")
        assert not Task.objects.exclude(finished_at=None).exists()

        page.unroute("**/shapes/*/")
        page.keyboard.press("Shift+M")
        page.keyboard.type("Is this")
        page.get_by_role("button", name="Close the note").click()
        page.keyboard.press("End")
        expect(page.locator("#advice")).to_contain_text("Send your note first")
        page.locator("#note-card").get_by_role("button", name="Discard").click()
        page.keyboard.press("End")
        expect(page).to_have_url(re.compile(f"/slides/{second.slide_id}/"))
        expect(page.locator("#slides-left")).to_have_text("1 left")
        assert Revision.objects.live().get().slide_id == first.slide_id

        expect(page.locator("#save-state")).to_have_text("Saved")
        page.keyboard.press("PageUp")
        page.get_by_role("button", name="Finished").click()
        expect(page.locator("#finish-slide")).to_be_visible()
        assert not Task.objects.exclude(finished_at=None).exists()


def test_a_full_top_bar_keeps_the_way_back_and_the_name(browser, live_server, project, cast, signed_in):
    slide = add_slide(project, "H2026-018344_A1_PAS_" * 4, picture(400, 300))
    Task.objects.create(slide=slide, owner=cast.admin)
    with browser.new_context(base_url=live_server.url, viewport={"width": 1366, "height": 768}) as context:
        context.add_cookies(session_cookies(signed_in(cast.admin), live_server))
        page = context.new_page()
        page.goto(f"/slides/{slide.pk}/?work=slide-{slide.pk}")
        expect(page.locator("#save-state")).to_have_text("Saved")
        context.set_offline(True)
        page.keyboard.press("Shift+Y")
        expect(page.locator("#save-state")).to_contain_text("Offline")
        page.locator("#colleagues").evaluate("names => names.textContent = 'Also here: annotator, trainee, colleague'")
        assert page.locator(".crumb").bounding_box()["width"] > 40
        assert page.locator("h1").bounding_box()["width"] > 90
        expect(page.locator("#show-keys")).to_be_in_viewport(ratio=1)
