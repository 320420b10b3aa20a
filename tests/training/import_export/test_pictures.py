"""Training sets and predictions, as other tools find them."""

import csv
import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import shapely
from PIL import Image

from annotations.labels.answers import label_slide
from coverslip.errors import CoverslipError
from coverslip.jobs.waiting import wait_for
from tests.support.archives import members_of
from tests.support.helpers import DARK, add_slide, annotated_slide, draw, named, picture, train, work
from training.import_export.prediction_export import start_prediction_export
from training.import_export.training_set_export import start_training_set_export


def table(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def boxes(path):
    return [shapely.geometry.shape(each["geometry"]).bounds for each in json.loads(path.read_text())["features"]]


def test_masks_say_what_is_known_and_splits_stay_apart(project, cast, tmp_path):
    partly = add_slide(project, "partly", picture(400, 300), split="train", case="=007")
    draw(partly, cast.admin, None, (0, 0, 200, 300))
    draw(partly, cast.admin, "tinea", (10, 10, 50, 30))
    draw(partly, cast.admin, "tinea", (100, 100, 120, 120), kind="box")
    label_slide(slide=add_slide(project, "clean", picture(400, 300), split="test"), answer="negative", by=None)
    label_slide(slide=add_slide(project, "somewhere", picture(400, 300)), answer="positive", by=None)
    add_slide(project, "untouched", picture(400, 300))
    out = tmp_path / "set"
    wait_for(start_training_set_export(project=project, by=None, out=out))

    rows, values = {row["image"]: row for row in table(out / "images.csv")}, table(out / "classes.csv")
    assert list(rows) == ["test/images/clean.png", "train/images/partly.png", "unassigned/images/somewhere.png"]
    assert [(row["case"], row["label"]) for row in rows.values()] == [
        ("clean", "negative"),
        ("'=007", ""),
        ("somewhere", "positive"),
    ]
    clean, mask, unknown = (np.asarray(Image.open(out / row["mask"])) for row in rows.values())
    expected = np.full((300, 400), 255)
    expected[:, :200], expected[100:120, 100:120] = 0, 255
    expected[10:30, 10:50] = next(int(row["value"]) for row in values if row["class"] == "tinea")
    assert (mask == expected).all()
    assert (set(clean.flat), set(unknown.flat)) == ({0}, {255})
    assert boxes(out / "train/objects/partly.geojson") == [(10, 10, 50, 30), (100, 100, 120, 120)]
    with pytest.raises(CoverslipError, match="not empty"):
        start_training_set_export(project=project, by=None, out=out)


def test_a_whole_slide_becomes_tiles_whose_masks_lie_on_their_pixels(project, cast, signed_in, tmp_path):
    across_a_seam = (500, 100, 540, 130)
    slide = add_slide(project, "scan", picture(4200, 600, [across_a_seam]), split="validation")
    draw(slide, cast.admin, "tinea", across_a_seam)
    draw(slide, cast.admin, "tinea", (4150, 550, 4170, 570), kind="box")
    hidden = annotated_slide(project, cast.admin, "blind")
    hidden.embargoes.create(user=cast.admin, holder="study:1")
    job = signed_in(cast.admin).post(f"/api/projects/{project.pk}/training-sets/", {"tile_px": 512}).json()
    work()
    for name, content in members_of(project.jobs.get(pk=job["id"]).folder / "training-set.zip").items():
        if not name.endswith("/"):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content)
    rows = table(tmp_path / "images.csv")
    assert [(row["x"], row["y"], row["width"]) for row in rows] == [
        ("0", "0", "512"),
        ("512", "0", "512"),
        ("4096", "512", "104"),
    ]
    for row in rows:
        image, mask = (np.asarray(Image.open(tmp_path / row[column])) for column in ("image", "mask"))
        assert ((image == DARK).all(axis=2) == (mask != 255)).all()
    assert boxes(tmp_path / rows[2]["objects"]) == [(54, 38, 74, 58)]


def test_a_training_set_for_download_does_not_fill_the_disk(project, cast, settings, monkeypatch):
    annotated_slide(project, cast.admin, "field")
    draw(add_slide(project, "scan", picture(4200, 600)), cast.admin, "tinea", (0, 0, 4200, 600))
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=settings.MIN_FREE_BYTES + 5 * 10**6))
    result = wait_for(start_training_set_export(project=project, by=None)).result
    assert result["images"] == {"unassigned": 1}
    assert [(each["file"], each["cause"][:29]) for each in result["failed"]] == [
        ("scan.png", "the server's disk is too full")
    ]


def test_predictions_are_the_promoted_versions_and_keep_test_slides_shut(project, cast, signed_in, tmp_path):
    for split in ("train", "validation"):
        annotated_slide(project, cast.admin, split, split)
    cropped = add_slide(project, "cropped", picture(400, 300, [(100, 100, 160, 130)]))
    project.slides.filter(pk=cropped.pk).update(bounds=[30, 20, 370, 280])
    held = add_slide(project, "held", picture(400, 300, [(100, 100, 160, 130)]), split="test")
    promoted = train(project)
    with pytest.raises(CoverslipError, match="no finished prediction"):
        wait_for(start_prediction_export(version=promoted, by=None, out=tmp_path))
    assert not train(project, seed=20).promoted
    work()
    job = signed_in(cast.admin).post(f"/api/projects/{project.pk}/prediction-exports/").json()
    work()
    job = project.jobs.get(pk=job["id"])
    files = members_of(job.folder / "predictions.zip")
    assert held.predictions.exists()
    assert b"held" not in b"".join([*files.values(), *map(str.encode, files)])
    assert "1 test or calibration slide left out" in named(job.result)["notes"][0]
    (feature,) = json.loads(files["cropped.predictions.geojson"])["features"]
    assert shapely.geometry.shape(feature["geometry"]).bounds == pytest.approx((70, 80, 130, 110), abs=0.6)
    assert (feature["properties"]["objectType"], feature["properties"]["classification"]["name"]) == (
        "detection",
        "tinea",
    )
    assert b"cropped.png,cropped,positive," in files["predictions.csv"]
    assert cropped.exposures.filter(user=cast.admin).exists()
