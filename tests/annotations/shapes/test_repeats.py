"""What two people, or two tabs, do without knowing of each other is stored once."""

import uuid

import pytest
import shapely

from annotations.labels.answers import label_shape
from annotations.labels.opinions import current_opinions
from annotations.shapes.geometry import to_geojson
from annotations.shapes.models import Revision
from coverslip.accounts.models import User
from tests.support.helpers import at_once, class_id, draw

BOX = (10, 10, 50, 50)
FINDING = {"origin": "accepted", "model_version": 1}
REGION = {"kind": "reviewed", "class_id": None}


@pytest.fixture
def put(slide, cast, signed_in):
    client = signed_in(cast.annotator)
    defaults = {"base_version": 0, "known_sequence": 0, "kind": "outline", "class_id": class_id(slide.project, "tinea")}

    def send(geometry=None, shape_id=None, **fields):
        body = defaults | {"geometry": to_geojson(geometry or shapely.box(*BOX))} | fields
        return client.put(f"/api/slides/{slide.pk}/shapes/{shape_id or uuid.uuid4()}/", body, "application/json")

    return send


@pytest.mark.parametrize("fields", [FINDING, REGION])
def test_of_simultaneous_repeats_one_is_stored_and_the_others_get_that_one(put, fields):
    answers = sorted(at_once(*[lambda: put(**fields)] * 3), key=lambda answer: answer.status_code)
    assert [answer.status_code for answer in answers] == [200, 409, 409]
    assert answers[1].json()["current"] == answers[0].json()
    assert Revision.objects.count() == 1


@pytest.mark.parametrize(
    ("theirs", "status"),
    [((14, 12, 55, 50), 409), ((45, 10, 85, 50), 200), ((0, 0, 300, 300), 200)],
    ids=["the same object", "a neighbour", "the tissue around it"],
)
def test_a_finding_is_settled_by_an_outline_of_the_same_object(put, slide, cast, theirs, status):
    draw(slide, cast.admin, "serum", theirs)
    assert put(**FINDING).status_code == status


def test_a_point_is_settled_once_and_its_neighbour_stays_open(put):
    statuses = [put(shapely.Point(x, 20), kind="point", **FINDING).status_code for x in (20, 20, 24)]
    assert statuses == [200, 409, 200]


def test_what_she_knew_of_or_draws_herself_is_no_repeat(put):
    first = put(**FINDING).json()
    assert put(**FINDING, known_sequence=first["sequence"]).status_code == 200
    assert put().status_code == 200


def test_an_undone_answer_frees_the_finding_and_cannot_come_back_beside_the_next(put):
    shape_id = put(**FINDING).json()["id"]
    put(shape_id=shape_id, base_version=1, deleted=True)
    assert put(**FINDING).status_code == 200
    assert put(shape_id=shape_id, base_version=2).status_code == 409


def test_regions_cover_together_and_a_gap_can_still_be_marked(put, slide, cast):
    for box in ((0, 0, 30, 60), (30, 0, 60, 60), (65, 0, 90, 60)):
        draw(slide, cast.admin, None, box)
    assert "marked as fully annotated in the meantime" in put(**REGION).json()["detail"]
    assert put(shapely.box(10, 10, 80, 50), **REGION).status_code == 200


@pytest.fixture
def labelled(slide, cast):
    """A shape that the admin has drawn and labelled as serum."""
    shape = draw(slide, cast.admin, "serum", BOX).shape
    label_shape(shape=shape, shape_class=slide.project.classes.get(name="serum"), by=cast.admin)
    return shape


def test_the_answer_to_an_edit_tells_of_a_tie(put, labelled, project):
    stored = put(shape_id=labelled.pk, base_version=1).json()
    assert stored["tied"] == [class_id(project, "serum"), class_id(project, "tinea")]


def test_an_outvoted_label_can_be_undone_or_changed_to_the_majoritys(put, labelled, project, cast):
    serum = project.classes.get(name="serum")
    label_shape(shape=labelled, shape_class=serum, by=User.objects.create_user("third"))

    def her_label_after(version, name, opinion):
        stored = put(shape_id=labelled.pk, base_version=version, class_id=class_id(project, name), opinion=opinion)
        assert stored.json()["class_id"] == serum.pk
        return [label.answer for label in current_opinions(labelled).filter(author=cast.annotator)]

    assert her_label_after(1, "tinea", "given") == ["tinea"]
    assert her_label_after(2, "serum", "undone") == []
    assert her_label_after(3, "serum", "given") == ["serum"]
    assert her_label_after(4, "tinea", "given") == ["tinea"]
    assert her_label_after(5, "serum", "undone") == ["serum"]
