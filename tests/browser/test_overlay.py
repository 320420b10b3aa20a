import re
import uuid

import numpy as np
import pytest
import shapely
from playwright.sync_api import expect

from annotations.formats import geojson
from annotations.formats.records import AnnotationItem
from annotations.shapes.geometry import to_geojson
from tests.browser.driving import Viewer
from tests.support.helpers import DARK, PINK, picture
from tests.support.rig.services import eventually
from tests.support.scans import save_svs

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
    names = {None: None} | {entry["id"]: entry["name"] for entry in site.api(f"projects/{project_id}/classes/")}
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


def test_two_people_who_settle_the_same_findings_store_each_once(site, page, new_page, upload, teach):
    slide_id = upload(picture(900, 600, [(x, 200, x + 40, 230) for x in (100, 300, 500)]))
    teach()
    mine = Viewer(site, page, slide_id).open(450, 300)
    theirs = Viewer(site, new_page("colleague"), slide_id).open(450, 300)

    def answer(viewer, *keys):
        for number, key in enumerate(keys, 1):
            expect(viewer.page.locator("#finding-text")).to_contain_text(f"({number} of 3)")
            viewer.press(key)

    for viewer in (mine, theirs):
        viewer.wait_for_overlay(1)
        viewer.press("n")
        expect(viewer.page.locator("#finding")).to_be_visible()
    page.context.set_offline(True)
    answer(mine, "y", "x", "Shift+N")
    expect(page.locator("#toast")).to_contain_text("No open finding comes before this one")
    answer(theirs, "y", "y", "y")
    theirs.expect_state("Saved")
    page.context.set_offline(False)
    expect(page.locator("#toast")).to_contain_text("colleague had already settled this finding (tinea)")
    expect(page.locator("#banner")).to_contain_text("yours is rejected finding, theirs is tinea")
    expect(page.locator("#accept")).to_be_disabled()
    mine.press("x")
    page.get_by_role("button", name="Keep mine").click()
    settled = sorted((shape["author"], shape["origin"]) for shape in mine.saved_shapes())
    assert settled == [("admin", "rejected"), ("colleague", "accepted"), ("colleague", "accepted")]


def show_only(page, layer):
    for name in ("Overlay", "Findings", "Shapes"):
        page.locator(".toggles").get_by_label(name).set_checked(name == layer)


def is_marked(viewer, radius, points, is_painted=is_cyan):
    """For each point, whether paint lies within three screen pixels of it."""
    pixels, places = viewer.look(radius)
    paint = shapely.STRtree(shapely.points(places[is_painted(pixels)]))
    near = paint.query(shapely.points(points), "dwithin", 3 * viewer.scale)[0]
    return np.isin(np.arange(len(points)), near)


def test_the_browser_shows_a_scanners_own_tiles_in_their_colours_and_in_place(site, page, project_id, tmp_path):
    scan = save_svs(tmp_path / "scan.svs", picture(WIDTH, HEIGHT, [(4501, 1703, 4621, 1823)]))
    site.run("import-slides", site.api(f"projects/{project_id}/")["name"], scan)
    viewer = Viewer(site, page, site.api(f"projects/{project_id}/slides/")[0]["id"])
    for scale in (1, 2.3, 4.6):  # the file's first level, one that is shrunk from it, and the file's second
        viewer.open(4561, 1763, scale)

        def is_right(scale=scale):
            pixels, places = viewer.look(radius := round(100 / scale))
            if np.abs(pixels[[0, radius], radius] - [PINK, DARK]).max() > 3:
                return False
            return np.abs(places[pixels[..., 1] < 95].mean(axis=0) - (4561, 1763)).max() <= scale

        eventually(is_right, 8)


