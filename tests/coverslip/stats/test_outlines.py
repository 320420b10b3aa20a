import numpy as np
import pytest
import shapely

from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import rasterize
from coverslip.stats.outlines import UNDECIDED, Comparison, Tally, dice

SQUARE = shapely.box(0, 0, 100, 100)


def compare(*boxes_of_each, within=SQUARE):
    """A box's fifth number is its class, if that is not 1."""
    return Comparison([[(shapely.box(*box[:4]), (*box, 1)[4]) for box in boxes] for boxes in boxes_of_each], within)


def areas(outlines):
    return {label: sum(part.area for part, each in outlines if each == label) for _, label in outlines}


def test_dice_by_hand_with_overlapping_nested_and_protruding_outlines():
    first = [(0, 0, 20, 10), (10, 0, 30, 10), (0, 0, 5, 10, 2)]  # 250 of class 1 remain beside 50 of class 2
    second = [(20, 0, 40, 10), (90, 90, 150, 150), (0, 0, 10, 10, 2)]  # 300 and 100 within the square
    tally = compare(first, second).tally
    assert (tally.overlap(0, 1, 1), tally.overlap(0, 1, 2), tally.overlap(0, 1, 3)) == ((200, 550), (100, 150), (0, 0))


def test_areas_are_those_that_counting_pixels_gives():
    random, window = np.random.default_rng(3), Window(0, 0, 1000, 1000, 0.1)
    people, painted = [], np.zeros((3, 1000, 1000), int)
    for picture in painted:
        discs = [shapely.Point(random.uniform(0, 100, 2)).buffer(radius) for radius in range(25, 3, -2)]
        people.append([(disc - disc.centroid.buffer(2), int(random.integers(1, 4))) for disc in discs])
        for ring, label in people[-1]:
            part, inside = rasterize(ring, window)
            picture[part][inside] = label
    tally = Comparison([outlines[::-1] for outlines in people], SQUARE).tally
    counted = [(painted == votes[:, None, None]).all(axis=0).sum() / 100 for votes in tally.votes]
    assert (len(counted) > 20, tally.areas.sum()) == (True, pytest.approx(10_000))
    assert tally.areas == pytest.approx(counted, abs=1)


def test_a_majority_takes_more_than_half():
    votes = np.array([[1, 1, 1, 0], [1, 1, 0, 0], [1, 1, 2, 0], [2, 0, 0, 0], [2, 2, 1, 2]])
    assert Tally(votes, np.ones(5)).majority().tolist() == [1, UNDECIDED, UNDECIDED, 0, 2]
    two = compare([(0, 0, 20, 10)], [(5, 0, 30, 10)])
    assert areas(two.outlines(two.tally.majority())) == {1: 150, UNDECIDED: 150}


def test_staple_gives_the_probabilities_of_simpleitk():
    """STAPLEImageFilter of SimpleITK 2.6.0, with its defaults, on the same boxes as masks of 100 x 100 pixels."""
    comparison = compare(
        [(10, 10, 40, 30), (60, 60, 70, 70)],
        [(12, 8, 44, 30), (60, 62, 75, 75)],
        [(10, 14, 38, 34), (0, 80, 10, 90)],
        [(5, 10, 35, 28), (62, 60, 72, 70), (0, 80, 12, 88)],
    )
    expected = {"0000": 0.0001, "0001": 0.0287, "0010": 0.0136, "0011": 0.7696, "0100": 0.023, "0101": 0.8508}
    expected |= {f"1{others:03b}": 1 for others in range(8)}
    tally = comparison.tally
    found = dict(
        zip(("".join(map(str, row)) for row in tally.votes), tally.staple_probabilities()[1][:, 1], strict=True)
    )
    assert found == pytest.approx(expected, abs=1e-4)
    assert tally.staple().tolist() == [int(expected[votes] > 0.5) for votes in found]


def test_staple_believes_careful_people_over_a_careless_majority():
    random = np.random.default_rng(0)
    truth = random.choice(3, 20_000, p=[0.6, 0.3, 0.1])
    guessed = random.random((20_000, 5)) < [0.02, 0.02, 0.8, 0.8, 0.8]
    votes = np.where(guessed, random.integers(0, 3, guessed.shape), truth[:, None])
    rows, index, counts = np.unique(votes, axis=0, return_inverse=True, return_counts=True)
    tally = Tally(rows, counts.astype(float))
    assert (tally.staple()[index] == truth).mean() > 0.97 > 0.9 > (tally.majority()[index] == truth).mean()


def test_staple_needs_three_people_but_no_outlines():
    with pytest.raises(ValueError, match="at least 3 people"):
        compare([], []).tally.staple()
    empty = compare([], [], [])
    assert (empty.outlines(empty.tally.staple()), empty.differences()) == ([], [])


def test_one_pixel_of_difference_on_a_whole_slide_is_found():
    shared, pixel = (500, 500, 90_000, 50_000), (99_998, 59_998, 99_999, 59_999)
    comparison = compare([shared], [shared], [shared, pixel], within=shapely.box(0, 0, 100_000, 60_000))
    assert [(each.geometry.bounds, each.votes) for each in comparison.differences()] == [(pixel, [0, 0, 1])]
    assert areas(comparison.outlines(comparison.tally.staple())) == {1: 89_500 * 49_500}


def test_the_slivers_around_one_object_are_one_place():
    [place] = compare([(10, 12, 30, 28)], [(12, 10, 28, 30)]).differences()
    assert place.geometry.area == 4 * 2 * 16


def test_cases_without_outlines_add_nothing_to_dice():
    drawn = {f"case {number}": (number, 10.0) for number in range(10)}
    figure = dice(drawn | {"empty": (0, 0)})
    assert (figure.estimate, figure.n, figure.low < 0.45 < figure.high) == (0.45, 10, True)
    assert dice({"empty": (0, 0)}).reason == "neither outlined any"
