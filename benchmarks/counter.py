"""The focal-stack counter on real spores, on real yeast stacks, and on simulated stacks.

python -m benchmarks.counter spores|yeast|simulated HOME
"""

import argparse
import csv
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
from scipy.optimize import linear_sum_assignment

from benchmarks.harness import SHARED, coverslip, report
from coverslip_site.demo.stacks import make_stack

SPORES = SHARED / "data" / "spores"
YEAST = SHARED / "data" / "yeast-stacks"
HIT_PX = 20
SIMULATED_TRAIN_SEEDS = range(1000, 1016)
SIMULATED_TEST_SEEDS = range(2000, 2020)
TRAIN_OPTIONS = {
    "standard": (),
    "paper": ("--preset", "paper"),
    "by plane": ("--preset", "paper", "--option", "baseline=plane-by-plane"),
}


class Counts(NamedTuple):
    marked: int
    counted: int
    hits: int
    right_type: int


def import_project(home: Path, project: str, folder: Path, *options: str) -> None:
    """Creates the project from the folder's images and annotations, unless the home has it already."""
    marker = home / f"{project}.imported"
    if marker.exists():
        return
    coverslip(home, "create-project", project, "--template", "focal-stack", *options)
    coverslip(home, "import-slides", project, folder / "images", "--manifest", folder / "manifest.csv")
    coverslip(home, "import-annotations", project, folder / "annotations", "--complete")
    marker.touch()


def read_objects(path: Path) -> tuple[np.ndarray, list[str]]:
    """The centres and the classes of the objects in a GeoJSON file."""
    shapes = []
    classes = []
    for feature in json.loads(path.read_text())["features"]:
        name = feature["properties"]["classification"]["name"]
        if name != "reviewed":
            shapes.append(shapely.geometry.shape(feature["geometry"]))
            classes.append(name)
    return shapely.get_coordinates(shapely.centroid(shapes)), classes


def compare(truth: Path, prediction: Path) -> Counts:
    """A hit is a finding within `HIT_PX` of a mark, in the best one-to-one assignment."""
    marks, true_classes = read_objects(truth)
    findings, predicted_classes = read_objects(prediction)
    distances = np.linalg.norm(marks[:, None] - findings, axis=2)
    costs = np.where(distances <= HIT_PX, distances, 1e6)
    hits = 0
    right_type = 0
    for mark, finding in zip(*linear_sum_assignment(costs), strict=True):
        if distances[mark, finding] <= HIT_PX:
            hits += 1
            right_type += true_classes[mark] == predicted_classes[finding]
    return Counts(len(marks), len(findings), hits, right_type)


def predict_and_compare(
    home: Path, project: str, version: int, images: Sequence[Path], truth: Path
) -> dict[str, Counts]:
    out = home / "out" / f"{project}-{version}"
    coverslip(home, "predict", project, *images, "--out", out, "--model", version)
    by_image = {}
    for image in images:
        file_name = f"{image.stem}.geojson"
        by_image[image.stem] = compare(truth / file_name, out / file_name)
    return by_image


def metrics(images: Sequence[Counts]) -> dict[str, Any]:
    total = Counts(*np.sum(images, axis=0).tolist())
    count_errors = []
    for image in images:
        if image.marked:
            count_errors.append(abs(image.counted - image.marked) / image.marked)
    return {
        "f1": round(2 * total.hits / (total.marked + total.counted), 3),
        "precision": round(total.hits / max(1, total.counted), 3),
        "recall": round(total.hits / total.marked, 3),
        "right_type": round(total.right_type / max(1, total.hits), 3),
        "median_count_error": round(float(np.median(count_errors)), 3),
    }


def spores(home: Path, preset: str, splits: Sequence[str]) -> dict[str, Any]:
    import_project(home, "spores", SPORES, "--classes", "spore")
    trained = coverslip(home, "train", "spores", "--preset", preset)
    with (SPORES / "manifest.csv").open(newline="") as manifest:
        rows = list(csv.DictReader(manifest))
    figures: dict[str, Any] = {"train_seconds": trained.seconds, "train_peak_mb": trained.peak_mb}
    for split in splits:
        images = [SPORES / "images" / row["file"] for row in rows if row["split"] == split]
        by_image = predict_and_compare(home, "spores", trained.result["version"], images, SPORES / "annotations")
        details = {name: str([counts.marked, counts.counted, counts.hits]) for name, counts in by_image.items()}
        figures[split] = metrics(list(by_image.values())) | {"marked_counted_hits": details}
    return figures


def yeast(home: Path) -> dict[str, Any]:
    import_project(home, "yeast", YEAST, "--classes", "yeast")
    result = coverslip(home, "cross-validate", "yeast").result
    estimates = {key: metric["estimate"] for key, metric in result["metrics"].items()}
    outcomes = result["tables"][0]
    totals = dict(zip(outcomes["header"], outcomes["rows"][-1], strict=True))
    return {"folds": result["summary"].splitlines()[0], **estimates, **totals}


def write_simulated_stack(seed: int, planes: slice, images: Path, annotations: Path) -> str:
    """Returns the image's file name."""
    stack = make_stack(seed, fungi=8 + seed % 15, debris=24)
    image = images / f"synthetic-{seed}.tif"
    images.mkdir(parents=True, exist_ok=True)
    replace(stack, planes=stack.planes[planes]).save(image)
    stack.save_shapes(annotations / f"{image.stem}.geojson")
    return image.name


def write_simulated_dataset(folder: Path, planes: slice) -> None:
    manifest = ["file,split"]
    for seed in SIMULATED_TRAIN_SEEDS:
        file_name = write_simulated_stack(seed, planes, folder / "images", folder / "annotations")
        manifest.append(f"{file_name},train")
    for seed in SIMULATED_TEST_SEEDS:
        write_simulated_stack(seed, planes, folder / "test", folder / "truth")
    (folder / "manifest.csv").write_text("\n".join(manifest))


def simulated_project(home: Path, project: str, planes: slice, models: Sequence[str]) -> dict[str, Any]:
    folder = home / f"synthetic-{project}"
    write_simulated_dataset(folder, planes)
    import_project(home, project, folder)
    test_images = sorted((folder / "test").iterdir())
    figures = {}
    for model in models:
        version = coverslip(home, "train", project, *TRAIN_OPTIONS[model]).result["version"]
        counts = list(predict_and_compare(home, project, version, test_images, folder / "truth").values())
        figures[f"{project}, {model}"] = metrics(counts) | {"marked": sum(image.marked for image in counts)}
    return figures


def simulated(home: Path) -> dict[str, Any]:
    five_planes = simulated_project(home, "five", slice(None), ["standard", "paper", "by plane"])
    one_plane = simulated_project(home, "one", slice(2, 3), ["standard", "paper"])
    return five_planes | one_plane


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", choices=["spores", "yeast", "simulated"])
    parser.add_argument("home", type=Path, help="a folder for the installation; an earlier run's is used again")
    parser.add_argument("--preset", default="standard", help="for the spores")
    parser.add_argument("--splits", nargs="+", default=["validation", "test"], help="leave test out while tuning")
    options = parser.parse_args()
    if options.data == "spores":
        report(**spores(options.home, options.preset, options.splits))
    elif options.data == "yeast":
        report(**yeast(options.home))
    else:
        report(**simulated(options.home))


if __name__ == "__main__":
    main()
