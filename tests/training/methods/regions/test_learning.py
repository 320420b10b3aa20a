"""The network itself, on synthetic skin and a short schedule."""

from dataclasses import replace

import numpy as np
import pytest
import shapely

from coverslip.errors import CoverslipError
from coverslip.jobs.waiting import wait_for
from coverslip.projects.classes import add_class, update_class
from coverslip_site.demo import skin
from coverslip_site.demo.seeding import get_or_create_demo_project, import_synthetic_slides
from tests.support.helpers import draw, quietly, train
from tests.training.methods.regions.slides import box, dataset, example_of, skin_example
from training.methods.interface import Found, Request
from training.methods.regions import recipes
from training.methods.regions.method import RegionMapper

pytestmark = pytest.mark.slow
PART = RegionMapper()
SHORT = {"steps": 60, "batch": 6, "crop_px": 64, "checks": 0, "max_seconds": None}


def fitted(data, folder, request, **changes):
    plan = PART.plan(data, request)
    plan = replace(plan, settings=plan.settings | SHORT | changes)
    PART.fit(data, plan, folder, quietly)
    return plan


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("skin")
    data = dataset(
        skin_example(folder, 1), skin_example(folder, 2), validation=[skin_example(folder, 3, complete=True)]
    )
    return data, fitted(data, folder, Request("quick")), folder


def test_strokes_alone_teach_every_layer_and_the_glass(first):
    data, plan, folder = first
    predictor, slide = PART.load(plan, folder), data.validation[0].image
    evaluation = PART.evaluate(predictor, data, None, quietly)
    assert min(metric.value.estimate for metric in evaluation.metrics) > 0.75
    grid = slide.grid(predictor.scale(slide))
    classes_of_pixel = (predictor.predict(slide, grid).map > 0.5).sum(axis=0)
    assert classes_of_pixel.max() == 1
    assert not classes_of_pixel[: grid.height // 10].any()
    assert classes_of_pixel[grid.height // 3 : 3 * grid.height // 4, grid.width // 5 : -grid.width // 5].mean() > 0.99


def test_marked_places_are_named(first):
    data, plan, folder = first
    places = [Found("", shapely.Point(320, y), 1.0) for y in (20, 400)]
    named = PART.load(plan, folder).classify(data.validation[0].image, places)
    assert [found.name for found in named] == ["background", "dermis"]


def test_regions_meet_without_a_seam(first):
    data, plan, folder = first
    predictor, slide = PART.load(plan, folder), data.train[0].image
    grid = slide.grid(predictor.scale(slide))
    whole = predictor.predict(slide, grid).map
    part = predictor.predict(slide, grid.part(101, 37, 90, 80)).map
    assert np.abs(part - whole[:, 37:117, 101:191]).max() < 0.05


def test_a_continued_round_keeps_each_class_under_its_new_name_and_place(first, tmp_path):
    data, plan, folder = first
    names = {"keratin": "keratin", "epidermis": "epidermis", "dermis": "corium"}
    classes = ["corium", "fat", "keratin", "epidermis"]
    slide = data.train[0].image
    today = dataset(example_of(slide, [box(name, 200, 380, 400, 400) for name in names.values()]), classes=classes)
    request = Request("quick", earlier=plan, earlier_names=names)
    continued = fitted(replace(today, earlier=folder), tmp_path, request, steps=1, learning_rate=0)
    before, after = PART.load(plan, folder), PART.load(continued, tmp_path)
    grid = slide.grid(before.scale(slide))
    keratin, epidermis, dermis = before.predict(slide, grid).map > 0.5
    expected = np.stack([dermis, np.zeros_like(dermis), keratin, epidermis])
    maps = after.predict(slide, grid).map
    assert ((maps > 0.5) == expected).mean() > 0.99
    assert maps[1].max() < 1e-6  # nothing is drawn of it


def test_a_plan_with_other_classes_than_its_network_is_refused(first):
    _, plan, folder = first
    with pytest.raises(CoverslipError, match="wrong number"):
        PART.load(replace(plan, regions=["dermis"]), folder)


def test_strokes_that_vanish_at_the_chosen_magnification_are_explained(first, tmp_path):
    marks = [box("dermis", 321, 321, 322, 322), box("epidermis", 321, 201, 322, 202)]
    data = dataset(example_of(first[0].train[0].image, marks))
    with pytest.raises(CoverslipError, match="higher magnification"):
        fitted(data, tmp_path, Request("quick", options={"magnification": "1.25x"}))


def test_the_demo_is_learnt_and_goes_on_after_its_classes_have_changed(cast, monkeypatch):
    monkeypatch.setitem(recipes.RECIPES, "quick", replace(recipes.QUICK, **SHORT))
    monkeypatch.setattr(recipes, "CONTINUED", replace(recipes.CONTINUED, **SHORT | {"steps": 3}))
    project = get_or_create_demo_project("Skin", "tissue-regions", skin.CLASSES)
    import_synthetic_slides(project, skin.write_slides, wait_for)
    first = train(project, "", preset="quick")
    assert first.promoted
    assert first.evaluation.estimates["mean_dice"].estimate > 0.75

    update_class(shape_class=project.classes.get(name="dermis"), by=None, name="corium")
    add_class(project=project, by=None, name="fat", colour="#123456")
    draw(project.slides.filter(case__split="train").first(), cast.admin, "fat", (800, 800, 830, 830))
    second = train(project, "", preset="quick")
    assert (second.card.continues, second.card.maps) == (first.number, ["keratin", "epidermis", "corium", "fat"])
    (comparison,) = second.gate["comparisons"]
    assert comparison["before"] == pytest.approx(first.evaluation.estimates["mean_dice"].estimate)
