"""Focusing through a stack whose planes are told apart by their grey."""

import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.browser.driving import Viewer
from tests.support.rig.services import eventually
from tests.support.stacks import flat_planes, save_imagej

pytestmark = pytest.mark.browser
GREYS, ALL_IN_FOCUS = [20, 50, 80, 110, 190], 90


@pytest.fixture
def stack(upload, tmp_path):
    return upload(save_imagej(tmp_path / "a.tif", flat_planes(GREYS, 900, 600)), "patient-doe")


def grey_on(page):
    shot = page.screenshot(clip={"x": 500, "y": 450, "width": 8, "height": 8})
    return int(np.median(np.asarray(Image.open(io.BytesIO(shot)).convert("L"))))


def expect_plane(page, number):
    expect(page.locator(".focus output:visible")).to_have_text(f"Plane {number} of 5" if number else "5 planes")
    eventually(lambda: abs(grey_on(page) - (GREYS[number - 1] if number else ALL_IN_FOCUS)) <= 2, 10)


def shift_wheel(page, by):
    page.mouse.move(600, 400)
    page.keyboard.down("Shift")
    page.mouse.wheel(0, by)
    page.keyboard.up("Shift")


def test_she_focuses_through_a_stack_and_draws_on_two_planes(site, page, stack):
    viewer = Viewer(site, page, stack).open(450, 300)
    expect_plane(page, None)
    viewer.outline(100, 50, 140, 90)
    viewer.press(".")
    expect_plane(page, 3)
    viewer.press(",")
    expect_plane(page, 2)
    viewer.outline(500, 100, 560, 160)
    for number in (3, 4):
        shift_wheel(page, 100)
        expect_plane(page, number)
    assert page.url.endswith("scale=1&plane=4")
    viewer.outline(520, 120, 580, 180)
    viewer.press("e")
    viewer.drag((505, 90), (505, 170))  # across the outline of plane 2 alone

    def planes():
        return {
            round(shape["geometry"].bounds[0]): (shape["plane"], shape["version"]) for shape in viewer.saved_shapes()
        }

    assert planes() == {100: (None, 1), 500: (1, 1), 520: (3, 1)}
    page.get_by_label("Plane of the selected shape").select_option(label="On all planes")
    assert planes()[520] == (None, 2)
    viewer.press("Control+z")
    assert planes()[520] == (3, 3)

    page.reload()
    expect_plane(page, 4)
    page.get_by_label("Focal plane").fill("1")
    expect_plane(page, 1)
    viewer.press("z")
    expect_plane(page, None)


def test_a_point_shows_its_plane(site, page, stack):
    viewer = Viewer(site, page, stack).open(450, 300)
    viewer.press(".", "o")
    expect_plane(page, 3)
    viewer.click((450, 300))
    expect(page.locator("#selection-title")).to_have_text("Tinea, on plane 3")
    viewer.press("Escape")

    def marks():
        """Whether there is yellow at its centre, yellow around it, and a white number beside it."""
        pixels, _ = viewer.look(20)
        yellow = pixels[..., 0] - pixels[..., 2] > 120
        return yellow[20, 20], yellow.any(), (pixels[:16, 24:] > 215).all(axis=2).any()

    eventually(lambda: marks() == (True, True, True))
    viewer.press(".")
    eventually(lambda: marks() == (False, True, True))


def test_the_plane_before_stays_on_the_screen_until_the_next_has_come(site, page, stack):
    held = []
    page.route("**/?plane=3", lambda route: held.append(route))
    viewer = Viewer(site, page, stack).open(450, 300)
    viewer.press(".")
    expect_plane(page, 3)
    viewer.press(".")
    eventually(lambda: page.wait_for_timeout(300) or held)
    assert grey_on(page) == pytest.approx(GREYS[2], abs=2)
    page.unroute("**/?plane=3")
    expect_plane(page, 4)


def test_a_blind_outline_has_its_plane(site, page, stack, project_id):
    site.api(f"projects/{project_id}/members/", {"username": "colleague", "role": "annotator"})
    people = [1, 2]  # the colleague and the admin
    targets = [entry["id"] for entry in site.api(f"projects/{project_id}/classes/") if entry["is_target"]]
    draft = site.api(f"projects/{project_id}/assignments/", {"name": "Depth", "people": people, "classes": targets})
    site.api(f"assignments/{draft['id']}/slides/", {"slides": [stack]})
    site.api(f"assignments/{draft['id']}/open/", {})
    viewer = Viewer(site, page, stack).open(450, 300)
    viewer.press(".", ".")
    expect_plane(page, 4)
    viewer.outline(500, 100, 560, 160)
    viewer.expect_state("Saved")
    layer = site.api(f"assignments/{draft['id']}/layers/")[0]["id"]
    assert [shape["plane"] for shape in site.api(f"layers/{layer}/shapes/")] == [3]


@pytest.mark.parametrize("locked", [False, True])
def test_a_reader_focuses_and_learns_nothing_of_the_slide(site, new_page, stack, project_id, locked):
    study = site.api(f"projects/{project_id}/studies/", {"name": "Trial", "design": "panel"})["id"]
    site.api(f"studies/{study}/", {"locked": locked}, "PATCH")
    site.api(f"studies/{study}/cases/", {"sources": [f"slide-{stack}"]})
    readers = [site.api(f"studies/{study}/readers/", {"name": name, "group": "expert"}) for name in "AB"]
    site.api(f"studies/{study}/open/", {})
    page, answers = new_page(None), []
    page.on("response", lambda answer: "/static/" not in answer.url and answers.append(answer))
    page.goto(site.api(f"study-readers/{readers[0]['id']}/link/", {})["link"])
    page.get_by_role("button", name="Continue").click()
    page.get_by_role("button", name="Start reading").click()
    expect_plane(page, None)
    page.keyboard.press(".")
    expect_plane(page, 3)
    shift_wheel(page, -100)
    expect_plane(page, 2)
    page.keyboard.press("z")
    expect_plane(page, None)
    asked = [answer for answer in answers if "/api/" in answer.url]
    assert any("plane=1" in answer.url for answer in asked)
    assert all("/api/readings/" in answer.url and b"patient-doe" not in answer.body() for answer in asked)
