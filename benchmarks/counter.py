"""The focal-stack counter on real spores, on real yeast stacks, and on simulated stacks.

python -m benchmarks.counter spores|yeast|simulated HOME
"""

import argparse
import csv
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from scipy.optimize import linear_sum_assignment

from benchmarks.harness import SHARED, coverslip, report
from coverslip_site.demo.stacks import make_stack

SPORES, YEAST = SHARED / "data" / "spores", SHARED / "data" / "yeast-stacks"
HIT_PX = 20
SIMULATED_TRAIN, SIMULATED_TEST = range(1000, 1016), range(2000, 2020)
BY_PLANE = ("--preset", "paper", "--option", "baseline=plane-by-plane")


def import_project(home: Path, project: str, folder: Path, *classes: str) -> None:
    """Once for each home."""
    if not (done := home / f"{project}.imported").exists():
        coverslip(home, "create-project", project, "--template", "focal-stack", *classes)
        coverslip(home, "import-slides", project, folder / "images", "--manifest", folder / "manifest.csv")
        coverslip(home, "import-annotations", project, folder / "annotations", "--complete")
        done.touch()


def objects_in(path: Path) -> tuple[np.ndarray, list[str]]:
    features = json.loads(path.read_text())["features"]
    classed = [each for each in features if each["properties"]["classification"]["name"] != "reviewed"]
    middles = shapely.centroid([shapely.geometry.shape(each["geometry"]) for each in classed])
    return shapely.get_coordinates(middles), [each["properties"]["classification"]["name"] for each in classed]


def score(home: Path, project: str, version: int, images: Sequence[Path], truth: Path) -> dict[str, Any]:
    """A hit is a finding whose centre is within reach of a mark's, and each has at most one partner."""
    out, rows = home / "out" / f"{project}-{version}", []
    coverslip(home, "predict", project, *images, "--out", out, "--model", version)
    for image in images:
        (marks, classes), (found, names) = (objects_in(folder / f"{image.stem}.geojson") for folder in (truth, out))
        distance = np.linalg.norm(marks[:, None] - found, axis=2)
        pairs = zip(*linear_sum_assignment(np.where(distance <= HIT_PX, distance, 1e6)), strict=True)
        hits = [classes[mark] == names[finding] for mark, finding in pairs if distance[mark, finding] <= HIT_PX]
        rows.append([len(marks), len(found), len(hits), sum(hits)])
    marked, counted, right, typed = np.sum(rows, axis=0).tolist()
    return {
        "f1": round(2 * right / (marked + counted), 3),
        "precision": round(right / max(1, counted), 3),
        "recall": round(right / marked, 3),
        "right_type": round(typed / max(1, right), 3),
        "median_count_error": round(float(np.median([abs(row[1] - row[0]) / row[0] for row in rows if row[0]])), 3),
        "marked_counted_hits": {image.stem: str(row[:3]) for image, row in zip(images, rows, strict=True)},
    }


def spores(home: Path, preset: str, splits: Sequence[str]) -> dict[str, Any]:
    import_project(home, "spores", SPORES, "--classes", "spore")
    trained = coverslip(home, "train", "spores", "--preset", preset)
    with (SPORES / "manifest.csv").open(newline="") as manifest:
        rows = list(csv.DictReader(manifest))
    figures = {"train_seconds": trained.seconds, "train_peak_mb": trained.peak_mb}
    images = {split: [SPORES / "images" / row["file"] for row in rows if row["split"] == split] for split in splits}
    version = trained.result["version"]
    return figures | {name: score(home, "spores", version, own, SPORES / "annotations") for name, own in images.items()}


def yeast(home: Path) -> dict[str, Any]:
    import_project(home, "yeast", YEAST, "--classes", "yeast")
    result = coverslip(home, "cross-validate", "yeast").result
    fates = result["tables"][0]
    metrics = {key: value["estimate"] for key, value in result["metrics"].items()}
    return {
        "folds": result["summary"].splitlines()[0],
        **metrics,
        **dict(zip(fates["header"], fates["rows"][-1], strict=True)),
    }


def write_simulated(folder: Path, planes: slice) -> None:
    for part in ("images", "test"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    lines = ["file,split"]
    for seed in (*SIMULATED_TRAIN, *SIMULATED_TEST):
        stack, name, taught = (
            make_stack(seed, fungi=8 + seed % 15, debris=24),
            f"synthetic-{seed}",
            seed in SIMULATED_TRAIN,
        )
        replace(stack, planes=stack.planes[planes]).save(folder / ("images" if taught else "test") / f"{name}.tif")
        stack.save_shapes(folder / ("annotations" if taught else "truth") / f"{name}.geojson")
        lines += [f"{name}.tif,train"] * taught
    (folder / "manifest.csv").write_text("\n".join(lines))


def simulated(home: Path) -> dict[str, Any]:
    ways = {"standard": (), "paper": ("--preset", "paper")}
    figures = {}
    for project, planes, own in (("five", slice(None), ways | {"by plane": BY_PLANE}), ("one", slice(2, 3), ways)):
        write_simulated(folder := home / f"synthetic-{project}", planes)
        import_project(home, project, folder)
        for way, options in own.items():
            version = coverslip(home, "train", project, *options).result["version"]
            scored = score(home, project, version, sorted((folder / "test").iterdir()), folder / "truth")
            marked = sum(json.loads(each)[0] for each in scored.pop("marked_counted_hits").values())
            figures[f"{project}, {way}"] = scored | {"marked": marked}
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", choices=["spores", "yeast", "simulated"])
    parser.add_argument("home", type=Path, help="a folder for the installation; an earlier run's is used again")
    parser.add_argument("--preset", default="standard", help="for the spores")
    parser.add_argument("--splits", nargs="+", default=["validation", "test"], help="leave test out while tuning")
    options = parser.parse_args()
    if options.data == "spores":
        report(**spores(options.home, options.preset, options.splits))
    else:
        report(**(yeast if options.data == "yeast" else simulated)(options.home))


if __name__ == "__main__":
    main()
