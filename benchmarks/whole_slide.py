"""Time and memory of `coverslip predict` on 100,000 x 60,000 px mosaics, one with ten times the other's tissue.

python -m benchmarks.whole_slide HOME SLIDES    (HOME as benchmarks.fungi_tissue left it)
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyvips
import shapely
import shapely.geometry

from benchmarks.harness import PROJECT, SHARED, coverslip, report
from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import rasterize
from coverslip.imaging.reader import open_slide
from training.methods.data import SlideImage
from training.methods.inference.card import read_card
from training.methods.inference.loader import load_model
from training.methods.quality.appearance import measure_appearance

SIZES = ((12, 7), (30, 28))
CANVAS = (100_000, 60_000)


def mosaic(folder: Path, columns: int, rows: int, canvas: tuple[int, int] = CANVAS) -> Path:
    path = folder / f"mosaic-{columns}x{rows}-on-{canvas[0]}.tif"
    if not path.with_suffix(".json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        options = ["--columns", columns, "--rows", rows, "--canvas", *canvas]
        command = [sys.executable, SHARED / "tools" / "mosaic_slide.py", path, *options]
        path.with_suffix(".json").write_bytes(subprocess.check_output(list(map(str, command))))
    return path


def dice(slide: Path, findings: Path) -> float:
    """Shows that the timed run did its work, and put the findings in the right place."""
    block = json.loads(slide.with_suffix(".json").read_text())
    window = Window(block["left"], block["top"], block["width"], block["height"])
    truth = pyvips.Image.new_from_file(str(slide.with_suffix(".truth.tif"))).numpy() > 0
    hits = 0
    called = 0.0
    for feature in json.loads(findings.read_text())["features"]:
        outline = shapely.geometry.shape(feature["geometry"])
        area, inside = rasterize(outline, window)
        hits += truth[area][inside].sum()
        called += outline.area
    return round(float(2 * hits / (called + truth.sum())), 4)


def inspection_seconds(folder: Path, slide: Path) -> float:
    """What a negative call adds: the look for flaws at all the tissue, which these positive slides are spared."""
    model = load_model(read_card(folder), folder)
    reader = open_slide(slide)
    image = SlideImage(slide, reader.width, reader.height, reader.mpp)
    started = time.perf_counter()
    measure_appearance(image, model.predictors[0], lambda _: None, complete=True)
    return round(time.perf_counter() - started, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("slides", type=Path, help="a folder for the mosaics, which are kept")
    parser.add_argument("--model", default=1)
    options = parser.parse_args()
    slides = [mosaic(options.slides, *size) for size in SIZES]
    with tempfile.TemporaryDirectory() as out:
        arguments = ["--out", out, "--model", options.model]
        runs = [coverslip(options.home, "predict", PROJECT, slide, *arguments) for slide in slides]
        figures = {}
        for slide, run in zip(slides, runs, strict=True):
            figures[slide.stem] = {
                "seconds": run.seconds,
                "peak_mb": run.peak_mb,
                "findings": run.result["files"][0]["count"],
                "dice": dice(slide, Path(out) / f"{slide.stem}.geojson"),
            }
    small, large = runs
    ratios = {"time": round(large.seconds / small.seconds, 2), "memory": round(large.peak_mb / small.peak_mb, 3)}
    inspection = inspection_seconds(options.home / "models" / "1" / str(options.model), slides[-1])
    report(**figures, ratios=ratios, inspection_seconds=inspection)


if __name__ == "__main__":
    main()
