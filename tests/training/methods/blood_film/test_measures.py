"""Texture, shape, clean-up and FROC, against scikit-image or worked by hand."""

import itertools
import math

import numpy as np
import pytest
from skimage import draw, feature, measure
from sklearn.linear_model import Ridge

from training.methods.blood_film.classifier import measures, texture
from training.methods.blood_film.classifier.trainer import RIDGE_PENALTY, fit_ridge
from training.methods.blood_film.segmenter import froc
from training.methods.blood_film.segmenter.postprocessing import clean_mask, two_step_otsu
from training.methods.masks import filled


def haralick_of(levels, mask=None, distance=1):
    mask = np.ones(levels.shape, bool) if mask is None else mask
    return dict(zip(texture.NAMES, texture.haralick(texture.cooccurrence(levels, mask, distance)), strict=True))


@pytest.mark.parametrize("distance", [1, 2])
def test_texture_inside_a_mask_agrees_with_scikit_image(distance):
    levels = (np.random.default_rng(0).integers(0, 9, (40, 30)) + np.arange(30) * 23 // 29).astype(np.uint8)
    mask = np.hypot(*(np.indices(levels.shape) - np.array([20, 14])[:, None, None])) < 13
    counts, inside = np.zeros((32, 32, 1, 1)), set(map(tuple, np.argwhere(mask)))
    for one, step in itertools.product(inside, set(itertools.product((-distance, 0, distance), repeat=2)) - {(0, 0)}):
        if (other := (one[0] + step[0], one[1] + step[1])) in inside:
            counts[levels[one], levels[other]] += 1
    ours = haralick_of(levels, mask, distance)
    theirs = {
        "angular second moment": "ASM", "contrast": "contrast", "correlation": "correlation", "variance": "variance",
        "inverse difference moment": "homogeneity", "entropy": "entropy",
    }  # fmt: skip
    for name, other in theirs.items():
        assert ours[name] == pytest.approx(feature.graycoprops(counts, other).item()), name


def test_the_other_texture_measures_on_one_row_worked_by_hand():
    # The pairs (0,0), (0,1), (1,1), (1,2): the sums are 0 to 3 once each, the differences 0 and 1 twice each.
    ours = haralick_of(np.array([[0, 0, 1, 1, 2]], np.uint8))
    entropy = -(2 / 4 * math.log(1 / 4) + 4 / 8 * math.log(1 / 8))
    margin = -sum(share * math.log(share) for share in (3 / 8, 4 / 8, 1 / 8))
    expected = {
        "sum average": 1.5, "sum variance": 1.25, "sum entropy": math.log(4), "entropy": entropy,
        "difference variance": 0.25, "difference entropy": math.log(2),
        "information correlation 1": (entropy - 2 * margin) / margin,
        "information correlation 2": math.sqrt(1 - math.exp(-2 * (2 * margin - entropy))),
    }  # fmt: skip
    assert {name: ours[name] for name in expected} == pytest.approx(expected)


def test_shape_and_moments_agree_with_scikit_image():
    mask = np.zeros((90, 120), bool)
    mask[draw.ellipse(45, 60, 15, 40, rotation=-0.4)] = True
    pixels = np.random.default_rng(0).integers(50, 250, (90, 120, 3), np.uint8)
    ours = dict(zip(measures.NAMES, measures.measure_object(pixels, mask).tolist(), strict=True))
    (theirs,) = measure.regionprops(mask.astype(int), pixels[..., 1] / 255)
    assert ours["area"] == theirs.area
    assert ours["major axis"] == pytest.approx(theirs.axis_major_length, rel=1e-4)
    assert ours["eccentricity"] == pytest.approx(theirs.eccentricity, rel=1e-4)
    assert ours["orientation"] == pytest.approx(np.pi / 2 - theirs.orientation, abs=1e-4)  # theirs runs from y
    assert ours["green: mean intensity"] == pytest.approx(theirs.intensity_mean)
    assert ours["green: intensity SD"] == pytest.approx(theirs.intensity_std)


def test_the_shape_of_a_square_worked_by_hand():
    radii = [1] * 4 + [2**0.5] * 4
    assert measures.shape(np.ones((3, 3), bool)) == pytest.approx([9, 8, np.mean(radii), np.std(radii), 1, 2**0.5])


def test_a_single_pixel_and_a_flat_object_have_finite_features():
    for side in (1, 9):
        assert np.isfinite(
            measures.measure_object(np.zeros((side, side, 3), np.uint8), np.ones((side, side), bool))
        ).all()


def test_holes_are_filled_and_small_objects_dropped_in_proportion_to_the_red_cell():
    mask = np.zeros((40, 60), bool)
    mask[2:12, 2:12], mask[20:29, 20:31] = True, True  # 100 and 99 pixels
    mask[4:10, 4:10] = False
    assert [clean_mask(mask, cell_px).sum() for cell_px in (124, 62, 248)] == [100, 199, 0]
    assert filled(np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], bool)).sum() == 4  # the background gets in diagonally


