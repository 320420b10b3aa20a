import json
import shutil
from functools import partial

import numpy as np
import pytest
import shapely
from PIL import Image

from annotations.formats import file_reader
from annotations.formats.limits import Limits
from annotations.import_export.converter import convert, read_slide_frame, start_conversion
from annotations.import_export.exporter import start_annotation_export
from annotations.import_export.importer import start_annotation_import
from annotations.labels.answers import label_shape
from annotations.shapes.editing import save_shape
from annotations.shapes.models import Revision
from coverslip.errors import CoverslipError
from coverslip.imaging.reader import SlideReader
from coverslip.jobs.waiting import wait_for
from coverslip.projects.lifecycle import create_project
from coverslip.slides.models import Slide
from tests.support.annotation_files import areas, bring_in, feature, send_out, shapes_of, write
from tests.support.helpers import add_slide, draw, picture, save_png
from training.import_export.training_set_export import start_training_set_export


@pytest.fixture
def mask():
    values = np.zeros((300, 400), np.uint8)
    values[10:30, 10:30], values[10:30, 30:50], values[100:150, 100:150] = 128, 255, 64
    values[15:20, 15:20] = 0
    return values


@pytest.mark.parametrize("file_format", ["geojson", "asap", "coco"])
def test_a_project_comes_back_as_it_went_out_also_with_scanned_bounds(project, slide, cast, tmp_path, file_format):
    draw(slide, cast.annotator, "tinea", (30.25, 40, 90, 95.5))
    draw(slide, cast.annotator, "tinea", (130, 40, 190, 95), kind="box")
    draw(slide, cast.annotator, None, (20, 30, 300, 200))
    draw(slide, cast.annotator, "serum", (50, 50, 60, 60), class_id=None, origin="rejected")
    Revision.objects.filter(kind="box").update(plane=2)
    other = create_project(name="Copy", template="nail-histology", by=None)
    twin = add_slide(other, "first", picture(400, 300))
    Slide.objects.update(bounds=[20, 30, 380, 270], planes=3)

    send_out(project, tmp_path / "out", file_format)
    [path] = (tmp_path / "out").iterdir()
    corner = file_reader.read(path, Limits())[0].items[0].geometry.bounds[:2]
    assert corner == ((10.25, 10) if file_format == "geojson" else (30.25, 40))
    assert bring_in(other, tmp_path / "out")["shapes"] == 4
    assert shapes_of(twin) == shapes_of(slide)
    assert list(twin.revisions.order_by("sequence").values_list("plane", flat=True)) == [None, 2, None, None]
    assert bring_in(project, tmp_path / "out")["shapes"] == 0


@pytest.mark.parametrize("file_format", ["geojson", "asap", "coco", "mask"])
def test_a_tied_shape_goes_out_as_neither_its_class_nor_background(project, slide, cast, tmp_path, file_format):
    draw(slide, cast.annotator, None, (0, 0, 400, 300))
    disputed = draw(slide, cast.annotator, "tinea", (10, 10, 50, 50))
    label_shape(shape=disputed.shape, shape_class=project.classes.get(name="serum"), by=cast.admin)
    [note] = send_out(project, tmp_path / "out", file_format)["notes"]
    assert "evenly split" in note

    other = create_project(name="Copy", template="nail-histology", by=None)
    twin = add_slide(other, "first", picture(400, 300))
    bring_in(other, tmp_path / "out", mapping="0=ignore,255=background")
    assert areas(twin) == [("reviewed", "", 120_000 - 1600)]
    if file_format != "mask":
        assert "Disputed: tinea or serum" in next((tmp_path / "out").iterdir()).read_text()
        assert bring_in(project, tmp_path / "out")["shapes"] == 0


def test_mask_values_with_one_meaning_join_and_ignored_pixels_stay_unknown(project, slide, mask, tmp_path):
    path, mapping = save_png(tmp_path / "FIRST_mask.png", mask), "0=background,128=tinea,255=Tinea,64=ignore"
    bring_in(project, path, mapping=mapping, complete=True)
    assert areas(slide) == [("outline", "tinea", 800 - 25), ("reviewed", "", 400 * 300 - 2500)]
    assert bring_in(project, path, mapping=mapping)["shapes"] == 0


