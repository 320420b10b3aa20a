"""The answer to a label says what is stored, and no label replaces one of the same person's that she did not see."""

import uuid

import pytest

from annotations.labels.models import Label
from annotations.shapes.editing import save_shape
from coverslip.projects.classes import update_class
from tests.support.galleries import BOX, Gallery, classes_on, sight
from tests.support.helpers import add_slide, class_id, draw, picture


def made_at(second):
    """A request id as a browser makes it, which tells its time."""
    return {"request_id": f"01900000-{second:04x}-7000-8000-{uuid.uuid4().hex[:12]}"}


def stored(response):
    (item,) = response.json()["items"]
    return item["label"], item["provisional"], item["mine"], item["others"]


def test_the_provisional_class_leaves_an_imported_stage_and_the_answer_says_so(field, cast, people):
    key = f"shape-{draw(field, cast.admin, 'ring', BOX).shape_id}"
    field.revisions.update(editor=None)
    assert people[0].item(key)["others"] == ["Imported: ring"]
    assert stored(people[0].label(key, "parasite")) == ("ring", "", "", ["Imported: ring"])
    assert classes_on(field) == ["ring"]


def test_the_answer_tells_of_a_provisional_class_a_tie_and_a_majority(field, people):
    key = sight(field)
    assert stored(people[0].label(key, "parasite")) == ("", "parasite", "", [])
    assert stored(people[1].label(key, "ring")) == ("ring", "", "ring", [])
    assert stored(people[0].label(key, "debris")) == ("disputed", "", "debris", ["admin: ring"])
    people[2].label(key, "ring")
    assert stored(people[0].label(key, "segmenter"))[:3] == ("ring", "", "segmenter")
    assert not field.exposures.exists(), "the answer shows no guess of the model"


def test_moving_an_outline_does_not_show_its_class_as_the_movers_opinion(field, cast, people):
    drawn = draw(field, cast.annotator, "ring", BOX)
    edit = {"kind": "outline", "geometry": drawn.geometry, "class_id": drawn.shape_class_id}
    save_shape(slide=field, shape_id=drawn.shape_id, base_version=1, by=cast.admin, **edit)
    key = f"shape-{drawn.shape_id}"
    assert [person.item(key)["mine"] for person in people] == ["ring", "", ""]
    assert people[0].label(key, "debris", replaces={key: "ring"}).json()["superseded"] == []
    assert classes_on(field) == ["debris"]


@pytest.mark.parametrize("answer", ["debris", "parasite", ""])
def test_a_stale_tab_changes_only_the_labels_that_it_showed(field, people, answer):
    newer, unchanged = sight(field), sight(field, (10, 10, 40, 40))
    people[0].label([newer, unchanged], "ring")
    people[0].label(newer, "segmenter")
    result = people[0].label([newer, unchanged], answer, replaces={newer: "ring", unchanged: "ring"}).json()
    assert result["superseded"] == [newer]
    assert [item["mine"] for item in result["items"]] == ["segmenter", answer.replace("parasite", "")]


def test_a_stale_tab_brings_back_no_withdrawn_label_and_may_repeat_the_newer_one(field, people):
    key = sight(field)
    assert people[0].label(key, "debris", replaces={key: "ring"}).json()["superseded"] == [key]
    assert classes_on(field) == []
    people[0].label(key, "ring", replaces={key: ""})
    assert people[0].label(key, "ring", replaces={key: ""}).json()["superseded"] == []
    assert people[1].label(key, "debris", replaces={key: ""}).json()["superseded"] == [], "that one is not hers"


def test_a_label_that_waited_offline_is_reported_as_superseded(project, cast, signed_in):
    gallery = Gallery(signed_in(cast.annotator), project)
    key = f"slide-{add_slide(project, 'image', picture(99, 99)).pk}"
    first = {"replaces": {key: ""}, **made_at(2)}
    gallery.label(key, "negative", **first)
    gallery.label(key, "positive", replaces={key: "negative"}, **made_at(3))
    late = gallery.label(key, "negative", replaces={key: ""}, **made_at(1))
    assert (late.json()["superseded"], stored(late)) == ([key], ("positive", "", "positive", []))
    assert gallery.label(key, "negative", **first).json()["superseded"] == [], "a repeat is no conflict"
    assert Label.objects.count() == 2


