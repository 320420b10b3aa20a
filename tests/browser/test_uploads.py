import hashlib
import zipfile

import numpy as np
import pytest
import tifffile
from playwright.sync_api import expect

from tests.browser.driving import Viewer, sign_in
from tests.support.helpers import picture, save_png
from tests.support.installation import Installation
from tests.support.rig.services import eventually
from tests.support.stacks import flat_planes, save_pages

pytestmark = pytest.mark.browser
PIECE = 8 * 2**20


def drop(page, *paths):
    """As from a file manager."""
    box, session = page.locator("#drop").bounding_box(), page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": box["x"] + 9, "y": box["y"] + 9, "data": data})


def test_a_dropped_folder_and_zip_arrive_with_their_manifest_and_questions(site, page, project_id, tmp_path):
    save_png(tmp_path / "lab" / "march" / "a.png", picture(99, 99))
    save_pages(tmp_path / "lab" / "b.tif", flat_planes([10, 20]))
    (tmp_path / "lab" / "manifest.csv").write_text("file,case\na.png,007\nb.tif,008\nc.png,009\n")
    (tmp_path / "lab" / ".DS_Store").touch()
    with zipfile.ZipFile(tmp_path / "more.zip", "w") as archive:
        archive.write(save_png(tmp_path / "c.png", picture(99, 99)), "deep/c.png")
    page.goto(f"/projects/{project_id}/files/")
    drop(page, tmp_path / "lab", tmp_path / "more.zip")
    expect(page.locator("#chosen")).to_contain_text("4 files")
    page.get_by_role("button", name="Upload slides").click()
    page.get_by_role("button", name="Import the slides").click()
    expect(page.get_by_text("2 slides came without a usable pixel size")).to_be_visible()
    page.get_by_role("button", name="They are focal planes").click()
    expect(page.get_by_text("Imported 1 slide.")).to_be_visible()
    slides = [
        (slide["name"], slide["case"]["name"], slide["planes"]) for slide in site.api(f"projects/{project_id}/slides/")
    ]
    assert slides == [("a.png", "007", 1), ("b.tif", "008", 2), ("c.png", "009", 1)]


def test_a_second_drop_loses_no_file_unsaid(page, project_id, tmp_path):
    for name, side in (("one", 50), ("other", 99)):
        save_png(tmp_path / name / "a.png", picture(side, side))
    page.goto(f"/projects/{project_id}/files/")
    drop(page, tmp_path / "one", tmp_path / "one" / "a.png")
    expect(page.locator("#chosen")).to_contain_text("2 files")
    drop(page, tmp_path / "other" / "a.png")
    expect(page.locator("#upload-problem")).to_contain_text("Another a.png is chosen already")
    page.locator("#chosen").get_by_role("button", name="Clear").click()
    drop(page, tmp_path / "other")
    expect(page.locator("#chosen")).to_contain_text("other/a.png")


def test_the_preview_shows_what_a_table_will_do_and_takes_her_changes(site, page, project_id, tmp_path):
    for side, name in enumerate(("p1/IMG_0001.png", "p2/IMG_0001.png", "c.png", "d.png"), 50):
        save_png(tmp_path / "lab" / name, picture(side, side))
    (tmp_path / "lab" / "patients.csv").write_text(
        "Foto;Spender;Diagnosis;Age;Born\n"
        "p1/IMG_0001;7;Tinea;61;1.2.1965\np2/IMG_0001;8;negative;47;3.4.1979\ncc.png;7;Tinea;62;1.2.1965\n"
    )
    page.goto(f"/projects/{project_id}/files/")
    drop(page, tmp_path / "lab")
    expect(page.locator("#chosen")).to_contain_text("5 files")
    page.get_by_role("button", name="Upload slides").click()
    page.wait_for_url("**/import-previews/*/")  # and so for its script
    confirm = page.get_by_role("button", name="Import the slides")
    expect(confirm).to_be_disabled()
    page.get_by_label("Meaning of Tinea").select_option("positive")
    page.get_by_label("Use of Spender").select_option("case")
    expect(confirm).to_be_enabled()
    expect(page.get_by_label("Case of p2/IMG_0001")).to_have_value("8")
    expect(page.locator("#manifest-outcome")).to_contain_text("No file was found for 1 row")
    page.get_by_label("File of cc.png").fill("c.png")
    page.keyboard.press("Enter")
    expect(page.locator("#manifest-outcome")).to_contain_text("4 files, 3 with a label")
    assert site.api(f"projects/{project_id}/slides/") == []
    page.get_by_label("Case of d.png").fill("8")
    confirm.click()  # while the field is still being edited
    expect(page.get_by_text("Imported 4 slides.")).to_be_visible()
    slides = site.api(f"projects/{project_id}/slides/")
    assert sorted((slide["case"]["name"], slide["name"], slide["label"]) for slide in slides) == [
        ("7", "IMG_0001.png", "positive"),
        ("7", "c.png", "positive"),
        ("8", "IMG_0001.png", "negative"),
        ("8", "d.png", ""),
    ]
    page.goto(f"/projects/{project_id}/cases/")
    expect(page.get_by_text("Born (admins only): 1.2.1965")).to_be_visible()


