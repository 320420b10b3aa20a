import uuid

import pytest
import shapely

from annotations.labels.answers import label_shape
from annotations.shapes.editing import save_shape
from annotations.shapes.geometry import from_geojson
from annotations.shapes.models import Revision
from coverslip_ops.erasure.eraser import erase
from tests.support.helpers import class_id, draw
from tests.support.similar import Searcher
from training.assist.models import PlaceAnswer


@pytest.fixture
def searcher(slide, cast, signed_in):
    return Searcher(signed_in(cast.annotator), slide)


@pytest.fixture
def place(slide):
    return {"slide_id": slide.pk, "x": 200, "y": 100}


def test_accepting_stores_the_shape_that_she_saw_once(searcher, place, cast, slide):
    answer_id = uuid.uuid4()
    first = searcher.answer(place, "accept", answer_id).json()
    assert searcher.answer(place, "accept", answer_id).json() == first
    revision = Revision.objects.get()
    assert (revision.shape_class.name, revision.shape.origin) == ("tinea", "similar")
    assert from_geojson(revision.geometry).equals(shapely.box(192, 92, 208, 108))
    assert slide.exposures.get().user == cast.annotator


@pytest.mark.parametrize(("verdict", "shapes"), [("other", []), ("skip", []), ("background", [(None, "rejected")])])
def test_only_background_is_stored_as_a_rejected_shape(searcher, place, verdict, shapes):
    assert searcher.answer(place, verdict).json()["verdict"] == verdict
    assert list(Revision.objects.live().values_list("shape_class", "shape__origin")) == shapes


@pytest.mark.parametrize("order", [("accept", "undone", "accept"), ("undone", "accept")])
def test_a_late_copy_of_an_undone_answer_stores_nothing(searcher, place, order):
    answer_id = uuid.uuid4()
    for verdict in order:
        stored = searcher.answer(place, verdict, answer_id).json()
    assert stored["verdict"] == "undone"
    assert not Revision.objects.live().exists()


@pytest.mark.parametrize("change", ["edit", "label"])
def test_undoing_leaves_a_shape_that_a_colleague_has_worked_on(searcher, place, cast, slide, change):
    answer_id = uuid.uuid4()
    searcher.answer(place, "accept", answer_id)
    stored = Revision.objects.get()
    if change == "edit":
        fields = {"kind": "outline", "geometry": stored.geometry, "class_id": class_id(slide.project, "serum")}
        save_shape(slide=slide, shape_id=stored.shape_id, base_version=1, by=cast.admin, **fields)
    else:
        label_shape(shape=stored.shape, shape_class=stored.shape_class, by=cast.admin)
    assert "so it stays" in searcher.answer(place, "undone", answer_id).json()["detail"]
    assert Revision.objects.live().count() == 1
    assert PlaceAnswer.objects.get().verdict == "accept"


@pytest.mark.parametrize(
    ("name", "box", "status"),
    [
        ("bacteria", (190, 90, 210, 110), 400),
        (None, (0, 0, 400, 300), 400),
        ("cornified nail", (0, 0, 400, 300), 200),
    ],
)
def test_a_place_that_a_colleague_has_just_settled_takes_no_shape(searcher, place, cast, slide, name, box, status):
    draw(slide, cast.admin, name, box)
    assert searcher.answer(place, "accept").status_code == status
    assert Revision.objects.live().count() == (2 if status == 200 else 1)


def test_a_case_that_has_become_a_test_case_takes_no_answer(searcher, place, project):
    project.cases.update(split="test")
    assert "set aside" in searcher.answer(place, "accept").json()["detail"]
    assert not Revision.objects.exists()


def test_nobody_undoes_the_answer_of_another(searcher, place, cast, slide, signed_in):
    answer_id = uuid.uuid4()
    searcher.answer(place, "accept", answer_id)
    assert Searcher(signed_in(cast.admin), slide).answer(place, "undone", answer_id).status_code == 400
    assert Revision.objects.live().exists()


def test_answers_are_erased_with_their_slide(searcher, place, slide):
    searcher.answer(place, "accept")
    searcher.answer(place | {"x": 20}, "other")
    erase(subject=slide, by=None)
    assert not PlaceAnswer.objects.exists()
