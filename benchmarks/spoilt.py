"""How often a spoilt positive tile of a test split is called negative, and how often a clean one is held to be flawed.

python -m benchmarks.spoilt HOME unet|ensemble|forest|focal-stack [--split validation] [--seed 1]
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.harness import PROJECT, coverslip, report
from benchmarks.labelled_tiles import SETS, Tile, TileSet, import_tiles
from benchmarks.spoiling import SPOILERS
from training.methods.quality.flaws import FLAWS

MOST_POSITIVES = 40
CLEAN = "clean"
Calls = dict[str, list[tuple[Tile, dict[str, Any]]]]
"""For each kind of spoiling, the tiles with their rows of results.csv."""


def train(home: Path, tile_set: TileSet) -> None:
    with tempfile.TemporaryDirectory() as folder:
        import_tiles(home, tile_set, Path(folder))
    coverslip(home, "train", PROJECT)


def predict(home: Path, tile_set: TileSet, split: str, seed: int, folder: Path) -> Calls:
    tiles = [tile for tile in tile_set.tiles() if tile.split == split]
    random = np.random.default_rng(seed)
    positives = [tile for tile in tiles if tile.label == "positive"]
    chosen = [positives[index] for index in random.permutation(len(positives))[:MOST_POSITIVES]]
    copies = [(tile, CLEAN, tile.pixels, 1.0) for tile in tiles]
    for tile in chosen:
        for kind, spoil in SPOILERS.items():
            spoilt = spoil(tile.pixels, np.isin(tile.mask, tile_set.pathogen_values), random)
            if tile_set.mpp or spoilt.mpp_factor == 1:  # the other models take no pixel size that could be wrong
                copies.append((tile, kind, spoilt.pixels, spoilt.mpp_factor))

    (folder / "images").mkdir()
    lines = ["file,case,mpp"]
    for number, (_, _, pixels, mpp_factor) in enumerate(copies):
        Image.fromarray(pixels).save(folder / "images" / f"{number}.png", compress_level=1)
        mpp = tile_set.mpp * mpp_factor if tile_set.mpp else ""
        lines.append(f"{number}.png,{number},{mpp}")
    (folder / "manifest.csv").write_text("\n".join(lines))
    options = ["--out", folder / "out", "--manifest", folder / "manifest.csv"]
    calls: Calls = defaultdict(list)
    for row in coverslip(home, "predict", PROJECT, folder / "images", *options).result["files"]:
        tile, kind, *_ = copies[int(Path(row["file"]).stem)]
        calls[kind].append((tile, row))
    return calls


def is_flagged(row: dict[str, Any]) -> bool:
    """A tile without a score is one that the model refused."""
    return row.get("score") is None or any(flaw in row["note"] for flaw in FLAWS)


def figures(calls: Calls) -> dict[str, Any]:
    clean = calls.pop(CLEAN)
    spoilt_calls = Counter[str]()
    missed = defaultdict(list)
    for kind, rows in calls.items():
        for tile, row in rows:
            spoilt_calls[row["call"]] += 1
            if row["call"] == "negative":
                missed[kind].append(tile.name)
    flags = Counter(row["note"] for _, row in clean if is_flagged(row))
    clean_calls = Counter(f"{tile.label} called {row['call']}" for tile, row in clean)
    return {
        "cases": len({tile.case for tile, _ in clean}),
        "spoilt_positives": {**spoilt_calls, "all": spoilt_calls.total()},
        "called_negative": dict(missed),
        "clean_flagged": f"{flags.total()} of {len(clean)}",
        "clean_flags": dict(flags),
        "clean": dict(sorted(clean_calls.items())),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path, help="a folder for the installation; an earlier run's model is used again")
    parser.add_argument("method", choices=SETS)
    parser.add_argument("--split", default="test")
    parser.add_argument("--seed", type=int, default=0, help="of the spoiling")
    options = parser.parse_args()
    tile_set = SETS[options.method]
    if not options.home.exists():
        train(options.home, tile_set)
    with tempfile.TemporaryDirectory() as folder:
        calls = predict(options.home, tile_set, options.split, options.seed, Path(folder))
    report(method=options.method, split=options.split, **figures(calls))


if __name__ == "__main__":
    main()
