import uuid

import pytest
import shapely

from annotations.blind.lifecycle import assign_slides, draft_assignment, open_assignment
from annotations.blind.models import Layer
from annotations.shapes.geometry import from_geojson, to_geojson
from coverslip.errors import InstallationFault
from coverslip.slides.models import Embargo
from tests.support.general import cells_project, regions_project
from tests.support.helpers import annotated_slide, class_id, draw, train, work
from tests.support.similar import RINGS, RODS, Searcher, is_on_rod, rods_and_rings
from training.assist.similar.proposals import propose
from training.assist.similar.services import Example, Place, ProposalQuestion
from training.predictions.models import Finding


@pytest.fixture
def searcher(assistant, settings, project, cast, signed_in):
    settings.LIVE_HELP = True
    return Searcher(signed_in(cast.annotator), rods_and_rings(project, "source", RODS[:1]))


@pytest.fixture
def without_outlines(monkeypatch):
    def refuse(*arguments):
        raise InstallationFault("The weights are missing.")

    monkeypatch.setattr("training.assist.similar.proposals.outline_at", refuse)
    monkeypatch.setattr("training.assist.similar.extent.outline_at", refuse)


@pytest.mark.slow
def test_it_finds_the_like_on_her_training_slides_alone(searcher, project, cast):
    searched = [rods_and_rings(project, "train", split="train"), rods_and_rings(project, "unassigned")]
    for split in ("test", "calibration", "validation"):
        rods_and_rings(project, split, split=split)
    Embargo.objects.create(slide=rods_and_rings(project, "blind"), user=cast.annotator, holder="study:1")
    first = searcher.ask().json()
    assert (first["places"], first["searched"], first["coverage"]["slides"]) == ([], 0, 3)
    assert first["coverage"]["working"]

    places = searcher.search(count=4)
    assert all(map(is_on_rod, places))
    assert {place["slide_id"] for place in places} == {slide.pk for slide in searched}
    everything = {place["slide_id"] for place in searcher.search(count=48)}
    assert everything == {slide.pk for slide in (*searched, searcher.slide)}
    assert set(project.slides.filter(exposures__user=cast.annotator).values_list("pk", flat=True)) == everything
    assert project.jobs.count() == 1


@pytest.mark.slow
def test_annotated_and_answered_places_do_not_come_again(searcher, project, cast):
    outlined, reviewed, in_region = (rods_and_rings(project, name) for name in "abc")
    for rod in RODS:
        draw(outlined, cast.admin, "bacteria", rod)
    draw(reviewed, cast.admin, None, (0, 0, 384, 288))
    draw(in_region, cast.admin, "cornified nail", (0, 0, 384, 288))
    places = searcher.search(count=2)
    assert [(place["slide_id"], is_on_rod(place)) for place in places] == [(in_region.pk, True)] * 2

    answer_id = uuid.uuid4()
    searcher.answer(places[0], "skip", answer_id)
    assert places[0] not in searcher.search(count=2)
    searcher.answer(places[0], "undone", answer_id)
    assert searcher.search(count=2) == places


@pytest.mark.slow
def test_her_answers_steer_the_next_places(searcher, project):
    answered = rods_and_rings(project, "answered")
    rods_and_rings(project, "open")
    assert all(map(is_on_rod, searcher.search(count=2)))
    for x, y in RINGS:
        searcher.answer({"slide_id": answered.pk, "x": x, "y": y}, "accept")
    for rod in RODS:
        centre = shapely.box(*rod).centroid
        searcher.answer({"slide_id": answered.pk, "x": centre.x, "y": centre.y}, "other")
    for place in searcher.search(count=2):
        assert shapely.MultiPoint(RINGS).dwithin(shapely.Point(place["x"], place["y"]), 16)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make_project", "name", "kind", "offered", "area"),
    [
        (lambda by: cells_project(by, method="cells"), "mitosis", "point", "point", 0),
        (lambda by: cells_project(by, method="cells"), "mitosis", "box", "box", 32**2),
        (lambda by: regions_project(by, method="regions"), "dermis", "outline", "outline", 64**2),
    ],
)
def test_the_shape_has_a_form_that_the_method_learns_from(
    searcher, without_outlines, cast, make_project, name, kind, offered, area
):
    slide = rods_and_rings(make_project(cast.annotator), "cells")
    geometry = shapely.Point(100, 68) if kind == "point" else None
    proposal = Searcher(searcher.client, slide, name, kind, geometry).propose(slide, 258, 190).json()
    assert (proposal["kind"], proposal["note"]) == (offered, "")
    assert from_geojson(proposal["geometry"]).area == pytest.approx(area, rel=0.01)


@pytest.mark.slow
def test_without_the_outline_tool_it_offers_a_point_and_says_what_that_lacks(searcher, without_outlines):
    proposal = searcher.propose(searcher.slide, 258, 190).json()
    assert proposal["geometry"] == {"type": "Point", "coordinates": [258, 190]}
    assert "an admin has to supply" in proposal["note"]
    assert "the model learns from outlines" in proposal["note"]


@pytest.mark.parametrize(("name", "kind"), [("tinea", "point"), ("cornified nail", "outline")])
def test_a_large_example_gives_squares_of_tissue_but_never_of_a_target(project, without_outlines, name, kind):
    slide = rods_and_rings(project, "train")
    example = Example(slide.pk, class_id(project, name), "outline", to_geojson(shapely.box(0, 0, 900, 900)))
    assert propose(ProposalQuestion(example, Place(slide.pk, 100, 100))).kind == kind


@pytest.mark.parametrize("split", ["test", "calibration"])
def test_no_search_starts_from_a_slide_that_judges_the_model(project, cast, signed_in, split):
    slide = rods_and_rings(project, split, split=split)
    searcher = Searcher(signed_in(cast.admin), slide)
    shape_id = draw(slide, cast.admin, "tinea", RODS[0]).shape_id
    page = searcher.client.get(f"/shapes/{shape_id}/similar/")
    assert f"belongs to a {split} case" in page.text
    assert "similar.js" not in page.text
    assert f"belongs to a {split} case" in searcher.ask().json()["detail"]
    elsewhere = Searcher(searcher.client, rods_and_rings(project, "train"))
    assert "set aside" in elsewhere.propose(slide, 9, 9).json()["detail"]


def test_a_blind_shape_has_no_page(project, cast, slide, signed_in):
    people = [cast.admin.pk, cast.annotator.pk]
    classes = [class_id(project, "tinea")]
    assignment = draft_assignment(project=project, name="Blind", people=people, classes=classes, by=cast.admin)
    assign_slides(assignment=assignment, slides=[slide.pk], by=cast.admin)
    open_assignment(assignment=assignment, by=cast.admin)
    shape_id = draw(slide, cast.annotator, "tinea", RODS[0], layer=Layer.objects.get(user=cast.annotator)).shape_id
    Embargo.objects.all().delete()
    assert signed_in(cast.annotator).get(f"/shapes/{shape_id}/similar/").status_code == 404


def test_a_finding_is_an_example_too(project, cast, signed_in):
    annotated_slide(project, cast.admin, "learnt", "train")
    annotated_slide(project, cast.admin, "judged", "validation")
    train(project)
    work()
    finding = Finding.objects.earliest("id")
    example = signed_in(cast.annotator).get(f"/findings/{finding.pk}/similar/").context["setup"]["example"]
    assert example == {"class_id": finding.shape_class_id, "kind": "outline", "geometry": finding.geometry}
    assert finding.prediction.slide.exposures.get().user == cast.annotator
