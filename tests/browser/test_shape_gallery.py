"""The gallery of people's work: relabelling in bulk, and deciding about a trainee's shapes and labels."""

import pytest
from playwright.sync_api import expect

from annotations.approval.models import Feedback
from annotations.labels.answers import label_slide
from annotations.shapes.models import Revision
from tests.browser.driving import session_cookies, wait_for_pictures
from tests.support.galleries import classes_on
from tests.support.helpers import add_slide, draw, picture

pytestmark = [pytest.mark.browser, pytest.mark.usefixtures("database_beside_playwright")]
BOXES = [(40, 40, 90, 70), (150, 60, 200, 120), (260, 150, 330, 200), (20, 220, 380, 260)]


@pytest.fixture
def page(browser, live_server, cast, signed_in):
    errors = []
    with browser.new_context(base_url=live_server.url, viewport={"width": 1366, "height": 768}) as context:
        context.on("weberror", lambda error: errors.append(error.error.stack))
        context.add_cookies(session_cookies(signed_in(cast.admin), live_server))
        yield context.new_page()
    assert errors == []


def test_a_lead_relabels_in_bulk_and_reviews_a_trainee(page, project, cast, trainee):
    slide = add_slide(project, "first", picture(400, 300, BOXES))
    for box in BOXES:
        draw(slide, cast.annotator, "serum", box)
        draw(slide, trainee, "tinea", box)
    label_slide(slide=slide, answer="negative", by=trainee)
    tags = page.locator("#grid .tag")
    captions = page.locator("#grid small")

    page.goto(f"/projects/{project.pk}/gallery/")
    page.get_by_role("link", name="All shapes").click()
    page.get_by_label("Class", exact=True).select_option("serum")
    expect(tags).to_have_text(["Serum"] * 4)
    wait_for_pictures(page)
    for key, name in (("a", "serum"), ("5", "bacteria"), ("u", "serum")):
        page.keyboard.press(key)
        expect(tags).to_have_text([name.capitalize()] * 4)
        expect(page.locator("#grid .tag.waiting")).to_have_count(0)
        assert classes_on(slide) == [name] * 4

    page.goto(f"/projects/{project.pk}/gallery/?approval=waiting")
    expect(captions).to_have_text(["Waiting"] * 4)
    wait_for_pictures(page)
    for key in "y4x":
        page.keyboard.press(key)
    page.get_by_label("What should the trainee change?").fill("Too wide")
    page.keyboard.press("Enter")
    expect(captions).to_have_text(["Approved", "Corrected", "Returned", "Waiting"])
    page.keyboard.press("Delete")
    expect(tags).to_have_text(["Tinea", "Serum", "Tinea", "Removed"])
    page.keyboard.press("u")
    expect(captions.last).to_have_text("Waiting")
    decided = Feedback.objects.order_by("id").values_list("outcome", "remark")
    assert list(decided) == [("approved", ""), ("corrected", ""), ("returned", "Too wide")]
    assert Revision.objects.unapproved().filter(returned=False).count() == 1

    page.get_by_role("link", name="1 label waiting").click()
    expect(tags).to_have_text(["Negative"])
    wait_for_pictures(page)
    page.keyboard.press("1")
    expect(captions).to_have_text(["Corrected"])
    expect(tags).to_have_text(["Positive"])
    slide.refresh_from_db()
    assert slide.label == "positive"


def test_relabelling_in_bulk_approves_nothing_and_one_undo_takes_it_back(page, project, cast, trainee):
    slide = add_slide(project, "first", picture(400, 300, BOXES))
    draw(slide, cast.annotator, "serum", BOXES[0])
    draw(slide, trainee, "serum", BOXES[1])
    page.goto(f"/projects/{project.pk}/gallery/?of=shapes")
    expect(page.locator("#grid .tag")).to_have_count(2)
    wait_for_pictures(page)
    page.keyboard.press("a")
    for key, name in (("5", "bacteria"), ("u", "serum")):
        with page.expect_response(lambda response: "/gallery/labels/" in response.url):
            page.keyboard.press(key)
        assert classes_on(slide) == [name]
        assert Revision.objects.unapproved().filter(returned=False).get().shape_class.name == "serum"
        if key == "5":
            expect(page.locator("#remark")).to_contain_text("1 unapproved shape stayed unchanged.")
