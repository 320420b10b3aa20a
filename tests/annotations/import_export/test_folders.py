"""Folders as laboratories keep them: how files find their slides, and what is said about those that are not read."""

import gzip
import json

import pytest
import shapely
from django.core.files.uploadedfile import SimpleUploadedFile

from annotations.import_export.importer import start_annotation_import
from coverslip.errors import CoverslipError
from coverslip.imaging.coordinates import Window
from coverslip.jobs.waiting import wait_for
from coverslip.slides.models import Slide
from tests.annotations.formats import samples
from tests.annotations.formats.samples import saved
from tests.support.annotation_files import areas, bring_in, feature, write
from tests.support.helpers import add_slide, picture, work
from training.methods.truth import FIRST_CLASS, Truth
from training.rounds.snapshots import build_dataset, take_snapshot

RING = [[100, 100], [200, 100], [200, 200], [150, 200], [100, 200]]
GEOJSON = samples.geojson([RING], "tinea")
YOLO_OUTLINE = "1 0.25 0.333333 0.5 0.333333 0.5 0.666667 0.375 0.666667 0.25 0.666667"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "in"


@pytest.mark.parametrize(
    "files",
    [
        {"nail1.geojson": GEOJSON},
        {"nail1.geojson.gz": gzip.compress(GEOJSON.encode())},
        {"nail1.geojson.zip": samples.zipped({"objects.geojson": GEOJSON})},
        {"export.zip": samples.zipped({"nail1.geojson": GEOJSON})},
        {"nail1.annotations": samples.halo([RING], "tinea")},
        {"nail1.ome.tif.roi": samples.roi(RING, "tinea")},
        {"nail1_RoiSet.zip": samples.roi_set([RING], "tinea")},
        {"nail1/RoiSet.zip": samples.roi_set([RING], "tinea")},
        {"0001.xml": samples.voc([RING], "tinea").replace("slide.png", "nail1.ome.tif")},
        {"nail1.json": samples.labelme([RING], "tinea")},
        {"nail1.json": samples.histomics([RING], "tinea")},
        {"via_region_data.json": samples.via([RING], "tinea").replace("slide.png", "nail1.jpg")},
        {"job_7.zip": samples.zipped({"annotations.xml": samples.cvat([RING], "tinea").replace("slide", "nail1")})},
        {"labels/nail1.txt": YOLO_OUTLINE, "classes.txt": "serum\ntinea\n"},
        {"job_7.zip": samples.zipped({"obj_train_data/nail1.txt": YOLO_OUTLINE, "obj.names": "serum\ntinea"})},
    ],
    ids=lambda files: next(iter(files)),
)
def test_each_format_finds_its_ome_tiff_in_a_folder(project, slide, folder, files):
    Slide.objects.update(name="nail1.ome.tif")
    for name, content in files.items():
        saved(folder, name, content)
    result = bring_in(project, folder, complete=True)
    assert (result["failed"], result["notes"]) == ([], [])
    assert areas(slide) == [("outline", "tinea", 10_000), ("reviewed", "", 120_000)]


COCO = samples.coco([RING], "tinea")


