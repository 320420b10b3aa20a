"""Trains the cell finder on a real data set, and scores the GeoJSON that `predict` writes against the set's own marks.

python -m benchmarks.cells breast-cells HOME [--preset quick] [--splits validation]

The scoring shares no code with the product. Marks and findings are paired one to one, as many as possible. For the F1
of a type, only marks and findings of that type are paired.
"""

import argparse
import csv
import json
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from benchmarks.harness import SHARED, coverslip, processor_seconds, report

PROJECT = "cells"
CLASSES = {
    "breast-cells": ["lymphocyte", "tumour or epithelial", "stromal"],
    "colon-nuclei": ["other", "inflammatory", "epithelial", "spindle"],
    "blood-cells": ["RBC", "WBC", "Platelets"],
}
RADIUS_PX = {"breast-cells": 6, "colon-nuclei": 12}
COCO_FILE = "boxes.coco.json"
SAME_IOU = 0.5

Array = NDArray[Any]
Rule = Callable[[Array, Array], Array]
"""Which marks (rows) and findings (columns) may be paired."""


@dataclass(frozen=True)
class Objects:
    geometries: Array
    names: Array

    def of(self, name: str | None) -> Array:
        return self.geometries if name is None else self.geometries[self.names == name]


def manifest_rows(folder: Path, split: str) -> list[dict[str, str]]:
    with (folder / "manifest.csv").open(newline="") as manifest:
        return [row for row in csv.DictReader(manifest) if row["split"] == split]


def import_data(home: Path, folder: Path) -> None:
    marks = folder / COCO_FILE if (folder / COCO_FILE).exists() else folder / "annotations"
    coverslip(home, "create-project", PROJECT, "--template", "cells", "--classes", ",".join(CLASSES[folder.name]))
    coverslip(home, "import-slides", PROJECT, folder / "images", "--manifest", folder / "manifest.csv")
    coverslip(home, "import-annotations", PROJECT, marks)


def read_geojson(path: Path) -> Objects:
    features = json.loads(path.read_text())["features"]
    geometries = [shapely.make_valid(shapely.geometry.shape(feature["geometry"])) for feature in features]
    names = [feature["properties"]["classification"]["name"] for feature in features]
    return Objects(np.array(geometries, object), np.array(names, object))


def read_marks(folder: Path, file: str) -> Objects:
    if not (folder / COCO_FILE).exists():
        return read_geojson(folder / "annotations" / f"{Path(file).stem}.geojson")
    coco = json.loads((folder / COCO_FILE).read_text())
    categories = {category["id"]: category["name"] for category in coco["categories"]}
    image_id = next(image["id"] for image in coco["images"] if Path(image["file_name"]).name == file)
    boxes = []
    names = []
    for annotation in coco["annotations"]:
        if annotation["image_id"] == image_id:
            x, y, width, height = annotation["bbox"]
            boxes.append(shapely.box(x, y, x + width, y + height))
            names.append(categories[annotation["category_id"]])
    return Objects(np.array(boxes, object), np.array(names, object))


def centres(geometries: Array) -> Array:
    return shapely.get_coordinates(shapely.centroid(geometries))


def within(radius: float) -> Rule:
    return lambda marks, findings: cdist(centres(marks), centres(findings)) <= radius


def centred_in_mark(marks: Array, findings: Array) -> Array:
    return shapely.intersects(marks[:, None], shapely.centroid(findings))


def overlapping(marks: Array, findings: Array) -> Array:
    return ious(marks, findings) >= SAME_IOU


def ious(marks: Array, findings: Array) -> Array:
    rows, columns = shapely.STRtree(findings).query(marks, "intersects")
    shared = np.zeros((len(marks), len(findings)))
    shared[rows, columns] = shapely.area(shapely.intersection(marks[rows], findings[columns]))
    return shared / np.maximum(shapely.area(marks)[:, None] + shapely.area(findings) - shared, 1e-9)


def f1_scores(images: list[tuple[Objects, Objects]], classes: list[str], rule: Rule) -> dict[str, float]:
    """Pooled over the images: for objects of any type, for each type, and the mean of the types."""
    scores = {}
    for name in [None, *classes]:
        hits = 0
        total = 0
        for marks, findings in images:
            allowed = rule(marks.of(name), findings.of(name))
            hits += allowed[linear_sum_assignment(allowed, maximize=True)].sum()
            total += sum(allowed.shape)
        scores[name or "detection"] = 2 * hits / total
    scores["mean of types"] = float(np.mean([scores[name] for name in classes]))
    return {name: round(float(value), 4) for name, value in scores.items()}


