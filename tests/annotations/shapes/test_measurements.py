"""Distances and measuring regions are stored like shapes, but are no annotations."""

import json
import uuid

import pytest
import shapely

from annotations.import_export.converter import convert
from annotations.shapes.editing import save_shape
from annotations.shapes.geometry import to_geojson
from annotations.shapes.models import Revision, Shape
from coverslip.errors import CoverslipError
from tests.support.annotation_files import bring_in, send_out, write
from tests.support.archives import archive_of, import_archive
from tests.support.helpers import add_slide, class_id, draw, picture
from training.rounds.corrections import corrections_since_last_round
from training.rounds.snapshots import take_snapshot

DISTANCE = {"kind": "distance", "geometry": to_geojson(shapely.LineString([(10, 10), (40, 50)])), "name": "Breslow"}
REGION = {"kind": "measuring", "geometry": to_geojson(shapely.box(0, 0, 60, 60)), "name": "tinea"}


@pytest.fixture
def measured(slide, cast):
    for shape in (DISTANCE, REGION):
        save_shape(slide=slide, shape_id=uuid.uuid4(), base_version=0, by=cast.annotator, **shape)
    return slide


def measurements(slide):
    return sorted(Revision.objects.measurements().filter(slide=slide).values_list("kind", "name", "shape_class"))


def test_the_viewer_gets_them_with_their_names(measured, cast, signed_in):
    shapes = signed_in(cast.admin).get(f"/api/slides/{measured.pk}/shapes/").json()["results"]
    assert [(shape["kind"], shape["name"]) for shape in shapes] == [("distance", "Breslow"), ("measuring", "tinea")]


def test_they_teach_nothing_and_correct_nothing(project, measured):
    assert not Revision.objects.shared().exists()
    assert corrections_since_last_round(project) == 0
    assert take_snapshot(project).slides == []


def test_they_take_no_class_and_never_turn_into_annotations(project, measured, cast):
    tinea = class_id(project, "tinea")
    region = Revision.objects.get(kind="measuring")
    edit = {"slide": measured, "shape_id": region.shape_id, "base_version": 1, "by": cast.admin}
    with pytest.raises(CoverslipError, match="has no class"):
        save_shape(**edit, **REGION, class_id=tinea)
    with pytest.raises(CoverslipError, match="cannot become an annotation"):
        save_shape(**edit, kind="outline", geometry=region.geometry, class_id=tinea)
    with pytest.raises(CoverslipError, match="no length"):
        save_shape(**edit, kind="distance", geometry=to_geojson(shapely.LineString([(5, 5), (5, 5)])))


def test_an_archive_keeps_them(project, measured, tmp_path):
    copy = import_archive(archive_of(project, tmp_path / "project.zip"))
    assert measurements(copy.slides.get()) == [("distance", "Breslow", None), ("measuring", "tinea", None)]


def test_geojson_brings_them_back_as_measurements_even_if_named_like_a_class(project, measured, tmp_path):
    send_out(project, tmp_path / "out", "geojson")
    assert bring_in(project, tmp_path / "out" / "first.geojson")["shapes"] == 0
    other = add_slide(project, "second", picture(400, 300))
    features = json.loads((tmp_path / "out" / "first.geojson").read_text())["features"]
    assert bring_in(project, write(tmp_path / "second.geojson", *features))["shapes"] == 2
    assert measurements(other) == [("distance", "Breslow", None), ("measuring", "tinea", None)]
    assert not Revision.objects.live().exists()
    assert set(other.shapes.values_list("origin", flat=True)) == {"imported"}


def test_an_edit_elsewhere_changes_the_original_and_a_lost_mark_makes_no_label(project, measured, tmp_path):
    send_out(project, tmp_path / "out", "geojson")
    distance, region = json.loads((tmp_path / "out" / "first.geojson").read_text())["features"]
    distance["properties"]["name"] = "Margin"
    del region["properties"]["metadata"]
    result = bring_in(project, write(tmp_path / "first.geojson", distance, region))
    assert (result["changed"], Shape.objects.count()) == (1, 2)
    assert "having left as a measurement" in " ".join(result["notes"])
    assert measurements(measured) == [("distance", "Margin", None), ("measuring", "tinea", None)]


@pytest.mark.parametrize("file_format", ["asap", "coco", "mask"])
def test_other_formats_say_that_they_leave_them_out(project, measured, cast, tmp_path, file_format):
    draw(add_slide(project, "second", picture(400, 300)), cast.annotator, "tinea", (0, 0, 10, 10))
    result = send_out(project, tmp_path / "out", file_format)
    assert result["summary"] == "Exported the shapes of 1 slide."
    assert "2 shapes left out, as only GeoJSON holds distances and measuring regions." in result["notes"]


def test_a_conversion_leaves_them_out_and_says_so(project, measured, tmp_path):
    send_out(project, tmp_path / "out", "geojson")
    result = convert(tmp_path / "out" / "first.geojson", tmp_path / "first.xml", "asap")
    assert result["shapes"] == 0
    assert "only GeoJSON holds" in " ".join(result["notes"])