def test_a_device_whose_clock_is_slow_changes_the_label_that_it_shows(field, people):
    key = sight(field)
    people[0].label(key, "ring", replaces={key: ""}, **made_at(3600))
    slow = people[0].label(key, "debris", replaces={key: "ring"}, **made_at(1))
    assert (slow.json()["superseded"], classes_on(field)) == ([], ["debris"])


def test_a_label_finds_its_class_after_that_has_been_renamed(films, field, people):
    key, ring = sight(field), class_id(films, "ring")
    update_class(shape_class=films.classes.get(pk=ring), by=None, name="young ring")
    assert stored(people[0].label(key, "ring", class_id=ring))[0] == "young ring"
    assert "not one of" in people[0].label(key, "mite", class_id=10**6).json()["detail"]


def test_a_finding_can_be_labelled_again_under_the_key_of_its_withdrawn_shape(field, people):
    people[0].label(sight(field), "ring")
    (key,) = people[0].groups(show="labelled")["ring"]
    assert stored(people[0].label(key, "", replaces={key: "ring"})) == ("", "", "", [])
    assert stored(people[0].label(key, "ring", replaces={key: ""})) == ("ring", "", "ring", [])
    assert classes_on(field) == ["ring"]


def test_a_shape_that_a_colleague_has_deleted_is_gone(field, cast, people):
    people[0].label(sight(field), "ring")
    (key,) = people[0].groups(show="labelled")["ring"]
    last = field.revisions.get(current=True)
    edit = {"kind": "outline", "geometry": last.geometry, "class_id": last.shape_class_id, "deleted": True}
    save_shape(slide=field, shape_id=last.shape_id, base_version=last.version, by=cast.admin, **edit)
    assert people[0].label(key, "debris").json() == {"gone": [key], "superseded": [], "refused": {}, "items": []}


def test_the_label_that_a_page_shows_is_not_stored_again(project, cast, signed_in):
    gallery = Gallery(signed_in(cast.annotator), project)
    key = f"slide-{add_slide(project, 'image', picture(99, 99)).pk}"
    for replaces in ("", "negative"):
        assert gallery.label(key, "negative", replaces={key: replaces}).json()["superseded"] == []
    assert Label.objects.count() == 1


def test_a_stale_tile_learns_of_the_shape_that_was_stored_in_the_viewer(field, cast, people):
    key = sight(field)
    draw(field, cast.annotator, "debris", BOX)
    withdrawal = people[0].label(key, "", replaces={key: ""})
    assert (withdrawal.json()["superseded"], stored(withdrawal)) == ([key], ("debris", "", "debris", []))


def test_withdrawing_leaves_the_provisional_class_that_a_colleague_gave(field, people):
    key = sight(field)
    people[0].label(key, "parasite")
    assert stored(people[1].label(key, "", replaces={key: ""})) == ("", "parasite", "", [])
    people[0].label(key, "", replaces={key: ""})
    assert classes_on(field) == []


def test_undoing_a_shape_does_not_take_away_a_colleagues_label_that_agrees(field, cast, people):
    drawn = draw(field, cast.annotator, "ring", BOX)
    people[1].label(f"shape-{drawn.shape_id}", "ring")
    undo = {"kind": "outline", "geometry": drawn.geometry, "class_id": drawn.shape_class_id, "deleted": True}
    save_shape(slide=field, shape_id=drawn.shape_id, base_version=1, by=cast.annotator, opinion="undone", **undo)
    assert classes_on(field) == ["ring"]
    save_shape(slide=field, shape_id=drawn.shape_id, base_version=1, by=cast.annotator, **undo)
    assert classes_on(field) == [], "she can still delete it on purpose"
