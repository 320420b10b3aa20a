"""Trains on fungi-tissue and scores the predicted masks against the data set's own, pixel by pixel.

python -m benchmarks.fungi_tissue HOME [--preset paper --minutes 10] [--further learnt|outlined]
"""

import argparse
import csv
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import fungi_further_classes
from benchmarks.harness import FUNGI, NOMINAL_MPP, PROJECT, coverslip, environment_for, report

SET_LEARNT = """
from coverslip_site.startup import set_up_django
set_up_django()
from coverslip.projects.models import ShapeClass
ShapeClass.objects.update(is_learnt={})
"""


def import_data(home: Path, further: bool = False) -> None:
    classes = ["--classes", ",".join(["tinea", *fungi_further_classes.CLASSES]), "--targets", "tinea"]
    coverslip(home, "create-project", PROJECT, "--template", "nail-histology", *(classes if further else []))
    coverslip(
        home, "import-slides", PROJECT, FUNGI / "images", "--manifest", FUNGI / "manifest.csv", "--mpp", NOMINAL_MPP
    )
    coverslip(home, "import-annotations", PROJECT, FUNGI / "masks", "--map", "0=background,128=tinea,255=tinea")
    if further:
        with tempfile.TemporaryDirectory() as folder:
            mapping = fungi_further_classes.write_masks(Path(folder))
            coverslip(home, "import-annotations", PROJECT, folder, "--map", mapping)


def set_learnt(home: Path, is_learnt: bool) -> None:
    """Tick or untick "learnt" for all classes, for which there is no command."""
    subprocess.run([sys.executable, "-c", SET_LEARNT.format(is_learnt)], env=environment_for(home), check=True)


def score(home: Path, version: int, split: str) -> dict[str, object]:
    with (FUNGI / "manifest.csv").open(newline="") as manifest:
        rows = [row for row in csv.DictReader(manifest) if row["split"] == split]
    by_case = defaultdict[str, np.ndarray](lambda: np.zeros(3))
    with tempfile.TemporaryDirectory() as out:
        images = [FUNGI / "images" / row["file"] for row in rows]
        options = ["--out", out, "--model", version, "--mpp", NOMINAL_MPP, "--masks"]
        predicted = coverslip(home, "predict", PROJECT, *images, *options)
        for row in rows:
            truth = np.asarray(Image.open(FUNGI / "masks" / row["file"]).convert("L")) > 0
            called = np.asarray(Image.open(Path(out) / f"{Path(row['file']).stem}.mask.png")) > 0
            by_case[row["case"]] += [(truth & called).sum(), called.sum(), truth.sum()]
    hits, called_pixels, true_pixels = np.sum(list(by_case.values()), axis=0)
    call_by_file = {result["file"]: result["call"] for result in predicted.result["files"]}
    outcomes = Counter(f"{row['label']} called {call_by_file[row['file']]}" for row in rows)
    return {
        "dice": round(dice(hits, called_pixels, true_pixels), 4),
        "precision": round(hits / called_pixels, 4),
        "recall": round(hits / true_pixels, 4),
        "dice_by_case": {case: round(dice(*counts), 3) for case, counts in by_case.items()},
        "calls": dict(sorted(outcomes.items())),
    }


def dice(hits: float, called_pixels: float, true_pixels: float) -> float:
    return 2 * hits / (called_pixels + true_pixels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path, help="a folder for the installation; an earlier run's is used again")
    parser.add_argument("--preset", default="standard")
    parser.add_argument("--seed", default=0)
    parser.add_argument("--minutes")
    parser.add_argument("--splits", nargs="+", default=["validation", "test"], help="leave test out while tuning")
    parser.add_argument(
        "--further",
        choices=["learnt", "outlined"],
        help="add model-labelled outlines of three further classes, and learn them or not; it needs a home of its own",
    )
    options = parser.parse_args()
    if not options.home.exists():
        import_data(options.home, further=bool(options.further))
    if options.further:
        set_learnt(options.home, options.further == "learnt")
    shortened = ["--minutes", options.minutes] if options.minutes else []
    trained = coverslip(options.home, "train", PROJECT, "--preset", options.preset, "--seed", options.seed, *shortened)
    version = trained.result["version"]
    scores = {split: score(options.home, version, split) for split in options.splits}
    metrics = trained.result["metrics"]
    report(
        preset=options.preset,
        version=version,
        train_seconds=trained.seconds,
        train_peak_mb=trained.peak_mb,
        dice_reported_by_the_round=metrics["dice"]["estimate"],
        dice_of_further_classes={key: metric["estimate"] for key, metric in metrics.items() if key.startswith("dice_")},
        **scores,
    )


if __name__ == "__main__":
    main()
