"""The forests on real films: the segmenters with each specimen left out in turn, and the stage forest.

python -m benchmarks.malaria masks HOME [paper standard unet]
python -m benchmarks.malaria stages HOME [--preset paper] [--without-test]
"""

import argparse
import csv
import json
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import SHARED, coverslip, report

MASKS = SHARED / "data" / "malaria-masks"
STAGES = SHARED / "data" / "malaria-stages"
BOXES = STAGES / "boxes.coco.json"
PROJECT = "malaria"
SEGMENTERS = {"unet": ["--method", "unet"], "unet-quick": ["--method", "unet", "--preset", "quick"]}


def import_masks(home: Path) -> None:
    coverslip(home, "create-project", PROJECT, "--template", "malaria-film")
    coverslip(home, "import-slides", PROJECT, MASKS / "images", "--manifest", MASKS / "manifest.csv")
    coverslip(home, "import-annotations", PROJECT, MASKS / "masks", "--map", "0=background,128=ignore,255=parasite")


def import_stages(home: Path) -> None:
    classes = "ring,trophozoite,schizont,gametocyte"
    coverslip(home, "create-project", PROJECT, "--template", "malaria-film", "--classes", classes)
    coverslip(home, "import-slides", PROJECT, STAGES / "images", "--manifest", STAGES / "manifest.csv")
    coverslip(home, "import-annotations", PROJECT, BOXES)


def estimates(result: dict[str, Any]) -> dict[str, list[float]]:
    """Each metric's estimate and, if it has one, its interval."""
    rounded = {}
    for key, metric in result["metrics"].items():
        values = (metric["estimate"], metric["low"], metric["high"])
        rounded[key] = [round(value, 3) for value in values if value is not None]
    return rounded


def dice_by_case(result: dict[str, Any]) -> dict[str, Any]:
    """The model's and Otsu's Dice for each case, and their means."""
    table = next(table for table in result["tables"] if table["by_case"])
    columns = {}
    means = {}
    for title in ("Dice", "Otsu: Dice"):
        index = table["header"].index(title)
        columns[title] = [float(row[index]) for row in table["rows"]]
        means[f"mean {title}"] = round(float(np.mean(columns[title])), 3)
    return columns | means


def masks(home: Path, segmenters: list[str]) -> None:
    if not home.exists():
        import_masks(home)
    for name in segmenters:
        run = coverslip(home, "cross-validate", PROJECT, *SEGMENTERS.get(name, ["--preset", name]))
        figures = dice_by_case(run.result) | estimates(run.result)
        report(segmenter=name, **figures, seconds=run.seconds, peak_mb=run.peak_mb)


def stages(home: Path, preset: str, with_test: bool) -> None:
    if not home.exists():
        import_stages(home)
    run = coverslip(home, "train", PROJECT, "--preset", preset, "--cross-validate", "--folds", 5)
    folds = estimates(run.result["cross_validation"])
    test = score_test_split(home, run.result["version"]) if with_test else {}
    report(preset=preset, five_folds=folds, test=test, seconds=run.seconds, peak_mb=run.peak_mb)


def read_true_classes() -> tuple[list[str], dict[str, list[str]]]:
    """All class names, and the classes of each image's boxes by its file name."""
    coco = json.loads(BOXES.read_text())
    class_names = {category["id"]: category["name"] for category in coco["categories"]}
    file_names = {image["id"]: image["file_name"] for image in coco["images"]}
    by_file = defaultdict(list)
    for box in coco["annotations"]:
        by_file[file_names[box["image_id"]]].append(class_names[box["category_id"]])
    return list(class_names.values()), by_file


def predict_classes(home: Path, version: int, files: list[str]) -> dict[str, list[str]]:
    """The predicted classes of each image's boxes, by its file name."""
    images = [STAGES / "images" / file for file in files]
    by_file = {}
    with tempfile.TemporaryDirectory() as out:
        coverslip(home, "predict", PROJECT, *images, "--out", out, "--model", version, "--objects", BOXES)
        for file in files:
            features = json.loads((Path(out) / f"{Path(file).stem}.geojson").read_text())["features"]
            by_file[file] = [feature["properties"]["classification"]["name"] for feature in features]
    return by_file


def score_test_split(home: Path, version: int) -> dict[str, Any]:
    with (STAGES / "manifest.csv").open(newline="") as manifest:
        files = [row["file"] for row in csv.DictReader(manifest) if row["split"] == "test"]
    class_names, true_classes = read_true_classes()
    predicted_classes = predict_classes(home, version, files)
    right = Counter[str]()
    total = Counter[str]()
    for file in files:
        for truth, predicted in zip(true_classes[file], predicted_classes[file], strict=True):
            right[truth] += truth == predicted
            total[truth] += 1
    return {
        "right": f"{right.total()} of {total.total()}",
        "accuracy": round(right.total() / total.total(), 3),
        "by_class": {name: f"{right[name]} of {total[name]}" for name in class_names},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", choices=["masks", "stages"])
    parser.add_argument("home", type=Path, help="a folder for the installation; an earlier run's is used again")
    parser.add_argument("segmenters", nargs="*", default=["paper", "standard", "unet"])
    parser.add_argument("--preset", default="standard")
    parser.add_argument("--without-test", action="store_true", help="for while tuning")
    options = parser.parse_args()
    if options.data == "masks":
        masks(options.home, options.segmenters)
    else:
        stages(options.home, options.preset, not options.without_test)


if __name__ == "__main__":
    main()