def test_among_thousands_of_findings_every_one_shows_at_any_zoom_and_can_be_stepped_to(site, page, upload, teach):
    corners = np.array([(x, y) for x in range(100, 2100, 40) for y in range(100, 2100, 40)])
    pixels = picture(3000, 3000, [(x, y, x + 16, y + 16) for x, y in corners])
    pixels[2800:2806, 2800:2806] = (PINK[0], 65, PINK[2])  # alone, the smallest and the least confident
    viewer = Viewer(site, page, upload(pixels)).open(1500, 1500, 14)
    teach()
    viewer.wait_for_overlay(1, 120)
    show_only(page, "Findings")
    middles = np.vstack([corners + 8, (2803, 2803)])
    eventually(lambda: is_marked(viewer, 120, middles).all())
    assert not is_marked(viewer, 120, [(2500, 2500)]).any()
    viewer.open(1100, 1100, 3.8)  # all are large enough for outlines now, but there are too many
    eventually(lambda: is_marked(viewer, 280, middles[:-1]).all())

    viewer.open(1500, 1500, 14)
    page.locator("#threshold").fill("80")
    eventually(lambda: is_marked(viewer, 120, middles[-2:]).tolist() == [True, False])
    page.locator("#threshold").blur()
    for key, place in (("n", 1), ("y", 2), ("n", 3), ("Shift+N", 2)):
        viewer.press(key)
        expect(page.locator("#finding-text")).to_contain_text(f"({place} of 2,501)")
    assert [shape["origin"] for shape in viewer.saved_shapes()] == ["accepted"]


def test_one_of_thousands_of_shapes_shows_from_afar_and_can_be_edited(site, page, upload, project_id, tmp_path):
    boxes = [(x, y, x + 20, y + 20) for x in range(100, 2100, 40) for y in range(100, 2100, 40)]
    viewer = Viewer(site, page, upload(picture(3000, 3000)))
    boxes.append((2800, 2800, 2820, 2820))
    geojson.write(tmp_path / "slide.geojson", (AnnotationItem("outline", "tinea", shapely.box(*box)) for box in boxes))
    site.run("import-annotations", site.api(f"projects/{project_id}/")["name"], tmp_path / "slide.geojson")
    viewer.open(1500, 1500, 14)

    def is_yellow(pixels):
        return pixels[..., 0] - pixels[..., 2] > 80

    eventually(lambda: is_marked(viewer, 120, np.array(boxes)[:, :2] + 10, is_yellow).all())
    viewer.open(1110, 1110, 0.5)
    eventually(lambda: is_marked(viewer, 60, [(1120, 1120), (1130, 1130)], is_yellow).tolist() == [True, False])
    viewer.click((1110, 1110))
    expect(page.locator("#selection")).to_be_visible()
    viewer.drag((1120, 1120), (1130, 1130))
    viewer.press("Escape")
    eventually(lambda: is_marked(viewer, 60, [(1120, 1120), (1130, 1130)], is_yellow).tolist() == [False, True])
    [edited] = eventually(lambda: site.api(f"slides/{viewer.slide_id}/shapes/?after={len(boxes)}"))
    assert shapely.geometry.shape(edited["geometry"]).bounds == pytest.approx((1100, 1100, 1130, 1130), abs=1)


def test_a_finding_has_its_size_and_leaves_the_figures_when_rejected(site, page, upload, teach):
    boxes = [(200, 180, 280, 220), (400, 180, 440, 220)]
    viewer = Viewer(site, page, upload(picture(600, 400, boxes), mpp=0.5)).open(300, 200)
    teach()
    viewer.wait_for_overlay(1)
    viewer.press("i")
    figures = page.locator("#figures[aria-busy=false]")
    expect(figures).to_contain_text("Source: Version 1.")
    count = figures.locator("tbody td").first
    expect(count).to_have_text("2")
    viewer.click((240, 200))
    expect(page.locator("#object-size")).to_contain_text(re.compile(r"Finding of version 1.*length (39|40)"))
    viewer.press("x")
    expect(figures).to_contain_text("Version 1, corrected by people")
    expect(count).to_have_text("1")


def test_another_versions_findings_take_the_place_of_those_shown(site, page, upload, teach, project_id):
    viewer = Viewer(site, page, upload(picture(600, 400, [(200, 180, 240, 220)]), mpp=0.3425)).open(300, 200)
    site.api(f"projects/{project_id}/rounds/", {"method": "darkness", "seed": 0})
    viewer.wait_for_overlay(1)
    show_only(page, "Findings")

    def edges():
        return is_marked(viewer, 130, [(200, 200), (300, 200)], lambda pixels: pixels[..., 2] - pixels[..., 0] > 40)

    eventually(lambda: edges().tolist() == [True, False])
    site.api(f"projects/{project_id}/rounds/", {"method": "darkness", "seed": 100})  # puts them 100 pixels to the right
    viewer.wait_for_overlay(2)
    eventually(lambda: edges().tolist() == [False, True])
