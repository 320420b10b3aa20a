"""Scores and names, from a stand-in for the network whose map is known."""

import numpy as np
import pytest
import shapely
import torch
from PIL import Image

from tests.support.helpers import picture, quietly
from tests.training.methods.regions.slides import box, dataset, example_of, saved
from training.methods.data import Mark, SlideImage
from training.methods.dense.winners import winner_maps
from training.methods.regions.method import RegionMapper
from training.methods.regions.naming import guess_classes

LAYERS = [box("epidermis", 0, 100, 400, 200), box("dermis", 0, 200, 400, 400), box(None, 0, 0, 400, 400)]


class Bands:
    """Maps each class from a level-0 row downwards, and background above them all."""

    def __init__(self, tops, scale=2.0):
        self.classes = list(tops)
        self.tops = list(tops.values())
        self._scale = scale
        self.regions = []

    def scale(self, slide):
        return self._scale

    def planes(self, slide, region):
        self.regions.append(region)
        rows = region.y + (np.arange(region.height) + 0.5) * region.scale
        numbers = np.zeros(region.height, int)
        for index in np.argsort(self.tops):
            numbers[rows > self.tops[index]] = index + 1
        planes = np.eye(len(self.classes) + 1, dtype=np.float32)[numbers].T
        return np.repeat(planes[..., None], region.width, axis=2)


@pytest.fixture
def data(tmp_path):
    return dataset(validation=[example_of(saved(tmp_path, picture(400, 400)), LAYERS)])


def figures(mapper, data):
    evaluation = RegionMapper().evaluate(mapper, data, None, quietly)
    return {key: value.estimate for key, value in evaluation.estimates.items()}


def test_a_map_passes_one_half_exactly_where_its_class_wins():
    torch.manual_seed(0)
    logits = torch.randn(1, 9, 30, 30)
    assert (logits.softmax(1).amax(1) < 0.5).any()
    assert torch.equal(winner_maps(logits) > 0.5, logits == logits.amax(1, keepdim=True))


def test_dice_confusion_and_pictures_of_a_border_in_the_wrong_place(data, tmp_path):
    evaluation = RegionMapper().evaluate(Bands({"epidermis": 100, "dermis": 260}), data, tmp_path / "out", quietly)
    epidermis, dermis = 2 * 100 / 260, 2 * 140 / 340
    assert [metric.value.estimate for metric in evaluation.metrics] == [
        pytest.approx((epidermis + dermis) / 2, abs=0.005),
        None,
        pytest.approx(epidermis, abs=0.005),
        pytest.approx(dermis, abs=0.005),
    ]
    name, *shares = evaluation.tables[0].rows[1]
    assert (name, [float(share[:-1]) for share in shares]) == ("dermis", pytest.approx([30, 70, 0], abs=0.5))
    assert "leaves out keratin" in evaluation.caveats[0]
    (mistake,) = evaluation.mistakes
    assert mistake.caption == "Took dermis for epidermis on 1"
    assert 200 < mistake.y < 260
    assert Image.open(tmp_path / "out" / mistake.picture).size == (256, 256)


def test_an_older_version_is_scored_on_todays_classes(data):
    scores = figures(Bands({"dermis": 200, "no longer learnt": 100}), data)
    assert (scores["dice_dermis"], scores["dice_epidermis"]) == (pytest.approx(1, abs=0.005), 0)
    assert scores["mean_dice"] == pytest.approx(0.5, abs=0.005)


def test_versions_of_different_scales_are_measured_on_the_same_pixels(data):
    def counts(scale):
        mapper = Bands({"epidermis": 96, "dermis": 240}, scale)
        return RegionMapper().evaluate(mapper, data, None, quietly).metrics[0].counts

    assert counts(1.0) == counts(6.0)


def test_a_whole_slide_is_scored_at_a_coarse_scale(tmp_path):
    slide = SlideImage(tmp_path / "never-read.tif", 60_000, 40_000, 0.25)
    marks = [box("epidermis", 0, 0, 60_000, 9600), box("dermis", 0, 9600, 60_000, 40_000)]
    mapper = Bands({"epidermis": -1, "dermis": 9600}, scale=32.0)
    assert figures(mapper, dataset(validation=[example_of(slide, marks)]))["mean_dice"] == 1
    assert len(mapper.regions) <= 12


def test_ten_cases_give_an_interval_and_folds_add_up(data):
    image = data.validation[0].image
    cases = [example_of(image, [box("dermis", 0, 150 + 5 * number, 400, 400)], number) for number in range(10)]
    part, mapper = RegionMapper(), Bands({"epidermis": 100, "dermis": 200})
    whole = part.evaluate(mapper, dataset(validation=cases), None, quietly).metrics[0].value
    records = [part.held_out(mapper, dataset(validation=fold), quietly).record for fold in (cases[:4], cases[4:])]
    assert whole.low < whole.estimate < whole.high
    assert part.pooled([records], data).metrics[0].value == whole


def test_shapes_are_named_by_the_map_under_them(tmp_path):
    slide = SlideImage(tmp_path / "never-read.tif", 5000, 400)
    shapes = [
        shapely.Point(4999, 150),
        shapely.LineString([(0, 300), (90, 300)]),
        shapely.box(1000, 180, 3000, 260),
        shapely.box(10.1, 150.1, 10.2, 150.2),
        shapely.box(0, 0, 50, 50),
    ]
    *on_tissue, on_glass = guess_classes(Bands({"epidermis": 100, "dermis": 200}), slide, shapes)
    assert [(guess.answer, guess.scores[guess.answer]) for guess in on_tissue] == [
        ("epidermis", 1),
        ("dermis", 1),
        ("dermis", 0.75),
        ("epidermis", 1),
    ]
    assert (on_glass.answer, on_glass.scores["dermis"]) == ("background", 0)


def test_a_fold_guesses_each_shape(data):
    marks = [Mark("point", "dermis", shapely.Point(9, 150), id="a"), box(None, 0, 0, 400, 400)]
    fold = dataset(validation=[example_of(data.validation[0].image, marks)])
    guesses = RegionMapper().held_out(Bands({"epidermis": 100, "dermis": 200}), fold, quietly).guesses
    assert {key: guess.answer for key, guess in guesses.items()} == {"shape-a": "epidermis"}
