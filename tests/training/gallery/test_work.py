"""People's shapes and labels in the gallery: by class, author, laboratory and state, and relabelled in bulk."""

import uuid

import pytest
import shapely
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotations.approval.decisions import decide
from annotations.labels.answers import label_slide
from annotations.shapes.editing import save_shape
from annotations.shapes.geometry import to_geojson
from coverslip.projects.lifecycle import create_project
from coverslip.slides.models import Embargo
from tests.support.galleries import BOX, Gallery, classes_on, sight
from tests.support.helpers import add_slide, class_id, draw, picture


def key_of(revision):
    return f"shape-{revision.shape_id}"


@pytest.fixture
def shapes(project, cast, signed_in):
    return Gallery(signed_in(cast.admin), project, "shapes")


def test_shapes_are_listed_by_class_author_laboratory_and_state(project, cast, trainee, shapes):
    north = add_slide(project, "a", picture(400, 300), lab="North")
    south = add_slide(project, "b", picture(400, 300), lab="South")
    hers = key_of(draw(north, cast.annotator, "serum", BOX))
    admins = key_of(draw(south, cast.admin, "serum", BOX))
    tinea = key_of(draw(south, cast.annotator, "tinea", BOX))
    waiting = key_of(draw(south, trainee, "serum", BOX))
    returned = draw(north, trainee, "tinea", BOX)
    draw(north, cast.admin, None, (200, 200, 300, 300))
    seen = [{"id": returned.shape_id, "version": 1}]
    decide(project=project, decision="return", by=cast.admin, remark="Too wide", shapes=seen)

    assert shapes.groups() == {"tinea": [key_of(returned), tinea], "serum": [hers, *sorted([admins, waiting])]}
    assert shapes.groups(name="serum", approval="approved") == {"serum": [hers, admins]}
    assert shapes.groups(author=cast.annotator.pk) == {"tinea": [tinea], "serum": [hers]}
    assert shapes.groups(lab="North") == {"tinea": [key_of(returned)], "serum": [hers]}
    assert shapes.groups(approval="waiting") == {"serum": [waiting]}
    assert [group["count"] for group in shapes.part(limit=1)["groups"]] == [2, 3]
    item = shapes.item(key_of(returned))
    assert (item["author"], item["approval"], item["remark"], item["version"]) == ("trainee", "returned", "Too wide", 2)

    Embargo.objects.create(slide=south, user=cast.admin, holder="study:1")
    assert shapes.groups() == {"tinea": [key_of(returned)], "serum": [hers]}
    assert (shapes.item(tinea), shapes.label(tinea, "serum").json()["gone"]) == (None, [tinea])


def test_parts_go_on_where_they_ended_and_take_no_more_queries_for_more_shapes(project, cast, shapes):
    def queries():
        keys = shapes.keys_by_parts()
        with CaptureQueriesContext(connection) as captured:
            shapes.client.get(f"/projects/{project.pk}/gallery/?of=shapes")
            shapes.part()
            assert len(shapes.items(keys)) == len(keys)
        return len(captured)

    counts = []
    for number in range(3):
        slide = add_slide(project, f"s{number}", picture(400, 300))
        for name in ("tinea", "serum", "serum", "serum"):
            draw(slide, cast.annotator, name, BOX)
        counts.append(queries())
    assert counts[1] == counts[2]
    keys = shapes.keys_by_parts()
    assert len(set(keys)) == 12
    assert shapes.keys_by_parts(limit=2) == shapes.keys_by_parts(limit=5) == keys
    first = shapes.part(name="serum", limit=4)
    shapes.label(first["groups"][0]["keys"], "tinea")
    assert shapes.keys_by_parts(name="serum", after=first["next"]) == keys[7:]


def test_relabelling_changes_a_colleagues_shapes_once_and_can_be_undone(slide, cast, shapes):
    keys = [key_of(draw(slide, cast.annotator, "serum", BOX)) for _ in range(2)]
    line = {"kind": "line", "geometry": to_geojson(shapely.LineString([(1, 1), (90, 40)])), "by": cast.annotator}
    serum = class_id(slide.project, "serum")
    keys.append(key_of(save_shape(slide=slide, shape_id=uuid.uuid4(), base_version=0, class_id=serum, **line)))
    request = {"request_id": str(uuid.uuid4()), "replaces": dict.fromkeys(keys, "serum")}
    stored = shapes.label(keys, "bacteria", **request).json()
    assert [item["label"] for item in stored["items"]] == classes_on(slide) == ["bacteria"] * 3
    assert shapes.groups(author=cast.annotator.pk) == {"bacteria": sorted(keys)}

    shapes.label(keys, "serum", replaces=dict.fromkeys(keys, "bacteria"))
    assert shapes.label(keys, "bacteria", **request).json()["superseded"] == []
    assert classes_on(slide) == ["serum"] * 3


def test_a_class_that_she_has_not_seen_stays(slide, cast, shapes):
    key = key_of(draw(slide, cast.annotator, "serum", BOX))
    assert shapes.label(key, "tinea", replaces={key: "bacteria"}).json()["superseded"] == [key]
    assert classes_on(slide) == ["serum"]


