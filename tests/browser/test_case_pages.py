import re

import pytest
from playwright.sync_api import expect

from coverslip.slides.models import CaseDetail, SlideMatch
from tests.browser.driving import session_cookies
from tests.support.helpers import add_slide, picture

pytestmark = [pytest.mark.browser, pytest.mark.long, pytest.mark.usefixtures("database_beside_playwright")]
VIEW = re.compile(r"#x=([-\d.]+)&y=([-\d.]+)&scale=([\d.]+)(.*)")


@pytest.fixture
def admin_page(browser, live_server, cast, signed_in):
    errors = []
    with browser.new_context(base_url=live_server.url, viewport={"width": 1366, "height": 768}) as context:
        context.on("weberror", lambda error: errors.append(error.error.stack))
        context.add_cookies(session_cookies(signed_in(cast.admin), live_server))
        yield context.new_page()
    assert errors == []


def view_of(page, side):
    """The centre, the scale and the orientation, from the link that opens the spot in the viewer."""
    *numbers, orientation = VIEW.search(page.locator(f"#{side} [data-in-viewer]").get_attribute("href")).groups()
    return *map(float, numbers), orientation


def on_screen(page, side, x, y):
    """Of a slide that is neither turned nor flipped."""
    box = page.locator(f"#{side} .half-map").bounding_box()
    centre_x, centre_y, scale, _ = view_of(page, side)
    return box["x"] + box["width"] / 2 + (x - centre_x) / scale, box["y"] + box["height"] / 2 + (y - centre_y) / scale


def match_point(page, left, right):
    page.keyboard.press("m")
    page.mouse.click(*on_screen(page, "left", *left))
    expect(page.locator("#match-state")).to_contain_text("on the other slide")
    with page.expect_response("**/matches/*/"):
        page.mouse.click(*on_screen(page, "right", *right))


def test_two_slides_move_together_in_micrometres_and_remember_it(admin_page, project):
    """The second has half the pixel size, and lies a quarter turn clockwise: x, y is at 1200 - 2y, 2x there."""
    page = admin_page
    first = add_slide(project, "he", picture(600, 600), case="A", mpp=0.5)
    add_slide(project, "pas", picture(1200, 1200), case="A", mpp=0.25)
    page.goto(f"/cases/{first.case_id}/")
    page.get_by_role("link", name="Side by side").click()
    for side in ("left", "right"):
        expect(page.locator(f"#{side} [data-in-viewer]")).to_have_attribute("href", VIEW)
    match_point(page, (250, 300), (600, 500))
    expect(page.locator("#right [data-in-viewer]")).to_have_attribute("href", re.compile(r"#x=(69|70)\d\b"))
    match_point(page, (450, 300), (600, 900))
    expect(page.locator("#match-state")).to_contain_text("turned by 90°")

    page.goto(f"{page.url.partition('#')[0]}#x=400&y=200&scale=0.5")
    page.reload()
    expect(page.locator("#right [data-in-viewer]")).to_have_attribute("href", re.compile(r"scale=1&turn=-(89|90)"))
    assert view_of(page, "right")[:2] == pytest.approx((800, 800), abs=8)
    x, y = on_screen(page, "left", 430, 250)
    page.mouse.move(x, y)
    cross = page.locator("#right .cross-hair")
    expect(cross).to_be_visible()
    apart = page.locator("#right").bounding_box()["x"]
    assert (cross.bounding_box()["x"] + 22, cross.bounding_box()["y"] + 22) == pytest.approx((x + apart, y), abs=2)

    page.keyboard.press("x")
    page.keyboard.press("+")
    expect(page.locator("#left .magnification")).to_have_text("60×")
    page.keyboard.press("l")
    page.keyboard.press("-")
    expect(page.locator("#right .magnification")).to_have_text("40×")
    expect(page.locator("#left .magnification")).to_have_text("60×")
    with page.expect_response("**/matches/*/"):
        page.get_by_role("button", name="Forget the match").click()
    assert not SlideMatch.objects.exists()


def test_a_column_is_edited_beside_a_colleague_and_the_report_fits_a4(admin_page, slide):
    page = admin_page
    for title, value in {"Sex": "f", "Age": "61"}.items():
        slide.case_details.create(title=title, value=value, private=False)
    page.goto(f"/cases/{slide.case_id}/")
    CaseDetail.objects.filter(title="Sex").delete()
    CaseDetail.objects.filter(title="Age").update(value="62")
    page.locator("summary", has_text="Age").click()
    age = page.get_by_role("textbox", name="Age", exact=True)
    age.fill("16")
    age.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("“Age” is now “62”. You had typed: 16")
    expect(age).to_have_value("62")
    age.fill("63")
    with page.expect_event("load"):
        age.press("Enter")
    assert list(CaseDetail.objects.values_list("title", "value")) == [("Age", "63")]

    page.get_by_role("link", name="Printable report").click()
    expect(page.get_by_text("This report is not a diagnosis.")).to_be_visible()
    [sheet] = re.findall(rb"/MediaBox \[0 0 ([\d.]+) ([\d.]+)\]", page.pdf(prefer_css_page_size=True))
    assert tuple(map(float, sheet)) == pytest.approx((595, 842), abs=1.5)
