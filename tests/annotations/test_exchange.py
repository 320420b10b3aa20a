import json

import numpy as np
import pytest
import shapely
from PIL import Image

from annotations.exporting import start_annotation_export
from annotations.formats import geojson
from annotations.geometry import from_geojson, to_geojson
from annotations.importing import start_annotation_import
from annotations.models import Revision
from annotations.shapes import save_shape
from coverslip.errors import CoverslipError
from coverslip.jobs.running import wait_for
from coverslip.projects.creation import create_project
from coverslip.slides.models import Slide
from tests.helpers import SHARED, add_slide, draw, picture, save_png


def bring_in(project, path, **options):
    return wait_for(start_annotation_import(project=project, paths=[str(path)], by=None, **options)).result


def send_out(project, folder, file_format):
    return wait_for(start_annotation_export(project=project, file_format=file_format, by=None, out=folder)).result


def shapes_of(slide):
    rows = Revision.objects.live().filter(slide=slide).values_list("kind", "shape_class__name", "geometry")
    return sorted((kind, name or "", from_geojson(geometry).normalize().wkt) for kind, name, geometry in rows)


def areas(slide):
    return [(kind, name, round(shapely.from_wkt(wkt).area)) for kind, name, wkt in shapes_of(slide)]


def feature(name, geometry):
    return {"type": "Feature", "geometry": to_geojson(geometry), "properties": {"classification": {"name": name}}}


def write(path, *features):
    path.write_text(json.dumps(features))
    return path


@pytest.fixture
def mask():
    values = np.zeros((300, 400), np.uint8)
    values[10:30, 10:30], values[10:30, 30:50], values[100:150, 100:150] = 128, 255, 64
    values[15:20, 15:20] = 0
    return values


def test_geojson_comes_back_as_it_went_out_also_with_scanned_bounds(project, slide, cast, tmp_path):
    draw(slide, cast.annotator, "tinea", (30.25, 40, 90, 95.5))
    draw(slide, cast.annotator, "tinea", (130, 40, 190, 95), kind="box")
    draw(slide, cast.annotator, None, (20, 30, 300, 200))
    draw(slide, cast.annotator, "serum", (50, 50, 60, 60), class_id=None, origin="rejected")
    other = create_project(name="Copy", template="nail-histology", by=None)
    twin = add_slide(other, "first", picture(400, 300))
    Slide.objects.update(bounds=[20, 30, 380, 270])

    send_out(project, tmp_path / "out", "geojson")
    assert geojson.read(tmp_path / "out" / "first.geojson")[0].geometry.bounds == (10.25, 10, 70, 65.5)
    assert bring_in(other, tmp_path / "out")["shapes"] == 4
    assert shapes_of(twin) == shapes_of(slide)
    assert bring_in(project, tmp_path / "out")["shapes"] == 0


def test_mask_values_with_one_meaning_join_and_ignored_pixels_stay_unknown(project, slide, mask, tmp_path):
    path, mapping = save_png(tmp_path / "FIRST_mask.png", mask), "0=background,128=tinea,255=Tinea,64=ignore"
    bring_in(project, path, mapping=mapping, complete=True)
    assert areas(slide) == [("outline", "tinea", 800 - 25), ("reviewed", "", 400 * 300 - 2500)]
    assert bring_in(project, path, mapping=mapping)["shapes"] == 0


def test_without_background_a_mask_reviews_nothing(project, slide, mask, tmp_path):
    bring_in(project, save_png(tmp_path / "first.png", mask), mapping="128=tinea,255=tinea,64=serum")
    assert {kind for kind, _, _ in areas(slide)} == {"outline"}


@pytest.mark.parametrize("name", ["first.png", "first.tif"])
def test_a_palette_masks_labels_are_its_indices(project, slide, mask, tmp_path, name):
    image = Image.fromarray((mask == 64).astype(np.uint8), "P")
    image.putpalette([0, 0, 0, 200, 30, 30])
    image.save(tmp_path / name)
    bring_in(project, tmp_path / name, mapping="1=serum")
    assert areas(slide) == [("outline", "serum", 2500)]


def test_an_exported_mask_has_every_pixel_of_the_imported_one(project, slide, mask, tmp_path):
    bring_in(project, save_png(tmp_path / "first.png", mask), mapping="0=background,128=tinea,255=serum,64=ignore")
    send_out(project, tmp_path / "out", "mask")
    legend = dict(
        pair.split("=")[::-1] for pair in (tmp_path / "out" / "mask-values.txt").read_text().strip().split(",")
    )
    exported = np.asarray(Image.open(tmp_path / "out" / "first.mask.png"))
    for value, name in ((0, "background"), (128, "tinea"), (255, "serum"), (64, "ignore")):
        assert ((exported == int(legend[name])) == (mask == value)).all()