def test_two_step_otsu_keeps_the_parasite_and_leaves_its_cell():
    green = np.full((200, 200), 200, np.uint8)
    green[20:120, 20:120], green[130:190, 20:180], green[50:70, 50:70] = 150, 130, 40
    found = two_step_otsu(green, 124)
    assert found[47:73, 50:70].all()
    assert 400 < found.sum() <= 30 * 30
    assert not two_step_otsu(np.full((50, 50), 200, np.uint8), 124).any()


def test_hits_and_false_objects_worked_by_hand():
    truth, called, known = np.zeros((20, 100), bool), np.zeros((20, 100), bool), np.ones((20, 100), bool)
    truth[:9, :10] = truth[:9, 20:30] = truth[:9, 40:50] = True
    called[:1, :10] = True  # Dice 2 x 10 / (10 + 90) = 0.2: a hit
    called[:1, 20:29] = True  # 2 x 9 / 99: both a miss and a false object
    called[:5, 60:65] = called[:5, 90:95] = True
    known[:, 80:] = False  # nobody has looked at the last one
    matching = froc.TrueObjects(truth, known).match(called)
    assert (matching.found, matching.missed[:, 0].tolist(), matching.false[:, 0].tolist()) == (1, [90, 90], [9, 25])


def test_the_froc_area_worked_by_hand():
    points = [(2.5, 1.0), (0.5, 0.8)]  # the curve is at 0.9 where it reaches 1.5
    assert froc.area_above_guessing(points, 0) == pytest.approx(0.5 * 0.4 + 1.0 * 0.85)
    assert froc.area_above_guessing([(0, 1)], 0.5) == pytest.approx(1 - math.exp(-1.5))
    chance = froc.chance_of_a_hit(math.pi * 78**2, 2000 * 1000)
    assert chance == pytest.approx(math.pi * 156**2 / 2e6)
    assert froc.guessing_curve(np.array([1.0]), chance)[0] == pytest.approx(1 - math.exp(-chance / (1 - chance)))


def test_class_scores_for_the_forest_come_from_a_fit_without_that_object():
    rng = np.random.default_rng(0)
    x, y, weights = rng.normal(size=(30, 50)), np.arange(30) % 3, rng.uniform(0.5, 2, 30)
    scoring, left_out = fit_ridge(x, y, weights)
    scaled = np.column_stack([(x - x.mean(0)) / (x.std(0) + 0.1 * x.std(0).mean()) / 50**0.5, np.ones(30)])
    without = Ridge(RIDGE_PENALTY, fit_intercept=False).fit(scaled[1:], np.eye(3)[y[1:]], weights[1:])
    assert left_out[0] == pytest.approx(without.predict(scaled[:1])[0], abs=1e-6)
    whole = Ridge(RIDGE_PENALTY, fit_intercept=False).fit(scaled, np.eye(3)[y], weights)
    assert x @ scoring[:-1] + scoring[-1] == pytest.approx(whole.predict(scaled), abs=1e-6)


@pytest.mark.slow
def test_the_networks_stages_are_those_of_timms_resnet():
    import timm
    import torch

    from training.methods.blood_film.classifier import network

    theirs = timm.create_model(network.ENCODER, features_only=True, out_indices=network.STAGES).eval()
    theirs.load_state_dict(network.load_file(network.pretrained_file(network.ENCODER)), strict=False)
    x = torch.randn(2, 3, 64, 64)
    with torch.inference_mode():
        for ours, expected in zip(network.feature_maps(x.to(network.best_hardware().device)), theirs(x), strict=True):
            assert torch.allclose(ours.cpu(), expected, atol=1e-2)