def test_where_people_have_voted_a_new_class_is_one_more_vote(films, field, cast, people):
    key = key_of(draw(field, cast.annotator, "ring", BOX))
    people[2].label(key, "ring")
    shapes = Gallery(people[1].client, films, "shapes")
    [item] = shapes.label(key, "debris", replaces={key: ""}).json()["items"]
    assert (item["label"], item["mine"], item["others"]) == ("ring", "debris", ["annotator: ring", "third: ring"])
    people[2].label(key, "")
    assert shapes.groups() == {"disputed": [key]}
    shapes.label(key, "", replaces={key: "debris"})
    assert shapes.groups() == {"ring": [key]}


def test_a_region_that_no_crop_can_hold_is_drawn_on_the_whole_slide(slide, cast, shapes):
    small = shapes.item(key_of(draw(slide, cast.annotator, "serum", (50, 50, 250, 100))))
    large = shapes.item(key_of(draw(slide, cast.annotator, "serum", (10, 50, 390, 100))))
    assert (small["frame"]["side"], "/crop/" in small["picture"]) == (240, True)
    assert [large["frame"][name] for name in ("x", "y", "side")] == [0, -50, 400]
    assert large["picture"] == f"/api/slides/{slide.pk}/thumbnail/"
    assert shapely.geometry.shape(large["geometry"]).bounds == (10, 50, 390, 100)


def test_a_trainee_relabels_his_waiting_shapes_and_is_told_why_no_others(project, slide, cast, trainee, signed_in):
    shapes = Gallery(signed_in(trainee), project, "shapes")
    own = key_of(draw(slide, trainee, "serum", BOX))
    approved = key_of(draw(slide, cast.annotator, "serum", BOX))
    stored = shapes.label([approved, own], "tinea").json()
    assert list(stored["refused"]) == [approved]
    assert "cannot change a colleague's shape" in stored["refused"][approved]
    assert shapes.groups(approval="waiting") == {"tinea": [own]}
    assert classes_on(slide) == ["serum"]
    page = shapes.client.get(f"/projects/{project.pk}/gallery/?approval=waiting").text
    assert "1 shape of yours waiting" in page
    assert 'id="decisions"' not in page


def test_a_finding_that_a_trainee_labels_waits_and_comes_back_on_undo(films, field, trainee, signed_in, people):
    films.memberships.create(user=trainee, role="trainee")
    gallery = Gallery(signed_in(trainee), films)
    key = sight(field)
    gallery.label(key, "ring")
    [item] = gallery.label(key, "debris", replaces={key: "ring"}).json()["items"]
    assert (item["label"], item["mine"], item["approval"], classes_on(field)) == ("debris", "debris", "waiting", [])
    assert list(Gallery(people[0].client, films, "shapes").groups(approval="waiting")) == ["debris"]
    gallery.label(key, "", replaces={key: "debris"})
    assert (gallery.groups(), gallery.item(key)["approval"]) == ({"ring": [key]}, "approved")


def test_a_trainees_label_of_an_image_waits_for_a_reviewer(project, slide, cast, trainee, signed_in):
    images = Gallery(signed_in(trainee), project)
    [item] = images.label(f"slide-{slide.pk}", "positive").json()["items"]
    assert (item["label"], item["approval"], images.groups()) == ("positive", "waiting", {})
    client = signed_in(cast.annotator)
    item = Gallery(client, project).item(f"slide-{slide.pk}")
    assert (item["label"], item["others"]) == ("", ["trainee: positive (not approved)"])
    assert client.get(f"/projects/{project.pk}/gallery/?approval=waiting").context["setup"]["content"] == "labels"

    label_slide(slide=slide, answer="positive", by=None)
    labels = Gallery(client, project, "labels")
    key = f"label-{slide.pk}-{trainee.pk}"
    assert labels.keys_by_parts(limit=1) == [f"label-{slide.pk}-0", key]
    assert labels.groups(approval="waiting") == {"positive": [key]}
    assert labels.groups(author=0) == {"positive": [f"label-{slide.pk}-0"]}
    decide(project=project, decision="approve", by=cast.annotator, labels=[{"id": labels.item(key)["label_id"]}])
    assert labels.item(key)["approval"] == "approved"
    assert "nobody else can change it" in labels.label(key, "negative").json()["refused"][key]
    assert "has been approved" in str(images.label(f"slide-{slide.pk}", "negative").json()["refused"])


@pytest.mark.parametrize("template", ["nail-histology", "tissue-regions", "cells"])
def test_the_page_is_quiet_for_somebody_who_works_alone(cast, signed_in, template):
    classes = {} if template == "nail-histology" else {"classes": ["serum", "other"]}
    project = create_project(name="Alone", template=template, by=cast.outsider, **classes)
    key = key_of(draw(add_slide(project, "only", picture(400, 300)), cast.outsider, "serum", BOX))
    client = signed_in(cast.outsider)
    assert Gallery(client, project, "shapes").groups() == {"serum": [key]}
    page = client.get(f"/projects/{project.pk}/gallery/?of=shapes").text
    assert 'id="name"' in page
    assert not [word for word in ('id="author"', 'id="lab"', 'id="approval"', "Approve", "of=labels") if word in page]
