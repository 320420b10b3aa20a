"""Sizes, areas and corrections, against synthetic shapes of known size."""

import math

import numpy as np
import pytest
import shapely
from shapely.affinity import rotate, scale

from coverslip.errors import CoverslipError
from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import rasterize, trace
from coverslip.imaging.reader import open_slide
from coverslip.imaging.tissue import measure_tissue
from tests.support.helpers import GLASS, PINK, picture, save_pyramid
from training.measurements.geometry.areas import Scope
from training.measurements.geometry.batches import ObjectBatch
from training.measurements.geometry.columns import parse_ratio
from training.measurements.geometry.corrections import Corrections, CountingRule
from training.measurements.geometry.sizes import object_sizes
from training.measurements.geometry.totals import MeasuredClass, Tally, ready_to_add, whole_slide
from training.methods.data import Mark

SMALL, LARGE, EPIDERMIS, DERMIS, GLASS_ID = 1, 2, 3, 4, 5
CLASSES = [
    MeasuredClass(SMALL, "small"),
    MeasuredClass(LARGE, "CD3+/CD8+"),
    MeasuredClass(EPIDERMIS, "epidermis", is_region=True),
    MeasuredClass(DERMIS, "dermis", is_region=True),
    MeasuredClass(GLASS_ID, "Glass", is_region=True),
]
box, point = shapely.box, shapely.Point


def disc(x, y, radius):
    return point(x, y).buffer(radius, quad_segs=64)


def bent_rod(degrees, length=200, width=10):
    """An arc with round ends, `length` long from tip to tip."""
    radius = (length - width) / math.radians(degrees)
    angles = np.radians(np.linspace(0, degrees, 200))
    return shapely.LineString(np.c_[300 + radius * np.sin(angles), 400 - radius * (1 - np.cos(angles))]).buffer(
        width / 2
    )


def added_up(findings, marks=(), region=None, batch_size=2):
    """`findings` are pairs of class and geometry, and `marks` triples of kind, class and geometry."""
    drawn = [Mark(kind, class_id, geometry, author=1, drawn_by=1) for kind, class_id, geometry in marks]
    corrections = Corrections(drawn, CountingRule(totalled=[SMALL, LARGE]), [EPIDERMIS, DERMIS, GLASS_ID])
    found = ObjectBatch.of([geometry for _, geometry in findings], [class_id for class_id, _ in findings])
    batches = [found[start : start + batch_size] for start in range(0, len(found), batch_size)]
    scope = Scope(region) if region else whole_slide((0, 0, 1000, 1000))
    tally = Tally(scope, CLASSES, None)
    for contents in corrections.apply(batches):
        tally.add(ready_to_add(contents, [scope]))
    return tally.totals(corrections.reviewed)


def counts(totals):
    return {class_id: own.count for class_id, own in totals.classes.items() if own.count}


def areas(totals):
    return {class_id: own.area for class_id, own in totals.classes.items() if own.area}


@pytest.mark.parametrize(
    ("shape", "area", "length", "width"),
    [
        (box(0, 0, 20, 20), 400, 20, 20),
        (rotate(box(0, 0, 60, 10), 33), 600, 60, 10),
        (disc(50, 50, 10), math.pi * 100, 20, 20),
        (rotate(scale(disc(50, 50, 10), 3, 1), 70), math.pi * 300, 60, 20),
        (disc(50, 50, 30) - disc(50, 50, 25), math.pi * 275, 60, 60),
        (bent_rod(60), 1978.5, 200, 10),
        (bent_rod(270), 1978.5, 200, 10),
    ],
)
def test_a_shape_has_its_known_size(shape, area, length, width):
    assert object_sizes([shape]).rows() == [pytest.approx([area, length, width], rel=0.03)]
    assert object_sizes([shape]).scaled(0.5).rows() == [pytest.approx([area / 4, length / 2, width / 2], rel=0.03)]


@pytest.mark.parametrize("degrees", [90, 180])
def test_the_steps_of_pixels_do_not_lengthen_a_traced_rod(degrees):
    window = Window(0, 0, 600, 600)
    mask = np.zeros((600, 600), np.float32)
    area, inside = rasterize(bent_rod(degrees), window)
    mask[area] = inside
    assert object_sizes(trace(mask, 0.5, window)).rows()[0][1:] == pytest.approx([200, 10], rel=0.03)


def test_a_point_has_no_size_and_a_line_only_a_length():
    assert object_sizes([point(1, 1), shapely.LineString([(0, 0), (3, 4)])]).rows() == [[None] * 3, [None, 5, None]]


@pytest.mark.parametrize("size", [(800, 800), (803, 797)])
def test_the_tissue_of_a_ring_has_its_known_area(tmp_path, size):
    ring = disc(400, 400, 300) - disc(400, 400, 200)
    pixels = picture(*size, ground=GLASS)
    area, inside = rasterize(ring, Window(0, 0, *size))
    pixels[area][inside] = PINK
    tissue = measure_tissue(open_slide(save_pyramid(tmp_path / "ring.tif", pixels)))
    assert Tally(whole_slide((0, 0, *size)), [], tissue).totals().tissue_area == pytest.approx(ring.area, rel=0.01)
    assert Tally(Scope(box(0, 0, 400, 400)), [], tissue).totals().tissue_area == pytest.approx(ring.area / 4, rel=0.01)
    assert Tally(Scope(box(151, 400, 152, 401)), [], tissue).totals().tissue_area == 1


