"""Densities and hot spots of synthetic points and shapes whose answer is known."""

from itertools import combinations

import numpy as np
import pytest
import shapely

from training.density.grids import Grid
from training.density.hot_spots import Field, count_in, densest, most_covered
from training.measurements.geometry.batches import ObjectBatch


def lattice(x0, y0, x1, y1, spacing):
    columns, rows = np.meshgrid(np.arange(x0, x1, spacing), np.arange(y0, y1, spacing))
    return np.column_stack([columns.ravel(), rows.ravel()]) + spacing / 2


def test_a_lattice_has_its_density_up_to_the_edge_of_the_slide():
    points = np.concatenate([lattice(0, 0, 1000, 1230, 5), lattice(1000, 0, 2000, 1230, 10)])
    grid = Grid.for_radius(3000, 1230, 200)
    density = grid.per_area(grid.counts(points), 200)
    columns = (np.arange(grid.shape[1]) + 0.5) * grid.step
    assert density[:, columns < 750] == pytest.approx(1 / 25, rel=0.02)
    assert density[:, (columns > 1250) & (columns < 1750)] == pytest.approx(1 / 100, rel=0.02)
    assert density[:, columns > 2250].max() < 1e-12


def test_one_point_is_spread_over_the_circle():
    grid = Grid.for_radius(3000, 3000, 120)
    assert grid.per_area(grid.counts(np.array([[1500.0, 1500]])), 120).max() == pytest.approx(
        1 / (np.pi * 120**2), 0.01
    )


@pytest.mark.parametrize("side", [4, 50])
def test_squares_on_a_quarter_of_the_ground_have_that_share_however_small(side):
    corners = lattice(0, 0, 1200, 1200, 2 * side)
    patches = ObjectBatch.of(shapely.box(*corners.T, *(corners + side).T), [1] * len(corners))
    grid = Grid.for_radius(1200, 1200, 240)
    assert grid.per_area(grid.areas(patches), 240)[8:-8, 8:-8] == pytest.approx(0.25, abs=0.015)


def most_in_any_circle(points, radius):
    """A best circle can be moved until two points lie on its edge, so trying all pairs finds it."""
    best = 1
    for first, second in combinations(points, 2):
        half = (second - first) / 2
        length = np.hypot(*half)
        if length <= radius:
            aside = np.array([-half[1], half[0]]) / length * np.sqrt(radius**2 - length**2)
            for centre in (first + half + aside, first + half - aside):
                best = max(best, int((np.hypot(*(points - centre).T) <= radius + 1e-6).sum()))
    return best


@pytest.mark.parametrize("seed", range(8))
def test_the_hot_spot_of_sparse_points_is_the_best_of_all_circles(seed):
    points = np.random.default_rng(seed).uniform(3000, 27_000, (150, 2))
    field = Field(16e6, 30_000, 30_000)
    outline = densest(points, field)
    assert count_in(outline, points) == most_in_any_circle(points, field.radius)
    assert outline.area == pytest.approx(16e6, rel=1e-5)


def test_the_hot_spot_among_many_points_lies_on_the_dense_patch():
    points = np.concatenate([lattice(0, 0, 6000, 4000, 20), lattice(4000, 1000, 5200, 2200, 20) + 5])
    outline = densest(points, Field(1e6, 6000, 4000))
    assert shapely.box(3980, 980, 5220, 2220).contains(outline)
    assert count_in(outline, points) == pytest.approx(5000, rel=0.01)


def test_the_circle_stays_on_the_slide_and_is_cut_only_without_room():
    points = np.array([[30.0, 500], [60, 480]])
    outline = densest(points, Field(1e5, 1000, 1000))
    assert (outline.bounds[0], outline.area, count_in(outline, points)) == pytest.approx((0, 1e5, 2), 1e-4, 0.01)
    small = Field(1e7, 1000, 800)
    assert (small.is_cut, densest(points, small).area) == (True, 800_000)


def test_the_hot_spot_of_a_region_lies_in_its_thickest_part():
    patches = ObjectBatch.of([shapely.box(0, 100, 3000, 200), shapely.box(1800, 900, 2600, 1700)], [1, 1])
    assert patches.geometries[1].contains(most_covered(patches, Field(2e5, 3000, 2000)))
