"""The forests on projects that are less tidy than the usual one. The films are synthetic."""

from dataclasses import replace

import numpy as np
import pytest
import shapely

from annotations.labels.answers import label_slide
from coverslip.jobs.waiting import wait_for
from coverslip.projects.classes import update_class
from tests.support.films import CELL_PX, add_film, film_project
from tests.support.helpers import add_slide, draw, quietly, train
from training.evaluation.cross_validation import start_cross_validation
from training.methods.blood_film.classifier import features
from training.methods.blood_film.recipes import PIXEL_RECIPES, STAGE_RECIPES
from training.methods.blood_film.segmenter import scoring, trainer
from training.methods.truth import Truth
from training.rounds.proposal import dataset_for_part, propose_round
from training.rounds.snapshots import to_slide_image
from training.versions.cards import load_version


@pytest.fixture
def films(cast):
    return film_project(cast)


def negative(slide):
    label_slide(slide=slide, answer="negative", by=None)
    return slide


def segmenters_data(project):
    proposal = propose_round(project)
    assert "segmenter" not in proposal.skipped
    return dataset_for_part(proposal.parts[0], proposal.data)


def test_a_blank_field_says_nothing_about_colour_or_cell_size(films, cast):
    negative(add_slide(films, "blank", np.full((200, 200, 3), 240, np.uint8)))
    add_film(films, 1, by=cast.annotator, name="parasite")
    settings = propose_round(films).plans("quick")["segmenter"].settings
    assert (settings["in_colour"], settings["cell_px"]) == (True, pytest.approx(CELL_PX, rel=0.1))


def test_many_negative_fields_do_not_crowd_out_the_outlined_one(films, cast, monkeypatch):
    add_film(films, 1, by=cast.annotator, name="parasite")
    negative(add_film(films, 1, (), field=1))
    data = segmenters_data(films)
    many = replace(data, train=[data.train[0], *[data.train[1]] * 50])
    monkeypatch.setattr(trainer, "WINDOWS_CONSIDERED", 2)
    recipe = replace(PIXEL_RECIPES["paper"], cell_px=CELL_PX, windows=2)
    _, is_parasite, _ = trainer.paper_rows(many, recipe, np.random.default_rng(0), quietly)
    assert is_parasite.any()


def test_a_boxed_white_cell_leaves_a_negative_field_as_background(films, cast):
    draw(negative(add_film(films, 1, ())), cast.annotator, "white blood cell", (0, 0, 60, 60), kind="box")
    draw(add_film(films, 2, ()), cast.annotator, "parasite", (0, 0, 20, 20))
    data = segmenters_data(films)
    assert Truth(data.train[0], data).negative


def test_a_large_field_is_scored_region_by_region(films, cast, monkeypatch):
    add_film(films, 1, by=cast.annotator, name="parasite")
    finder, data = load_version(train(films, "", preset="quick")).predictors[0], segmenters_data(films)
    (field,) = scoring.held_out_fields(replace(data, validation=data.train), finder, quietly)
    at_once, asked, probabilities = field.overlap(finder), [], finder.probabilities
    monkeypatch.setattr(finder, "region_px", 160)
    monkeypatch.setattr(finder, "probabilities", lambda *place: asked.append(place[1]) or probabilities(*place))
    assert field.overlap(finder) == pytest.approx(at_once, rel=0.02)
    assert max(max(each.width, each.height) for each in asked) == 160


def test_the_features_of_a_scan_keep_their_order_across_its_files(films, monkeypatch):
    image, recipe = to_slide_image(add_film(films, 1)), replace(STAGE_RECIPES["paper"], cell_px=CELL_PX)
    boxes = [shapely.box(x, 20, x + 30, 50) for x in (250, 10, 120, 260, 40)]
    expected = features.object_features(replace(image, cache=None), boxes, recipe)
    monkeypatch.setattr(features, "LARGEST_FIELD_PX", 100)
    assert np.array_equal(features.object_features(image, boxes, recipe), expected)
    assert len(list(image.cache.glob("paper-stage-*"))) == 3


def test_a_patient_without_stages_is_no_fold_of_the_stage_forest(films, cast):
    add_film(films, 1, by=cast.annotator, name="parasite", kind="point")
    add_film(films, 2, by=cast.annotator, kind="point")
    assert "one patient only" in " ".join(propose_round(films).plans("quick")["classifier"].caveats)
    add_film(films, 3, by=cast.annotator, kind="point")
    tried = start_cross_validation(project=films, by=None, folds=2, only=["classifier"])
    assert tried.parts == {"classifier": "2 cases, each left out in turn."}


def test_a_fold_that_knows_no_stage_is_not_right_about_stages(films, cast):
    draw(add_film(films, 1, by=cast.annotator, name="parasite", kind="point"), cast.annotator, "debris", (0, 0, 30, 30))
    add_film(films, 2, by=cast.annotator, kind="point")
    tried = start_cross_validation(project=films, by=None, preset="quick", only=["classifier"])
    assert wait_for(tried.job).result["metrics"]["accuracy"]["cases"]["patient 2"] == 0


def test_renaming_a_stage_does_not_make_the_promoted_version_look_wrong(films, cast):
    add_film(films, 1, by=cast.annotator, kind="point", split="train")
    train(films, "", preset="quick")
    add_film(films, 2, by=cast.annotator, kind="point", split="validation")
    update_class(shape_class=films.classes.get(name="ring"), by=None, name="early ring")
    (comparison,) = train(films, "", preset="quick").gate["comparisons"]
    assert comparison["before"] > 0.8
