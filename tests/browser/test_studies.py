"""Whole studies, from the admin's draft to the report. Readers go by what they see: a dark box is positive."""

import csv
import io
import re
import uuid

import numpy as np
import pytest
import shapely
from PIL import Image
from playwright.sync_api import expect

from tests.support.helpers import picture
from tests.support.installation import PASSWORD
from tests.support.rig.services import eventually

pytestmark = pytest.mark.browser
BOX = (380, 250, 520, 350)
PRESS_3 = "document.body.dispatchEvent(new KeyboardEvent('keydown', {key: '3', code: 'Digit3', bubbles: true}))"


def outline(site, slide_id, class_id, box):
    kind = {"kind": "outline", "class_id": class_id} if class_id else {"kind": "reviewed"}
    geometry = shapely.geometry.mapping(shapely.box(*box))
    site.api(f"slides/{slide_id}/shapes/{uuid.uuid4()}/", {"base_version": 0, "geometry": geometry, **kind}, "PUT")


@pytest.fixture
def classes(site, project_id):
    return {entry["name"]: entry["id"] for entry in site.api(f"projects/{project_id}/classes/")}


@pytest.fixture
def prepare(site, project_id, upload, classes):
    """Labelled slides, and a model that has learnt from another one and was validated on a third."""

    def make(labels):
        for name, split in (("learnt", "train"), ("judged", "validation")):
            slide = upload(picture(900, 600, [BOX]), name)
            outline(site, slide, classes["tinea"], BOX)
            outline(site, slide, None, (0, 0, 900, 600))
            case = site.api(f"slides/{slide}/")["case"]["id"]
            site.api(f"projects/{project_id}/splits/", {"cases": [case], "split": split})
        slides = [
            upload(picture(900, 600, [BOX] * (label == "positive")), f"patient-{at}") for at, label in enumerate(labels)
        ]
        for slide, label in zip(slides, labels, strict=True):
            site.api(f"slides/{slide}/label/", {"answer": label}, "PUT")
        reserved = [site.api(f"slides/{slide}/")["case"]["id"] for slide in slides]
        site.api(f"projects/{project_id}/splits/", {"cases": reserved, "split": "test"})
        site.api(f"projects/{project_id}/rounds/", {"method": "darkness"})
        eventually(lambda: all(slide["call"] for slide in site.api(f"projects/{project_id}/slides/")), 90)

    return make


def start_draft(page, project_id, design):
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"/projects/{project_id}/")
    page.get_by_role("link", name="Studies").click()
    page.get_by_label("Name, which readers").fill("Trial")
    page.get_by_label(design).check()
    page.get_by_role("button", name="Start a draft").click()


def draw_sample(page, count, kind="Cases"):
    page.get_by_label("How many").fill(str(count))
    page.locator("#sample [name=teaching]").select_option(label=kind)
    page.get_by_label("Balanced by").select_option("label")
    page.get_by_role("button", name="Draw a sample").click()
    expect(page.locator("#cases")).to_contain_text(f"{count} {kind.split()[-1].lower()} drawn")


def add_readers(page, **groups):
    for name, group in groups.items():
        page.get_by_label("Somebody from outside").fill(name)
        page.get_by_label("Group", exact=True).select_option(group)
        page.get_by_role("button", name="Add reader").click()
        expect(page.locator("#readers")).to_contain_text(name)


def open_and_get_links(page, *names):
    expect(page.locator("#review")).to_contain_text("Ready to open")
    page.get_by_role("button", name="Open the study").click()
    links = []
    for name in names:
        row = page.get_by_role("row", name=name)
        row.get_by_role("button", name="Create link").click()
        links.append(row.get_by_label("Copy this").input_value())
    return links


