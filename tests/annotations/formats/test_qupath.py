"""QuPath loads whatever the GeoJSON writer is given, and Coverslip reads it back."""

import json
import math

import numpy as np
import pytest
import shapely

from annotations.formats import file_reader, geojson
from annotations.formats.limits import Limits
from annotations.formats.records import AnnotationItem
from annotations.import_export.converter import convert
from annotations.shapes.geometry import to_geojson
from coverslip_site.demo.stacks import make_stack
from tests.annotations.formats.samples import SAMPLES, saved
from tests.support.annotations.qupath_rules import load_as_qupath

TRIANGLE = shapely.Polygon([(0, 0), (9, 0), (0, 9)])
BOW_TIE = shapely.Polygon([(0, 0), (10, 10), (10, 0), (0, 10)])
# Valid, but the hole's edge is a thousandth of a pixel from the outline, far into a slide.
NEARLY_TOUCHING = shapely.box(90_000, 50_000, 90_100, 50_100) - shapely.box(90_000.001, 50_020, 90_050, 50_050)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "slide.geojson"


def read_back(path):
    return file_reader.read(path, Limits())[0].items


def save_feature(path, geometry=TRIANGLE, **properties):
    feature = {"type": "Feature", "geometry": to_geojson(geometry), "properties": {"objectType": "annotation"}}
    feature["properties"] |= properties
    path.write_text(json.dumps({"type": "FeatureCollection", "features": [feature]}))


@pytest.mark.parametrize(
    ("fault", "rule"),
    [
        ({"classification": {"name": "tinea"}}, "needs a colour"),
        ({"classification": {"name": ":a", "color": [1, 2, 3]}}, "blank"),
        ({"classification": {"name": "a\nb", "color": [1, 2, 3]}}, "one line"),
        ({"name": None}, "never null"),
        ({"measurements": {"score": math.nan}}, "NaN"),
        ({"geometry": NEARLY_TOUCHING}, "single precision"),
        ({"geometry": shapely.GeometryCollection([TRIANGLE])}, "coordinates"),
    ],
)
def test_the_rules_refuse_what_qupath_refuses(path, fault, rule):
    save_feature(path, **fault)
    with pytest.raises(AssertionError, match=rule):
        load_as_qupath(path)


def test_a_class_keeps_its_colour_and_one_without_gets_the_same_in_every_file(path):
    items = [AnnotationItem("outline", name, TRIANGLE) for name in ("reviewed", "rejected", "ignore", "hypha", "spore")]
    geojson.write(path, [AnnotationItem("outline", "tinea", TRIANGLE, colour="#ffeb00"), *items])
    own, *made_up = (loaded.colour for loaded in load_as_qupath(path))
    assert own == "#ffeb00"
    assert len(set(made_up)) == len(items)
    geojson.write(path, reversed(items))
    assert [loaded.colour for loaded in load_as_qupath(path)] == made_up[::-1]


@pytest.mark.parametrize(
    ("name", "in_qupath"),
    [
        ("Tumor: Positive", "Tumor: Positive"),
        ("1:2", "1: 2"),
        ("PAS::weak", "PAS: weak"),
        (":yeast", "yeast"),
        ("yeast:", "yeast"),
        (":", "unnamed"),
        ("two\r\nlines", "two lines"),
        ("Hyphä 菌丝", "Hyphä 菌丝"),
    ],
)
def test_any_class_name_loads_and_comes_back_as_it_was(path, name, in_qupath):
    geojson.write(path, [AnnotationItem("outline", name, TRIANGLE)])
    assert [loaded.name for loaded in load_as_qupath(path)] == [in_qupath]
    assert [item.name for item in read_back(path)] == [name]


@pytest.mark.parametrize(("levels", "name"), [(["1", "2"], "1:2"), (["Stroma"], "Stroma")])
def test_a_class_that_qupath_respelt_comes_back_unless_somebody_changed_it_there(path, levels, name):
    save_feature(path, classification={"names": levels, "color": [1, 2, 3]}, metadata={"class": "1:2"})
    assert [item.name for item in read_back(path)] == [name]


def test_a_class_without_a_colour_as_in_files_of_the_first_release_is_still_read(path):
    save_feature(path, classification={"name": "reviewed"})
    assert [(item.name, item.colour) for item in read_back(path)] == [("reviewed", "")]


@pytest.mark.parametrize(
    ("geometry", "area"),
    [
        (NEARLY_TOUCHING, NEARLY_TOUCHING.area),
        (BOW_TIE, 50),
        (shapely.GeometryCollection([TRIANGLE, shapely.Point(50, 50)]), TRIANGLE.area),
        (shapely.box(90_000, 0, 90_000.001, 1), 0),
    ],
)
def test_an_area_that_qupath_would_refuse_is_mended_in_place(path, geometry, area):
    geojson.write(path, [AnnotationItem("outline", "tinea", geometry)])
    [loaded] = load_as_qupath(path)
    assert loaded.geometry.area == pytest.approx(area, abs=0.1)
    assert geometry.convex_hull.buffer(0.05).covers(loaded.geometry)


def test_a_sound_area_keeps_its_coordinates(path):
    outline = shapely.Polygon([(90_000.123, 50_000.456), (90_010.789, 50_000.001), (90_005, 50_020.5)])
    geojson.write(path, [AnnotationItem("outline", "tinea", outline)])
    assert load_as_qupath(path)[0].geometry == outline


def test_odd_scores_planes_remarks_and_empty_shapes_load(path):
    items = [
        AnnotationItem("point", "tinea", shapely.Point(1, 2), score=math.nan, plane=0),
        AnnotationItem("line", "", shapely.LineString([(0, 0), (5, 5)]), score=np.float32(0.5), plane=3),
        AnnotationItem("box", "ignore", shapely.box(0, 0, 5, 5), remark="Disputed: tinea or serum"),
        AnnotationItem("point", "tinea", shapely.Point()),
    ]
    geojson.write(path, items, stacked=True, faint_spots=[{"score": 0.1, "geometry": to_geojson(TRIANGLE)}])
    assert [loaded.name for loaded in load_as_qupath(path)] == ["tinea", None, "ignore"]
    assert [(item.kind, item.plane) for item in read_back(path)] == [("point", 0), ("line", 3), ("box", None)]
    geojson.write(path, [])
    assert load_as_qupath(path) == []


@pytest.mark.parametrize("name", [name for name in SAMPLES if not name.endswith(".ndpa")])  # that needs its scan
def test_a_converted_file_loads(tmp_path, name):
    source = saved(tmp_path, name, SAMPLES[name]([TRIANGLE.exterior.coords[:-1]]))
    convert(source, tmp_path / "out.geojson", "geojson")
    assert [loaded.geometry.area for loaded in load_as_qupath(tmp_path / "out.geojson")] == [TRIANGLE.area]


def test_the_shapes_of_a_demo_load(path):
    stack = make_stack(0, fungi=2, debris=0, width=300, height=300)
    stack.save_shapes(path)
    assert [loaded.name for loaded in load_as_qupath(path)] == ["reviewed", *(item.name for item in stack.fungi)]
