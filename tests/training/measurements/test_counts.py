"""No object leaves the counts in silence."""

import csv
import io

import pytest

from annotations.labels.answers import label_shape, label_slide
from coverslip.projects.classes import add_class
from tests.support.films import add_film, film_project
from tests.support.helpers import add_slide, annotated_slide, class_id, draw, picture, train, work

BOXES = [(20, 20, 60, 60), (200, 200, 240, 240)]


def counted(client, project, case):
    table = client.get(f"/api/projects/{project.pk}/counts/").content.decode("utf-8-sig")
    (row,) = [row for row in csv.DictReader(io.StringIO(table)) if row["case"] == case]
    return {name: int(text) for name, text in row.items() if name.startswith("count") and text not in ("0", "")}


@pytest.mark.parametrize("opinions", [("ring", "debris"), ("debris", "ring"), ("ring", None), (None, "ring")])
def test_an_object_that_may_be_no_target_has_its_own_column(cast, signed_in, opinions):
    films = film_project(cast)
    shape = draw(add_film(films, 1, ()), cast.annotator, "parasite", BOXES[0]).shape
    for name, person in zip(opinions, (cast.annotator, cast.admin), strict=True):
        label_shape(shape=shape, shape_class=films.classes.filter(name=name).first(), by=person)
    client = signed_in(cast.admin)
    assert counted(client, films, "patient 1") == {"count_disputed": 1}
    assert (
        "Experts split, maybe no target<br><small>not in the total" in client.get(f"/projects/{films.pk}/counts/").text
    )


@pytest.fixture
def found(project, cast):
    """A slide on which the promoted version has found tinea twice."""
    annotated_slide(project, cast.annotator, "taught", "train")
    slide = add_slide(project, "found", picture(400, 300, BOXES), case="found")
    train(project)
    work()
    return slide


def test_a_negative_label_keeps_the_models_targets_out_when_one_object_is_marked(project, found, cast, signed_in):
    client = signed_in(cast.admin)
    draw(found, cast.annotator, "tinea", BOXES[0])
    assert counted(client, project, "found") == {"count": 2, "count_tinea": 2}
    label_slide(slide=found, answer="negative", by=cast.annotator)
    assert counted(client, project, "found") == {"count": 1, "count_tinea": 1}
    assert "1 field labelled negative, with a marked target" in client.get(f"/projects/{project.pk}/counts/").text


def test_a_class_that_the_model_finds_stays_or_else_is_counted_apart(project, found, cast, signed_in):
    client = signed_in(cast.admin)
    mite = add_class(project=project, by=None, name="mite", colour="#112233", is_target=True)
    tinea = class_id(project, "tinea")
    project.slides.get(name="taught.png").revisions.filter(shape_class=tinea).update(shape_class=mite)
    refusal = client.delete(f"/api/classes/{tinea}/")
    assert (refusal.status_code, "Version 1 has found tinea" in refusal.json()["detail"]) == (400, True)
    assert counted(client, project, "found") == {"count": 2, "count_tinea": 2}

    project.versions.update(promoted=False)
    assert client.delete(f"/api/classes/{tinea}/").status_code == 204
    project.versions.update(promoted=True)  # as after a roll back
    assert counted(client, project, "found") == {"count_tinea (not in the project)": 2}
    assert "also finds tinea, which the project does not have" in client.get(f"/projects/{project.pk}/counts/").text