def test_a_mask_that_may_count_the_classes_is_refused_with_that_mapping(home, tmp_path):
    project = create_project(name="Skin", template="tissue-regions", by=None, classes=["keratin", "dermis"])
    add_slide(project, "first", picture(400, 300))
    path = save_png(tmp_path / "first.png", np.repeat(np.arange(3, dtype=np.uint8), 40_000).reshape(300, 400))
    (failure,) = bring_in(project, path)["failed"]
    assert "as in 0=background,1=keratin,2=dermis" in failure["cause"]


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
    assert result["notes"] == [
        "x.json: 1 shape repaired, for crossing itself (at x 10, y 10).",
        "x.json: 1 shape left out, for having no area (at x 5, y 7).",
        "x.json: 1 shape left out, being marked 'ignore'.",
    ]


def test_every_bad_file_is_named_and_nothing_goes_in_unless_they_are_skipped(project, mask, tmp_path):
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
        "small.png": "an image of 400 x 100 pixels",
        "unmapped.png": "values 64, 128, 255",
    }
    assert {name: expected[name] in cause for name, cause in causes.items()} == dict.fromkeys(expected, True)
    assert not Revision.objects.exists()
    assert len(bring_in(project, folder, skip_bad=True)["failed"]) == len(expected)
    assert Revision.objects.get().slide.name == "good.png"


def test_a_mapping_to_an_unknown_class_is_refused_at_once(project, tmp_path):
    with pytest.raises(CoverslipError, match="unknown class 'mould'"):
        bring_in(project, tmp_path, mapping="255=mould")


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


def test_one_coco_file_puts_boxes_on_many_slides_and_names_the_images_that_it_cannot_place(project, slide, tmp_path):
    second = add_slide(project, "second", picture(400, 300))
    names = ["images/FIRST.png", "C:\\scans\\second.jpg", "third.png"]
    document = {
        "images": [{"id": number, "file_name": name} for number, name in enumerate(names)],
        "categories": [{"id": 0, "name": "tinea"}],
        "annotations": [{"image_id": n, "category_id": 0, "bbox": [5, 5, 10 + n, 10]} for n in range(3)],
    }
    (tmp_path / "boxes.coco.json").write_text(json.dumps(document))
    result = bring_in(project, tmp_path / "boxes.coco.json")
    assert (areas(slide), areas(second)) == ([("box", "tinea", 100)], [("box", "tinea", 110)])
    assert result["notes"] == ["boxes.coco.json: 1 shape on 1 other image left out (third.png)."]


def test_slides_and_files_of_other_slides_in_the_folder_stop_nothing(project, tmp_path):
    pixels = picture(400, 300)
    slide = add_slide(project, "own", pixels)
    save_png(tmp_path / "in" / "own.png", pixels)
    for name in ("own", "other"):
        write(tmp_path / "in" / f"{name}.geojson", feature("tinea", shapely.box(0, 0, 9, 9)))
    assert [each["file"] for each in bring_in(project, tmp_path / "in")["failed"]] == ["other.geojson"]
    assert areas(slide) == [("outline", "tinea", 81)]


def test_shapes_outside_the_slide_stop_the_import_until_they_are_called_strays(project, slide, tmp_path):
    boxes = [(390, 0, 410, 10), (800, 600, 1600, 1200)]
    path = write(tmp_path / "first.geojson", *(feature("tinea", shapely.box(*box)) for box in boxes))
    [failure] = bring_in(project, path)["failed"]
    assert (
        "another slide or scale: first.png is 400 x 300 pixels, and the shapes span x 390 to 1,600" in failure["cause"]
    )
    cut, left_out = bring_in(project, path, skip_outside=True)["notes"]
    assert ("cut off" in cut, "outside the slide (at x 1200, y 900)" in left_out) == (True, True)
    assert areas(slide) == [("outline", "tinea", 100)]


def test_names_may_hold_commas_and_a_star_stands_for_all_others(project, slide, tmp_path):
    sides = {"Hyphae,\xa0septate\0": 10, "Tissue": 200, "Crust 1": 3, "Crust 2": 4}
    path = write(tmp_path / "first.json", *(feature(name, shapely.box(0, 0, n, n)) for name, n in sides.items()))
    bring_in(project, path, mapping="hyphae, septate=tinea,tissue=skip,*=serum", complete=True)
    expected = [("outline", "serum", 9), ("outline", "serum", 16), ("outline", "tinea", 100), ("reviewed", "", 120_000)]
    assert areas(slide) == expected


