import re
import uuid

import pytest
import shapely
from playwright.sync_api import expect

from annotations.formats import geojson
from annotations.formats.records import REVIEWED, AnnotationItem
from tests.browser.driving import wait_for_pictures
from tests.support.films import SIZE, small_film
from tests.support.helpers import picture, save_png
from tests.support.installation import PASSWORD
from tests.support.rig.services import eventually

pytestmark = [pytest.mark.browser, pytest.mark.slow]
OBJECTS, KEYS = ("ring",) * 7 + ("late schizont",) * 7, {"ring": "1", "late schizont": "6"}


@pytest.fixture
def films(site, tmp_path):
    """One field outlined without stages, and four with nothing."""
    name, truth = uuid.uuid4().hex, {}
    project = site.api("projects/", {"name": name, "template": "malaria-film"})["id"]
    for patient in range(1, 6):
        film = small_film(patient, OBJECTS)
        truth[save_png(tmp_path / "images" / f"film-{patient}.png", film.pixels).name] = film.items
    outlines = [AnnotationItem("outline", "parasite", item.geometry) for item in truth["film-1.png"]]
    geojson.write(
        tmp_path / "film-1.geojson", [AnnotationItem("reviewed", REVIEWED, shapely.box(0, 0, *SIZE)), *outlines]
    )
    site.run("import-slides", name, tmp_path / "images")
    site.run("import-annotations", name, tmp_path / "film-1.geojson")
    return project, truth


def test_fifty_objects_labelled_by_keyboard_change_the_predictions(site, page, films):
    project, truth = films
    url, headings = f"projects/{project}/gallery/", page.locator("#grid .heading")
    page.goto(f"/projects/{project}/gallery/")
    expect(headings).to_have_text(["Not classified · 14 objects"])
    page.keyboard.press("r")
    expect(headings).to_have_text(["Parasite · 56 objects", "Not classified · 14 objects"], timeout=90_000)

    keys = [key for group in site.api(url)["groups"] for key in group["keys"]]
    stages = {
        item["key"]: min(truth[item["slide_name"]], key=lambda each: each.geometry.distance(centre)).name
        for item in site.api(f"{url}items/", {"keys": keys})["items"]
        for centre in [shapely.geometry.shape(item["geometry"]).centroid]
    }
    wait_for_pictures(page)
    page.keyboard.press("0")
    expect(page.locator("#tile-0 .tag")).to_have_text("Debris")
    page.keyboard.press("u")
    expect(page.locator("#tile-0 .tag")).to_be_hidden()
    page.context.set_offline(True)
    for at, key in enumerate(keys[:50]):
        expect(page.locator(f"#tile-{at}")).to_have_attribute("aria-busy", "false")
        page.keyboard.press(KEYS[stages[key]])
        if at == 10:
            expect(page.locator("#save-state")).to_contain_text("kept on this computer")
            page.context.set_offline(False)
    expect(page.locator("#tile-49 .tag")).to_have_text(stages[keys[49]].capitalize())
    expect(page.locator("#save-state")).to_have_text("Saved")
    labelled = site.api(f"{url}?show=labelled&order=label")["groups"]
    assert {group["name"]: len(group["keys"]) for group in labelled} == {
        name: [stages[key] for key in keys[:50]].count(name) for name in KEYS
    }

    page.keyboard.press("r")
    rings = [stages[key] for key in keys[50:]].count("ring")
    expect(headings).to_have_text([f"Ring · {rings} objects", f"Late schizont · {20 - rings} objects"], timeout=90_000)
    expect(page.locator("#tile-0 .guess")).to_have_text(re.compile(r"Ring \d+%"))

    wait_for_pictures(page)
    page.locator("#tile-1").click()
    page.locator("#tile-3").click(modifiers=["Shift"])
    expect(page.locator("#selected")).to_have_text("3 selected")
    page.keyboard.press("y")
    expect(page.locator("#grid .tag:visible:not(.provisional)")).to_have_text(["Ring"] * 3)
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#notes")).to_contain_text("You: Ring · Model: Ring")
    page.keyboard.press("a")  # it leaves out what she has just labelled
    expect(page.locator("#tile-0")).to_have_attribute("aria-selected", "true")
    expect(page.locator("#tile-2")).to_have_attribute("aria-selected", "false")
    with page.context.expect_page() as opened:
        page.locator("#tile-0 .open").click()
    assert re.search(r"/slides/\d+/#x=", opened.value.url)

    page.get_by_role("button", name="Ask a second expert").click()
    page.get_by_role("button", name="Send").click()
    eventually(lambda: [study for study in site.api(f"projects/{project}/studies/") if study["stage"] == "open"], 90)
    expect(page.get_by_role("button", name="Create link")).to_be_visible()


