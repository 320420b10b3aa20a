"""The ruler, the measurements panel and the density map, against synthetic shapes of known size."""

import re
import uuid

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser.driving import Viewer
from tests.support.helpers import PINK, picture
from tests.support.rig.services import eventually

pytestmark = pytest.mark.browser
CLUSTER = [(300, 300), (305, 300), (310, 300), (300, 306), (305, 306), (310, 306)]


@pytest.fixture
def project_id(site):
    project = {"name": uuid.uuid4().hex, "template": "cells", "classes": ["mitosis", "lymphocyte"]}
    return site.api("projects/", project)["id"]


@pytest.fixture
def viewer(site, page, upload):
    """1.8 by 1.2 mm, at one slide pixel to a screen pixel."""
    return Viewer(site, page, upload(picture(900, 600), mpp=2)).open(450, 300)


def colour_at(viewer, x, y):
    pixels, places = viewer.look(200)
    return pixels[np.linalg.norm(places - (x, y), axis=-1) < 2].mean(axis=0)


def is_yellow(colour):
    _, green, blue = colour
    return green > blue + 60


def test_a_distance_is_stored_named_edited_and_seen_by_a_colleague(site, viewer, new_page):
    page = viewer.page
    title = page.locator("#selection-title")
    colleague = Viewer(site, new_page("colleague"), viewer.slide_id).open(450, 300)
    colleague.press("i")
    viewer.press("l")
    viewer.click((200, 40), (560, 520))
    expect(title).to_have_text("Distance, 1.20 mm")
    page.get_by_label("Name of the measurement").fill("Breslow <b>")
    viewer.press("Enter", "m")
    viewer.drag((560, 520), (200, 240))
    edited = re.compile(r"^Breslow <b>, (399|400)\.\d µm$")
    expect(title).to_have_text(edited)
    expect(colleague.page.locator("#measurement-list")).to_have_text(edited)
    viewer.press("Delete")
    assert viewer.saved_shapes() == []
    viewer.press("Control+z", "Control+z")
    (shape,) = viewer.saved_shapes()
    assert (shape["kind"], shape["name"], shape["class_id"]) == ("distance", "Breslow <b>", None)
    assert shape["geometry"].length == pytest.approx(600, abs=1)


def test_figures_density_and_hot_spot_follow_her_marks(viewer):
    page = viewer.page
    figures = page.locator("#figures[aria-busy=false]")
    viewer.press("i", "r")
    viewer.drag((600, 100), (640, 110))
    expect(page.locator("#object-size")).to_contain_text("Area 1,600 µm², length 80 µm, width 20 µm")
    viewer.press("o")
    viewer.click(*CLUSTER)
    page.mouse.dblclick(*viewer.on_screen((700, 500)))
    expect(figures.locator("tbody tr").first).to_have_text("Mitosis8")
    expect(figures).to_contain_text("Source: People.")

    viewer.press("k")
    viewer.click((200, 200), (450, 200), (450, 400), (200, 400))
    viewer.press("Enter", "v")
    viewer.drag((150, 100), (500, 480))
    expect(page.locator("#figures-title")).to_have_text("Inside this measuring region")
    expect(figures).to_contain_text("Tissue 0.2 of 0.2 mm²")
    expect(figures.locator("tbody tr").first.locator("td")).to_have_text(["6", "30", "100.0%"])

    page.get_by_label("Radius").select_option("100")
    viewer.press("h")
    expect(page.locator("#density-title")).to_have_text("All types, per mm², within 100 µm")
    expect(page.locator("#density-highest")).to_have_text(re.compile("19[01]"))  # 6 in 0.0314 mm²
    eventually(lambda: is_yellow(colour_at(viewer, 305, 330)))
    assert colour_at(viewer, 400, 300) == pytest.approx(PINK, abs=6)

    page.get_by_label("Hot spot in mm²").fill("0.1")
    viewer.press("Enter", "g")
    expect(page.locator("#hot-spot-text")).to_have_text("Hot spot of all types: 6 in 0.1 mm².")
    page.get_by_role("button", name="Keep as a measuring region").click()
    expect(page.locator("#figures-title")).to_have_text("Inside Hot spot of all types")
    expect(figures.locator("tbody tr").first.locator("td")).to_have_text(["6", "60", "100.0%"])
    kept = viewer.saved_shapes()[-1]
    assert (kept["kind"], kept["geometry"].area) == ("measuring", pytest.approx(25_000, rel=1e-3))
