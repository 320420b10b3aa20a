"""The gallery in projects of cells and of regions. All images and findings are synthetic."""

import pytest
import shapely

from annotations.shapes.geometry import from_geojson
from studies.design.second_opinion import ask_second_expert
from tests.plugins import DotPredictor, PaletteMapper, PalettePredictor
from tests.support.general import LAYERS, cells_project, layered_slide, regions_project, slide_of_cells
from tests.support.helpers import class_id, draw, train, work
from tests.support.squares import cell, click, crowd, pretend_found, stored
from training.gallery import model_objects, samples
from training.gallery.api import gallery_source
from training.predictions.scheduling import invalidate_object_counts


@pytest.fixture
def by(cast):
    return cast.admin


def predict(project):
    train(project, "")
    work()


def listed(project, by, show="open", limit=2000):
    """By group, the items in the gallery's first order, fetched a part at a time."""
    source = gallery_source(project, by)
    groups = {}
    after = "0"
    while after:
        part = source.part(show, source.first_order, after, limit)
        for group in part["groups"]:
            groups.setdefault(group["name"], []).extend(source.items(group["keys"]))
        after = part["next"]
    return groups


@pytest.fixture
def field(by):
    project = cells_project(by)
    slide_of_cells(project, "taught", by, split="train")
    new = slide_of_cells(project, "new", split="train")
    predict(project)
    return new


def offer(slide, cells):
    prediction = pretend_found(slide, cells)
    model_objects.replace_gallery_objects(prediction, samples.choose_offers(prediction))
    invalidate_object_counts(slide)


def test_cells_are_a_bounded_sample_by_type_with_the_least_sure_first(field, by, signed_in, monkeypatch):
    monkeypatch.setattr(samples, "CELLS_OF_A_TYPE", 20)
    draw(field, by, None, (0, 0, 100, 300))
    doubtful = [cell(200, 20, score=0.6), cell(200, 40, sureness=0.55), cell(50, 50, score=0.51)]
    offer(field, crowd(400, 300, 6) + doubtful + [cell(300, 100, "mitosis", radius=8)])
    groups = listed(field.project, by, limit=7)
    assert {name: len(items) for name, items in groups.items()} == {"lymphocyte": 20, "mitosis": 1}
    assert [item.sureness for item in groups["lymphocyte"][:3]] == [0.55, 0.6, 0.99]
    places = [item.geometry["coordinates"] for item in groups["lymphocyte"]]
    assert min(x for x, _ in places) > 100
    assert max(x for x, _ in places) > 300
    page = signed_in(by).get(f"/projects/{field.project_id}/gallery/").text
    assert "The numbers here are therefore no counts." in page
    assert '<option value="doubt" selected' in page


def test_a_relabelled_point_is_stored_as_a_point_of_that_type(field, by):
    offer(field, [cell(200, 20)])
    [item] = listed(field.project, by)["lymphocyte"]
    gallery_source(field.project, by).label(keys=[item.key], answer="mitosis")
    assert stored(field) == [("mitosis", shapely.Point(200, 20))]
    assert field.shapes.get().origin == "accepted"


def test_a_cell_that_she_has_clicked_meanwhile_is_not_stored_twice(field, by):
    offer(field, [cell(200, 20)])
    [item] = listed(field.project, by)["lymphocyte"]
    click(field, by, "lymphocyte", 203, 22)
    assert listed(field.project, by) == {}
    gallery_source(field.project, by).label(keys=[item.key], answer="mitosis")
    assert stored(field) == [("mitosis", shapely.Point(203, 22))]


def test_drawn_cells_are_named_in_batches_and_each_keeps_its_own_answer(field, by, monkeypatch):
    sizes = []

    def classify(self, slide, objects, real=DotPredictor.classify):
        sizes.append(len(objects))
        return real(self, slide, objects)

    monkeypatch.setattr(DotPredictor, "classify", classify)
    monkeypatch.setattr(model_objects, "NAMED_AT_ONCE", 2)
    monkeypatch.setattr(model_objects, "BLOCK_PX", 50)
    cells = [("lymphocyte", 308, 248), ("mitosis", 235, 80), ("lymphocyte", 48, 68)]
    expected = {str(click(field, by, *marked).shape_id): (class_id(field.project, marked[0]), 1) for marked in cells}
    assert (model_objects.classify_shapes(field.predictions.get()), sizes) == (expected, [2, 1])


def test_a_second_expert_is_asked_about_cells(field, by):
    slide_of_cells(field.project, "more", by, split="train")
    study = ask_second_expert(project=field.project, by=by, count=4, name="Second expert")
    work()
    study.refresh_from_db()
    assert (study.stage, study.items.count(), study.answers) == ("open", 4, ["lymphocyte", "mitosis"])


@pytest.fixture
def section(by, monkeypatch):
    monkeypatch.setattr(PaletteMapper, "classifies", True)
    monkeypatch.setattr(PalettePredictor, "classify", DotPredictor.classify, raising=False)
    project = regions_project(by)
    slide = layered_slide(project, "taught", by, split="train")
    draw(slide, by, "epidermis", (300, 250, 340, 280))
    predict(project)
    return slide


def test_regions_show_her_strokes_with_the_models_opinion_and_small_places_of_each_class(section, by):
    [wrong] = listed(section.project, by, "differing")["dermis"]
    assert (wrong.label, from_geojson(wrong.geometry).bounds) == ("epidermis", (300, 250, 340, 280))
    strokes = shapely.union_all([geometry for _, geometry in stored(section)])
    groups = listed(section.project, by)
    assert (list(groups), len(groups["dermis"])) == (["epidermis", "dermis"], samples.PLACES_OF_A_CLASS)
    for name, items in groups.items():
        for place in (from_geojson(item.geometry) for item in items):
            assert (place.area, (place & strokes).area) == (32**2, 0)
            assert place.within(shapely.box(*dict(LAYERS)[name]))


def test_a_label_stores_only_the_place_that_she_saw_even_after_another_round(section, by):
    item = listed(section.project, by)["dermis"][0]
    predict(section.project)
    gallery_source(section.project, by).label(keys=[item.key], answer="epidermis")
    name, geometry = stored(section)[-1]
    assert (name, geometry.equals(from_geojson(item.geometry))) == ("epidermis", True)


def test_a_label_of_a_place_never_changes_a_stroke_that_has_come_to_cover_it(section, by):
    item = listed(section.project, by)["dermis"][-1]
    draw(section, by, "dermis", from_geojson(item.geometry).buffer(10).bounds)
    before = stored(section)
    result = gallery_source(section.project, by).label(keys=[item.key], answer="epidermis")
    assert (result.gone, stored(section)) == ([item.key], before)
