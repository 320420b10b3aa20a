"""Two people discuss a spot in the viewer, and a case on its page."""

import re
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from annotations.notes.models import Note
from annotations.shapes.models import Shape
from coverslip.accounts.models import User
from tests.browser.driving import Viewer, session_cookies
from tests.support.helpers import add_slide, draw, picture

pytestmark = [pytest.mark.browser, pytest.mark.long, pytest.mark.usefixtures("database_beside_playwright", "home")]


@pytest.fixture
def page_of(browser, live_server, signed_in, cast):
    User.objects.filter(pk=cast.annotator.pk).update(first_name="Zweite", last_name="Ärztin")
    errors = []
    with ExitStack() as stack:

        def make(user):
            context = browser.new_context(base_url=live_server.url, viewport={"width": 1366, "height": 768})
            stack.enter_context(context)
            context.add_cookies(session_cookies(signed_in(user), live_server))
            context.on("weberror", lambda error: errors.append(error.error.stack))
            return context.new_page()

        yield make
    assert errors == []


def test_a_question_on_a_spot_is_stored_once_reaches_the_colleague_and_is_resolved(project, cast, page_of):
    slide = add_slide(project, "first", picture(900, 600, [(600, 300, 660, 320)]), mpp=0.25)
    draw(slide, cast.admin, "tinea", (590, 290, 670, 330))
    asker = Viewer(None, page_of(cast.admin), slide.pk).open(600, 300, scale=0.5)
    page = asker.page
    page.mouse.move(*asker.on_screen((500, 250)))
    asker.press("Shift+M")
    page.keyboard.type("@arz")
    expect(page.get_by_role("option", name="Zweite Ärztin")).to_be_visible()
    asker.press("Enter")
    asker.click((630, 310))  # moves the pin to the shape, which it selects
    page.evaluate("document.activeElement.blur()")
    page.keyboard.type("Yeast 2x")
    asker.press("Backspace", "?")
    page.reload()
    expect(page.get_by_label("Write a note")).to_have_value("@Zweite Ärztin Yeast 2?")
    expect(page.get_by_label("Question")).to_be_checked()

    page.route("**/notes/*/", lambda route: (route.fetch(), route.abort()))  # the answer is lost
    page.get_by_role("button", name="Add note").dblclick()
    expect(page.locator("#note-card")).to_contain_text("Offline: kept on this computer")
    page.unroute_all(behavior="wait")
    page.reload()
    expect(page.locator("#note-card .mention")).to_have_text("@Zweite Ärztin")
    note = Note.objects.get()
    assert (note.shape, note.resolution) == (Shape.objects.get(), 0.5)
    assert (slide.revisions.count(), slide.labels.filter(shape=None).count()) == (1, 0)

    page.get_by_label("Write a reply").fill("Or serum")
    colleague = page_of(cast.annotator)
    colleague.goto(f"/projects/{project.pk}/notes/?show=waiting")
    colleague.get_by_role("link", name=slide.name).click()
    expect(colleague).to_have_url(re.compile(rf"#x={round(note.x, 2):g}&y={round(note.y, 2):g}&scale=0.5"))
    colleague.get_by_label("Write a reply").fill("Tinea.")
    colleague.keyboard.press("Control+Enter")
    expect(page.locator(".note-reply")).to_contain_text("Tinea.")
    expect(page.get_by_label("Write a reply")).to_be_focused()
    expect(page.get_by_label("Write a reply")).to_have_value("Or serum")

    asker.press("Escape")
    expect(page.locator("#note-card")).to_be_hidden()
    asker.click((note.x, note.y - 7))
    page.get_by_label("Write a reply").press("Control+Enter")
    expect(page.locator(".note-reply").last).to_contain_text("Edit")
    page.get_by_role("button", name="Resolve").click()
    expect(page.locator("#note-card")).to_contain_text("Resolved by admin")


def test_a_note_on_a_case_is_changed_deleted_and_never_lost_to_a_refusal(slide, cast, page_of):
    page = page_of(cast.annotator)
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"/cases/{slide.case_id}/")
    field = page.get_by_label("Write a note on this case")
    field.fill("<b>Recut</b> ordered, @nobody")
    field.press("Control+Enter")
    expect(page.locator("#case-notes .notice.warn")).to_contain_text("@nobody reaches nobody")
    page.locator("#case-notes").get_by_role("button", name="Edit").click()
    page.get_by_label("Change the note").fill("<b>Recut</b> came")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".note-text")).to_have_text("<b>Recut</b> came")
    page.locator("#case-notes").get_by_role("button", name="Delete").click()
    expect(page.locator(".note")).to_have_count(0)

    field.fill("Too late")
    slide.embargoes.create(user=cast.annotator, holder="study:1")
    field.press("Control+Enter")
    expect(page.get_by_role("alert").filter(has_text="was not saved")).to_contain_text("Too late")
    page.goto("/")
    expect(page.get_by_role("alert")).to_contain_text("Too late")
    page.get_by_role("button", name="Discard it").click()
    expect(page.get_by_role("alert")).to_have_count(0)