def test_each_value_of_an_instance_mask_stays_an_object_of_its_own(project, slide, tmp_path):
    values = np.zeros((300, 400), np.uint16)
    values[10:30, 10:30], values[10:30, 30:50] = 1, 700
    bring_in(project, save_png(tmp_path / "first.png", values), mapping="*=tinea")
    assert areas(slide) == [("outline", "tinea", 400)] * 2


def test_a_shape_on_a_plane_that_the_slide_lacks_is_refused(project, slide, tmp_path):
    deep = feature("tinea", shapely.Point(5, 5))
    deep["geometry"]["plane"] = {"c": -1, "z": 3, "t": 0}
    assert "focal plane 4" in bring_in(project, write(tmp_path / "first.json", deep))["failed"][0]["cause"]


def test_a_shape_that_another_program_has_rounded_is_still_the_same_but_a_nudged_one_is_not(project, slide, tmp_path):
    ring = np.array([(10.004, 10.004), (90.125, 10.996), (50.555, 40.5), (90.125, 80.333), (10.004, 80.333)])
    nudged = ring.copy()
    nudged[2] += 1
    added = [
        bring_in(project, write(tmp_path / "first.json", *[feature("tinea", shapely.Polygon(each))] * 2))["shapes"]
        for each in (ring, np.roll(ring.round(2)[::-1], 2, axis=0), nudged)
    ]
    assert added == [1, 0, 1]


@pytest.mark.parametrize("order", [1, -1])
def test_what_one_file_ignores_is_not_reviewed_for_the_sake_of_another(project, slide, tmp_path, order):
    features = [feature("ignore", shapely.box(0, 0, 10, 10)), feature("tinea", shapely.box(20, 20, 40, 40))]
    for name, each in zip(("first.geojson", "first.json"), features[::order], strict=True):
        write(tmp_path / name, each)
    paths = [str(each) for each in sorted(tmp_path.glob("first.*json"))]
    wait_for(start_annotation_import(project=project, paths=paths, by=None, complete=True))
    assert areas(slide) == [("outline", "tinea", 400), ("reviewed", "", 120_000 - 100)]


def test_a_slide_is_not_complete_if_one_of_its_files_is_skipped(project, slide, tmp_path):
    second = add_slide(project, "second", picture(400, 300))
    (folder := tmp_path / "in").mkdir()
    for name, of_class in (("first.geojson", "tinea"), ("first.json", "Hyphae"), ("second.json", "tinea")):
        write(folder / name, feature(of_class, shapely.box(0, 0, 9, 9)))
    [note] = bring_in(project, folder, complete=True, skip_bad=True)["notes"]
    assert note.startswith("first.png is not marked as fully annotated")
    assert (len(areas(slide)), len(areas(second))) == (1, 2)


def test_ignored_ground_inside_an_outline_is_not_learnt_as_its_class(project, slide, tmp_path):
    boxes = [("tinea", 0, 100), ("ignore", 20, 40), ("serum", 25, 30)]
    path = write(tmp_path / "first.json", *(feature(name, shapely.box(a, a, b, b)) for name, a, b in boxes))
    assert "cut out" in bring_in(project, path)["notes"][0]
    assert areas(slide) == [("outline", "serum", 25), ("outline", "tinea", 10_000 - 400)]
    assert bring_in(project, path)["shapes"] == 0


def test_a_class_that_is_renamed_while_the_import_waits_makes_no_rejected_findings(project, slide, tmp_path):
    path = write(tmp_path / "first.json", feature("Fungus", shapely.box(0, 0, 9, 9)))
    job = start_annotation_import(project=project, paths=[str(path)], by=None, mapping="Fungus=tinea")
    project.classes.filter(name="tinea").update(name="hyphae")
    assert "no class 'tinea' any more" in str(wait_for(job).result["failed"])
    assert areas(slide) == []


def test_slides_with_one_stem_get_their_own_exported_shapes_back(project, slide, cast, tmp_path):
    namesake = add_slide(project, "second", picture(400, 300))
    Slide.objects.filter(pk=namesake.pk).update(name="first.svs")
    draw(namesake, cast.annotator, "tinea", (10, 10, 50, 50))
    send_out(project, tmp_path / "out", "geojson")
    result = bring_in(project, tmp_path / "out")
    assert (result["failed"], result.get("repeated")) == ([], 1)


