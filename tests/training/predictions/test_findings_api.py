import struct

import pytest

from tests.support.general import cells_project, layered_slide, regions_project, slide_of_cells
from tests.support.helpers import PINK, add_slide, annotated_slide, picture, train, work
from training.methods.inference.maps import tile_path


@pytest.fixture
def prediction(project, cast):
    annotated_slide(project, cast.annotator, "teacher")
    pixels = picture(400, 300, [(200, 100, 240, 130), (300, 200, 320, 260)])
    pixels[20:40, 30:60] = (PINK[0], 65, PINK[2])  # a probability of 0.7
    slide = add_slide(project, "three", pixels)
    train(project, seed=0)
    work()
    return slide.predictions.get()


def marks_of(client, prediction, query=""):
    return list(struct.iter_unpack("<Q5fI", client.get(f"/api/predictions/{prediction.pk}/marks/{query}").content))


def test_marks_are_the_findings_without_outlines_and_in_the_same_order(prediction, cast, signed_in):
    client = signed_in(cast.annotator)
    marks = marks_of(client, prediction)
    findings = client.get(f"/api/predictions/{prediction.pk}/findings/").json()["results"]
    assert [mark[0] for mark in marks] == [finding["id"] for finding in findings]
    assert [mark[5:] for mark in marks] == [pytest.approx((each["score"], int(each["faint"]))) for each in findings]
    assert marks[2][1:6] == pytest.approx((30, 20, 60, 40, 0.7), abs=0.5)
    first, *later = sorted(mark[0] for mark in marks)
    assert sorted(mark[0] for mark in marks_of(client, prediction, f"?after={first}")) == later


def test_outlines_come_by_id_but_only_the_predictions_own(prediction, cast, signed_in):
    own = prediction.findings.last().pk
    other = prediction.version.predictions.exclude(pk=prediction.pk).get().findings.first().pk
    answer = signed_in(cast.annotator).get(f"/api/predictions/{prediction.pk}/findings/?id={own}&id={other}")
    assert [finding["id"] for finding in answer.json()["results"]] == [own]


def test_marks_count_as_seeing_the_prediction_and_stay_hidden_on_an_unlabelled_test_slide(prediction, cast, signed_in):
    marks_of(signed_in(cast.annotator), prediction)
    assert [each.user for each in prediction.slide.exposures.all()] == [cast.annotator]
    prediction.slide.case.split = "test"
    prediction.slide.case.save()
    assert signed_in(cast.admin).get(f"/api/predictions/{prediction.pk}/marks/").status_code == 404


def test_marks_can_carry_their_class_and_leave_classes_out(cast, signed_in):
    project = cells_project(cast.admin)
    slide = slide_of_cells(project, "cells", cast.admin)
    train(project, "dots")
    work()
    lymphocyte, mitosis = project.classes.values_list("pk", flat=True)
    url = f"/api/predictions/{slide.predictions.get().pk}/marks/?with_class=true"

    def classes(query):
        return sorted(mark[7] for mark in struct.iter_unpack("<Q5fII", signed_in(cast.admin).get(url + query).content))

    assert classes("") == [lymphocyte] * 3 + [mitosis]
    assert classes(f"&without={lymphocyte}") == [mitosis]


def test_one_request_gives_a_tile_of_all_maps_and_says_if_one_is_lost(cast, signed_in):
    project = regions_project(cast.admin)
    slide = layered_slide(project, "skin", cast.admin)
    train(project, "palette")
    work()
    prediction = slide.predictions.get()
    client = signed_in(cast.admin)
    url = f"/api/predictions/{prediction.pk}/maps"
    pictures = [client.get(f"{url}/{index}/0/0/0/").content for index in (0, 1)]
    assert client.get(f"{url}/all/0/0/0/").content == b"".join(struct.pack("<I", len(png)) + png for png in pictures)
    assert (all(pictures), client.get(f"{url}/all/0/5/5/").status_code) == (True, 204)
    tile_path(prediction.folder, 1, 0, 0, 0).unlink()
    assert client.get(f"{url}/all/0/0/0/").status_code == 410
