import csv
from collections import defaultdict
from itertools import combinations

import numpy as np
import pytest
import shapely
from scipy.optimize import linear_sum_assignment
from shapely import Point, box

from coverslip.stats.marks import MarkComparison, match_marks
from coverslip.stats.matching import best_matching
from coverslip.stats.outlines import NOTHING, UNDECIDED
from tests.support.helpers import SHARED

EVERYWHERE = box(-1e4, -1e4, 1e4, 1e4)
ROD = shapely.LineString([(0, 0), (60, 60)]).buffer(2)


def matched(first, second, reach=10):
    matches = match_marks(np.array(first, object), np.array(second, object), reach)
    return sorted(zip(matches.first.tolist(), matches.second.tolist(), strict=True))


@pytest.mark.parametrize("seed", range(5))
def test_the_matching_is_as_large_and_cheap_as_the_dense_solvers(seed):
    rng = np.random.default_rng(seed)
    costs = np.where(rng.random((30, 25)) < 0.08, rng.random((30, 25)), 1000)
    first, second = np.nonzero(costs < 1000)
    chosen = best_matching(first, second, costs[first, second])
    best = costs[linear_sum_assignment(costs)]
    assert len(set(first[chosen])) == len(set(second[chosen])) == len(chosen) == (best < 1000).sum()
    assert costs[first[chosen], second[chosen]].sum() == pytest.approx(best[best < 1000].sum())


def test_a_near_neighbour_does_not_take_a_marks_only_partner():
    assert matched([Point(0, 0), Point(9, 0)], [Point(8, 0), Point(17, 0)]) == [(0, 0), (1, 1)]


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        (Point(0, 0), Point(10, 0), True),
        (Point(0, 0), Point(11, 0), False),
        (Point(58, 58), ROD, True),
        (Point(50, 10), ROD, False),
        (ROD.envelope, ROD, True),
        (box(0, 0, 20, 20), box(10, 0, 30, 20), True),
        (box(0, 0, 20, 20), box(16, 0, 36, 20), False),
        (box(0, 0, 200, 200), box(10, 10, 30, 30), False),
    ],
)
def test_which_marks_are_one_object(one, other, is_same):
    assert bool(matched([one], [other])) == bool(matched([other], [one])) == is_same


def test_a_box_around_two_cells_matches_only_one():
    assert len(matched([box(0, 0, 40, 20)], [Point(10, 10), Point(30, 10)])) == 1


def test_the_consensus_decides_each_object_and_keeps_its_best_mark():
    outline = Point(100, 100).buffer(8)
    people = [
        [(Point(100, 100), 1), (Point(200, 100), 1), (Point(300, 100), 1), (Point(900, 100), 1)],
        [(outline, 1), (Point(202, 100), 2), (Point(900, 100), 1)],
        [(box(92, 92, 108, 108), 2)],
    ]
    comparison = MarkComparison(people, box(0, 0, 500, 500), reach=10)
    (agreed, label), (tie, no_label) = comparison.outlines(comparison.tally.majority())
    assert (agreed, label, no_label, tie.contains(Point(201, 100))) == (outline, 1, UNDECIDED, True)
    assert [place.votes for place in comparison.differences()] == [[1, 1, 2], [1, 2, NOTHING], [1, NOTHING, NOTHING]]
    first_pair = comparison.pair_tallies()[0]
    assert (first_pair.overlap(0, 1, 1), first_pair.overlap(0, 1, None)) == ((2, 4), (4, 5))
    assert first_pair.same_class(0, 1) == (1, 2)


def test_nobody_has_marked_anything():
    comparison = MarkComparison([[], [], []], EVERYWHERE, reach=10)
    assert comparison.outlines(comparison.tally.staple()) == comparison.differences() == []
    assert comparison.pair_tallies()[0].overlap(0, 1, None) == (0, 0)


def dense_match_count(first, second):
    """By IoU of the corners, and the dense solver."""
    if not (len(first) and len(second)):
        return 0
    a, b = np.array(first)[:, None], np.array(second)[None]
    shared = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(axis=-1)
    sizes = (a[..., 2:] - a[..., :2]).prod(axis=-1) + (b[..., 2:] - b[..., :2]).prod(axis=-1)
    possible = 5 * shared >= sizes - shared
    return possible[linear_sum_assignment(possible, maximize=True)].sum()


@pytest.mark.shared
@pytest.mark.parametrize("task", ["asthma", "haemosiderin", "mitoses"])
def test_ten_experts_boxes_match_as_by_brute_force(task):
    corners = defaultdict(lambda: defaultdict(list))
    with (SHARED / "ten-experts" / "annotations" / f"{task}.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            if row["round"] == "unaided":
                corners[row["file"]][row["reader"]].append([int(row[key]) for key in ("x1", "y1", "x2", "y2")])
    for by_reader in list(corners.values())[:4]:
        readers = list(by_reader.values())
        comparison = MarkComparison([[(box(*each), 1) for each in boxes] for boxes in readers], EVERYWHERE, reach=10)
        expected = [(2 * dense_match_count(a, b), len(a) + len(b)) for a, b in combinations(readers, 2)]
        assert [tally.overlap(0, 1, None) for tally in comparison.pair_tallies()] == expected
        assert ((comparison.tally.votes != NOTHING).T @ comparison.tally.areas).tolist() == list(map(len, readers))
