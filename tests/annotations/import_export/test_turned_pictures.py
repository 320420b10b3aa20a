"""Shapes on a photograph that EXIF turns, and on a picture whose pixels were made square."""

import json

import pytest
import shapely
from PIL import Image

from tests.annotations.formats import samples
from tests.support import slide_imports
from tests.support.annotation_files import bring_in, feature, send_out, shapes_of, write
from tests.support.conversions import letter_f

IN_FILE = shapely.box(10, 20, 110, 70)
TURNED = shapely.box(230, 10, 280, 110)


def import_photograph(project, tmp_path, orientation=6, **options):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(letter_f(400, 300)).save(tmp_path / "a.png", exif=exif, **options)
    slide_imports.bring_in(project, tmp_path / "a.png")
    return project.slides.get()


def only_shape(slide):
    [(_, _, wkt)] = shapes_of(slide)
    return shapely.from_wkt(wkt)


@pytest.mark.parametrize(
    ("options", "on_slide"),
    [
        ({}, TURNED),
        ({"orientation": 3}, shapely.box(290, 230, 390, 280)),
        ({"orientation": 1, "dpi": (101_600, 50_800)}, shapely.box(10, 40, 110, 140)),
    ],
)
def test_geojson_follows_the_picture_in_and_out(project, tmp_path, options, on_slide):
    slide = import_photograph(project, tmp_path, **options)
    bring_in(project, write(tmp_path / "a.geojson", feature("tinea", IN_FILE)))
    assert only_shape(slide).equals(on_slide)
    send_out(project, tmp_path / "out", "geojson")
    [exported] = json.loads((tmp_path / "out" / "a.geojson").read_text())["features"]
    assert shapely.geometry.shape(exported["geometry"]).equals(IN_FILE)


@pytest.mark.parametrize("file_format", ["geojson", "asap", "coco"])
def test_an_export_comes_back_where_it_was(project, tmp_path, file_format):
    slide = import_photograph(project, tmp_path)
    bring_in(project, write(tmp_path / "a.geojson", feature("tinea", IN_FILE)))
    send_out(project, tmp_path / "out", file_format)
    assert bring_in(project, tmp_path / "out")["failed"] == []
    assert {shapely.from_wkt(wkt).bounds for _, _, wkt in shapes_of(slide)} == {TURNED.bounds}


@pytest.mark.parametrize(("width", "height", "drawn"), [(400, 300, IN_FILE), (300, 400, TURNED)])
def test_a_stated_size_tells_whether_the_program_had_turned_the_picture(project, tmp_path, width, height, drawn):
    slide = import_photograph(project, tmp_path)
    coco = {
        "images": [{"id": 1, "file_name": "a.png", "width": width, "height": height}],
        "categories": [{"id": 1, "name": "tinea"}],
        "annotations": [
            {
                "id": 1,
                "image_id": 1,
                "category_id": 1,
                "segmentation": [shapely.get_coordinates(drawn).ravel().tolist()],
            }
        ],
    }
    (tmp_path / "a.json").write_text(json.dumps(coco))
    bring_in(project, tmp_path / "a.json")
    assert only_shape(slide).equals(TURNED)


def test_a_browser_has_turned_it_already(project, tmp_path):
    slide = import_photograph(project, tmp_path)
    ring = shapely.get_coordinates(TURNED)[:-1].astype(int).tolist()
    (tmp_path / "a.json").write_text(samples.via([ring], "tinea").replace("slide.png", "a.png"))
    bring_in(project, tmp_path / "a.json")
    assert only_shape(slide).equals(TURNED)
