"""A network that is trained briefly on synthetic fields, where each class is marked in another way."""

import json
import shutil
from collections import Counter
from dataclasses import asdict, replace

import numpy as np
import pytest
import shapely

from coverslip.errors import DamagedFile
from coverslip_site.demo.cells import CLASSES
from tests.support.cell_fields import dataset, example_of, field_example, image_of, recipe_for
from tests.support.helpers import GLASS, picture, quietly
from training.methods.cells.method import CellFinder
from training.methods.cells.predictor import CellPredictor
from training.methods.cells.threshold import THRESHOLD_FILE
from training.methods.cells.trainer import fit
from training.methods.interface import Found, Plan, Request

pytestmark = pytest.mark.slow
KINDS = ("point", "outline", "box")
FINDER = CellFinder()


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fields")
    first, second, third = (field_example(folder, number, KINDS) for number in (1, 2, 3))
    return dataset([first, second], [third])


@pytest.fixture(scope="module")
def folder(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    fit(data, recipe_for(data, steps=200, batch=4), folder, quietly)
    return folder


@pytest.fixture(scope="module")
def predictor(data, folder):
    return CellPredictor(recipe_for(data), folder)


def counted(predictor, image, region):
    return [found for found in predictor.predict(image, region).findings if not found.faint]


def test_it_finds_and_names_the_cells_of_another_field_and_draws_them_as_they_were_marked(predictor, data):
    estimates = FINDER.evaluate(predictor, data, None, quietly).estimates
    assert estimates["mean_f1"].estimate > 0.85
    assert estimates["panoptic_quality"].estimate > 0.6
    image = data.validation[0].image
    forms = set()
    for found in counted(predictor, image, image.grid()):
        is_box = found.geometry.equals(found.geometry.envelope)
        forms.add((found.name, "point" if not found.geometry.area else "box" if is_box else "outline"))
        assert found.geometry.is_valid
        assert image.grid().box.covers(found.geometry)
    assert forms == set(zip(CLASSES, KINDS, strict=True))


def test_each_object_is_found_whole_in_exactly_one_region(predictor, data):
    image = data.validation[0].image
    grid = image.grid()
    whole = counted(predictor, image, grid)
    in_pieces = []
    for square in grid.cells(90):
        in_pieces += counted(predictor, image, grid.cell(*square, 90))
    assert Counter(found.name for found in in_pieces) == Counter(found.name for found in whole)
    pieces = np.array([found.geometry for found in in_pieces])
    assert max(shapely.hausdorff_distance(found.geometry, pieces).min() for found in whole) < 1.5


def test_it_names_marked_objects_in_their_order(predictor, data):
    example = data.validation[0]
    marks = example.marks[1:]
    named = predictor.classify(example.image, [Found("", mark.geometry, 1.0) for mark in marks])
    assert [found.geometry for found in named] == [mark.geometry for mark in marks]
    assert np.mean([found.name == mark.name for found, mark in zip(named, marks, strict=True)]) > 0.9
    assert predictor.classify(example.image, []) == []


def test_a_fold_gives_a_guess_for_each_shape_and_pools_to_the_same_figures(predictor, data):
    held_out = FINDER.held_out(predictor, data, quietly)
    assert held_out.guesses.keys() == {f"shape-{mark.id}" for mark in data.validation[0].marks[1:]}
    pooled = FINDER.pooled([[json.loads(json.dumps(held_out.record))]], data)
    assert pooled.estimates == FINDER.evaluate(predictor, data, None, quietly).estimates


def test_glass_has_no_findings(predictor, tmp_path):
    glass = image_of(tmp_path, picture(300, 200, ground=GLASS))
    assert not predictor.predict(glass, glass.grid()).findings


def test_a_quick_round_keeps_what_it_knew_when_classes_are_renamed_reordered_and_added(data, folder, tmp_path):
    names = dict(zip(CLASSES, ["small", "large", "long"], strict=True))

    def renamed(example):
        marks = [replace(mark, name=names.get(mark.name)) for mark in example.marks]
        marks[-1] = replace(marks[-1], name="new")
        return example_of(example.image, marks, example.id)

    today = dataset(list(map(renamed, data.train)), [renamed(data.validation[0])], ["long", "new", "small", "large"])
    earlier = Plan("", 0, settings=asdict(recipe_for(data)))
    recipe = recipe_for(today, Request("quick", earlier=earlier, earlier_names=names), steps=2, batch=4)
    fit(replace(today, earlier=folder), recipe, tmp_path, quietly)
    estimates = FINDER.evaluate(CellPredictor(recipe, tmp_path), today, None, quietly).estimates
    assert min(estimates[f"f1_{name}"].estimate for name in names.values()) > 0.7


def test_a_threshold_that_is_no_share_is_refused(data, folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / THRESHOLD_FILE).write_text('{"heat": -1.0}')
    with pytest.raises(DamagedFile):
        CellPredictor(recipe_for(data), tmp_path)