def test_a_shape_on_all_planes_stays_there_when_qupath_adds_one_on_a_deeper_plane(project, slide, cast, tmp_path):
    Slide.objects.update(planes=3)
    draw(slide, cast.annotator, "tinea", (10, 10, 50, 50))
    send_out(project, tmp_path / "out", "geojson")
    deep, path = feature("tinea", shapely.Point(5, 5)), tmp_path / "out" / "first.geojson"
    deep["geometry"]["plane"] = {"c": -1, "z": 2, "t": 0}
    assert bring_in(project, write(path, *json.loads(path.read_text())["features"], deep))["shapes"] == 1


@pytest.mark.parametrize("start", [partial(start_annotation_export, file_format="geojson"), start_training_set_export])
def test_an_export_does_not_tell_whether_an_embargoed_slide_has_shapes(project, slide, cast, start):
    def notes():
        return wait_for(start(project=project, by=cast.admin)).result["notes"]

    draw(add_slide(project, "open", picture(60, 60)), cast.annotator, "tinea", (10, 10, 50, 50))
    slide.embargoes.create(user=cast.admin, holder="study:1")
    before = notes()
    draw(slide, cast.annotator, "tinea", (10, 10, 50, 50))
    assert notes() == before


@pytest.mark.parametrize(
    ("file_format", "name"),
    [("geojson", "first.geojson"), ("coco", "annotations.coco.json"), ("mask", "first.mask.png")],
)
def test_an_export_keeps_what_somebody_had_under_its_name(project, slide, cast, tmp_path, file_format, name):
    draw(slide, cast.annotator, "tinea", (10, 10, 50, 50))
    (out := tmp_path / "out").mkdir()
    (out / name).write_text("a week of work")
    [note] = send_out(project, out, file_format)["notes"]
    assert send_out(project, out, file_format)["notes"] == []
    [kept] = out.glob(f"{name}.*")
    assert (kept.read_text(), kept.name in note) == ("a week of work", True)


def test_converting_moves_between_qupaths_corner_and_the_images(home, tmp_path, monkeypatch):
    monkeypatch.setattr(SlideReader, "bounds", (20, 30, 380, 270))  # as of an MRXS scan
    frame = read_slide_frame(save_png(tmp_path / "a.png", picture(400, 300)))
    write(tmp_path / "a.json", feature("tinea", shapely.box(1, 2, 50, 60)))
    for source, out, file_format, corner in (
        ("a.json", "b.xml", "asap", (21, 32)),
        ("b.xml", "c.json", "geojson", (1, 2)),
    ):
        convert(tmp_path / source, tmp_path / out, file_format, frame=frame)
        assert file_reader.read(tmp_path / out, Limits())[0].items[0].geometry.bounds[:2] == corner


def test_converting_never_replaces_a_camera_image_that_is_its_slide(home, tmp_path):
    image = save_png(tmp_path / "a.png", picture(400, 300))
    with pytest.raises(CoverslipError, match="would replace"):
        convert(write(tmp_path / "a.json"), image, "asap", frame=read_slide_frame(image))


def test_converting_without_its_slide_does_not_shift_the_shapes_of_an_mrxs_silently(tmp_path):
    source, out = write(tmp_path / "a.json", feature("tinea", shapely.box(1, 2, 50, 60))), tmp_path / "out"
    assert "MRXS" in convert(source, out, "asap")["notes"][0]
    with pytest.raises(CoverslipError, match=r"about b\.MRXS.*--slide"):
        convert(source, out, "coco", image="b.MRXS")
    (tmp_path / "a.mrxs").touch()
    with pytest.raises(CoverslipError, match=r"about a\.mrxs.*--slide"):
        convert(source, out, "asap")
    assert convert(source, out, "geojson")["notes"] == []


def test_converting_in_a_project_takes_the_corner_of_the_slide_that_the_file_is_named_after(project, slide, tmp_path):
    project.slides.update(bounds=[20, 30, 380, 270])
    source = write(tmp_path / "first.json", feature("tinea", shapely.box(1, 2, 50, 60)))
    job = wait_for(start_conversion(project=project, path=str(source), file_format="asap", by=None))
    shutil.unpack_archive(job.folder / job.result["download"], tmp_path)
    assert file_reader.read(tmp_path / "first.xml", Limits())[0].items[0].geometry.bounds[:2] == (21, 32)