@pytest.mark.parametrize(
    ("name", "content", "complete"),
    [
        ("first.qpdata", "x", ["first2"]),
        ("first.notes", "Hyphae also at the edge", ["first2"]),
        ("first (1).geojson", GEOJSON, ["first2"]),
        ("first_reader2.roi", samples.roi(RING), ["first2"]),
        ("first_mask.jpg", "x", ["first2"]),
        ("first/objects.dat", "x", ["first2"]),
        ("tool.json", '{"picture": "first.png"}', ["first2"]),
        ("first.zip", samples.zipped({"a.geojson": GEOJSON, "more.qpdata": "x"}), ["first2"]),
        ("all.json", COCO[:-20], []),
        ("project.json", '[{"result": [{"from_name": "label"}]}]', []),
        ("Annotations.geojson", GEOJSON, []),
        ("0150-0150.roi", samples.roi(RING), []),
        ("boxes.csv", "file,xmin,ymin,xmax,ymax\n", []),
        ("all.json", COCO, ["first", "first2"]),
        ("third.geojson", GEOJSON, ["first", "first2"]),
        ("manifest.csv", "file,case\nfirst.png,1\n", ["first", "first2"]),
        ("first.jpg", "x", ["first", "first2"]),
        ("first.pdf", "x", ["first", "first2"]),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_an_unread_file_is_named_and_its_slide_is_not_marked_complete(project, slide, folder, name, content, complete):
    slides = {"first": slide, "first2": add_slide(project, "first2", picture(400, 300))}
    for stem in slides:
        saved(folder, f"{stem}.geojson", GEOJSON)
    saved(folder, name, content)
    result = bring_in(project, folder, complete=True, skip_bad=True)
    assert name in str([result["failed"], result["notes"]])
    assert [stem for stem in slides if len(areas(slides[stem])) == 2] == complete
    assert sum("is not marked as fully annotated" in note for note in result["notes"]) == 2 - len(complete)


def test_a_folder_without_annotations_says_what_it_holds(project, slide, folder):
    saved(folder, "first.qpdata", "x")
    job = start_annotation_import(project=project, paths=[str(folder)], by=None)
    with pytest.raises(CoverslipError, match=r"first\.qpdata: it is QuPath's own data file"):
        wait_for(job)


def trains_as_tinea(project, x, y):
    data = build_dataset(take_snapshot(project), project)
    code = Truth(data.train[0], data).codes(Window(x, y, 1, 1))[0, 0]
    return code == FIRST_CLASS + data.classes.index("tinea")


@pytest.mark.parametrize("meaning", ["background", "ignore"])
@pytest.mark.parametrize("right", [290, 291, 399])
def test_an_exclusion_that_crosses_its_outline_does_not_train_as_the_target(project, slide, tmp_path, meaning, right):
    shapes = feature("tinea", shapely.box(10, 10, 290, 290)), feature("negative", shapely.box(200, 100, right, 200))
    bring_in(project, write(tmp_path / "first.json", *shapes), mapping=f"negative={meaning}")
    assert (trains_as_tinea(project, 250, 150), trains_as_tinea(project, 150, 150)) == (False, True)


def test_a_difficult_object_is_unknown_ground_unless_it_is_mapped(project, slide, tmp_path):
    boxes = samples.voc_box(0, 0, 10, 10), f"<difficult>1</difficult>{samples.voc_box(20, 20, 40, 40)}"
    path = saved(tmp_path, "first.xml", samples.voc_objects(*boxes, name="tinea"))
    [note] = bring_in(project, path, complete=True)["notes"]
    assert "map 'tinea (difficult)'" in note
    assert areas(slide) == [("box", "tinea", 100), ("reviewed", "", 120_000 - 400)]
    assert bring_in(project, path, mapping="tinea (difficult)=tinea")["shapes"] == 1


def test_uploaded_yolo_labels_take_their_names_from_the_list_beside_them(project, slide, cast, signed_in):
    client = signed_in(cast.admin)
    crowd = json.loads(COCO.replace("slide.png", "first.png"))
    crowd["annotations"][0]["iscrowd"] = 1
    contents = {"first.txt": YOLO_OUTLINE, "classes.txt": "a\nserum", "all.json": json.dumps(crowd)}
    files = [SimpleUploadedFile(name, text.encode()) for name, text in contents.items()]
    pk = client.post(f"/api/projects/{project.pk}/annotation-previews/", {"files": files}).json()["id"]
    work()
    page = client.get(f"/annotation-imports/{pk}/")
    rows = [(row["name"], row["mapped_to"]) for row in page.context["names"]]
    assert (rows, page.context["preview"]["failed"]) == ([("serum", "serum"), ("tinea (crowd)", "ignore")], [])
