"""What each kind of mark teaches, and what stays unknown. All images are synthetic."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
import torch

from tests.support.cell_fields import dataset, example_of, image_of, point, reviewed
from tests.support.helpers import picture
from training.methods.cells import tiles
from training.methods.cells.annotated import AnnotatedArea
from training.methods.cells.crops import Crop, cut_crop
from training.methods.cells.marks import SlideMarks
from training.methods.cells.network import Targets
from training.methods.cells.recipes import HEAT, INSIDE, OUTSIDE_COLOUR, QUICK, SIZE, UNIT_PX
from training.methods.cells.sampler import Sampler
from training.methods.data import Mark, SlideImage

RECIPE = replace(QUICK, names=("a", "b"), forms=("point", "point"), widths=(12, 12), typical_px=12)
BOX = (80, 90, 110, 100)


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return image_of(tmp_path_factory.mktemp("fields"), picture(190, 190, [BOX]))


def slide_with(image, marks, recipe=RECIPE):
    example = example_of(image, marks)
    return tiles.TrainingSlide(example, dataset([example], classes=["a", "b"], others=["dirt"]), recipe)


def tile_with(image, marks):
    return tiles.Tile(slide_with(image, marks), 0, 0, RECIPE)


def known(image, marks, plane=tiles.HEAT_KNOWN):
    return tile_with(image, marks).lesson.planes[..., plane] > 0


def disc(name, x, y, radius):
    return Mark("outline", name, shapely.Point(x, y).buffer(radius))


def test_only_marks_and_finished_views_are_known(image):
    is_known = known(image, [point("a", 150, 150), point(None, 150, 20), reviewed(0, 0, 60, 60)])
    assert is_known[:60, :60].all()
    assert is_known[150, 150]
    assert is_known[20, 150]
    assert is_known.sum() < 60 * 60 + 2 * 12 * 12


def test_a_small_shape_of_another_class_is_background_but_a_region_may_hold_objects(image):
    assert known(image, [disc("dirt", 95, 95, 10)])[95, 95]
    assert not known(image, [disc("dirt", 95, 95, 80)]).any()


def test_disputed_objects_and_outlines_of_whole_clusters_are_unknown_even_in_a_finished_view(image):
    cells = [disc("a", 10 + 12 * index, 10, 5) for index in range(3)]
    marks = [reviewed(0, 0, 190, 190), *cells, disc("a", 120, 120, 50), point("a", 20, 100, tied=("a", None))]
    is_known = known(image, marks)
    assert (is_known[10, 10], is_known[120, 120], is_known[100, 20], is_known[60, 20]) == (True, False, False, True)


def test_a_point_or_a_box_does_not_say_where_its_object_ends(image):
    marks = [reviewed(0, 0, 190, 190), point("a", 30, 30), Mark("box", "a", shapely.box(*BOX)), disc("b", 150, 150, 8)]
    is_known = known(image, marks, tiles.INSIDE_KNOWN)
    assert not is_known[25:35, 25:35].any()
    assert not is_known[92:98, 82:108].any()
    assert is_known[135:165, 135:165].all()


@pytest.mark.parametrize("seed", range(6))
def test_the_targets_of_a_crop_follow_its_pixels(image, seed):
    tile = tile_with(image, [Mark("box", "b", shapely.box(*BOX))])
    crop = cut_crop(tile, np.array([90.0, 90.0]), 64, np.random.default_rng(seed))
    grey = crop.pixels.mean(axis=2)
    rows, columns = np.nonzero(grey < (grey.min() + grey.max()) / 2)
    row, column = np.unravel_index(crop.planes[..., tiles.HEAT].argmax(), crop.types.shape)
    centre = 2 * np.array([column, row]) + 0.5 + UNIT_PX * crop.offsets[row, column]
    assert centre == pytest.approx([columns.mean(), rows.mean()], abs=0.5)
    assert UNIT_PX * np.exp(crop.sizes[row, column, :2]) == pytest.approx(
        [np.ptp(columns) + 1, np.ptp(rows) + 1], abs=1.5
    )
    assert crop.types[row, column] == 1


def test_what_is_unknown_gets_no_gradient(image):
    tile = tile_with(image, [point("a", 10, 10), reviewed(0, 0, 20, 20)])
    crop = cut_crop(tile, np.array([10.0, 10.0]), 64, np.random.default_rng(0))
    logits = torch.randn(1, RECIPE.outputs, 32, 32, requires_grad=True)
    Targets(Crop(*(values[None] for values in crop)), torch.device("cpu")).loss(logits).backward()
    gradient = logits.grad[0].numpy()
    is_known = crop.planes[..., tiles.HEAT_KNOWN] > 0
    assert (crop.pixels == OUTSIDE_COLOUR).all(axis=2).any()
    assert gradient[HEAT][is_known].all()
    assert not gradient[:, ~is_known].any()
    assert not gradient[INSIDE].any()
    assert not gradient[SIZE][:2].any()


def presumed_area(width, height, places, extra=()):
    marks = [point("a", x, y, imported=True) for x, y in places]
    example = example_of(SlideImage("unused", width, height), [*marks, *extra])
    return AnnotatedArea(SlideMarks(example, dataset([example], classes=["a"])), 12).area


def test_imported_objects_vouch_only_for_the_ground_where_they_lie():
    crowd = np.mgrid[10:500:20, 10:500:20].reshape(2, -1).T
    assert presumed_area(500, 500, crowd).area == 500 * 500
    assert presumed_area(500, 500, crowd[crowd[:, 0] < 200]).bounds[2] == pytest.approx(200, abs=5)
    assert presumed_area(50_000, 50_000, crowd + 9000).area == pytest.approx(500 * 500, rel=0.05)


def test_a_finished_view_ends_the_trust_in_imported_objects_only_if_it_shows_them_to_be_a_sample():
    crowd = np.mgrid[10:500:20, 10:500:20].reshape(2, -1).T
    view = reviewed(0, 0, 20, 40)
    added = [point("a", 1, y) for y in (1, 20, 39)]
    assert presumed_area(500, 500, crowd, [view, added[0]]).area == 500 * 500
    assert presumed_area(500, 500, crowd, [view, *added]).area == 20 * 40
    assert presumed_area(500, 500, crowd, [replace(view, imported=True)]).area == 20 * 40


def test_rare_imported_objects_vouch_for_their_field_but_not_for_a_whole_slide():
    rare = [(100, 100), (400, 250)]
    assert presumed_area(500, 500, rare).area == 500 * 500
    assert presumed_area(50_000, 50_000, rare).area == pytest.approx(2 * np.pi * 60**2, rel=0.05)


def test_a_large_project_costs_no_more_tiles_and_keeps_its_rare_class():
    crowd = [point("a", x, y) for x, y in np.mgrid[50:4000:100, 50:4000:100].reshape(2, -1).T]
    marks = [reviewed(0, 0, 4000, 4000), *crowd, point("b", 3000, 1000)]
    recipe = replace(RECIPE, tiles=20)
    sampler = Sampler([slide_with(SlideImage("unused", 4000, 4000), marks, recipe)], recipe, np.random.default_rng(0))
    assert len(sampler.tiles) == 20
    assert any(tile.square.box.contains(shapely.Point(3000, 1000)) for tile in sampler.tiles.values())
