"""Imported points and boxes become outlines: in a project, and in a file that is converted."""

import json
import zipfile

import pytest
import shapely
from click.testing import CliRunner
from django.core.files.uploadedfile import SimpleUploadedFile

from annotations.import_export.importer import start_annotation_import
from annotations.shapes.editing import save_shape
from annotations.shapes.geometry import to_geojson
from annotations.shapes.models import Revision
from coverslip.jobs.models import Job
from coverslip.jobs.waiting import wait_for
from coverslip_site.cli.annotations import convert
from tests.support.helpers import add_slide, draw, named, save_png, work
from tests.training.assist.outline.scenes import OTHER, ROD, ROUND, iou, scene
from training.assist.outline.outliner import Outliner

pytestmark = pytest.mark.slow


def feature(geometry, name="tinea", **properties):
    properties["classification"] = {"name": name}
    return {"type": "Feature", "geometry": to_geojson(geometry), "properties": properties}


def collection(*features):
    return json.dumps({"type": "FeatureCollection", "features": features})


@pytest.fixture
def marked(project, tmp_path):
    slide = add_slide(project, "a", scene())
    marks = [feature(ROUND.centroid), feature(ROD.envelope, objectType="annotation"), feature(OTHER.centroid)]
    (tmp_path / "a.geojson").write_text(collection(*marks))
    wait_for(start_annotation_import(project=project, paths=[str(tmp_path / "a.geojson")], by=None))
    return slide


def test_an_outlining_is_previewed_spares_what_has_changed_is_marked_and_can_be_undone(marked, cast, signed_in):
    admin = signed_in(cast.admin)
    draw(marked, cast.annotator, "tinea", (300, 200, 350, 250), kind="box")

    def shapes():
        listed = admin.get(f"/api/slides/{marked.pk}/shapes/").json()["results"]
        return sorted(listed, key=lambda shape: (shape["origin"] == "drawn", shape["id"]))

    before = shapes()
    batch = admin.post(f"/api/projects/{marked.project_id}/outlinings/", {"slide": marked.name}).json()["id"]
    work()
    page = admin.get(f"/annotation-imports/{batch}/", follow=True).content.decode()
    assert "Outline 3 marks" in page
    assert page.count("<figure") == 3
    assert shapes() == before
    assert admin.post(f"/api/annotation-imports/{batch}/confirm/").status_code == 400

    moved = Revision.objects.get(shape=before[2]["id"])
    save_shape(
        slide=marked, shape_id=moved.shape_id, base_version=1, kind="point", class_id=moved.shape_class_id,
        geometry=to_geojson(shapely.Point(122, 222)), by=cast.annotator,
    )  # fmt: skip
    job = admin.post(f"/api/outlinings/{batch}/confirm/").json()["id"]
    assert admin.post(f"/api/outlinings/{batch}/confirm/").status_code == 400
    work()
    result = named(Job.objects.get(pk=job).result)
    assert result["summary"] == "Outlined 2 of 3 marks."
    assert result["notes"] == [
        "a.png: 1 shape left alone, for having been changed since the preview (at x 120, y 220)."
    ]
    after = shapes()
    assert [shape["kind"] for shape in after] == ["outline", "outline", "point", "box"]
    assert [shape["outlined_in_bulk"] for shape in after] == [True, True, False, False]
    assert iou(after[0]["geometry"], ROUND) > 0.9
    assert iou(after[1]["geometry"], ROD) > 0.85

    source = marked.project.annotation_imports.get(is_outlining=False)
    assert "Undo that first" in admin.post(f"/api/annotation-imports/{source.pk}/undo/").json()["detail"]
    admin.post(f"/api/annotation-imports/{batch}/undo/")
    work()
    for undone, original in zip(shapes()[:2], before, strict=False):
        for field in ("kind", "geometry", "class_id", "outlined_in_bulk"):
            assert undone[field] == original[field]


def test_without_marks_or_weights_nothing_is_begun_or_saved(marked, cast, signed_in, monkeypatch, tmp_path):
    admin = signed_in(cast.admin)
    address = f"/api/projects/{marked.project_id}/outlinings/"
    other_class = marked.project.classes.exclude(name="tinea").first()
    assert "no imported points" in admin.post(address, {"class_id": other_class.pk}).json()["detail"]
    assert marked.project.annotation_imports.count() == 1

    monkeypatch.setenv("COVERSLIP_WEIGHTS", str(tmp_path))
    batch = admin.post(address, {"class_id": "", "slide": ""}).json()["id"]
    work()
    assert "sam2.1-hiera-tiny.safetensors" in admin.get(f"/outlinings/{batch}/").content.decode()
    assert admin.post(f"/api/outlinings/{batch}/confirm/").status_code == 400
    assert admin.delete(f"/api/annotation-imports/{batch}/").status_code == 204


def test_convert_gives_one_feature_for_each_shape_in_their_order(home, tmp_path, monkeypatch):
    outline = Outliner.outline

    def finds_nothing_in_the_corner(outliner, prompt, frame):
        return None if prompt.bounds[0] == 390 else outline(outliner, prompt, frame)

    monkeypatch.setattr(Outliner, "outline", finds_nothing_in_the_corner)
    unchanged = [
        feature(shapely.Point(390, 290), "lost"),
        feature(shapely.Polygon([(0, 0), (50, 0), (0, 50)]), "triangle"),
        feature(OTHER.envelope, "square", metadata={"kind": "outline"}),
        feature(shapely.box(0, 0, 400, 300), "reviewed", objectType="annotation"),
    ]
    file = tmp_path / "marks.geojson"
    file.write_text(collection(feature(ROD.envelope, "rod"), *unchanged, feature(ROUND.centroid, "round")))
    arguments = [str(file), "--to", "geojson", "--outline", "--out", str(tmp_path / "out.geojson")]
    assert "--slide" in CliRunner().invoke(convert, arguments).output

    ran = CliRunner().invoke(convert, [*arguments, "--slide", str(save_png(tmp_path / "a.png", scene()))])
    assert ran.exit_code == 0, ran.output
    assert "shape 2 (x 390, y 290)" in ran.output
    features = json.loads((tmp_path / "out.geojson").read_text())["features"]
    names = [written["properties"]["classification"]["name"] for written in features]
    assert names == ["rod", "lost", "triangle", "square", "reviewed", "round"]
    assert iou(features[0]["geometry"], ROD) > 0.85
    assert iou(features[-1]["geometry"], ROUND) > 0.9
    for written, original in zip(features[1:-1], unchanged, strict=True):
        assert shapely.geometry.shape(written["geometry"]).equals(shapely.geometry.shape(original["geometry"]))


def test_the_api_converts_with_outlines_too(project, cast, signed_in):
    add_slide(project, "a", scene())
    file = SimpleUploadedFile("a.geojson", collection(feature(ROUND.centroid)).encode())
    body = {"file": file, "to": "geojson", "outline": True}
    answer = signed_in(cast.admin).post(f"/api/projects/{project.pk}/annotation-conversions/", body)
    work()
    with zipfile.ZipFile(Job.objects.get(pk=answer.json()["id"]).folder / "converted.zip") as download:
        [written] = json.loads(download.read("a.geojson"))["features"]
    assert iou(written["geometry"], ROUND) > 0.9
