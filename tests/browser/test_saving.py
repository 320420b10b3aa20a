"""A stroke is never lost."""

import pytest
from playwright.sync_api import expect

from tests.browser.driving import Viewer, sign_in
from tests.support.rig.services import eventually

pytestmark = pytest.mark.browser
BOX = (200, 100, 300, 200)


def test_edits_survive_a_dropped_network(viewer, site):
    viewer.page.context.set_offline(True)
    viewer.outline(*BOX)
    viewer.press("Shift+Y")
    viewer.expect_state("Offline: 2 edits kept")
    viewer.page.context.set_offline(False)
    assert viewer.saved_bounds() == [BOX]
    assert site.api(f"slides/{viewer.slide_id}/")["label"] == "positive"


def test_an_edit_whose_answer_was_lost_is_stored_once(viewer):
    viewer.page.route("**/shapes/*/", lambda route: (route.fetch(), route.abort()))
    viewer.outline(*BOX)
    viewer.expect_state("Offline")
    viewer.page.unroute_all(behavior="wait")
    assert [shape["version"] for shape in viewer.saved_shapes()] == [1]


def test_edits_survive_a_closed_tab_and_go_out_from_any_page(viewer, site):
    context = viewer.page.context
    context.set_offline(True)
    viewer.outline(*BOX)
    viewer.expect_state("Offline: 1 edit kept")
    viewer.page.close()
    context.set_offline(False)
    assert site.api(f"slides/{viewer.slide_id}/shapes/") == []
    context.new_page().goto("/")
    assert len(eventually(lambda: site.api(f"slides/{viewer.slide_id}/shapes/"))) == 1


def test_edits_survive_an_expired_sign_in(viewer):
    context = viewer.page.context
    context.clear_cookies()
    viewer.outline(*BOX)
    viewer.expect_state("Signed out: 1 edit kept")
    with context.expect_page() as opened:
        viewer.page.get_by_role("link", name="Sign in again").click()
    sign_in(opened.value, "admin")
    viewer.page.bring_to_front()
    assert viewer.saved_bounds() == [BOX]
    expect(viewer.page.locator("#banner")).to_be_hidden()


@pytest.fixture
def colleague(viewer, new_page, site):
    """She has the same slide open, and has selected the shape that the admin drew."""
    other = Viewer(site, new_page("colleague"), viewer.slide_id).open(450, 300)
    viewer.outline(*BOX)
    viewer.press("m")
    eventually(lambda: other.click((250, 150)) or other.page.locator("#selection").is_visible())
    expect(viewer.page.locator("#colleagues")).to_have_text("Also here: colleague")
    return other


def shows_theirs(viewer):
    """Whether the slide has the orange of a colleague's side of a conflict, along the foot of her shape."""
    pixels, places = viewer.look(260)
    orange = places[abs(pixels - (255, 122, 0)).max(axis=2) < 30]
    return (abs(orange[:, 1] - 200) < 3).sum() > 20


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ("Keep mine", [(200, 100, 400, 300)]),
        ("Take theirs", [(150, 50, 300, 200)]),
        ("Keep both", [(150, 50, 300, 200), (200, 100, 400, 300)]),
    ],
)
def test_when_two_people_edit_one_shape_the_later_one_chooses(viewer, colleague, choice, expected):
    viewer.page.context.set_offline(True)
    viewer.drag((300, 200), (350, 250))
    viewer.drag((350, 250), (400, 300))  # its base version equals the colleague's, yet it must not slip through
    colleague.drag((200, 100), (150, 50))
    colleague.expect_state("Saved")
    viewer.page.context.set_offline(False)
    expect(viewer.page.locator("#banner")).to_contain_text("colleague changed this tinea")
    expect(viewer.page.locator("#banner")).to_contain_text("The outline differs: yours is")
    expect(viewer.page.locator("#banner figure svg path")).to_have_count(2)
    eventually(lambda: shows_theirs(viewer))
    assert colleague.saved_bounds() == [(150, 50, 300, 200)]
    viewer.page.get_by_role("button", name=choice).click()
    eventually(lambda: not shows_theirs(viewer))
    assert viewer.saved_bounds() == expected


def test_undo_never_wipes_a_colleagues_change(viewer, colleague):
    colleague.drag((200, 100), (150, 50))
    expect(viewer.page.locator("#selection-about")).to_contain_text("changed by colleague")
    viewer.press("Control+z")
    expect(viewer.page.locator("#toast")).to_contain_text("a colleague has changed the shape")
    assert viewer.saved_bounds() == [(150, 50, 300, 200)]


def test_a_view_is_marked_once_by_key_by_button_after_a_reload_and_by_a_colleague(viewer, new_page, site):
    other = Viewer(site, new_page("colleague"), viewer.slide_id).open(450, 300)
    other.page.context.set_offline(True)
    other.press("Shift+V", "Shift+V")
    expect(other.page.locator("#toast")).to_contain_text("waiting to be saved")
    viewer.press("Shift+V")
    expect(viewer.page.locator("#toast")).to_contain_text("Marked as fully annotated")
    viewer.page.locator("#mark-reviewed").click()
    expect(viewer.page.locator("#toast")).to_contain_text("already marked")
    viewer.page.reload()
    viewer.expect_state("Saved")
    viewer.press("Shift+V")
    expect(viewer.page.locator("#toast")).to_contain_text("already marked")
    other.page.context.set_offline(False)
    expect(other.page.locator("#toast")).to_contain_text("admin had already marked this")
    assert len(other.saved_shapes()) == 1