def test_a_site_admin_allows_a_folder_which_is_then_watched(site, page, project_id, tmp_path):
    page.goto(f"/projects/{project_id}/files/")
    page.get_by_label("Allow a folder").fill(str(tmp_path))
    page.get_by_label("Watch it").check()
    page.get_by_role("button", name="Allow this folder").click()
    expect(page.locator("summary")).to_contain_text(["Watched"])
    save_png(tmp_path / "today" / "a.png", picture(99, 99))
    assert eventually(lambda: site.api(f"projects/{project_id}/slides/"))[0]["name"] == "a.png"
    page.get_by_text(str(tmp_path)).click()
    page.get_by_role("button", name="No longer allow it").click()
    expect(page.get_by_text(str(tmp_path))).to_have_count(0)


def test_each_of_five_answers_is_one_key(site, page, project_id, upload):
    change = f"Project.objects.filter(pk={project_id}).update(answers=list('vwxyz'))"
    assert site.call("shell", "-c", change).returncode == 0
    viewer = Viewer(site, page, upload(picture(900, 600))).open(450, 300)
    for answer in "zx":
        viewer.press(page.locator(f"[data-answer={answer}] kbd").inner_text())
        viewer.expect_state("Saved")
        assert site.api(f"slides/{viewer.slide_id}/")["label"] == answer


@pytest.mark.slow
def test_an_upload_outlasts_a_reload_a_restart_and_a_damaged_piece(browser, tmp_path, plugin_folder):
    tifffile.imwrite(
        scan := tmp_path / "a.tif", np.random.default_rng(0).integers(0, 255, (3000, 3000, 3), "u1"), tile=(256, 256)
    )
    site, offsets, held = Installation(tmp_path, plugins=plugin_folder), [], []
    site.add_admin()
    page = browser.new_page(base_url=site.url)
    page.on("dialog", lambda dialog: dialog.accept())

    def on_the_way(route):
        if route.request.method != "PATCH":
            return route.continue_()
        offsets.append(offset := int(route.request.headers["upload-offset"]) // PIECE)
        if offsets.count(offset) > 1 or not offset:
            return route.continue_()
        if offset == 3:
            return route.continue_(headers=route.request.headers | {"upload-checksum": "sha256 AAAA"})
        return held.append(route)

    def upload_until_held(count):
        page.get_by_label("or camera images").set_input_files(scan)
        page.get_by_role("button", name="Upload slides").click()
        eventually(lambda: page.wait_for_timeout(50) or len(held) == count)

    page.route("**/api/uploads/*/", on_the_way)
    with site.serving():
        project = site.api("projects/", {"name": "p", "template": "nail-histology"})["id"]
        page.goto(f"/projects/{project}/files/")
        sign_in(page, "admin")
        upload_until_held(1)
        page.reload()
        expect(page.locator("#unfinished")).to_contain_text("a.tif. 8.4 MB have arrived")
        upload_until_held(2)
    held[-1].continue_()
    expect(page.locator("#upload-progress")).to_contain_text("Trying again")
    with site.serving():
        expect(page.get_by_text("Imported 1 slide.")).to_be_visible(timeout=40_000)
        assert site.api(f"projects/{project}/slides/")[0]["sha256"] == hashlib.sha256(scan.read_bytes()).hexdigest()
    page.close()
    assert offsets == [0, 1, 1, 2, 2, 3, 3]
