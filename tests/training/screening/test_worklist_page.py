"""The worklist's pages, its words for findings, and labels from a page that is out of date."""

import html
import random
import re

import pytest

from annotations.labels.answers import label_slide
from coverslip.projects.classes import add_class
from coverslip.slides.models import Embargo
from tests.support.helpers import add_slide, annotated_slide, class_id, picture, train, work
from training.predictions.scheduling import request_predictions
from training.screening import paging

BOXES = [(20, 20, 60, 60), (200, 200, 240, 240)]


@pytest.fixture
def client(cast, signed_in):
    return signed_in(cast.annotator)


@pytest.fixture
def found(project, cast):
    """A slide on which the promoted version has found tinea twice."""
    label_slide(slide=annotated_slide(project, cast.annotator, "taught", "train"), answer="positive", by=None)
    slide = add_slide(project, "found", picture(400, 300, BOXES))
    train(project)
    work()
    return slide


def test_next_skips_and_repeats_no_slide_while_the_list_changes(project, found, cast, client, monkeypatch):
    def visit(query=""):
        page = client.get(f"/projects/{project.pk}/worklist/{query}").text
        links = {text: html.unescape(link) for link, text in re.findall(r'href="(\?[^"]*)">(Next|Previous)<', page)}
        return [int(slide_id) for slide_id in re.findall(r'data-slide="(\d+)"', page)], links

    def arrive(name, dark=()):
        slide = add_slide(project, name, picture(400, 300, dark))
        request_predictions(project, parent=None)
        work()
        return slide.pk

    monkeypatch.setattr(paging, "SLIDES_PER_PAGE", 2)
    clean = [arrive(f"clean {number}") for number in range(4)]
    first, links = visit()
    assert (first, list(links)) == ([found.pk, clean[0]], ["Next"])
    label_slide(slide=found, answer="positive", by=cast.annotator)  # she passes over the other one
    urgent = arrive("urgent", BOXES)
    second, links = visit(links["Next"])
    assert second == [urgent, clean[1]]
    assert visit(links["Previous"])[0] == [urgent, clean[0]]
    last, links = visit(links["Next"])
    assert (last, list(links)) == (clean[2:], ["Previous"])
    assert visit("?seen=cut-off")[0] == [urgent, clean[0]]


def test_the_link_past_thousands_of_slides_fits_into_an_address():
    ranked = random.Random(1).sample(range(1, 7001), 7000)
    page = paging.page_after("", ranked)
    shown = list(page.slide_ids)
    longest = 0
    while page.next:
        longest = max(longest, len(page.next))
        page = paging.page_after(page.next, ranked)
        shown += page.slide_ids
    assert shown == ranked
    assert longest < 3000  # gunicorn takes request lines of 4,094 bytes


def test_findings_and_reasons_have_todays_class_names(project, found, cast, client, signed_in):
    def change(**changes):
        assert signed_in(cast.admin).patch(f"/api/classes/{tinea}/", changes, "application/json").status_code == 200
        return client.get(f"/projects/{project.pk}/worklist/").text

    tinea = class_id(project, "tinea")
    assert "2 findings of hypha" in change(name="hypha")
    assert client.get(f"/api/projects/{project.pk}/worklist/").json()["results"][0]["counts"] == {"hypha": 2}
    live = client.post(f"/api/slides/{found.pk}/live/", {"x": 0, "y": 0}, "application/json").json()
    assert live["verdict"]["counts"] == {"hypha": 2}
    add_class(project=project, by=None, name="mite", colour="#112233", is_target=True)
    assert "findings of hypha, which is no longer a target" in change(is_target=False)
    page = change(name="thread")
    assert "findings of thread, which is no longer a target" in page
    assert not re.search("of (tinea|hypha)", page)


def test_the_spots_of_a_model_that_scores_whole_images_are_not_counted(project, found, client):
    found.predictions.update(class_scores={"positive": 0.9, "negative": 0.1})
    assert "of tinea" not in client.get(f"/projects/{project.pk}/worklist/").text
    (row,) = client.get(f"/api/projects/{project.pk}/worklist/").json()["results"]
    assert (row["counts"], len(row["spots"]) >= 2) == ({}, True)


def test_an_answer_does_not_replace_a_newer_one_that_her_page_did_not_show(project, slide, cast, client):
    def put(answer, **more):
        return client.put(f"/api/slides/{slide.pk}/label/", {"answer": answer, **more}, "application/json")

    assert put("negative", replaces="").json()["results"][0]["consensus"] == "negative"
    for answer in ("positive", ""):
        conflict = put(answer, replaces="")
        assert conflict.status_code == 409
        assert f"you have labelled {slide.name} negative" in conflict.json()["detail"]
        assert [label["answer"] for label in conflict.json()["labels"]] == ["negative"]
    assert put("negative", replaces="").status_code == 200
    assert slide.labels.count() == 1
    assert put("positive", replaces="negative").json()["results"][0]["answer"] == "positive"
    assert put("negative").json()["results"][0]["answer"] == "negative"


def test_the_labels_of_several_slides_come_at_once_but_not_those_of_hidden_ones(project, cast, client):
    asked, hidden, other = (add_slide(project, name, picture(99, 99)) for name in ("asked", "hidden", "other"))
    for slide in (asked, hidden, other):
        label_slide(slide=slide, answer="positive", by=cast.admin)
    label_slide(slide=asked, answer="negative", by=cast.annotator)
    Embargo.objects.create(slide=hidden, user=cast.annotator, holder="study:1")
    labels = client.get(f"/api/projects/{project.pk}/labels/", {"slide": [asked.pk, hidden.pk]}).json()["results"]
    assert [(label["slide"], label["answer"], label["consensus"]) for label in labels] == [
        (asked.pk, "positive", "disputed"),
        (asked.pk, "negative", "disputed"),
    ]
