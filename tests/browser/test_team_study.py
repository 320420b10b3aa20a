"""A lead, two annotators and a trainee take 40 synthetic slides from their division to a round."""

import json
import re
import sqlite3
from collections import Counter
from contextlib import closing

import pytest
from playwright.sync_api import expect

from coverslip.tables.writer import save_table
from tests.browser.driving import open_tab
from tests.support.helpers import picture, save_png
from tests.support.installation import DATABASE, PASSWORD

pytestmark = [pytest.mark.browser, pytest.mark.slow]
SLIDES = 40
TEAM = {"first-annotator": "annotator", "second-annotator": "annotator", "team-trainee": "trainee"}
HYPHA = (150, 120, 250, 180)
EMPTY = (30, 30, 90, 70)
DECIDED_BY_KEY = 6


def prepare(site, project_id, folder):
    rows = []
    for number in range(SLIDES):
        name = f"Patient_{number:02}.png"
        save_png(folder / name, picture(400, 300, [HYPHA]))
        rows.append([name, f"case {number}", "AB"[number % 2], "validation" if number < 6 else "train"])
    save_table(folder / "manifest.csv", ["file", "case", "lab", "split"], rows)
    project = site.api(f"projects/{project_id}/", {"shows_names": False}, "PATCH")["name"]
    site.run("import-slides", project, folder, "--manifest", folder / "manifest.csv", "--mpp", "0.25")
    for username, role in TEAM.items():
        site.run("create-user", username, stdin=PASSWORD)
        site.api(f"projects/{project_id}/members/", {"username": username, "role": role})


def open_slide_id(page):
    expect(page.locator("#save-state")).to_have_text("Saved")
    page.wait_for_url(re.compile("#x="))
    return int(re.search(r"/slides/(\d+)/", page.url)[1])


def outline(page, x0, y0, x1, y1):
    centre_x, centre_y, scale = map(float, re.search(r"#x=([\d.]+)&y=([\d.]+)&scale=([\d.]+)", page.url).groups())
    box = page.locator("#map").bounding_box()
    page.keyboard.press("p")
    for x, y in ((x0, y0), (x1, y0), (x1, y1), (x0, y1)):
        left = box["x"] + box["width"] / 2 + (x - centre_x) / scale
        top = box["y"] + box["height"] / 2 + (y - centre_y) / scale
        page.mouse.click(left, top)
    page.keyboard.press("Enter")


def work_through(page, count, annotate):
    """From her first page, through all her slides. Returns their ids."""
    page.goto("/")
    page.get_by_role("link", name="Next", exact=True).click()
    slide_ids = []
    for left in range(count, 0, -1):
        expect(page.locator("#slides-left")).to_have_text(f"{left} left")
        slide_ids.append(open_slide_id(page))
        assert "Patient" not in page.content()
        annotate(page)
        with page.expect_navigation(url=lambda url: f"/slides/{slide_ids[-1]}/" not in url):
            page.keyboard.press("End")
    return slide_ids


def annotate_well(page):
    outline(page, *HYPHA)
    page.keyboard.press("4")
    outline(page, *EMPTY)
    page.keyboard.press("1")


def annotate_with_a_mistake(page):
    outline(page, *HYPHA)
    outline(page, *EMPTY)


def press_on_card(page, key, count):
    expect(page.locator("#approval-count")).to_have_text(f"{count} to go")
    expect(page.locator("#approval")).to_have_attribute("aria-busy", "false")
    page.keyboard.press(key)


def learnt_shapes(site, project_id):
    """The author, approval and slide of each revision in the round's snapshot, from the database."""
    with closing(sqlite3.connect(site.home / DATABASE)) as database:
        (snapshot,) = database.execute(
            "SELECT snapshot FROM training_round WHERE project_id = ?", [project_id]
        ).fetchone()
        rows = database.execute(
            "SELECT revision.id, username, approved, revision.slide_id FROM annotations_revision revision"
            " JOIN annotations_shape shape ON shape.id = shape_id JOIN accounts_user user ON user.id = author_id"
        )
        stored = {pk: tuple(row) for pk, *row in rows}
    learnt = []
    for slide in json.loads(snapshot)["slides"]:
        learnt += [stored[pk] for pk in slide["revisions"]]
    return learnt


def test_forty_slides_reach_a_round_that_learns_only_approved_work(site, page, new_page, project_id, tmp_path):
    prepare(site, project_id, tmp_path)
    page.goto(f"/projects/{project_id}/")
    page.get_by_text(f"All {SLIDES}").click()
    for username in TEAM:
        page.get_by_role("checkbox", name=username).click()
        expect(page.get_by_role("row", name=username)).to_contain_text(re.compile(r"[1-9]\d* slides"))
    page.get_by_role("button", name=f"Give {SLIDES} slides").click()
    progress = page.locator("#by-person")
    shares = {}
    for username in TEAM:
        row = progress.get_by_role("row", name=username)
        expect(row).to_contain_text("0 of")
        shares[username] = int(re.search(r"0 of (\d+)", row.inner_text())[1])
    assert sorted(shares.values()) == [13, 13, 14]

    done = {}
    for username, role in TEAM.items():
        annotate = annotate_with_a_mistake if role == "trainee" else annotate_well
        done[username] = work_through(new_page(username), shares[username], annotate)
    page.reload()
    for username, count in shares.items():
        expect(progress.get_by_role("row", name=username)).to_contain_text(f"{count} of {count}")

    open_tab(page, "Teach", "Approvals")
    page.get_by_role("link", name="Step through them").click()
    reviewed = []
    for _ in range(DECIDED_BY_KEY):
        press_on_card(page, "y", 2)
        reviewed.append(open_slide_id(page))
        press_on_card(page, "Delete" if len(reviewed) > 1 else "x", 1)
        if len(reviewed) == 1:
            page.keyboard.type("That is keratin")
            page.keyboard.press("Enter")
        page.get_by_role("link", name="Next slide that waits").click()

    page.goto(f"/projects/{project_id}/rounds/")
    page.locator("#preset-quick").check()
    page.get_by_role("button", name="Start a round").click()
    contributors = page.locator("#contributors")
    expect(contributors).to_be_visible(timeout=180_000)

    expected = Counter(("team-trainee", 1, slide_id) for slide_id in reviewed)
    for username in ("first-annotator", "second-annotator"):
        expected.update({(username, 1, slide_id): 2 for slide_id in done[username]})
    assert Counter(learnt_shapes(site, project_id)) == expected
    training = {slide["id"] for slide in site.api(f"projects/{project_id}/slides/?split=train")}
    his_row = contributors.get_by_role("row", name="team-trainee")
    expect(his_row.get_by_role("cell").nth(1)).to_have_text(str(len(training.intersection(reviewed))))

    trainee = new_page("team-trainee")
    trainee.goto(f"/projects/{project_id}/approvals/")
    expect(trainee.locator("#feedback")).to_contain_text("That is keratin")
    expect(trainee.locator("#feedback").get_by_text("Deleted")).to_have_count(DECIDED_BY_KEY - 1)
