"""The ten features on drawn shapes."""

import math

import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import regionprops

from training.methods.focal_stack.contrast import vote_planes
from training.methods.focal_stack.published import passes_filter, segment
from training.methods.focal_stack.shape import CIRCLES, CONCAVITIES, ten_features

# Each circle's centre and radius, then the circles and concavity points that it has.
SHAPES = {
    "one": ([(0, 15)], 1, 0),
    "budding": ([(-5, 15), (14, 8)], 1, 2),
    "two": ([(-11.5, 14), (11.5, 14)], 2, 2),
    "two unequal": ([(-11, 15), (12, 13)], 2, 2),
    "three": ([(-21, 13), (0, 13), (21, 13)], 3, 4),
    "three bent": ([(-20 + 7j, 13), (0, 13), (20 + 7j, 12)], 3, 4),
}


def drawn(name, degrees=0.0, zoom=1.0, noise_px=0.0, seed=0):
    half = round(45 * zoom)
    y, x = np.ogrid[-half:half, -half:half]
    places = (x + 0.3 + 1j * y) * np.exp(1j * math.radians(degrees))
    outside = np.min([np.abs(places - zoom * centre) - zoom * radius for centre, radius in SHAPES[name][0]], axis=0)
    return (outside + np.random.default_rng(seed).uniform(-noise_px, noise_px, outside.shape) < 0).astype(np.uint8)


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize(("zoom", "noise_px"), [(1, 0), (1, 1), (0.6, 0), (0.6, 0.4), (2.5, 2)])
def test_circles_and_concavity_points_at_any_rotation_and_size_and_with_a_noisy_edge(name, zoom, noise_px):
    counts = {
        degrees: tuple(ten_features(drawn(name, degrees, zoom, noise_px, degrees))[[CIRCLES, CONCAVITIES]].tolist())
        for degrees in range(0, 360, 7)
    }
    assert {degrees: each for degrees, each in counts.items() if each != SHAPES[name][1:]} == {}


def test_the_other_features_agree_with_scikit_image_and_ignore_specks():
    mask = drawn("two", 30)
    mask[43:48, 33:38] = 0
    (region,) = regionprops(mask.copy())
    mask[0, 0] = 1
    area, perimeter, major, minor, eccentricity, filled, box, circularity, *_ = ten_features(mask)
    assert (area, filled, box) == (region.area, region.area_filled, region.area_bbox)
    assert filled == area + 25
    expected = (region.axis_major_length, region.axis_minor_length, region.eccentricity)
    assert (major, minor, eccentricity) == pytest.approx(expected, rel=0.005)
    assert perimeter == pytest.approx(regionprops(drawn("two", 30))[0].perimeter, rel=0.02)
    assert circularity == pytest.approx(4 * math.pi * filled / perimeter**2)
    assert not ten_features(np.zeros((9, 9), np.uint8)).any()


def test_a_pixel_needs_two_planes_unless_there_are_hardly_more():
    planes = np.array([[9, 9, 0], [0, 7, 0], [0, 8, 0]], np.uint8)
    assert (vote_planes(planes).tolist(), vote_planes(planes[:2]).tolist()) == ([0, 8, 0], [9, 9, 0])


@pytest.mark.parametrize("zoom", [1, 2])
@pytest.mark.parametrize(
    ("planes", "passed"),
    [
        (["two", None, None, None, None], []),
        (["two", "two", None, None, None], [False]),
        (["two", "two", "two", None, None], [True]),
        (["one"] * 5, [False]),
        (["three"], [True]),
        (["two", None, None], []),
        ([None, None, "two", None], []),
    ],
)
def test_the_published_vote_takes_two_planes_and_the_filter_three(planes, passed, zoom):
    masks = [drawn(name or "one", 20, zoom) * (name is not None) for name in planes]
    stack = np.stack([ndimage.gaussian_filter(200 - 90.0 * mask, 0.7) for mask in masks]).astype(np.uint8)
    assert passes_filter(segment(stack, unit=zoom).features).tolist() == passed
