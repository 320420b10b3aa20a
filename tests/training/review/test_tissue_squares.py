"""The queue in a project of tissue regions. All images are synthetic."""

import numpy as np
import pytest
import shapely

from annotations.shapes.geometry import from_geojson
from coverslip.imaging.coordinates import Window
from tests.plugins import PalettePredictor
from tests.support.general import COLOURS, LAYERS, layered_slide, painted, regions_project
from tests.support.helpers import add_slide, class_id, draw, train, work
from tests.support.squares import look_again, record_tiles_read, reply, spots_on, stored
from training.methods.inference.region_squares import class_areas
from training.review import tissue_items
from training.review.answers import StaleAnswer
from training.rounds.corrections import corrections_since_last_round


@pytest.fixture
def by(cast):
    return cast.admin


@pytest.fixture
def skin(by):
    project = regions_project(by)
    layered_slide(project, "taught", by, split="train")
    return project


def predict(project):
    train(project, "")
    work()


@pytest.fixture
def border(skin, by):
    """The square on a slide that is one square large: glass, epidermis and dermis from top to bottom."""
    layers = [("epidermis", (0, 32, 128, 64)), ("dermis", (0, 64, 128, 128))]
    slide = add_slide(skin, "border", painted(layers, 128, 128), split="train")
    predict(skin)
    [spot] = spots_on(slide, by)
    return spot


def areas(slide):
    return [(name, round(geometry.area)) for name, geometry in stored(slide)]


def test_accepting_stores_what_was_shown_and_nothing_outside_the_square(skin, by):
    slide = layered_slide(skin, "new", split="train")
    predict(skin)
    spot = spots_on(slide, by)[0]
    reply(spot, by, "accept")
    *shapes, (kind, square) = stored(slide)
    assert (spot.item.kind, kind, square.area) == ("tissue", "reviewed", 128**2)
    assert len(shapes) == len(spot.proposals) > 0
    for (name, geometry), proposal in zip(shapes, spot.proposals, strict=True):
        assert class_id(skin, name) == proposal["class_id"]
        assert geometry.equals(from_geojson(proposal["geometry"]))
        assert geometry.symmetric_difference(shapely.box(*dict(LAYERS)[name]) & square).area < 1


def test_a_stroke_wins_over_the_proposal_and_an_answer_from_before_it_is_refused(border, by):
    slide = border.item.slide
    assert [proposal["share"] for proposal in border.proposals] == [0.25, 0.5]
    draw(slide, by, "epidermis", (0, 64, 128, 80))
    with pytest.raises(StaleAnswer):
        reply(border, by, "accept")
    reply(look_again(border, by), by, "accept")
    assert areas(slide) == [
        ("epidermis", 128 * 16),
        ("epidermis", 128 * 32),
        ("dermis", 128 * 48),
        ("reviewed", 128**2),
    ]


def test_the_whole_square_is_one_class_apart_from_strokes(border, skin, by):
    slide = border.item.slide
    draw(slide, by, "epidermis", (0, 0, 128, 10))
    spot = look_again(border, by)
    for _ in range(2):  # the response was lost
        reply(spot, by, "accept", class_id=class_id(skin, "dermis"))
    assert areas(slide) == [("epidermis", 1280), ("dermis", 128 * 118), ("reviewed", 128**2)]
    with pytest.raises(StaleAnswer):
        reply(spot, by, "accept")
    reply(look_again(spot, by), by, "undo")
    assert areas(slide) == [("epidermis", 1280)]


def test_a_hairline_between_her_strokes_is_not_proposed(border, skin, by):
    draw(border.item.slide, by, "dermis", (0, 64, 128, 90))
    draw(border.item.slide, by, "dermis", (0, 90.5, 128, 128))
    assert [proposal["class_id"] for proposal in look_again(border, by).proposals] == [class_id(skin, "epidermis")]


def test_none_of_the_classes_only_marks_the_square(border, by):
    reply(border, by, "reject")
    assert areas(border.item.slide) == [("reviewed", 128**2)]


def test_a_few_strokes_do_not_make_the_rest_none_of_the_classes(border, by):
    draw(border.item.slide, by, "dermis", (10, 90, 30, 100))
    reply(border, by, "drawn")
    assert areas(border.item.slide) == [("dermis", 200)]
    assert (look_again(border, by).state, spots_on(border.item.slide, by)) == ("answered", [])


