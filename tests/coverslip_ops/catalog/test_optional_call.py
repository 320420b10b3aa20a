"""Asking for a call in a project of cells, and dropping it again."""

import json

import pytest

from annotations.labels.answers import label_slide
from coverslip.errors import CoverslipError
from coverslip.slides.models import Slide
from tests.support.general import (
    CELLS,
    COLOURS,
    LAYERS,
    cells_project,
    layered_slide,
    painted,
    regions_project,
    slide_of_cells,
)
from tests.support.helpers import add_slide, class_id, draw, train, work
from tests.support.wording import PageText


@pytest.fixture
def cells(cast):
    return cells_project(cast.admin)


@pytest.fixture
def admin(cast, signed_in):
    return signed_in(cast.admin)


def ask(admin, project, name, **body):
    body["targets"] = [class_id(project, name)]
    return admin.post(f"/api/projects/{project.pk}/call/", body, content_type="application/json")


def drop(admin, project, **body):
    return admin.delete(f"/api/projects/{project.pk}/call/", body, content_type="application/json")


def listed(admin, project, field):
    return {row["name"]: row[field] for row in admin.get(f"/api/projects/{project.pk}/slides/").json()["results"]}


@pytest.mark.parametrize(("choice", "label"), [("keep", "negative"), ("withdraw", "")])
def test_labels_are_set_aside_with_the_call_and_she_says_whether_they_hold_for_the_next(
    cells, cast, admin, choice, label
):
    slide = slide_of_cells(cells, "a")
    ask(admin, cells, "mitosis")
    label_slide(slide=slide, answer="negative", by=cast.admin)
    assert drop(admin, cells).status_code == 204
    assert listed(admin, cells, "label") == {"a.png": ""}
    assert cells.classes.learnt().count() == 2
    for late_answer in ("positive", ""):  # from a tab that was open
        with pytest.raises(CoverslipError, match="no labels in this project"):
            label_slide(slide=slide, answer=late_answer, by=cast.admin)

    assert "earlier call" in ask(admin, cells, "lymphocyte").json()["detail"]
    ticked = admin.patch(f"/api/classes/{class_id(cells, 'mitosis')}/", {"is_target": True}, "application/json")
    assert (ticked.status_code, cells.classes.filter(is_target=True).count()) == (400, 0)
    assert "1 slide with a label from an earlier call" in admin.get(f"/projects/{cells.pk}/settings/").text
    assert ask(admin, cells, "lymphocyte", earlier_labels=choice).status_code == 200
    assert listed(admin, cells, "label") == {"a.png": label}
    assert slide.labels.filter(current=True).exists() == bool(label)
    audit = admin.get(f"/projects/{cells.pk}/audit/").text
    assert "counts towards positive: yes" in audit
    assert ("Withdrew the labels" in audit) == (choice == "withdraw")


def test_a_stale_tab_neither_replaces_nor_drops_a_call_that_it_has_not_seen(cells, admin):
    ask(admin, cells, "mitosis")
    assert ask(admin, cells, "mitosis").status_code == 200  # a second click
    assert "already has a call" in ask(admin, cells, "lymphocyte").json()["detail"]
    refused = drop(admin, cells, seen={"targets": [class_id(cells, "lymphocyte")]})
    assert (refused.status_code, "the call is now for mitosis" in refused.json()["detail"]) == (409, True)

    seen = json.loads(admin.get(f"/projects/{cells.pk}/settings/").context["seen_call"])
    assert drop(admin, cells, seen=seen).status_code == 204
    question = admin.patch(f"/api/projects/{cells.pk}/", {"question": "Any?"}, "application/json")
    assert "makes no call" in question.json()["detail"]


def test_a_published_method_keeps_its_call(project, admin):
    assert drop(admin, project).status_code == 400
    assert admin.patch(f"/api/projects/{project.pk}/", {"question": ""}, "application/json").status_code == 400


def test_without_a_call_test_slides_show_their_findings_and_no_slide_has_a_score(cells, cast, admin):
    slide_of_cells(cells, "taught", cast.admin, split="train", stain="HE")
    tested = slide_of_cells(cells, "tested", split="test")
    slide_of_cells(cells, "odd", stain="Giemsa")
    train(cells, "")
    work()
    assert listed(admin, cells, "call") == dict.fromkeys(["odd.png", "taught.png", "tested.png"], "not asked")
    assert set(listed(admin, cells, "score").values()) == {None}
    assert admin.get(f"/api/slides/{tested.pk}/predictions/").json()["results"][0]["score"] is None
    assert "Not judged" in admin.get(f"/projects/{cells.pk}/").text

    ask(admin, cells, "mitosis")
    assert listed(admin, cells, "call") == {"odd.png": "undetermined", "taught.png": "undetermined", "tested.png": ""}
    assert Slide.objects.get(pk=tested.pk).hides_predictions
    drop(admin, cells)
    assert set(listed(admin, cells, "call").values()) == {"not asked"}


def test_after_the_next_round_the_worklist_has_the_slides_with_the_class_first(cells, cast, admin):
    ask(admin, cells, "mitosis")
    cells.refresh_from_db()
    for split in ("train", "validation"):
        slide_of_cells(cells, split, cast.admin, split=split)
    lymphocytes = [cell for cell in CELLS if cell[0] == "lymphocyte"]
    clean = add_slide(cells, "clean", painted(lymphocytes, ground=COLOURS["dermis"]), split="train")
    for name, box in [*lymphocytes, (None, (0, 0, 400, 300))]:
        draw(clean, cast.admin, name, box)
    train(cells, "")
    work()
    rows = admin.get(f"/api/projects/{cells.pk}/worklist/").json()["results"]
    assert [(row["slide_name"], row["call"]) for row in rows] == [
        ("train.png", "positive"),
        ("validation.png", "positive"),
        ("clean.png", "negative"),
    ]
    assert "1 finding of mitosis" in admin.get(f"/projects/{cells.pk}/worklist/").text


def test_a_map_of_regions_calls_a_slide_by_the_area_of_the_class(cast, admin):
    project = regions_project(cast.admin, targets=["epidermis"])
    for split in ("train", "validation"):
        layered_slide(project, split, cast.admin, split=split)
    add_slide(project, "only dermis", painted(LAYERS[1:]))
    train(project, "")
    work()
    assert listed(admin, project, "call")["train.png"] == "positive"
    scores = listed(admin, project, "score")
    assert scores["train.png"] > 0.25 > scores["only dermis.png"] == 0
    page = PageText(admin.get(f"/projects/{project.pk}/worklist/").text)
    assert "only dermis.png" in page.pieces[page.pieces.index("validation.png") :]
