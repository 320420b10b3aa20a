"""A reader looks through a case's slides, and says why she cannot classify a case."""

import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from studies.reading.models import Vote
from tests.support.helpers import add_slide, picture
from tests.support.studies import link_for, opened

pytestmark = [pytest.mark.browser, pytest.mark.usefixtures("database_beside_playwright")]


def shows_a_box(page):
    expect(page.locator("#choices button").first).to_have_attribute("aria-disabled", "false")
    pixels = np.asarray(Image.open(io.BytesIO(page.locator("#map").screenshot())).convert("RGB"))
    return pixels[pixels.shape[0] // 2, pixels.shape[1] // 2, 1] < 90


def test_a_reader_switches_slides_and_her_reasons_outlast_a_lost_connection(browser, live_server, project):
    picked = []
    for case in ("Ann", "Bob"):
        add_slide(project, f"{case}-1", picture(400, 300), case=case, stain="H&E")
        picked.append(
            add_slide(project, f"{case}-2", picture(400, 300, [(150, 100, 250, 200)]), case=case, stain="PAS")
        )
    study = opened(project, picked, whole_cases=True)
    with browser.new_context(base_url=live_server.url, viewport={"width": 1366, "height": 768}) as context:
        page = context.new_page()
        page.goto(link_for(study, "A"))
        page.get_by_role("button", name="Continue").click()
        page.get_by_role("button", name="Start reading").click()
        slides = page.locator("#case-slides button")
        expect(slides).to_have_text(["Slide 1: H&E", "Slide 2: PAS not seen yet"])
        expect(page.locator("#reasons")).to_be_hidden()
        assert not shows_a_box(page)
        page.keyboard.press("s")
        assert shows_a_box(page)

        page.route("**/vote/", lambda route: route.abort())
        page.keyboard.press("3")
        expect(page.locator("#reasons-title")).to_have_text("Why, for case 1?")
        page.keyboard.press("f")
        page.keyboard.press("w")
        page.keyboard.type("Blurred at 40x, 1 of 2")
        page.keyboard.press("Enter")
        assert not shows_a_box(page)
        page.unroute("**/vote/")
        page.reload()
        expect(page.locator("#place")).to_have_text("Case 2 of 2")
        page.keyboard.press("PageUp")
        expect(page.get_by_role("button", name="Out of focus")).to_have_attribute("aria-pressed", "true")
        expect(page.get_by_label("Your own words")).to_have_value("Blurred at 40x, 1 of 2")

        page.keyboard.press("PageDown")
        assert not shows_a_box(page)
        page.keyboard.press("2")
        expect(page.locator("#unseen")).to_contain_text("this case has 1 more slide")
        assert not shows_a_box(page)
        page.keyboard.press("3")
        expect(page.locator("#unseen")).to_be_hidden()
        page.keyboard.press("t")
        expect(page.locator("#hand-in")).to_be_visible()
        page.keyboard.press("w")
        page.keyboard.type("Only keratin")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Hand in my answers").click()
        expect(page.get_by_role("heading", name="Thank you")).to_be_visible()
    final = Vote.objects.filter(current=True).values_list("reason", "remark")
    assert list(final) == [("focus", "Blurred at 40x, 1 of 2"), ("material", "Only keratin")]
    assert not Vote.objects.exclude(answer="not classifiable").exists()
