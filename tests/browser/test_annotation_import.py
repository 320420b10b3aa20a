import pytest
import shapely
from playwright.sync_api import expect

from tests.support.annotation_files import feature, write
from tests.support.helpers import picture, save_png
from tests.support.rig.services import eventually

pytestmark = pytest.mark.browser
DARK_BOX = (600, 300, 660, 320)


def test_an_admin_previews_maps_imports_and_undoes(site, page, project_id, upload, tmp_path):
    first, second = (upload(picture(900, 600, [DARK_BOX]), name) for name in ("first", "second"))
    bow_tie = shapely.Polygon([(100, 100), (200, 200), (200, 100), (100, 200)])
    shapes = [("Fungus", shapely.box(*DARK_BOX)), ("serum", bow_tie), ("Fungus", shapely.Point(5000, 5))]
    files = [
        write(tmp_path / "first.geojson", *(feature(*shape) for shape in shapes)),
        write(tmp_path / "second.geojson", feature("Tissue", shapely.box(50, 50, 850, 550))),
        write(tmp_path / "third.geojson"),
    ]

    def saved():
        return [[shape["kind"] for shape in site.api(f"slides/{pk}/shapes/")] for pk in (first, second)]

    page.goto(f"/projects/{project_id}/files/")
    page.get_by_label("Files from QuPath").set_input_files(files)
    page.get_by_role("button", name="Preview annotations").click()
    for text in ("no slide in the project is named 'third'", "1 shape repaired", "1 shape lies outside the slide"):
        expect(page.locator("aside")).to_contain_text(text)
    expect(page.get_by_label("serum 1 outline")).to_have_value("serum")
    expect(page.locator("#banner")).to_be_hidden()

    # The first shape is the dark box, so a close look puts the middle of both in the middle of the map.
    page.get_by_role("button", name="Look closely").click()
    middle = "c => [...c.getContext('2d').getImageData(c.width / 2, c.height / 2, 1, 1).data]"
    pixels = page.locator("#map .slide-pixels canvas")
    eventually(lambda: pixels.count() and pixels.evaluate(middle)[1] == 20)

    page.get_by_role("button", name="Import into 2 slides").click()
    page.get_by_label("Fungus").select_option("tinea")
    page.keyboard.press("Tab")
    page.get_by_role("button", name="Next slide").click()
    page.get_by_label("Tissue").select_option("reviewed")
    page.get_by_label("import without those outside").check()
    assert saved() == [[], []]
    page.get_by_role("button", name="Import into 2 slides").click()
    expect(page.locator("#import")).to_contain_text("Added 3 shapes to 2 slides")
    assert saved() == [["outline", "outline"], ["reviewed"]]

    page.get_by_role("link", name="All imports").click()
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Undo this import").click()
    expect(page.locator("#import")).to_contain_text("Removed 3 shapes")
    assert saved() == [[], []]


def test_an_import_of_cells_must_say_whether_all_are_marked(site, page, tmp_path):
    project = site.api("projects/", {"name": "Imported cells", "template": "cells", "classes": ["lymphocyte"]})["id"]
    for name, answer, kinds in [("all", "Yes, all", ["point", "reviewed"]), ("some", "No, only some", ["point"])]:
        image = save_png(tmp_path / f"{name}.png", picture(300 + len(name), 200))
        page.goto(f"/projects/{project}/files/")
        page.set_input_files("#pick-files", image)
        page.get_by_role("button", name="Upload slides").click()
        expect(page.locator("main")).to_contain_text("Imported 1 slide")
        page.goto(f"/projects/{project}/files/")
        marks = write(tmp_path / f"{name}.geojson", feature("lymphocyte", shapely.Point(50, 50)))
        page.get_by_label("Files from QuPath").set_input_files(marks)
        page.get_by_role("button", name="Preview annotations").click()
        expect(page.locator("#confirm input:invalid")).to_have_count(2)
        page.get_by_label(answer).check()
        page.get_by_role("button", name="Import into 1 slide").click()
        expect(page.locator("#import")).to_contain_text("Added")
        (slide,) = site.api(f"projects/{project}/slides/?q={name}.png")
        assert sorted(shape["kind"] for shape in site.api(f"slides/{slide['id']}/shapes/")) == kinds
