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
from training.methods.ensemble.recipes import MEMBERS, short_name
from training.methods.ensemble.roc_area import area_counts, area_estimate

NEW_LABELS = 20
STEPS = ("quick", "test", "member")


def rows_of(data: Path, split: str) -> list[dict[str, str]]:
    with (data / "manifest.csv").open(newline="") as manifest:
        return [row for row in csv.DictReader(manifest) if row["split"] == split]


def import_data(home: Path, data: Path) -> None:
    labels = ",".join(sorted({row["label"] for row in rows_of(data, "train")}))
    coverslip(home, "create-project", PROJECT, "--template", "fungal-screening", "--classes", labels)
    coverslip(home, "import-slides", PROJECT, data / "images", "--manifest", data / "manifest.csv")


def train(home: Path, *options: object) -> dict[str, Any]:
    done = coverslip(home, "train", PROJECT, *options)
    members = next(table for table in done.result["tables"] if "members" in table["title"])
    validation = {row[0]: dict(zip(("auc", "balanced_accuracy"), row[1:], strict=True)) for row in members["rows"]}
    return {"version": done.result["version"], "seconds": done.seconds, "peak_mb": done.peak_mb, **validation}


def _figure(value: Estimate) -> list[float]:
    return [round(each, 4) for each in (value.estimate, value.low, value.high) if each is not None]


def test(home: Path, data: Path, version: int) -> dict[str, Any]:
    rows = rows_of(data, "test")
    with tempfile.TemporaryDirectory() as out:
        images = (data / "images" / row["file"] for row in rows)
        done = coverslip(home, "predict", PROJECT, *images, "--out", out, "--model", version)
    said = {each["file"]: each for each in done.result["files"]}
    labels, cases = sorted({row["label"] for row in rows}), [row["case"] for row in rows]
    scores = np.array([[said[row["file"]][f"score_{label}"] for label in labels] for row in rows])
    truth = np.array([row["label"] for row in rows])[:, None] == np.array(labels)
    answers = [Answer(row["case"], row["label"], said[row["file"]]["call"]) for row in rows]
    return {
        "seconds": done.seconds,
        "auc": _figure(area_estimate(area_counts(scores, truth, cases))),
        "balanced_accuracy": _figure(accuracy_metrics(answers, "images")[0].value),
        "calls": dict(sorted(Counter(f"{each.truth} called {each.said}" for each in answers).items())),
    }


def quick_round(home: Path, data: Path) -> dict[str, Any]:
    """In a copy of the installation. The new images are mirrored training images, whose features are not kept."""
    with tempfile.TemporaryDirectory() as scratch:
        copy, new = shutil.copytree(home, Path(scratch) / "home"), Path(scratch) / "new"
        new.mkdir()
        rows = rows_of(data, "train")
        rows = [row | {"file": f"new-{row['file']}"} for row in rows[:: len(rows) // NEW_LABELS][:NEW_LABELS]]
        for row in rows:
            ImageOps.mirror(Image.open(data / "images" / row["file"].removeprefix("new-"))).save(new / row["file"])
        with (new / "manifest.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
        coverslip(copy, "import-slides", PROJECT, new, "--manifest", new / "manifest.csv")
        return train(copy, "--preset", "quick")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path, help="a folder for the installation; an earlier run's is used again")
    parser.add_argument("data", type=lambda name: SHARED / "data" / name)
    parser.add_argument("--steps", nargs="*", choices=STEPS, default=STEPS, help="after training; none while tuning")
    parser.add_argument("--cold", action="store_true", help="first forget the features that earlier runs have kept")
    options = parser.parse_args()
    home, data, figures = options.home, options.data, {}
    if not home.exists():
        import_data(home, data)
    for cache in home.glob("slides/*/*/cache") if options.cold else ():
        shutil.rmtree(cache)
    figures["standard"] = trained = train(home)
    if "quick" in options.steps:
        figures["quick"] = quick_round(home, data)
    if "test" in options.steps:
        figures["test"] = test(home, data, trained["version"])
    if "member" in options.steps:
        leading = "auc" if any(row["label"] == "negative" for row in rows_of(data, "train")) else "balanced_accuracy"
        best = max(MEMBERS["standard"], key=lambda member: trained[short_name(member)][leading])
        figures[f"test, {best} alone"] = test(home, data, train(home, "--option", f"members={best}")["version"])
    report(**figures)


if __name__ == "__main__":
    main()
