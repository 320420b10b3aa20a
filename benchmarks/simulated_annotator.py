"""How many answers a good model takes, through the review queue and in random order. The masks do the answering.

python -m benchmarks.simulated_annotator FOLDER --full-dice X    (X: validation Dice from benchmarks.fungi_tissue)
"""

import argparse
import csv
import json
import math
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.harness import FUNGI, NOMINAL_MPP, PROJECT, coverslip, environment_for, report

ORDERS = ("queue", "random")
SHARE_OF_FULL_DICE = 0.95


def prepare(home: Path) -> None:
    """Training slides come bare: a slide label would reveal far more than a square."""
    with (FUNGI / "manifest.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    home.mkdir(parents=True)
    with (manifest := home / "manifest.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, ["file", "case", "split"], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    coverslip(home, "create-project", PROJECT, "--template", "nail-histology")
    coverslip(home, "import-slides", PROJECT, FUNGI / "images", "--manifest", manifest, "--mpp", NOMINAL_MPP)
    masks = [FUNGI / "masks" / row["file"] for row in rows if row["split"] != "train"]
    coverslip(home, "import-annotations", PROJECT, *masks, "--map", "0=background,128=tinea,255=tinea")


def stage(folder: Path, seed: int, name: str, after: str) -> list[dict[str, float]]:
    """Each stage has a process, one core and a copy of the installation that the stage before it left."""
    home = folder / f"{seed}-{name}"
    if not (result := home / "curve.json").exists():
        shutil.rmtree(home, ignore_errors=True)
        shutil.copytree(folder / after, home, ignore=shutil.ignore_patterns("curve.json"))
        environment = environment_for(home) | {"OMP_NUM_THREADS": "1"}
        command = [sys.executable, "-m", "benchmarks.annotator_run", name, str(seed)]
        result.write_bytes(subprocess.check_output(command, env=environment))
    return json.loads(result.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="finished runs in it are used again")
    parser.add_argument("--full-dice", type=float, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4])
    options = parser.parse_args()
    folder, seeds, target = options.folder, options.seeds, SHARE_OF_FULL_DICE * options.full_dice
    if not (folder / "bare").exists():
        prepare(folder / "bare")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        starts = dict(zip(seeds, pool.map(lambda seed: stage(folder, seed, "start", "bare"), seeds), strict=True))
        runs = {
            (seed, order): pool.submit(stage, folder, seed, order, f"{seed}-start")
            for seed in seeds
            for order in ORDERS
        }
    figures = {}
    for order in ORDERS:
        curves = [starts[seed] + runs[seed, order].result() for seed in seeds]
        needed = [next((at["answers"] for at in curve if at["validation"] >= target), math.inf) for curve in curves]
        figures[order] = {
            "answers_needed": str(needed),
            "median_answers": str(np.median(needed)),
            **{
                f"{split}_after_{points[0]['answers']}": "{:.3f} ({:.2f} to {:.2f})".format(
                    *np.percentile([at[split] for at in points], [50, 0, 100])
                )
                for split in ("validation", "test")
                for points in zip(*curves, strict=True)
            },
        }
    report(target=round(target, 4), **figures)


if __name__ == "__main__":
    main()
