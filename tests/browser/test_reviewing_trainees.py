import re

import pytest
from playwright.sync_api import expect

from tests.browser.driving import Viewer
from tests.support.installation import PASSWORD

pytestmark = pytest.mark.browser


def test_a_reviewer_decides_by_key_and_the_trainee_sees_what_was_changed(site, project_id, viewer, new_page):
    site.run("create-user", "resident", stdin=PASSWORD)
    site.api(f"projects/{project_id}/members/", {"username": "resident", "role": "trainee"})
    trainee = Viewer(site, new_page("resident"), viewer.slide_id).open(450, 300)
    for left in (150, 300, 450, 600):
        trainee.outline(left, 250, left + 80, 330)
    trainee.press("Shift+Y")
    expect(trainee.page.locator("#other-labels")).to_have_text("Your label waits for approval")

    page = viewer.page
    page.goto(f"/slides/{viewer.slide_id}/?approving=1#x=450&y=300&scale=1")

    def expect_card(count, x):
        expect(page.locator("#approval-count")).to_have_text(f"{count} to go")
        expect(page.locator("#approval")).to_have_attribute("aria-busy", "false")
        page.wait_for_url(lambda url: round(float(re.search(r"#x=([\d.]+)", url)[1])) == x)
        viewer.centre = (x, 290)

    expect_card(5, 190)
    viewer.press("Delete")
    expect_card(4, 340)
    viewer.press("u")
    expect_card(5, 190)
    viewer.press("y")
    expect_card(4, 340)
    viewer.press("b")
    viewer.drag((370, 290), (420, 290))
    viewer.press("y")
    expect_card(3, 490)
    viewer.press("x")
    page.keyboard.type("Only the hypha, <b>not</b> the keratin")
    viewer.press("Enter")
    expect_card(2, 640)
    viewer.press("b", "4", "y")
    expect(page.locator("#approval-title")).to_have_text("resident has labelled this slide positive.")
    viewer.press("Shift+X")  # her own answer corrects his, and does not stand beside it
    expect(page.locator("#approval-title")).to_have_text("Nothing more waits on this slide.")
    expect(page.locator("#approval")).to_have_attribute("aria-busy", "false")
    viewer.press("u")
    expect(page.locator("#approval-title")).to_have_text("resident has labelled this slide positive.")
    expect(page.locator("#approval")).to_have_attribute("aria-busy", "false")
    viewer.press("y")
    expect(page.get_by_role("link", name="Next slide that waits")).to_be_visible()
    shapes = sorted(viewer.saved_shapes(), key=lambda shape: shape["geometry"].bounds)
    assert [shape["approval"] for shape in shapes] == ["approved", "approved", "returned", "approved"]
    assert shapes[3]["class_id"] != shapes[0]["class_id"]

    page = trainee.page
    expect(page.locator("#other-labels")).to_have_text("Your label has been approved")
    expect(page.locator("#feedback-to-do")).to_have_text("1 to redo")
    trainee.press("e")
    trainee.click((190, 290))
    expect(page.locator("#toast")).to_have_text("That shape has been approved, so you can no longer change it.")
    trainee.press("m")
    trainee.click((490, 290))
    expect(page.locator("#feedback-remark")).to_have_text("“Only the hypha, <b>not</b> the keratin”")
    with page.context.new_page() as other_tab:
        other_tab.goto("/work/next/")
        expect(other_tab.locator("#feedback-remark")).to_contain_text("Only the hypha")
    trainee.press("e")
    trainee.click((530, 290))
    expect(page.locator("#feedback-to-do")).to_be_hidden()
    assert [shape["approval"] for shape in trainee.saved_shapes()].count("waiting") == 1

    reshaped = site.api(f"slides/{viewer.slide_id}/feedback/")[-1]
    page.goto(f"/slides/{viewer.slide_id}/?feedback={reshaped['id']}")
    expect(page.locator("#feedback-changes")).to_contain_text("% larger.")
    expect(page.locator("#feedback-before")).to_be_visible()