class Reader:
    def __init__(self, new_page, link):
        self.page = new_page(None)
        self.page.goto(link)
        self.page.get_by_role("button", name="Continue").click()

    def start(self):
        self.page.get_by_role("button", name="Start reading").click()
        return self

    def wait_for(self, place):
        expect(self.page.locator("#place")).to_contain_text(place)
        expect(self.page.locator("#choices button").first).to_have_attribute("aria-disabled", "false")

    def sees_a_box(self):
        pixels = np.asarray(Image.open(io.BytesIO(self.page.locator("#map").screenshot())).convert("RGB"))
        return pixels[pixels.shape[0] // 2, pixels.shape[1] // 2, 1] < 90

    def answer(self, *numbers, always=None):
        for number in numbers:
            self.wait_for(f"Case {number} of")
            self.page.keyboard.press(always or ("1" if self.sees_a_box() else "2"))

    def hand_in(self):
        self.page.get_by_role("button", name="Hand in my answers").click()
        expect(self.page.get_by_role("heading", name="Thank you")).to_be_visible()


def download(page, name):
    with page.expect_download() as started:
        page.get_by_role("link", name=name).first.click()
    return started.value.path().read_text(encoding="utf-8-sig")


def test_three_readers_take_a_study_from_its_draft_to_its_report(page, new_page, project_id, prepare):
    prepare(["positive", "negative"] * 2)
    start_draft(page, project_id, "A panel of experts")
    draw_sample(page, 4)
    add_readers(page, First="expert", Second="expert", Third="expert")
    page.get_by_label("Margin").fill("15")
    page.get_by_label("Margin").press("Tab")
    expect(page.locator(".power")).to_have_text(re.compile(r"\d%"))
    links = open_and_get_links(page, "First", "Second", "Third")
    expect(page.get_by_text("margin of 15 percentage points")).to_be_visible()

    # One changes her mind, and a bouncing key answers only one case.
    first = Reader(new_page, links[0]).start()
    first.wait_for("Case 1 of 4")
    first.page.evaluate(f"{PRESS_3}; {PRESS_3}")
    first.wait_for("Case 2 of 4")
    first.page.keyboard.press("Backspace")
    expect(first.page.get_by_role("button", name="Not classifiable")).to_have_attribute("aria-pressed", "true")
    first.page.keyboard.press(">")
    first.page.get_by_role("button", name="View", exact=True).click()
    first.page.get_by_label("Contrast").fill("20")
    expect(first.page.locator(".view-state button:visible")).to_contain_text(["Colours changed", "Turned 90°"])
    first.answer(1, 2, 3, 4)
    expect(first.page.locator(".view-state button:visible")).to_contain_text(["Colours changed"])
    expect(first.page.locator("#slide-turned")).to_be_hidden()
    first.hand_in()

    # One loses her connection: the next case is there already, and her votes outlast the tab.
    second = Reader(new_page, links[1]).start()
    second.wait_for("Case 1 of 4")
    second.page.wait_for_selector(".pane:not(.front)[aria-busy=false]", state="attached")
    address, browser = second.page.url, second.page.context
    browser.set_offline(True)
    second.answer(1, 2)
    expect(second.page.locator("#banner")).to_contain_text("keeps 2 answers")
    second.page.close()
    browser.set_offline(False)
    second.page = browser.new_page()
    second.page.goto(address)
    second.answer(3, 4)
    second.hand_in()

    # One cannot vote on a slide that has not come, calls everything positive, and moves to another computer half-way.
    third = Reader(new_page, links[2])
    third.page.route("**/tiles/**", lambda route: route.abort())
    third.page.reload()
    third.start()
    expect(third.page.locator("#waiting")).to_contain_text("cannot be loaded")
    third.page.keyboard.press("2")
    third.page.unroute("**/tiles/**")
    third.answer(1, 2, always="1")
    expect(page.get_by_role("row", name="Third")).to_contain_text("2 of 4 answered")
    third = Reader(new_page, links[2])
    third.answer(3, 4, always="1")
    third.hand_in()

    expect(page.locator("#close")).to_contain_text("Everybody has handed in")
    page.get_by_role("button", name="Close the study").click()
    expect(page.locator(".report")).to_contain_text("model")
    truth = {row["case"]: row["slide"] for row in csv.DictReader(io.StringIO(download(page, "each case's slide")))}
    truth = {case: "negative" if int(slide[8]) % 2 else "positive" for case, slide in truth.items()}
    votes = list(csv.DictReader(io.StringIO(download(page, "Votes as CSV"))))
    for name, expected in (("First", truth), ("Second", truth), ("Third", dict.fromkeys(truth, "positive"))):
        assert {row["case"]: row["answer"] for row in votes if row["reader"] == name} == expected
    assert all(0 < float(row["seconds"]) < 120 for row in votes)
    assert download(page, "with its changes").count("not classifiable,no") == 1
    assert "<svg" in download(page, "Download the report")
    page.locator(".report table a[href^='/slides/']").first.click()
    expect(page.get_by_role("heading", level=1)).to_have_text(re.compile(r"patient-[13]\.png"))


def test_a_beginner_is_taught_reads_a_locked_view_and_then_gets_the_models_help(page, new_page, project_id, prepare):
    prepare(["positive", "negative"] * 2)
    start_draft(page, project_id, "Experts and beginners")
    page.get_by_label("Second arm").check()
    page.get_by_label("after a washout").fill("0")
    page.get_by_label("after a washout").press("Tab")
    draw_sample(page, 2)
    draw_sample(page, 2, "Teaching examples")
    add_readers(page, Pupil="beginner")
    pupil = Reader(new_page, *open_and_get_links(page, "Pupil")).start()
    for number in (1, 2):
        expect(pupil.page.locator("#place")).to_have_text(f"Example {number} of 2")
        expect(pupil.page.locator("#example-answer")).to_contain_text("tive")
        assert pupil.sees_a_box() == (pupil.page.locator("#example-answer").inner_text() == "positive")
        pupil.page.keyboard.press("Enter")
    expect(pupil.page.locator("#model")).to_be_hidden()
    pupil.answer(1, 2, always="2")
    pupil.hand_in()
    pupil.page.get_by_role("link", name="Go on to the second part").click()
    pupil.start()
    for number in (1, 2):
        pupil.wait_for(f"Case {number} of 2")
        says = "positive; 1 finding marked" if pupil.sees_a_box() else "negative"
        expect(pupil.page.locator("#model-says")).to_have_text(f"The model says {says}")
        pupil.answer(number)
    pupil.hand_in()
    page.get_by_role("button", name="Close the study").click()
    helped = csv.DictReader(io.StringIO(download(page, "the second arm's votes")))
    assert sorted(row["answer"] for row in helped) == ["negative", "positive"]


def test_a_second_expert_stages_objects_picked_by_hand(site, page, new_page, project_id, upload, classes):
    slide = upload(picture(900, 600, [(430, 280, 470, 320)]))
    outline(site, slide, classes["tinea"], (430, 280, 470, 320))
    outline(site, slide, classes["serum"], (200, 200, 240, 240))
    start_draft(page, project_id, "A second opinion")
    page.get_by_label("Answers, one on each line").fill("tinea\nserum\n\nbacteria ")
    page.get_by_label("Free viewer").check()
    page.get_by_label("Kind of answer").select_option("ordinal")
    page.locator("#unordered").get_by_label("bacteria").check()
    add_readers(page, Second="expert")
    page.get_by_role("link", name="Pick by hand").click()
    page.get_by_label("Tick all").check()
    page.get_by_role("button", name="Add", exact=True).click()
    expect(page.get_by_text("2 picked")).to_be_visible()
    page.get_by_role("link", name="Back to the study").click()
    second = Reader(new_page, *open_and_get_links(page, "Second")).start()
    second.answer(1, 2)
    second.hand_in()
    page.get_by_role("button", name="Close the study").click()
    votes = [(row["reader"], row["answer"]) for row in csv.DictReader(io.StringIO(download(page, "Votes as CSV")))]
    assert votes == [(name, answer) for name in ("First opinion", "Second") for answer in ("tinea", "serum")]
    [study] = site.api(f"projects/{project_id}/studies/")
    assert (study["answers"], study["unordered"]) == (["tinea", "serum", "bacteria"], ["bacteria"])


def test_an_adjudicator_settles_a_tie_with_the_link_that_she_got_at_the_start(page, new_page, project_id, prepare):
    prepare(["positive", "negative"])
    start_draft(page, project_id, "A panel of experts")
    draw_sample(page, 2)
    add_readers(page, First="expert", Second="expert", Judge="adjudicator")
    *links, judges_link = open_and_get_links(page, "First", "Second", "Judge")
    judge = Reader(new_page, judges_link)
    expect(judge.page.get_by_text("Open this link again when they are done")).to_be_visible()
    for link, always in zip(links, (None, "1"), strict=True):
        expert = Reader(new_page, link).start()
        expert.answer(1, 2, always=always)
        expert.hand_in()
    page.get_by_role("button", name="Close the study").click()
    expect(page.get_by_text("Ask Judge to open the link")).to_be_visible()
    judge.page.goto(judges_link)
    expect(judge.page.locator("#help")).to_contain_text("evenly split")
    judge.start().wait_for("Case 1 of 1")
    assert not judge.sees_a_box()
    expect(judge.page.locator("#magnification")).to_contain_text("×")
    assert "#" not in judge.page.url
    judge.answer(1)
    judge.hand_in()
    expect(page.locator("#close")).to_contain_text("Everybody has handed in")
    page.get_by_role("button", name="Close the study").click()
    expect(page.locator(".report")).to_contain_text("evenly split on 1 case; Judge settled 1.")
    expect(page.locator(".report")).to_contain_text("with ties settled by Judge")


def test_a_link_that_a_colleague_took_is_reissued_without_her_answers(site, page, new_page, project_id, prepare):
    prepare(["positive", "negative"])
    site.run("create-user", "neighbour", stdin=PASSWORD)
    start_draft(page, project_id, "A panel of experts")
    draw_sample(page, 2)
    add_readers(page, First="expert", Second="expert")
    [link] = open_and_get_links(page, "First")
    colleague = new_page("neighbour")
    colleague.goto(link)
    colleague.get_by_role("button", name="this account is mine").click()
    colleague.get_by_role("button", name="Start reading").click()
    colleague.locator("#choices button").first.click()

    row = page.get_by_role("row", name="First")
    expect(row).to_contain_text("1 of 2 answered")
    expect(row).to_contain_text("opened under the account of neighbour")
    row.get_by_label("Who gave the answers").select_option("discard")
    row.get_by_role("button", name="New link").click()
    expect(row).to_contain_text("0 of 2 answered")
    expect(row.get_by_label("Copy this")).not_to_have_value(link)
    colleague.goto(row.get_by_label("Copy this").input_value())
    colleague.get_by_role("button", name="read without this account").click()
    expect(colleague.get_by_role("button", name="Start reading")).to_be_visible()
    expect(row).to_contain_text("Opened; works until")


def test_a_vote_after_the_study_has_closed_is_not_shown_as_given(site, page, new_page, project_id, prepare):
    prepare(["positive", "negative", "positive"])
    start_draft(page, project_id, "A panel of experts")
    draw_sample(page, 3)
    add_readers(page, First="expert", Second="expert")
    reader = Reader(new_page, *open_and_get_links(page, "First")).start()
    reader.answer(1)
    reader.wait_for("Case 2 of")
    expect(reader.page.locator("#save-state")).to_have_text("Saved")
    reader.page.route("**/cases/*/", lambda route: route.abort())  # or the page would learn of it from the next case
    site.api(f"studies/{site.api(f'projects/{project_id}/studies/')[0]['id']}/close/", {})
    reader.page.keyboard.press("1")
    expect(reader.page.locator("#save-state")).to_have_text("Not saved")
    expect(reader.page.locator("#last-vote")).to_be_empty()
