"""The queue in a project of cells. All images and findings are synthetic."""

import pytest
import shapely

from annotations.shapes.geometry import from_geojson
from coverslip.projects.classes import add_class
from tests.support.general import cells_project, painted, slide_of_cells
from tests.support.helpers import add_slide, draw, train, work
from tests.support.squares import cell, click, crowd, look_again, pretend_found, reply, spots_on, stored
from training.review import cell_survey
from training.review.answers import StaleAnswer
from training.review.cell_items import cell_items
from training.rounds.automatic import is_due
from training.rounds.corrections import corrections_since_last_round


@pytest.fixture
def by(cast):
    return cast.admin


@pytest.fixture
def slide(by, monkeypatch):
    """A predicted slide of 1,600 x 1,200 px."""
    monkeypatch.setattr(cell_survey, "BATCH_SIZE", 700)
    project = cells_project(by)
    slide_of_cells(project, "taught", by, split="train")
    new = add_slide(project, "new", painted([("dermis", (0, 0, 1600, 1200))], 1600, 1200), split="train")
    train(project, "")
    work()
    return new


def ringed(spot):
    return from_geojson(spot.item.focus).centroid.coords[0]


@pytest.mark.parametrize(("step", "radius"), [(16, 0), (40, 0), (24, 8)])
def test_a_square_holds_ten_to_thirty_cells_and_one_key_stores_them_all(slide, by, step, radius):
    pretend_found(slide, crowd(1600, 1200, step, radius=radius))
    spots = spots_on(slide, by)
    assert {spot.item.kind for spot in spots} == {"cells"}
    assert len(spots) == 12
    assert all(10 <= len(spot.proposals) <= 30 for spot in spots)
    reply(spots[0], by, "accept")
    *cells, (kind, square) = stored(slide)
    assert (kind, square.equals(from_geojson(spots[0].item.geometry))) == ("reviewed", True)
    for (name, geometry), proposal in zip(cells, spots[0].proposals, strict=True):
        assert (name, geometry.area) == ("lymphocyte", (2 * radius) ** 2)
        assert geometry.equals(from_geojson(proposal["geometry"]))
    inside = [geometry for _, geometry, _ in crowd(1600, 1200, step, radius=radius) if geometry.intersects(square)]
    assert len(cells) == len(inside)


def test_the_same_findings_give_the_same_squares_whatever_their_ids(slide):
    def squares_of(cells):
        return [item.geometry for item in cell_items(pretend_found(slide, cells), asked=[])]

    cells = crowd(1600, 1200, 40)
    assert squares_of(cells) == squares_of(cells[::-1])


def test_doubts_and_rare_types_come_before_the_crowd(slide, by):
    special = [cell(200, 200, score=0.52), cell(800, 600, sureness=0.55), cell(1400, 1000, "mitosis")]
    pretend_found(slide, crowd(1600, 1200, 40) + special)
    assert {ringed(spot): spot.reason for spot in spots_on(slide, by)[:3]} == {
        (200, 200): "The model is unsure whether the lymphocyte in the ring is there.",
        (800, 600): "The model is unsure whether the one in the ring is lymphocyte or another type.",
        (1400, 1000): "The model found mitosis in the ring, which is rare on this slide.",
    }


def test_it_asks_where_the_model_disagrees_with_her_and_not_where_it_agrees(slide, by):
    draw(slide, by, None, (0, 0, 1600, 1200))
    click(slide, by, "lymphocyte", 203, 202)
    click(slide, by, "mitosis", 600, 200)
    draw(slide, by, "mitosis", (990, 190, 1010, 210), kind="box")
    pretend_found(slide, [cell(200, 200, score=0.6), cell(602, 200, radius=9), cell(1400, 900)])
    assert {ringed(spot): spot.reason for spot in spots_on(slide, by)} == {
        (600, 200): "The one in the ring is marked as mitosis, but the model takes it for lymphocyte.",
        (1000, 200): "The one in the ring is marked as mitosis, but the model sees nothing there.",
        (1400, 900): "The model found lymphocyte in the ring, but the annotation has nothing there.",
    }


def test_rare_objects_get_a_square_each_and_a_faint_one_is_shown_but_not_proposed(slide, by):
    pretend_found(slide, [cell(300, 300, "mitosis", score=0.6), cell(1590, 900, "mitosis", score=0.3, faint=True)])
    found, faint = spots_on(slide, by)
    assert (len(found.proposals), faint.proposals, ringed(faint)) == (1, [], (1590, 900))
    assert from_geojson(faint.item.geometry).bounds == (1344, 772, 1600, 1028)
    reply(found, by, "reject")
    reply(faint, by, "accept")
    assert [name for name, _ in stored(slide)] == ["point", "reviewed", "reviewed"]


@pytest.mark.parametrize("radius", [0, 5])
def test_her_mark_takes_the_place_of_one_proposal_and_leaves_its_neighbour(slide, by, radius):
    pretend_found(slide, [cell(x, 300, radius=radius) for x in (300, 310, 350)])
    [spot] = spots_on(slide, by)
    click(slide, by, "mitosis", 304, 300)
    draw(slide, by, "mitosis", (340, 290, 360, 310), kind="box")
    with pytest.raises(StaleAnswer):
        reply(spot, by, "accept")
    reply(look_again(spot, by), by, "accept")
    cells = [(name, geometry.centroid.x) for name, geometry in stored(slide)[:-1]]
    assert cells == [("mitosis", 304), ("mitosis", 350), ("lymphocyte", 310)]


def test_a_region_of_a_class_that_is_not_learnt_settles_no_cell(slide, by):
    add_class(project=slide.project, by=by, name="tumour bed", colour="#123456", is_learnt=False)
    draw(slide, by, "tumour bed", (100, 100, 500, 500))
    pretend_found(slide, [cell(300, 300)])
    [spot] = spots_on(slide, by)
    assert len(spot.proposals) == 1


def test_a_skipped_square_is_not_asked_again(slide, by):
    cells = [cell(300, 300, score=0.6), cell(900, 900)]
    pretend_found(slide, cells)
    reply(spots_on(slide, by)[0], by, "skip")
    pretend_found(slide, cells)
    assert [ringed(spot) for spot in spots_on(slide, by)] == [(900, 900)]


def test_one_square_of_twenty_cells_starts_no_automatic_round(slide, by):
    project = slide.project
    project.round_after = 3
    pretend_found(slide, crowd(1600, 1200, 40))
    due = []
    for spot in spots_on(slide, by)[:3]:
        reply(look_again(spot, by), by, "accept")
        due.append(is_due(project, corrections_since_last_round(project)))
    assert due == [False, False, True]


def test_a_target_leaves_the_squares_about_every_type(by):
    project = cells_project(by, targets=["mitosis"])
    slide_of_cells(project, "taught", by, split="train")
    new = slide_of_cells(project, "new", split="train")
    train(project, "")
    work()
    for spot in spots_on(new, by):
        reply(look_again(spot, by), by, "accept")
    cells = [(name, geometry) for name, geometry in stored(new) if name != "reviewed"]
    assert {name for name, _ in cells} == {"lymphocyte", "mitosis"}
    assert shapely.union_all([geometry for _, geometry in cells]).area == pytest.approx(sum(g.area for _, g in cells))