def test_repairs_are_reported_and_complete_reviews_the_slide(project, slide, tmp_path):
    bow_tie = shapely.Polygon([(0, 0), (20, 20), (20, 0), (0, 20)])
    features = [
        feature("Fungus", bow_tie),
        feature("Fungus", shapely.box(5, 5, 5, 9)),
        feature("Note", shapely.box(100, 100, 110, 200)),
    ]
    result = bring_in(
        project,
        write(tmp_path / "x.json", *features),
        slide="first.png",
        mapping="fungus=tinea,Note=ignore",
        complete=True,
    )
    assert areas(slide) == [("outline", "tinea", 200), ("reviewed", "", 120_000 - 1000)]
    assert [note.split(",")[0] for note in result["notes"]] == ["x.json: 1 shape repaired", "x.json: 1 shape left out"]


def test_a_bad_file_is_named_and_adds_nothing_while_the_others_go_in(project, mask, tmp_path):
    good, folder = feature("tinea", shapely.box(0, 0, 9, 9)), tmp_path / "in"
    for name in ("good", "unknown", "outside", "cut", "small", "unmapped"):
        add_slide(project, name, picture(400, 300))
    save_png(folder / "small.png", mask[:100])
    save_png(folder / "unmapped.png", mask)
    write(folder / "good.geojson", good)
    write(folder / "nobody.geojson", good)
    write(folder / "unknown.geojson", good, feature("Tumor", shapely.box(0, 0, 9, 9)))
    write(folder / "outside.geojson", good, feature("tinea", shapely.box(900, 900, 990, 990)))
    (folder / "cut.geojson").write_text(json.dumps([good])[:-9])
    causes = {failure["file"]: failure["cause"] for failure in bring_in(project, folder)["failed"]}
    expected = {
        "nobody.geojson": "no slide in the project is named 'nobody'",
        "unknown.geojson": "unknown class Tumor",
        "outside.geojson": "outside the slide",
        "cut.geojson": "not valid JSON",
        "small.png": "the mask is 400 x 100 pixels",
        "unmapped.png": "values 64, 128, 255",
    }
    assert {name: expected[name] in cause for name, cause in causes.items()} == dict.fromkeys(expected, True)
    assert Revision.objects.get().slide.name == "good.png"


def test_a_mapping_to_an_unknown_class_is_refused_at_once(project, tmp_path):
    with pytest.raises(CoverslipError, match="unknown class 'mould'"):
        bring_in(project, tmp_path, mapping="255=mould")


@pytest.mark.shared
def test_files_saved_by_qupath_have_their_known_areas_and_boxes():
    folder = SHARED / "annotation-files" / "qupath-geojson"
    for name, expected in json.loads((folder / "expected.json").read_text())["files"].items():
        geometries = [item.geometry for item in geojson.read(folder / name)]
        assert shapely.area(geometries).sum() == pytest.approx(expected["total_area"], rel=1e-3), name
        assert shapely.total_bounds(geometries) == pytest.approx(expected["bbox"], abs=0.01), name


def test_importing_again_undoes_no_correction(project, slide, cast, tmp_path):
    path = write(tmp_path / "first.geojson", feature("tinea", shapely.box(0, 0, 9, 9)))
    bring_in(project, path)
    wrong = Revision.objects.get()
    state = {"kind": "outline", "geometry": wrong.geometry, "class_id": project.classes.get(name="serum").pk}
    save_shape(slide=slide, shape_id=wrong.shape_id, base_version=1, by=cast.annotator, **state)
    bring_in(project, path)
    assert areas(slide) == [("outline", "serum", 81)]


def test_background_drawn_inside_a_target_is_an_outline_and_elsewhere_a_reviewed_region(project, slide, tmp_path):
    boxes = [("tinea", 10, 50), ("background", 20, 30), ("background", 0, 100)]
    bring_in(project, write(tmp_path / "first.json", *(feature(name, shapely.box(a, a, b, b)) for name, a, b in boxes)))
    assert areas(slide) == [("outline", "", 100), ("outline", "tinea", 1600), ("reviewed", "", 10_000)]


def test_one_coco_file_puts_boxes_on_many_slides(project, slide, tmp_path):
    second = add_slide(project, "second", picture(400, 300))
    document = {
        "images": [{"id": 0, "file_name": "images/FIRST.png"}, {"id": 1, "file_name": "second.png"}],
        "categories": [{"id": 0, "name": "tinea"}],
        "annotations": [{"image_id": n, "category_id": 0, "bbox": [5, 5, 10 + n, 10]} for n in (0, 1)],
    }
    (tmp_path / "boxes.coco.json").write_text(json.dumps(document))
    bring_in(project, tmp_path / "boxes.coco.json")
    assert (areas(slide), areas(second)) == ([("box", "tinea", 100)], [("box", "tinea", 110)])
