"""A simulated annotator's gestures for a good model: with the click tool and the queue, and with polygons.

python -m benchmarks.gestures FOLDER [--minutes M]    (the same command goes on where it has stopped)
"""

import argparse
import itertools
import json
import math
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import environment_for, report
from benchmarks.simulated_annotator import TARGET_DICE, first_lasting_round, prepare

# A round follows as soon as her gestures have passed each of these numbers.
_STEPS = (0, 50, 75, 100, 150, 200, 300, 450, 700, 1000, 1500, 2200, 3300, 5000, 7500, 11_000)
BUDGETS = {"tools": _STEPS[:10], "tiles": _STEPS, "squares": _STEPS}
"""`tools` are the click tool and the queue. The others are polygons, on random whole tiles or squares of 128 px."""
CURVE_FILE = "curve.json"
UNFINISHED_FILE = "unfinished"
Curve = list[dict[str, Any]]


def home_of(folder: Path, way: str, seed: int) -> Path:
    return folder / f"{way}-{seed}"


def read_curve(home: Path) -> Curve:
    path = home / CURVE_FILE
    return json.loads(path.read_text()) if path.exists() else []


def run(folder: Path, way: str, seed: int, stop_at: float) -> Curve:
    """Each run has a process, one core and an installation. One that was killed within a round begins again."""
    home = home_of(folder, way, seed)
    if (home / UNFINISHED_FILE).exists():
        shutil.rmtree(home)
    if not home.exists():
        shutil.copytree(folder / "bare", home)
    if len(read_curve(home)) < len(BUDGETS[way]) and time.time() < stop_at:
        command = [sys.executable, "-m", "benchmarks.gestures_run", way, str(seed), str(stop_at)]
        subprocess.run(command, env=environment_for(home) | {"OMP_NUM_THREADS": "1"}, check=True)
    return read_curve(home)


def summarise(curves: list[Curve]) -> dict[str, Any]:
    """Medians over the seeds. `gestures_needed` is None where the target was not shown to last."""
    rows = []
    for points in zip(*curves, strict=True):
        median, lowest, highest = np.percentile([point["test"] for point in points], [50, 0, 100])
        validation = np.median([point["validation"] for point in points])
        gestures = _median_gestures(points)
        rows.append(f"{gestures}: test {median:.3f} ({lowest:.2f} to {highest:.2f}), validation {validation:.2f}")
    index = first_lasting_round(curves)
    efforts = [curve[-1]["effort"] for curve in curves]
    overlap, total = np.sum([effort["areas"] for effort in efforts], axis=0)
    figures = {
        "gestures_needed": None if index is None else _median_gestures([curve[index] for curve in curves]),
        "dice_of_her_outlines": round(overlap / total, 3),
        "rounds": rows,
    }
    for kind in ("clicks", "vertices", "keys", "squares"):
        figures[f"{kind}_in_all"] = np.median([effort[kind] for effort in efforts])
    return figures


def _median_gestures(points: Any) -> int:
    return round(np.median([point["gestures"] for point in points]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4])
    parser.add_argument("--ways", nargs="+", choices=BUDGETS, default=list(BUDGETS))
    parser.add_argument("--minutes", type=float, default=math.inf, help="begin no further round after this time")
    options = parser.parse_args()
    stop_at = time.time() + 60 * options.minutes
    if not (options.folder / "bare").exists():
        prepare(options.folder / "bare")
    runs = list(itertools.product(options.ways, options.seeds))
    runs.sort(key=lambda pair: len(read_curve(home_of(options.folder, *pair))))  # so that all seeds get equally far
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        futures = {pair: pool.submit(run, options.folder, *pair, stop_at) for pair in runs}
    figures = {}
    for way in options.ways:
        curves = [futures[way, seed].result() for seed in options.seeds]
        rounds = min(map(len, curves))
        figures[way] = {"finished": rounds == len(BUDGETS[way])}
        if rounds:
            figures[way] |= summarise([curve[:rounds] for curve in curves])
    report(target_test_dice=TARGET_DICE, **figures)


if __name__ == "__main__":
    main()
