import uuid

import pytest
import shapely

from annotations.labels.answers import case_label, label_slide
from annotations.shapes.geometry import from_geojson, to_geojson
from annotations.shapes.models import Revision
from tests.support.helpers import add_slide, at_once, class_id, draw, picture

SHAPE = uuid.uuid4()


@pytest.fixture
def put(slide, cast, signed_in):
    clients = {user: signed_in(user) for user in (cast.annotator, cast.admin)}
    tinea = class_id(slide.project, "tinea")

    def send(base_version=0, box=(10, 10, 50, 50), by=cast.annotator, slide=slide, headers=None, **changes):
        body = {"base_version": base_version, "kind": "outline", "class_id": tinea}
        body |= {"geometry": to_geojson(shapely.box(*box)), "request_id": str(uuid.uuid4()), **changes}
        return clients[by].put(f"/api/slides/{slide.pk}/shapes/{SHAPE}/", body, "application/json", headers=headers)

    return send


def test_every_change_is_kept_with_who_made_it(put, slide, cast, signed_in):
    put()
    put(1, (10, 10, 60, 60), by=cast.admin)
    put(2, deleted=True)
    client = signed_in(cast.annotator)
    history = client.get(f"/api/shapes/{SHAPE}/history/").json()["results"]
    assert [(each["version"], each["editor"], each["deleted"]) for each in history] == [
        (3, "annotator", True),
        (2, "admin", False),
        (1, "annotator", False),
    ]
    assert client.get(f"/api/slides/{slide.pk}/shapes/").json()["count"] == 0
    assert client.get(f"/api/slides/{slide.pk}/shapes/?after=2").json()["results"][0]["deleted"]
    assert put(3, geometry=history[1]["geometry"]).json()["author"] == "annotator"
    assert from_geojson(Revision.objects.live().get().geometry).area == 2500


def test_a_repeated_request_changes_nothing_even_after_later_edits(put):
    request_id = str(uuid.uuid4())
    first = put(request_id=request_id).json()
    put(1, (0, 0, 5, 5))
    assert put(request_id=request_id).json() == first
    assert Revision.objects.count() == 2


def test_the_same_request_arriving_many_times_at_once_is_stored_once(put):
    request_id = str(uuid.uuid4())
    answers = at_once(*[lambda: put(request_id=request_id).status_code] * 6)
    assert (answers, Revision.objects.count()) == ([200] * 6, 1)


def test_of_two_edits_to_one_version_one_wins_and_the_other_is_told(put, cast):
    put()
    answers = at_once(lambda: put(1, (0, 0, 20, 20)), lambda: put(1, (0, 0, 30, 30), by=cast.admin))
    won, lost = sorted(answers, key=lambda answer: answer.status_code)
    assert (won.status_code, lost.status_code) == (200, 409)
    assert lost.json()["current"] == won.json()


def test_an_edit_to_a_version_that_a_restore_has_lost_is_stale_too(put):
    current = put().json()
    answer = put(2, (0, 0, 20, 20))
    assert (answer.status_code, answer.json()["current"]) == (409, current)


def test_simultaneous_edits_get_a_sequence_without_gaps(slide, cast):
    at_once(*[lambda: draw(slide, cast.annotator, "tinea", (0, 0, 9, 9))] * 8)
    slide.refresh_from_db()
    assert (sorted(Revision.objects.values_list("sequence", flat=True)), slide.edits) == (list(range(1, 9)), 8)


def test_a_self_crossing_outline_keeps_both_loops(put):
    bow_tie = {"type": "Polygon", "coordinates": [[[0, 0], [20, 20], [20, 0], [0, 20], [0, 0]]]}
    stored = from_geojson(put(geometry=bow_tie).json()["geometry"])
    assert (stored.is_valid, stored.area) == (True, 200)


def test_an_outline_is_cut_off_at_the_slides_edge(put):
    assert from_geojson(put(box=(390, -10, 500, 10)).json()["geometry"]).bounds == (390, 0, 400, 10)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"box": (500, 500, 600, 600)}, "outside the slide"),
        ({"box": (5, 5, 5, 50)}, "no area"),
        ({"geometry": {"type": "Polygon", "coordinates": "x"}}, "not valid GeoJSON"),
        ({"geometry": [1, 2]}, "not valid GeoJSON"),
        ({"geometry": {"type": "Point", "coordinates": [1, 1]}}, "not a Point"),
        ({"geometry": to_geojson(shapely.Point(50, 50).buffer(9))}, "the limit is 20"),
        ({"class_id": None}, "needs a class"),
        ({"kind": "reviewed"}, "has no class"),
        ({"base_version": 4}, "no such shape"),
    ],
)
def test_a_bad_shape_is_refused_with_its_cause(put, settings, changes, message):
    settings.MAX_SHAPE_VERTICES = 20
    answer = put(**changes)
    assert (answer.status_code, Revision.objects.count()) == (400, 0)
    assert message in answer.json()["detail"]


def test_neither_a_class_nor_a_shape_can_be_reached_through_another_slide(put, project, cast):
    assert put(class_id=class_id(cast.outsider.memberships.get().project, "tinea")).status_code == 400
    put()
    assert put(1, slide=add_slide(project, "second", picture(400, 300))).status_code == 400


def test_waiting_edits_are_not_saved_in_the_name_of_whoever_signed_in_next(put, cast):
    assert put(by=cast.admin, headers={"X-Coverslip-User": str(cast.annotator.pk)}).status_code == 401


def test_the_label_is_the_majoritys_and_a_tie_is_disputed(slide, cast):
    steps = [(None, "negative"), (cast.annotator, "positive"), (cast.admin, "positive"), (cast.admin, "")]
    seen = []
    for by, answer in steps:
        label_slide(slide=slide, answer=answer, by=by)
        seen.append(slide.label)
    assert seen == ["negative", "disputed", "positive", "disputed"]


def test_a_label_sent_again_does_not_undo_a_later_one(slide, cast):
    first = uuid.uuid4()
    for answer, request_id in (("positive", first), ("negative", uuid.uuid4()), ("positive", first)):
        label_slide(slide=slide, answer=answer, by=cast.annotator, request_id=request_id)
    assert slide.label == "negative"


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["negative", "positive", ""], "positive"),
        (["negative"] * 2, "negative"),
        (["negative", ""], ""),
        (["yeast", "negative", ""], "yeast"),
        (["yeast", "hyphae"], ""),
    ],
)
def test_a_case_is_positive_if_any_slide_is_and_negative_only_if_all_are(labels, expected):
    assert case_label(labels) == expected


def test_a_label_left_behind_in_a_closed_tab_does_not_replace_a_newer_one(slide, cast):
    for answer, millisecond in (("negative", 2), ("positive", 1)):
        request_id = uuid.UUID(f"01900000-000{millisecond}-7000-8000-000000000000")
        label_slide(slide=slide, answer=answer, by=cast.annotator, request_id=request_id)
    assert slide.label == "negative"
