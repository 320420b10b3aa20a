"""The page of similar places, with the real networks behind it."""

import pytest
import shapely
from playwright.sync_api import expect

from annotations.shapes.geometry import from_geojson
from annotations.shapes.models import Revision
from tests.browser.driving import session_cookies
from tests.support.helpers import draw, work
from tests.support.similar import RODS, rods_and_rings
from tests.training.assist.conftest import assistant  # noqa: F401
from training.assist.models import PlaceAnswer

pytestmark = [
    pytest.mark.browser,
    pytest.mark.slow,
    pytest.mark.usefixtures("database_beside_playwright", "home", "assistant"),
]


def shown_outline(tile):
    ring = tile.locator("path").get_attribute("d").strip("MZ").split("L")
    return shapely.Polygon([tuple(map(float, corner.split(","))) for corner in ring])


def test_she_finds_accepts_rejects_and_undoes_before_there_is_a_model(
    browser, live_server, settings, project, cast, signed_in
):
    settings.LIVE_HELP = True
    example = draw(rods_and_rings(project, "source", RODS[:1]), cast.annotator, "tinea", RODS[0])
    rods_and_rings(project, "other")
    stored = Revision.objects.live().exclude(pk=example.pk)
    with browser.new_context(base_url=live_server.url) as context:
        context.add_cookies(session_cookies(signed_in(cast.annotator), live_server))
        page = context.new_page()
        errors = []
        page.on("pageerror", errors.append)
        outlines = []
        page.route("**/proposal/", lambda route: outlines.append(route))
        page.goto(f"/shapes/{example.shape_id}/similar/")
        expect(page.locator("#coverage")).to_contain_text("Searched 0 of 2 training slides", timeout=60_000)
        expect(page.locator("#nothing")).to_contain_text("being prepared")
        work()
        expect(page.locator("#coverage")).to_have_text("Searched all 2 training slides.")

        page.keyboard.press("y")
        expect(page.locator("#notes")).to_contain_text("Nothing was stored")
        first, second = (page.locator(f"#tile-{number}") for number in range(2))
        for number, tile in enumerate((first, second)):
            while len(outlines) <= number:
                page.wait_for_timeout(50)
            outlines[number].continue_()
            expect(tile).to_have_attribute("aria-busy", "false", timeout=60_000)

        page.get_by_role("button", name="Accept as tinea").dblclick()
        expect(page.locator("#save-state")).to_have_text("Saved")
        expect(first).to_contain_text("Accepted")
        outline = from_geojson(stored.get().geometry)
        assert outline.equals(shown_outline(first))
        assert min(outline.symmetric_difference(shapely.box(*rod)).area for rod in RODS) < 0.25 * outline.area
        page.keyboard.press("u")
        expect(first).not_to_contain_text("Accepted")
        page.keyboard.press("x")
        expect(page.locator("#save-state")).to_have_text("Saved")
        expect(first).to_contain_text("Rejected")
        assert not stored.exists()

        with context.expect_page() as opened:
            page.keyboard.press("Enter")
        opened.value.wait_for_url("**/slides/*/#x=*")
        opened.value.close()

        page.route("**/answers/**", lambda route: route.abort())
        page.keyboard.press("y")
        expect(page.locator("#save-state")).to_have_text("Offline: 1 edit kept on this computer")
        page.close()
        with context.expect_event("response", lambda response: "/answers/" in response.url):
            context.new_page().goto(f"/projects/{project.pk}/")
    assert stored.get().shape.origin == "similar"
    assert sorted(PlaceAnswer.objects.values_list("verdict", flat=True)) == ["accept", "other", "undone"]
    assert errors == []