def test_tiles_show_what_is_stored_and_a_stale_tab_overwrites_nothing(site, page, new_page, tmp_path):
    name = uuid.uuid4().hex
    project = site.api("projects/", {"name": name, "template": "malaria-film"})["id"]
    film = small_film(1, ("ring",) * 3)
    site.run("import-slides", name, save_png(tmp_path / "film.png", film.pixels))
    geojson.write(tmp_path / "film.geojson", [AnnotationItem("outline", "ring", item.geometry) for item in film.items])
    site.run("import-annotations", name, tmp_path / "film.geojson")
    stale = new_page()
    for tab in (page, stale):
        tab.goto(f"/projects/{project}/gallery/?show=all")
        expect(tab.locator("#grid .tag")).to_have_text(["Ring"] * 3)
        wait_for_pictures(tab)

    first_place = page.locator("#tile-0").bounding_box()
    page.locator("#answers").get_by_role("button", name="Parasite").click()
    expect(page.locator("#remark")).to_have_text("Parasite leaves the class open, so Ring stays (Imported: ring).")
    expect(page.locator("#tile-0 .tag")).to_have_text("Ring")
    assert page.locator("#tile-0").bounding_box() == first_place

    page.route("**/gallery/labels/", lambda route: route.abort())
    page.keyboard.press("0")
    expect(page.locator("#save-state")).to_have_text("Offline: 1 edit kept on this computer")
    page.reload()
    expect(page.locator("#tile-1 .tag.waiting")).to_have_text("Debris")
    page.unroute("**/gallery/labels/")
    expect(page.locator("#save-state")).to_have_text("Saved")

    stale.keyboard.press("ArrowRight")
    stale.keyboard.press("6")
    stale.keyboard.press("6")
    expect(stale.locator("#grid .tag:not(.waiting)")).to_have_text(["Ring", "Debris", "Late schizont"])
    expect(stale.locator("#tile-1 .guess")).to_have_text("Not saved")
    expect(stale.locator("#unsaved")).to_contain_text("a label from elsewhere stays")
    groups = site.api(f"projects/{project}/gallery/?show=all&order=label")["groups"]
    assert {group["name"]: group["count"] for group in groups} == {"ring": 1, "late schizont": 1, "debris": 1}


def test_a_picture_that_has_not_loaded_takes_no_answer(site, page, project_id, upload):
    slide = upload(picture(300, 300))
    page.route("**/api/slides/*/**", lambda route: route.abort())
    page.goto(f"/projects/{project_id}/gallery/?show=all")
    expect(page.locator("#tile-0 img")).to_be_attached()
    page.keyboard.press("1")
    expect(page.locator("#notes")).to_have_text("Nothing was stored, because the picture has not loaded yet.")
    page.unroute("**/api/slides/*/**")
    wait_for_pictures(page)
    assert site.api(f"slides/{slide}/label/") == []
    page.keyboard.press("2")
    eventually(lambda: site.api(f"slides/{slide}/")["label"] == "negative")


def test_an_annotator_is_told_why_r_starts_no_round(site, new_page, project_id):
    username = f"annotator-{project_id}"
    site.run("create-user", username, stdin=PASSWORD)
    site.api(f"projects/{project_id}/members/", {"username": username, "role": "annotator"})
    page = new_page(username)
    page.goto(f"/projects/{project_id}/gallery/")
    expect(page.locator("#nothing")).to_be_visible()
    page.keyboard.press("r")
    expect(page.locator("#remark")).to_have_text("Only an admin of the project can start a round.")
    assert site.api(f"projects/{project_id}/rounds/") == []


def test_a_long_class_name_wraps_on_a_phone(site, new_page):
    project = site.api("projects/", {"name": uuid.uuid4().hex, "template": "malaria-film"})["id"]
    name = "ring form with a very long descriptive name that goes on"
    [ring] = [entry for entry in site.api(f"projects/{project}/classes/") if entry["name"] == "ring"]
    site.api(f"classes/{ring['id']}/", {"name": name}, "PATCH")
    page = new_page(viewport={"width": 390, "height": 844})
    page.goto(f"/projects/{project}/gallery/")
    expect(page.locator("#answers").get_by_role("button", name=name)).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 390
