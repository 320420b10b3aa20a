"""How many answers a good model takes, through the review queue and in random order. The masks do the answering.

python -m benchmarks.simulated_annotator FOLDER
"""

import argparse
import csv
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.harness import FUNGI, NOMINAL_MPP, PROJECT, coverslip, environment_for, report

ORDERS = ("queue", "random")
TARGET_DICE = 0.88
ROUNDS_TO_STAY = 2
Curve = list[dict[str, float]]
"""For each round, the number of answers before it and its Dice on the validation and test splits."""


def prepare(home: Path) -> None:
    """Training slides come bare: a slide label would reveal far more than a square."""
    with (FUNGI / "manifest.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    home.mkdir(parents=True)
    manifest = home / "manifest.csv"
    with manifest.open("w", newline="") as file:
        writer = csv.DictWriter(file, ["file", "case", "split"], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    coverslip(home, "create-project", PROJECT, "--template", "nail-histology")
    coverslip(home, "import-slides", PROJECT, FUNGI / "images", "--manifest", manifest, "--mpp", NOMINAL_MPP)
    masks = [FUNGI / "masks" / row["file"] for row in rows if row["split"] != "train"]
    coverslip(home, "import-annotations", PROJECT, *masks, "--map", "0=background,128=tinea,255=tinea")


def stage(folder: Path, seed: int, name: str, after: str) -> Curve:
    """Each stage has a process, one core and a copy of the installation that the stage before it left."""
    home = folder / f"{seed}-{name}"
    result = home / "curve.json"
    if not result.exists():
        shutil.rmtree(home, ignore_errors=True)
        shutil.copytree(folder / after, home, ignore=shutil.ignore_patterns("curve.json"))
        environment = environment_for(home) | {"OMP_NUM_THREADS": "1"}
        command = [sys.executable, "-m", "benchmarks.annotator_run", name, str(seed)]
        result.write_bytes(subprocess.check_output(command, env=environment))
    return json.loads(result.read_text())


def first_lasting_round(curves: list[Curve]) -> int | None:
    """The index of the first round whose median test Dice reaches the target, and keeps it for `ROUNDS_TO_STAY` more.

    A single crossing of a noisy curve says little.
    """
    medians = np.median([[point["test"] for point in curve] for curve in curves], axis=0)
    for index in range(len(medians) - ROUNDS_TO_STAY):
        if medians[index : index + ROUNDS_TO_STAY + 1].min() >= TARGET_DICE:
            return index
    return None


def summarise(curves: list[Curve]) -> dict[str, str]:
    index = first_lasting_round(curves)
    figures = {"answers_needed": "not shown within the run" if index is None else str(curves[0][index]["answers"])}
    for split in ("validation", "test"):
        for points in zip(*curves, strict=True):
            median, lowest, highest = np.percentile([point[split] for point in points], [50, 0, 100])
            figures[f"{split}_after_{points[0]['answers']}"] = f"{median:.3f} ({lowest:.2f} to {highest:.2f})"
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="finished runs in it are used again")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4])
    options = parser.parse_args()
    folder = options.folder
    seeds = options.seeds
    if not (folder / "bare").exists():
        prepare(folder / "bare")
    runs = {}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        first_runs = {seed: pool.submit(stage, folder, seed, "start", "bare") for seed in seeds}
        starts = {seed: run.result() for seed, run in first_runs.items()}
        for seed in seeds:
            for order in ORDERS:
                runs[seed, order] = pool.submit(stage, folder, seed, order, f"{seed}-start")
    figures = {}
    for order in ORDERS:
        curves = [starts[seed] + runs[seed, order].result() for seed in seeds]
        figures[order] = summarise(curves)
    report(target_test_dice=TARGET_DICE, **figures)


if __name__ == "__main__":
    main()
