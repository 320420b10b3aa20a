import pytest

from annotations.approval.decisions import decide
from annotations.labels.answers import label_slide
from annotations.shapes.editing import save_shape
from coverslip.slides.models import Embargo
from tests.support.helpers import annotated_slide, draw, train

pytestmark = pytest.mark.long


def edit(revision, by, **changes):
    fields = {"kind": revision.kind, "geometry": revision.geometry, "class_id": revision.shape_class_id} | changes
    save_shape(slide=revision.slide, shape_id=revision.shape_id, base_version=revision.version, by=by, **fields)


def test_a_round_says_whose_new_work_it_learnt_from(project, cast, trainee, signed_in):
    slide = annotated_slide(project, cast.admin, "one", split="train")
    held_out = annotated_slide(project, cast.admin, "two", split="validation")
    to_change = draw(slide, cast.admin, "tinea", (1, 1, 4, 4))
    to_delete = draw(slide, cast.admin, "tinea", (5, 1, 8, 4))
    first = train(project).round
    assert {row.person for row in first.contributions.all()} == {cast.admin}

    edit(to_change, cast.annotator, class_id=project.classes.last().pk)
    edit(to_delete, cast.annotator, deleted=True)
    label_slide(slide=slide, answer="positive", by=cast.annotator)
    draw(held_out, cast.annotator, "tinea", (1, 1, 4, 4))
    approved = draw(slide, trainee, "tinea", (1, 5, 4, 8))
    waiting = draw(slide, trainee, "tinea", (5, 5, 8, 8))
    decide(project=project, decision="approve", by=cast.admin, shapes=[{"id": approved.shape_id, "version": 1}])
    second = train(project).round

    client = signed_in(cast.annotator)
    rows = client.get(f"/api/rounds/{second.pk}/contributions/").json()["results"]
    assert {row.pop("person"): row for row in rows} == {
        "annotator": {"slide": slide.pk, "added": 0, "changed": 1, "removed": 1, "labelled": True},
        "trainee": {"slide": slide.pk, "added": 1, "changed": 0, "removed": 0, "labelled": False},
    }
    assert "What was new since round 1" in client.get(f"/rounds/{second.pk}/").text
    page = client.get(f"/rounds/{second.pk}/shapes/?person={trainee.pk}").text
    assert str(approved.shape_id) in page
    assert "checked by admin" in page
    assert str(waiting.shape_id) not in page
    assert str(to_change.shape_id) not in page

    Embargo.objects.create(slide=slide, user=cast.annotator, holder="study:1")
    assert client.get(f"/api/rounds/{second.pk}/contributions/").json()["results"] == []