def test_an_image_without_glass_is_tissue_up_to_its_edges(tmp_path):
    assert measure_tissue(open_slide(save_pyramid(tmp_path / "full.tif", picture(257, 301)))).mask.all()


def test_overlapping_strokes_count_once_and_the_smaller_lies_on_top():
    strokes = [(DERMIS, box(0, 0, 100, 100)), (DERMIS, box(50, 0, 150, 100)), (EPIDERMIS, box(60, 10, 80, 30))]
    objects = [(SMALL, box(500, 500, 520, 520)), (SMALL, box(510, 500, 530, 520))]
    totals = added_up([], [("outline", *shape) for shape in strokes + objects])
    assert (areas(totals), counts(totals)) == ({DERMIS: 14600, EPIDERMIS: 400, SMALL: 600}, {SMALL: 2})


def test_her_strokes_and_fully_annotated_regions_override_the_map_where_they_lie():
    found = [(EPIDERMIS, box(0, 0, 1000, 200)), (DERMIS, box(0, 200, 1000, 900)), (GLASS_ID, box(0, 900, 1000, 1000))]
    marks = [
        ("outline", EPIDERMIS, box(0, 100, 100, 300)),
        ("outline", None, box(200, 0, 210, 10)),
        ("reviewed", None, box(900, 0, 1000, 500)),
        ("outline", DERMIS, box(950, 0, 1000, 100)),
    ]
    totals = added_up(found, marks)
    assert areas(totals) == {EPIDERMIS: 200_000 + 10_000 - 100 - 20_000, DERMIS: 700_000 - 40_000 + 5000, GLASS_ID: 1e5}
    assert (counts(totals), totals.tissue_area) == ({}, 900_000)


def test_rejected_retyped_accepted_and_fully_annotated_cells():
    cells = [box(x, 0, x + 10, 10) for x in range(0, 600, 100)]
    marks = [
        ("outline", None, cells[0]),
        ("outline", LARGE, cells[1]),
        ("outline", SMALL, cells[2]),
        ("point", LARGE, point(305, 5)),
        ("reviewed", None, box(390, 0, 450, 50)),
        ("outline", SMALL, box(420, 20, 425, 24)),
    ]
    totals = added_up([(SMALL, cell) for cell in cells], marks)
    assert (counts(totals), areas(totals)) == ({SMALL: 3, LARGE: 2}, {SMALL: 220, LARGE: 200})


@pytest.mark.parametrize("batch_size", [1, 3])
def test_a_drawn_point_settles_only_the_nearest_found_one(batch_size):
    found = [(SMALL, point(100, 100)), (SMALL, point(105, 100)), (SMALL, point(300, 300))]
    assert counts(added_up(found, [("point", LARGE, point(101, 101))], batch_size=batch_size)) == {SMALL: 2, LARGE: 1}


def test_an_outline_around_a_whole_structure_leaves_the_cells_in_it():
    found = [(SMALL, point(100, 100)), (SMALL, box(200, 200, 210, 210))]
    totals = added_up(found, [("outline", LARGE, box(0, 0, 500, 500))])
    assert (counts(totals), areas(totals)[SMALL]) == ({SMALL: 2, LARGE: 1}, 100)


def test_a_small_stroke_on_a_large_finding_takes_only_its_own_place():
    totals = added_up([(SMALL, box(0, 0, 100, 100))], [("outline", None, box(0, 0, 10, 10))])
    assert areas(totals) == {SMALL: 9900}


def test_a_region_cuts_areas_exactly_and_holds_the_objects_whose_centres_it_holds():
    ring = point(500, 500).buffer(400, quad_segs=900) - point(500, 500).buffer(100, quad_segs=900)
    half = point(0, 500).buffer(500, quad_segs=900) | box(0, 0, 500, 1000)
    cells = [(SMALL, box(492, 200, 502, 210)), (SMALL, box(498, 300, 508, 310)), (LARGE, point(10, 10))]
    totals = added_up([(DERMIS, ring), *cells], region=half)
    assert areas(totals) == pytest.approx({DERMIS: math.pi * 150_000 / 2, SMALL: 100}, rel=1e-5)
    assert counts(totals) == {SMALL: 1, LARGE: 1}


def test_a_ratio_is_read_although_a_name_has_a_slash():
    ratio = parse_ratio("cd3+/cd8+ / small, CD3+/CD8+", CLASSES)
    assert [[measured.id for measured in side] for side in (ratio.numerator, ratio.denominator)] == [[2], [1, 2]]
    with pytest.raises(CoverslipError, match="is no ratio"):
        parse_ratio("small/mite", CLASSES)