def test_a_confirmed_square_is_one_correction_and_each_stroke_another(border, skin, by):
    draw(border.item.slide, by, "epidermis", (0, 64, 128, 80))
    reply(look_again(border, by), by, "accept")
    assert corrections_since_last_round(skin) == 2
    reply(look_again(border, by), by, "undo")
    assert corrections_since_last_round(skin) == 1


def test_it_asks_first_where_a_stroke_is_contradicted_or_the_model_is_unsure(skin, by):
    pixels = painted([("dermis", (0, 0, 900, 300))], 900, 300)
    pixels[100:200, 700:800] = np.add(COLOURS["dermis"], 14)
    slide = add_slide(skin, "wrongly painted", pixels, split="train")
    draw(slide, by, "epidermis", (100, 100, 160, 160))
    predict(skin)
    first, second, third = spots_on(slide, by)[:3]
    assert from_geojson(first.item.geometry).covers(shapely.box(100, 100, 160, 160))
    assert from_geojson(first.item.focus).within(shapely.box(100, 100, 160, 160))
    assert from_geojson(second.item.geometry).covers(shapely.box(700, 100, 800, 200))
    assert [first.reason, second.reason, third.reason] == [
        "The tissue in the ring is painted as epidermis, but the model sees dermis.",
        "The model is unsure whether this is dermis.",
        "The model sees dermis here, and nobody has checked it.",
    ]


def test_it_names_both_classes_of_a_doubt_and_then_the_change_of_mind(skin, by, monkeypatch):
    def judging(epidermis):
        def planes(self, slide, region):
            return np.stack([np.full((region.height, region.width), p, np.float32) for p in (epidermis, 1 - epidermis)])

        return planes

    slide = layered_slide(skin, "new", split="train")
    monkeypatch.setattr(PalettePredictor, "planes", judging(0.6))
    predict(skin)
    assert slide.review_items.first().reason == "The model is unsure between epidermis and dermis here."
    monkeypatch.setattr(PalettePredictor, "planes", judging(0.02))
    predict(skin)
    assert slide.review_items.first().reason == "The model has changed its mind here since version 1."


def test_a_rare_class_is_asked_about_although_few_tiles_are_read(skin, by, monkeypatch):
    layers = [("dermis", (0, 0, 2048, 1536)), ("epidermis", (1700, 1200, 1800, 1300))]
    slide = add_slide(skin, "large", painted(layers, 2048, 1536), split="train")
    monkeypatch.setattr(tissue_items, "TILES_SEARCHED", 2)
    predict(skin)
    squares = [from_geojson(spot.item.geometry) for spot in spots_on(slide, by)]
    assert any(square.covers(shapely.Point(1750, 1250)) for square in squares[:2])
    assert shapely.union_all(squares).area == sum(square.area for square in squares)
    read = record_tiles_read(monkeypatch)
    assert len(list(tissue_items.sampled_tiles(slide.predictions.get(), 3))) == len(read) == 3


def test_squares_follow_the_working_scale_and_stay_on_the_slide(skin, by, monkeypatch):
    slide = add_slide(skin, "coarse", painted([("dermis", (0, 0, 1201, 403))], 1201, 403), split="train")
    monkeypatch.setattr(PalettePredictor, "scale", lambda self, slide: 4.0)
    predict(skin)
    spot = spots_on(slide, by)[0]
    x0, y0, x1, y1 = from_geojson(spot.item.geometry).bounds
    assert (x1 - x0, y0, y1) == (512, 0, 403)
    assert from_geojson(spot.proposals[0]["geometry"]).within(shapely.box(x0, y0, x1, y1))


def test_neighbouring_classes_leave_no_gap_and_do_not_overlap():
    y, x = np.mgrid[:128, :128]
    winners = (np.hypot(x - 60, y - 50) < 30) + 2 * (y > 70 + 9 * np.sin(x / 9))
    planes = np.stack([np.minimum(winners, 2) == index for index in range(3)]).astype(np.float32)
    found = class_areas(planes, Window(1000, 500, 128, 128, 2.0))
    assert sum(area.area for area in found.values()) == shapely.union_all(list(found.values())).area == 256**2
    assert [found[index].area / 4 for index in range(3)] == pytest.approx(planes.sum(axis=(1, 2)), rel=0.02)
    assert shapely.get_num_coordinates(found[1]) < 100
