"""The forests on real films: the segmenters with each specimen left out in turn, and the stage forest.

python -m benchmarks.malaria masks HOME [paper standard unet]
python -m benchmarks.malaria stages HOME [--preset paper] [--without-test]
"""

import argparse
import csv
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import SHARED, coverslip, report

MASKS, STAGES = SHARED / "data" / "malaria-masks", SHARED / "data" / "malaria-stages"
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
    coverslip(home, "import-annotations", PROJECT, STAGES / "boxes.coco.json")


def figures(result: dict[str, Any]) -> dict[str, Any]:
    ends = ("estimate", "low", "high")
    return {
        key: [round(each[end], 3) for end in ends if each[end] is not None] for key, each in result["metrics"].items()
    }


def masks(home: Path, names: list[str]) -> None:
    if not home.exists():
        import_masks(home)
    for name in names:
        tried = coverslip(home, "cross-validate", PROJECT, *SEGMENTERS.get(name, ["--preset", name]))
        cases = next(each for each in tried.result["tables"] if each["by_case"])
        dice = {
            column: [float(row[cases["header"].index(column)]) for row in cases["rows"]]
            for column in ("Dice", "Otsu: Dice")
        }
        means = {f"mean {column}": round(float(np.mean(values)), 3) for column, values in dice.items()}
        report(segmenter=name, **dice, **means, **figures(tried.result), seconds=tried.seconds, peak_mb=tried.peak_mb)


def stages(home: Path, preset: str, with_test: bool) -> None:
    if not home.exists():
        import_stages(home)
    trained = coverslip(home, "train", PROJECT, "--preset", preset, "--cross-validate", "--folds", 5)
    folds = figures(trained.result["cross_validation"])
    test = score_test(home, trained.result["version"]) if with_test else {}
    report(preset=preset, five_folds=folds, test=test, seconds=trained.seconds, peak_mb=trained.peak_mb)


def score_test(home: Path, version: int) -> dict[str, Any]:
    with (STAGES / "manifest.csv").open(newline="") as manifest:
        files = [row["file"] for row in csv.DictReader(manifest) if row["split"] == "test"]
    coco = json.loads((STAGES / "boxes.coco.json").read_text())
    names, ids = (
        {each["id"]: each["name"] for each in coco["categories"]},
        {each["file_name"]: each["id"] for each in coco["images"]},
    )
    pairs: list[tuple[str, str]] = []
    with tempfile.TemporaryDirectory() as out:
        options = ["--out", out, "--model", version, "--objects", STAGES / "boxes.coco.json"]
        coverslip(home, "predict", PROJECT, *(STAGES / "images" / file for file in files), *options)
        for file in files:
            truth = [names[each["category_id"]] for each in coco["annotations"] if each["image_id"] == ids[file]]
            features = json.loads((Path(out) / f"{Path(file).stem}.geojson").read_text())["features"]
            pairs += zip(truth, (each["properties"]["classification"]["name"] for each in features), strict=True)
    by_class = {name: [said == name for truth, said in pairs if truth == name] for name in names.values()}
    return {
        "right": f"{sum(truth == said for truth, said in pairs)} of {len(pairs)}",
        "accuracy": round(float(np.mean([truth == said for truth, said in pairs])), 3),
        "by_class": {name: f"{sum(own)} of {len(own)}" for name, own in by_class.items()},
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
