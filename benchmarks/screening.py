"""Trains the ensemble on a public data set, and scores `predict` on its test split beside the best member alone.

python -m benchmarks.screening HOME fungi-screening|fungi-morphology [--cold] [--steps quick test member]
"""

import argparse
import csv
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from benchmarks.harness import PROJECT, SHARED, coverslip, report
from coverslip.stats.estimates import Estimate
from training.methods.confusion import Answer, accuracy_metrics
from training.methods.ensemble.auc import area_counts, area_estimate
from training.methods.ensemble.recipes import MEMBERS, short_name

NEW_LABELS = 20
STEPS = ("quick", "test", "member")


def manifest_rows(data: Path, split: str) -> list[dict[str, str]]:
    with (data / "manifest.csv").open(newline="") as manifest:
        return [row for row in csv.DictReader(manifest) if row["split"] == split]


def import_data(home: Path, data: Path) -> None:
    labels = ",".join(sorted({row["label"] for row in manifest_rows(data, "train")}))
    coverslip(home, "create-project", PROJECT, "--template", "fungal-screening", "--classes", labels)
    coverslip(home, "import-slides", PROJECT, data / "images", "--manifest", data / "manifest.csv")


def train(home: Path, *options: object) -> dict[str, Any]:
    done = coverslip(home, "train", PROJECT, *options)
    members = next(table for table in done.result["tables"] if "members" in table["title"])
    figures = {"version": done.result["version"], "seconds": done.seconds, "peak_mb": done.peak_mb}
    for model, auc, balanced_accuracy in members["rows"]:
        figures[model] = {"auc": auc, "balanced_accuracy": balanced_accuracy}
    return figures


def _rounded(value: Estimate) -> list[float]:
    return [round(number, 4) for number in (value.estimate, value.low, value.high) if number is not None]


def test(home: Path, data: Path, version: int) -> dict[str, Any]:
    rows = manifest_rows(data, "test")
    with tempfile.TemporaryDirectory() as out:
        images = (data / "images" / row["file"] for row in rows)
        done = coverslip(home, "predict", PROJECT, *images, "--out", out, "--model", version)
    result_by_file = {result["file"]: result for result in done.result["files"]}
    labels = sorted({row["label"] for row in rows})
    scores = []
    answers = []
    for row in rows:
        result = result_by_file[row["file"]]
        scores.append([result[f"score_{label}"] for label in labels])
        answers.append(Answer(row["case"], row["label"], result["call"]))
    truth = np.array([row["label"] for row in rows])[:, None] == np.array(labels)
    auc = area_estimate(area_counts(np.array(scores), truth, [row["case"] for row in rows]))
    balanced_accuracy, _ = accuracy_metrics(answers, "images")
    calls = Counter(f"{answer.truth} called {answer.said}" for answer in answers)
    return {
        "seconds": done.seconds,
        "auc": _rounded(auc),
        "balanced_accuracy": _rounded(balanced_accuracy.value),
        "calls": dict(sorted(calls.items())),
    }


def quick_round(home: Path, data: Path) -> dict[str, Any]:
    """A quick round after a few new images, in a copy of the installation."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(home, Path(scratch) / "home")
        new_images = Path(scratch) / "new"
        write_new_images(data, new_images)
        coverslip(copy, "import-slides", PROJECT, new_images, "--manifest", new_images / "manifest.csv")
        return train(copy, "--preset", "quick")


def write_new_images(data: Path, folder: Path) -> None:
    """Mirrored training images, whose features are not cached, and their manifest."""
    folder.mkdir()
    rows = manifest_rows(data, "train")
    chosen = rows[:: len(rows) // NEW_LABELS][:NEW_LABELS]
    with (folder / "manifest.csv").open("w", newline="") as manifest:
        writer = csv.DictWriter(manifest, rows[0])
        writer.writeheader()
        for row in chosen:
            file_name = f"new-{row['file']}"
            ImageOps.mirror(Image.open(data / "images" / row["file"])).save(folder / file_name)
            writer.writerow(row | {"file": file_name})


def best_member(data: Path, trained: dict[str, Any]) -> str:
    """By the leading figure on the validation images."""
    screens = any(row["label"] == "negative" for row in manifest_rows(data, "train"))
    leading = "auc" if screens else "balanced_accuracy"
    return max(MEMBERS["standard"], key=lambda member: trained[short_name(member)][leading])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path, help="a folder for the installation; an earlier run's is used again")
    parser.add_argument("data", type=lambda name: SHARED / "data" / name)
    parser.add_argument("--steps", nargs="*", choices=STEPS, default=STEPS, help="after training; none while tuning")
    parser.add_argument("--cold", action="store_true", help="first forget the features that earlier runs have kept")
    options = parser.parse_args()
    home = options.home
    data = options.data
    if not home.exists():
        import_data(home, data)
    if options.cold:
        for cache in home.glob("slides/*/*/cache"):
            shutil.rmtree(cache)
    trained = train(home)
    figures = {"standard": trained}
    if "quick" in options.steps:
        figures["quick"] = quick_round(home, data)
    if "test" in options.steps:
        figures["test"] = test(home, data, trained["version"])
    if "member" in options.steps:
        best = best_member(data, trained)
        alone = train(home, "--option", f"members={best}")
        figures[f"test, {best} alone"] = test(home, data, alone["version"])
    report(**figures)


if __name__ == "__main__":
    main()
