"""An admin who is to judge a slide blind can still train, and learns nothing about that slide from it."""

import pytest

from coverslip.slides.models import Embargo
from tests.support.helpers import add_slide, annotated_slide, draw, picture, train
from training.rounds import proposal
from training.versions.redaction import CAVEAT_WITHHELD

BOX = (10, 10, 30, 30)


@pytest.mark.parametrize("unscaled", [False, True])
def test_what_stands_in_a_rounds_way_points_to_no_slide_that_she_is_to_judge(unscaled, project, cast, signed_in):
    hidden = add_slide(project, "secret", picture(99, 99), split="train")
    draw(hidden, cast.annotator, "tinea", BOX)
    if unscaled:
        annotated_slide(project, cast.annotator, "scaled", "train", mpp=0.25)
    client, url = signed_in(cast.admin), f"/api/projects/{project.pk}/"

    def told():
        (problem,) = client.get(f"{url}readiness/").json()["problems"]
        refusal = client.post(f"{url}rounds/", {}, "application/json").json()["detail"]
        return problem["slide_id"], "secret" in problem["message"], "secret" in refusal

    assert told() == (hidden.pk, unscaled, unscaled)
    Embargo.objects.create(slide=hidden, user=cast.admin, holder="study:1")
    assert told() == (None, False, False)


def test_no_caveat_names_it(project, cast, signed_in, monkeypatch):
    hidden, client = annotated_slide(project, cast.annotator, "secret", "train"), signed_in(cast.admin)
    monkeypatch.setattr(
        proposal, "caveats_on_patients", lambda *_: [f"{hidden.reference} is grey.", "It is no secrets list."]
    )
    this = train(project).round
    urls = [f"/projects/{project.pk}/rounds/", f"/rounds/{this.pk}/"]
    urls += [f"/api{url}" for url in urls]
    assert [url for url in urls if "secret.png is grey" not in client.get(url).text] == []
    Embargo.objects.create(slide=hidden, user=cast.admin, holder="study:1")
    answers = [*(client.get(url).text for url in urls), client.post(urls[2], {}, "application/json").text]
    assert [("secret.png" in each, "no secrets list" in each) for each in answers] == [(False, True)] * 5


def test_a_refused_cross_validation_does_not_name_the_only_positive_case(project, cast, signed_in):
    hidden = annotated_slide(project, cast.annotator, "a", "train", case="secret")
    annotated_slide(project, cast.annotator, "b", "train", dark=())

    def refusal():
        url = f"/api/projects/{project.pk}/cross-validations/"
        return signed_in(cast.admin).post(url, {"method": "darkness", "folds": 2}, "application/json").json()["detail"]

    assert "with secret left out" in refusal()
    Embargo.objects.create(slide=hidden, user=cast.admin, holder="study:1")
    assert refusal().startswith("A slide that you are to judge blind")


def test_a_hidden_case_called_1_withholds_only_what_is_about_it(project, cast, signed_in, monkeypatch):
    hidden = annotated_slide(project, cast.annotator, "1", "train", case="1")
    caveats = ["Only 1 case is annotated.", f"Case {hidden.case.reference} is grey."]
    monkeypatch.setattr(proposal, "caveats_on_patients", lambda *_: caveats)
    url = f"/api/rounds/{train(project).round_id}/"

    def shown():
        return signed_in(cast.admin).get(url).json()["plans"]["segmenter"]["caveats"]

    assert shown() == ["Only 1 case is annotated.", "Case 1 is grey."]
    Embargo.objects.create(slide=hidden, user=cast.admin, holder="study:1")
    assert shown() == ["Only 1 case is annotated.", CAVEAT_WITHHELD]