def panoptic_quality(overlaps: list[Array]) -> float:
    """The mean over the images, whatever the types, as HoVer-Net reports it. Each has the IoU of all its pairs."""
    qualities = []
    for iou in overlaps:
        paired = iou[linear_sum_assignment(iou * (iou > SAME_IOU), maximize=True)]
        qualities.append(2 * paired[paired > SAME_IOU].sum() / sum(iou.shape))
    return round(float(np.mean(qualities)), 4)


def pixel_ious(instances: Array, findings: Array) -> Array:
    """Against a picture of instance numbers. A finding has the pixels whose centres lie in it."""
    numbers, sizes = np.unique(instances, return_counts=True)
    iou = np.zeros((len(numbers), len(findings)))
    for column, finding in enumerate(findings):
        x0, y0, x1, y1 = np.array(finding.bounds).astype(int)
        around = instances[y0 : y1 + 1, x0 : x1 + 1]
        rows, columns = np.indices(around.shape)
        covered = around[shapely.contains_xy(finding, x0 + columns + 0.5, y0 + rows + 0.5)]
        shared = np.bincount(np.searchsorted(numbers, covered), minlength=len(numbers))
        iou[:, column] = shared / (sizes + len(covered) - shared)
    return iou[numbers > 0]


def score(home: Path, folder: Path, version: int, split: str) -> dict[str, object]:
    rows = manifest_rows(folder, split)
    stems = [Path(row["file"]).stem for row in rows]
    with tempfile.TemporaryDirectory() as out:
        options = ["--out", out, "--model", version, *(["--mpp", rows[0]["mpp"]] if "mpp" in rows[0] else [])]
        coverslip(home, "predict", PROJECT, *(folder / "images" / row["file"] for row in rows), *options)
        found = [read_geojson(Path(out) / f"{stem}.geojson") for stem in stems]
    images = [(read_marks(folder, row["file"]), findings) for row, findings in zip(rows, found, strict=True)]
    classes = CLASSES[folder.name]
    if folder.name not in RADIUS_PX:
        return {
            "f1_by_box_iou": f1_scores(images, classes, overlapping),
            "f1_by_centre_in_box": f1_scores(images, classes, centred_in_mark),
        }
    radius = RADIUS_PX[folder.name]
    figures: dict[str, object] = {f"f1_within_{radius}_px": f1_scores(images, classes, within(radius))}
    if (folder / "instances").exists():
        by_outlines = [ious(marks.geometries, findings.geometries) for marks, findings in images]
        by_pixels = []
        for stem, findings in zip(stems, found, strict=True):
            instances = np.asarray(Image.open(folder / "instances" / f"{stem}.png"))
            by_pixels.append(pixel_ious(instances, findings.geometries))
        figures["panoptic_quality_against_outlines"] = panoptic_quality(by_outlines)
        figures["panoptic_quality_against_instances"] = panoptic_quality(by_pixels)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", choices=CLASSES)
    parser.add_argument("home", type=Path, help="a folder for the installation; an earlier run's is used again")
    parser.add_argument("--preset", default="standard")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--minutes", help="a longer limit lets a busy machine finish all steps")
    parser.add_argument("--splits", nargs="+", default=["validation", "test"], help="leave test out while tuning")
    options = parser.parse_args()
    folder = SHARED / "data" / options.data
    if not options.home.exists():
        import_data(options.home, folder)
    before = processor_seconds()
    limit = ["--minutes", options.minutes] if options.minutes else []
    trained = coverslip(options.home, "train", PROJECT, "--preset", options.preset, "--seed", options.seed, *limit)
    train_processor_seconds = round(processor_seconds() - before, 1)
    version = trained.result["version"]
    report(
        data=options.data,
        preset=options.preset,
        version=version,
        train_seconds=trained.seconds,
        train_processor_seconds=train_processor_seconds,
        train_peak_mb=trained.peak_mb,
        reported_by_the_round={key: value["estimate"] for key, value in trained.result["metrics"].items()},
        **{split: score(options.home, folder, version, split) for split in options.splits},
    )


if __name__ == "__main__":
    main()
