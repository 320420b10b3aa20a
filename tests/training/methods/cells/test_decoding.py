"""From the network's planes to objects. The planes are those of a perfect network."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import shapely
from shapely import affinity

from training.methods.cells.outlines import trace_outlines
from training.methods.cells.peaks import find_peaks
from training.methods.cells.recipes import FIRST_TYPE, HEAT, INSIDE, OFFSET, QUICK, SIZE, UNIT_PX
from training.methods.cells.threshold import USUAL, choose_threshold, to_scores

RECIPE = replace(QUICK, names=("a", "b"), forms=("outline", "outline"), widths=(14, 9))
ROWS, COLUMNS = np.indices((96, 96))


def planes_of(shapes):
    planes = np.zeros((RECIPE.outputs, 96, 96), np.float32)
    for shape in shapes:
        x, y = shape.centroid.coords[0]
        inside = shapely.contains_xy(shape, COLUMNS, ROWS)
        planes[HEAT] = np.maximum(planes[HEAT], np.exp(-((COLUMNS - x) ** 2 + (ROWS - y) ** 2) / 8))
        planes[INSIDE][inside] = 1
        x0, y0, x1, y1 = shape.bounds
        breadth = 2 * shapely.maximum_inscribed_circle(shape).length
        planes[SIZE, inside] = np.log(np.array([[x1 - x0], [y1 - y0], [breadth]]) / UNIT_PX)
        planes[OFFSET, inside] = np.stack([x - COLUMNS, y - ROWS])[:, inside] / UNIT_PX
    planes[INSIDE] = cv2.GaussianBlur(planes[INSIDE], (0, 0), 0.7)
    planes[SIZE] *= planes[HEAT]
    planes[FIRST_TYPE + 1] = planes[HEAT]
    return planes


def rod(x, y):
    return affinity.rotate(shapely.LineString([(x - 18, y), (x + 18, y)]).buffer(3), 40)


@pytest.mark.parametrize(
    "shapes",
    [
        [shapely.Point(30.3, 40).buffer(8), shapely.Point(45, 43.6).buffer(8), shapely.Point(36, 54).buffer(7)],
        [rod(40, 40), rod(44, 35.4), rod(36, 44.6)],
        [shapely.Point(3, 90).buffer(9) & shapely.box(-0.5, -0.5, 95.5, 95.5)],
    ],
    ids=["touching cells", "rods side by side", "cut by the corner"],
)
def test_each_object_gets_its_own_centre_and_outline(shapes):
    planes = planes_of(shapes)
    peaks = find_peaks(planes, RECIPE)
    outlines = trace_outlines(planes, peaks)
    assert peaks.types.tolist() == [1] * len(shapes)
    for shape in shapes:
        distances = np.linalg.norm(peaks.centres - shape.centroid.coords[0], axis=1)
        outline = outlines[distances.argmin()]
        assert distances.min() < 0.01
        assert (outline & shape).area / (outline | shape).area > 0.8
    assert shapely.union_all(outlines).area == pytest.approx(shapely.area(outlines).sum(), rel=0.01)


def test_a_lone_outline_has_the_true_area_and_place():
    cell = shapely.Point(40.4, 50.7).buffer(10)
    planes = planes_of([cell])
    (outline,) = trace_outlines(planes, find_peaks(planes, RECIPE))
    assert outline.area == pytest.approx(cell.area, rel=0.04)
    assert outline.centroid.distance(cell.centroid) < 0.2


def test_a_second_peak_along_a_rod_is_the_same_object():
    planes = planes_of([rod(40, 40)])
    bump = 0.6 * np.exp(-((COLUMNS - 49) ** 2 + (ROWS - 48) ** 2) / 8)
    planes[HEAT] += bump
    planes[SIZE] += planes[SIZE, 40, 40, None, None] * bump
    assert len(find_peaks(planes, RECIPE).centres) == 1


def test_a_peak_without_pixels_still_gets_a_shape():
    planes = planes_of([shapely.Point(40, 40).buffer(8)])
    planes[INSIDE] = 0
    (outline,) = trace_outlines(planes, find_peaks(planes, RECIPE))
    assert outline.contains(shapely.Point(40, 40))


def test_the_threshold_parts_right_from_false_peaks_and_is_the_usual_one_where_they_lie_far_apart():
    is_right = np.array([True, True, False])
    assert 0.1 < choose_threshold(np.array([0.2, 0.18, 0.1]), is_right, 2) <= 0.18
    assert choose_threshold(np.array([0.9, 0.8, 0.1]), is_right, 2) == USUAL
    below, at, above = to_scores(np.array([0.19, 0.2, 0.21]), 0.2)
    assert below < at == pytest.approx(0.5)
    assert above > 0.5
