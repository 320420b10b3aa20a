import uuid

import numpy as np
import pytest
import shapely
from playwright.sync_api import expect

from annotations.geometry import to_geojson
from tests.browser.driving import Viewer
from tests.helpers import PINK, picture
from tests.installation import eventually

pytestmark = pytest.mark.browser
WIDTH, HEIGHT, SIDE = 5003, 3001, 60
CORNERS = [(x, y, x + SIDE, y + SIDE) for x in (41, WIDTH - 101) for y in (37, HEIGHT - 97)]


@pytest.fixture
def put(site, project_id):
    tinea = site.api(f"projects/{project_id}/classes/")[0]["id"]

    def shape(slide_id, box, kind="outline"):
        body = {"base_version": 0, "kind": kind, "geometry": to_geojson(shapely.box(*box))}
        site.api(
            f"slides/{slide_id}/shapes/{uuid.uuid4()}/",
            body | {"class_id": tinea if kind == "outline" else None},
            "PUT",
        )

    return shape


@pytest.fixture
def teach(site, project_id, upload, put):
    """A model that calls dark pixels tinea, and works at 1.37 pixels of the slides that follow."""
    slide_id = upload(picture(300, 300, [(50, 50, 90, 90)]), "teacher", mpp=0.3425)
    put(slide_id, (50, 50, 90, 90))
    put(slide_id, (0, 0, 300, 300), "reviewed")
    return lambda: site.api(f"projects/{project_id}/rounds/", {"method": "darkness"})


def is_cyan(pixels):
    return (pixels[..., 0] < 110) & (pixels[..., 1] > 110) & (pixels[..., 2] > 160)


def test_slide_overlay_findings_and_shapes_sit_within_a_pixel_in_all_four_corners(site, page, upload, put, teach):
    viewer = Viewer(site, page, upload(picture(WIDTH, HEIGHT, CORNERS))).open(0, 0)
    teach()
    viewer.wait_for_overlay(1)
    page.locator("#opacity").fill("100")
    layers = {
        "slide": lambda pixels: pixels[..., 1] < 95,
        "Overlay": is_cyan,
        "Findings": lambda pixels: pixels[..., 2] - pixels[..., 0] > 40,
        "Shapes": lambda pixels: pixels[..., 0] - pixels[..., 2] > 80,
    }
    for layer, is_painted in layers.items():
        for name in list(layers)[1:]:
            page.locator(".toggles").get_by_label(name).set_checked(name == layer)
        for box in CORNERS if layer == "Shapes" else ():  # only now, as an outline settles the finding under it
            put(viewer.slide_id, box)
        for scale in (0.37, 2.3):
            for x0, y0, x1, y1 in CORNERS:
                viewer.open(x0 + 20.3, y0 + 40.6, scale)

                def is_in_place(x0=x0, y0=y0, x1=x1, y1=y1, is_painted=is_painted, scale=scale):
                    pixels, places = viewer.look(round(0.75 * SIDE / scale))
                    painted = places[is_painted(pixels)]
                    if len(painted) == 0:
                        return False
                    low, high = painted.min(axis=0), painted.max(axis=0)
                    off = np.abs((low + high) / 2 - [(x0 + x1) / 2, (y0 + y1) / 2]).max()
                    # Zoomed in, that is a pixel of the slide; zoomed out, a pixel of the screen.
                    return off <= max(1, scale) and np.abs(high - low - SIDE).max() <= 3 * max(1, scale)

                eventually(is_in_place, 8)


def test_the_threshold_hides_and_shows_faint_things(site, page, upload, teach):
    pixels = picture(600, 400)
    pixels[180:220, 280:320] = (PINK[0], 65, PINK[2])  # a probability of 0.7
    viewer = Viewer(site, page, upload(pixels)).open(300, 200)
    teach()
    viewer.wait_for_overlay(1)
    page.locator("#opacity").fill("100")
    for threshold, shown in (("60", True), ("80", False), ("20", True)):
        page.locator("#threshold").fill(threshold)
        eventually(lambda shown=shown: is_cyan(viewer.look(5)[0]).all() == shown)


def test_one_key_settles_each_finding_and_undo_reopens_it(site, page, upload, teach, project_id):
    names = {None: None} | {each["id"]: each["name"] for each in site.api(f"projects/{project_id}/classes/")}
    viewer = Viewer(site, page, upload(picture(900, 600, [(x, 200, x + 40, 230) for x in (100, 300, 500)]))).open(
        450, 300
    )
    teach()
    viewer.wait_for_overlay(1)
    viewer.press("n")
    for number, key in enumerate(("y", "x", "4"), 1):
        expect(page.locator("#finding-text")).to_contain_text(f"({number} of 3)")
        viewer.press(key)
    expect(page.locator("#toast")).to_contain_text("No more findings")
    settled = [(shape["origin"], names[shape["class_id"]], shape["model_version"]) for shape in viewer.saved_shapes()]
    assert settled == [("accepted", "tinea", 1), ("rejected", None, 1), ("rejected", "serum", 1)]
    viewer.press("Control+z", "n")
    expect(page.locator("#finding-text")).to_contain_text("(3 of 3)")
    viewer.press("b", "4")  # now she is choosing a class to draw with
    assert len(viewer.saved_shapes()) == 2
