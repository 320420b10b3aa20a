import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import shapely

from annotations.formats import geojson
from annotations.formats.records import AnnotationItem
from coverslip.errors import CoverslipError
from coverslip.imaging.coordinates import Window
from coverslip.jobs.models import Job
from coverslip.jobs.waiting import wait_for
from tests.plugins import DarknessPredictor, DarknessSegmenter
from tests.support.annotations.qupath_rules import load_as_qupath
from tests.support.helpers import annotated_slide, named, picture, save_png, train, work
from training.predictions.batch_inference import start_batch_inference
from training.versions.cards import _load_cached_model

DARK_BOX = (100, 100, 160, 130)


def by_darkness(self, slide, objects):
    def is_dark(found):
        return slide.reader.read(Window(*found.geometry.centroid.coords[0], 1, 1))[0, 0, 1] < 99

    return [replace(each, name="tinea" if is_dark(each) else "serum", sureness=0.75) for each in objects]


@pytest.fixture
def finder(project, cast):
    annotated_slide(project, cast.annotator, "learnt", "train", mpp=0.5)
    return train(project)


@pytest.fixture
def namer(finder, monkeypatch):
    monkeypatch.setattr(DarknessSegmenter, "classifies", True)
    monkeypatch.setattr(DarknessPredictor, "classify", by_darkness)
    _load_cached_model.cache_clear()
    return finder


def classify(version, folder, *objects, **options):
    for name in ("a", "b"):
        save_png(folder / "in" / f"{name}.png", picture(400, 300, [DARK_BOX]))
    files = {"paths": [str(folder / "in")], "objects": list(map(str, objects)), "out": folder / "out"}
    result = wait_for(start_batch_inference(version=version, by=None, mpp=0.5, **files, **options)).result
    rows = csv.DictReader((folder / "out" / "results.csv").read_text().splitlines())
    return result, [(row["call"], row["score"], row["count"]) for row in rows]


def features(path):
    return [(loaded.name, loaded.geometry.bounds) for loaded in load_as_qupath(path)]


def test_boxes_of_one_coco_file_are_classified_in_their_order(namer, tmp_path):
    boxes = [[200, 200, 20, 20], [100, 100, 60, 30], [10, 20, 30, 40]]
    document = {
        "images": [{"id": 0, "file_name": "images/a.png"}, {"id": 1, "file_name": "b.png"}],
        "categories": [{"id": 0, "name": "anything"}],
        "annotations": [{"image_id": 0, "category_id": 0, "bbox": box} for box in boxes],
    }
    (tmp_path / "boxes.json").write_text(json.dumps(document))
    _, rows = classify(namer, tmp_path, tmp_path / "boxes.json")
    assert rows == [("positive", "0.75", "1"), ("undetermined", "0.0", "0")], "nobody has searched the second"
    expected = [("serum", (200, 200, 220, 220)), ("tinea", DARK_BOX), ("serum", (10, 20, 40, 60))]
    assert features(tmp_path / "out" / "a.geojson") == expected


def test_points_stay_points_and_an_image_without_objects_gets_no_call(namer, tmp_path):
    geojson.write(tmp_path / "marks" / "A.geojson", [AnnotationItem("point", "?", shapely.Point(110, 110))])
    result, rows = classify(namer, tmp_path, tmp_path / "marks")
    assert features(tmp_path / "out" / "a.geojson") == [("tinea", (110, 110, 110, 110))]
    assert ([each["file"] for each in result["failed"]], rows[1][0]) == (["b.png"], "undetermined")


def test_a_version_that_cannot_do_what_is_asked_says_so_at_once(finder, tmp_path, monkeypatch):
    with pytest.raises(CoverslipError, match="cannot classify"):
        start_batch_inference(version=finder, paths=["a.png"], objects=["a.geojson"], by=None)
    monkeypatch.setattr(DarknessSegmenter, "finds", False)
    with pytest.raises(CoverslipError, match="--objects"):
        start_batch_inference(version=finder, paths=["a.png"], by=None)


def test_the_api_classifies_the_objects_of_a_mask_but_for_those_mapped_away(namer, cast, signed_in, home, tmp_path):
    values = np.zeros((300, 400), np.uint8)
    values[100:130, 100:160], values[10:20, 10:20], values[50:60, 10:20], values[200:220, 10:20] = 255, 255, 7, 128
    image, mask = save_png(tmp_path / "a.png", picture(400, 300, [DARK_BOX])), save_png(tmp_path / "m/a.png", values)
    with image.open("rb") as files, mask.open("rb") as objects:
        body = {"files": files, "objects": objects, "mpp": 0.5, "mapping": "128=ignore"}
        job = signed_in(cast.admin).post(f"/api/versions/{namer.pk}/predict/", body).json()
    work()
    [row] = named(Job.objects.get(pk=job["id"]).result)["files"]
    assert (row["count_tinea"], row["count_serum"], list((home / "uploads").iterdir())) == (1, 2, [])
