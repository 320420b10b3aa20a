"""What `predict` and the export of predictions say of areas and sizes, on synthetic images."""

import csv
import json
import re

import numpy as np
import pytest
from PIL import Image

from coverslip.jobs.waiting import wait_for
from coverslip.projects.classes import update_class
from tests.plugins import PaletteMapper
from tests.support.general import (
    CELLS,
    COLOURS,
    LAYERS,
    cells_project,
    layered_slide,
    painted,
    regions_project,
    slide_of_cells,
)
from tests.support.helpers import GLASS, named, picture, save_png, train, work
from training.import_export.prediction_export import start_prediction_export
from training.methods.interface import Plan
from training.predictions.batch_inference import start_batch_inference


def predict(version, folder, images, **options):
    for name, pixels in images.items():
        save_png(folder / "in" / f"{name}.png", pixels)
    job = start_batch_inference(version=version, paths=[str(folder / "in")], by=None, out=folder / "out", **options)
    return named(wait_for(job).result)


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def measurements(path):
    properties = [feature["properties"] for feature in json.loads(path.read_text())["features"]]
    return {entry["classification"]["name"]: entry["measurements"] for entry in properties}


def test_regions_have_areas_shares_and_a_mask_with_a_key_and_nothing_speaks_of_calls(cast, tmp_path):
    project = regions_project(cast.admin)
    layered_slide(project, "taught", cast.admin, split="train")
    version = train(project, "")
    work()
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "broken.png").write_bytes(b"\x89PNG nonsense")
    result = predict(
        version, tmp_path, {"a": painted(LAYERS), "glass": picture(200, 200, ground=GLASS)}, mpp=2, masks=True
    )
    out = tmp_path / "out"
    layers, broken, glass = rows(out / "results.csv")
    keys = ("tissue_area_mm2", "area_mm2_epidermis", "share_dermis")
    assert [float(layers[key]) for key in keys] == pytest.approx([0.416, 0.128, 180 / 260], rel=0.005)
    assert [result["files"][0][key] for key in keys] == [float(layers[key]) for key in keys]
    assert {row[key] for row in (broken, glass) for key in (*keys, "count")} == {""}
    assert {row["call"] for row in (layers, broken, glass)} == {"not asked"}
    assert measurements(out / "a.geojson")["dermis"] == pytest.approx(
        {"Area µm^2": 288_000, "confidence": 1}, rel=0.005
    )
    mask = np.asarray(Image.open(out / "a.mask.png"))
    key = {int(row["value"]): row["class"] for row in rows(out / "mask-values.csv")}
    assert [key.get(mask[y, 200]) for y in (20, 80, 200)] == [None, "epidermis", "dermis"]

    wait_for(start_prediction_export(version=version, by=None, out=out))
    assert set(measurements(out / "taught.predictions.geojson")["dermis"]) == {"Area px^2", "confidence"}
    texts = [json.dumps(result), *(path.read_text() for path in out.iterdir() if path.suffix != ".png")]
    assert not re.findall("score|positive|negative|undetermined", "".join(texts))


def test_cells_have_sizes_and_their_cases_pooled_densities(cast, tmp_path):
    project = cells_project(cast.admin)
    slide_of_cells(project, "taught", cast.admin, split="train")
    (tmp_path / "list.csv").write_text("file,case,mpp\na.png,P,0.5\nb.png,P,1\n")
    images = {"a": painted(CELLS, ground=COLOURS["dermis"]), "b": painted(CELLS[3:], ground=COLOURS["dermis"])}
    predict(train(project, ""), tmp_path, images, manifest=tmp_path / "list.csv")
    assert [(row["count"], row["count_lymphocyte"]) for row in rows(tmp_path / "out" / "results.csv")] == [
        ("4", "3"),
        ("1", "0"),
    ]
    (case,) = rows(tmp_path / "out" / "cases.csv")
    assert [float(case[key]) for key in ("density_per_mm2_mitosis", "fraction_mitosis")] == pytest.approx(
        [2 / 0.15, 0.4]
    )
    expected = {"Area µm^2": 150, "Length µm": 15, "Width µm": 10, "confidence": 1}
    assert measurements(tmp_path / "out" / "a.geojson")["mitosis"] == pytest.approx(expected, rel=0.01)


def test_further_classes_of_a_method_for_targets_have_files_of_their_own(cast, tmp_path, monkeypatch):
    monkeypatch.setattr(PaletteMapper, "needs_target", True)
    monkeypatch.setattr(PaletteMapper, "plan", lambda *_: Plan("Compares colours.", 1, regions=["dermis"]))
    project = regions_project(cast.admin)
    update_class(shape_class=project.classes.get(name="epidermis"), by=None, is_target=True)
    project.refresh_from_db()
    layered_slide(project, "taught", cast.admin, split="train")
    predict(train(project, ""), tmp_path, {"a": painted(LAYERS)}, mpp=2, masks=True)
    out = tmp_path / "out"
    (row,) = rows(out / "results.csv")
    assert list(row)[:6] == ["file", "call", "score", "count", "count_epidermis", "note"]
    assert (row["count"], float(row["area_mm2_dermis"])) == ("1", pytest.approx(0.288, rel=0.005))
    assert [list(measurements(out / f"a{ending}.geojson")) for ending in ("", ".further")] == [
        ["epidermis"],
        ["dermis"],
    ]
    assert "score" in measurements(out / "a.geojson")["epidermis"]
    masks = [np.asarray(Image.open(out / f"a{ending}.mask.png")) for ending in ("", ".further")]
    assert [np.count_nonzero(mask) for mask in masks] == pytest.approx([32_000, 72_000], rel=0.005)
