"""Trains tissue regions on a real data set, and scores the predicted masks against its own, over all pixels.

python -m benchmarks.regions lung-regions HOME [--preset quick] [--strokes 5] [--splits validation]
"""

import argparse
import csv
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image

from benchmarks.harness import SHARED, coverslip, processor_seconds, report

PROJECT = "regions"
# The classes in the order of their values in the masks, from 1, and those that the mean is taken over.
CLASSES = {
    "lung-regions": ["tumour", "stroma", "normal"],
    "skin-layers": ["keratin", "epidermis", "junction", "dermis"],
}
SCORED = CLASSES | {"lung-regions": ["tumour", "stroma"]}
STROKE_STEPS = 12
TURNS = np.array([0, 0.3, -0.3, 0.7, -0.7, 1.2, -1.2])

Mask = NDArray[np.uint8]


@dataclass(frozen=True)
class Brush:
    """In pixels."""

    radius: int = 6
    step: int = 8


def files_of(folder: Path, split: str) -> list[str]:
    with (folder / "manifest.csv").open(newline="") as manifest:
        return [row["file"] for row in csv.DictReader(manifest) if row["split"] == split]


def read_truth(folder: Path, file: str) -> Mask:
    return np.asarray(Image.open(folder / "masks" / f"{Path(file).stem}.png"))


def import_data(home: Path, folder: Path, strokes: int, seed: int) -> None:
    classes = CLASSES[folder.name]
    coverslip(home, "create-project", PROJECT, "--template", "tissue-regions", "--classes", ",".join(classes))
    coverslip(home, "import-slides", PROJECT, folder / "images", "--manifest", folder / "manifest.csv")
    if not strokes:
        mapping = ",".join(f"{value}={name}" for value, name in enumerate(["background", *classes]))
        coverslip(home, "import-annotations", PROJECT, folder / "masks", "--map", mapping)
        return
    with tempfile.TemporaryDirectory() as shapes:
        write_strokes(Path(shapes), folder, strokes, np.random.default_rng(seed))
        coverslip(home, "import-annotations", PROJECT, shapes)


def write_strokes(out: Path, folder: Path, count: int, rng: np.random.Generator) -> None:
    """`count` simulated strokes of each class in all, on training images in turn. The background gets none."""
    truths = {file: read_truth(folder, file) for file in files_of(folder, "train")}
    features: dict[str, list[object]] = {}
    for value, name in enumerate(CLASSES[folder.name], 1):
        rooms = {file: room_for_brush(truth == value, Brush()) for file, truth in truths.items()}
        files = rng.permutation([file for file, room in rooms.items() if room.any()])
        for file in np.resize(files, count):
            geometry = shapely.geometry.mapping(simulate_stroke(rooms[file], rng, Brush()))
            feature = {"type": "Feature", "geometry": geometry, "properties": {"classification": name}}
            features.setdefault(Path(file).stem, []).append(feature)
    for stem, drawn in features.items():
        (out / f"{stem}.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": drawn}))


def room_for_brush(inside: NDArray[np.bool_], brush: Brush) -> NDArray[np.bool_]:
    depth = cv2.distanceTransform(np.pad(inside, 1).astype(np.uint8), cv2.DIST_L2, 5)
    return np.asarray(depth[1:-1, 1:-1] > brush.radius + 1)


def simulate_stroke(room: NDArray[np.bool_], rng: np.random.Generator, brush: Brush) -> shapely.Polygon:
    """A walk from a random place, as straight as the tissue allows."""
    points = [rng.choice(np.argwhere(room))[::-1] + 0.5]
    heading = rng.uniform(0, 2 * np.pi)
    for _ in range(STROKE_STEPS):
        for turn in TURNS:
            x, y = points[-1] + brush.step * np.array([np.cos(heading + turn), np.sin(heading + turn)])
            if 0 <= x < room.shape[1] and 0 <= y < room.shape[0] and room[int(y), int(x)]:
                points.append(np.array([x, y]))
                heading += turn
                break
        else:
            heading += np.pi
    return shapely.LineString([points[0], *points]).buffer(brush.radius)


def score(home: Path, folder: Path, version: int, split: str) -> dict[str, float]:
    classes = CLASSES[folder.name]
    with (folder / "manifest.csv").open(newline="") as manifest:
        mpp = next(csv.DictReader(manifest)).get("mpp")
    files = files_of(folder, split)
    overlaps = np.zeros(len(classes))
    sizes = np.zeros(len(classes))
    with tempfile.TemporaryDirectory() as out:
        options = ["--out", out, "--model", version, "--masks", *(["--mpp", mpp] if mpp else [])]
        coverslip(home, "predict", PROJECT, *(folder / "images" / file for file in files), *options)
        for file in files:
            truth = read_truth(folder, file)
            mask = np.asarray(Image.open(Path(out) / f"{Path(file).stem}.mask.png"))
            for index in range(len(classes)):
                drawn = truth == index + 1
                mapped = mask == 255 - index
                overlaps[index] += (drawn & mapped).sum()
                sizes[index] += drawn.sum() + mapped.sum()
    dice = dict(zip(classes, 2 * overlaps / sizes, strict=True))
    dice["mean"] = np.mean([dice[name] for name in SCORED[folder.name]])
    return {name: round(float(value), 4) for name, value in dice.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", choices=CLASSES)
    parser.add_argument("home", type=Path, help="a folder for the installation; an earlier run's is used again")
    parser.add_argument("--preset", default="standard")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--strokes", type=int, default=0, help="teach from this many strokes of each class, not masks")
    parser.add_argument("--minutes", help="a longer limit lets a busy machine finish all steps")
    parser.add_argument("--splits", nargs="+", default=["validation", "test"], help="leave test out while tuning")
    options = parser.parse_args()
    folder = SHARED / "data" / options.data
    if not options.home.exists():
        import_data(options.home, folder, options.strokes, options.seed)
    before = processor_seconds()
    limit = ["--minutes", options.minutes] if options.minutes else []
    trained = coverslip(options.home, "train", PROJECT, "--preset", options.preset, "--seed", options.seed, *limit)
    train_processor_seconds = round(processor_seconds() - before, 1)
    version = trained.result["version"]
    report(
        data=options.data,
        preset=options.preset,
        strokes=options.strokes,
        version=version,
        train_seconds=trained.seconds,
        train_processor_seconds=train_processor_seconds,
        train_peak_mb=trained.peak_mb,
        reported_by_the_round={key: value["estimate"] for key, value in trained.result["metrics"].items()},
        **{split: score(options.home, folder, version, split) for split in options.splits},
    )


if __name__ == "__main__":
    main()
