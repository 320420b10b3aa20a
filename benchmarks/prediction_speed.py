"""Whole-slide prediction against MONAI's sliding window with the paper's network, on the same tissue.

python -m benchmarks.prediction_speed PAPER STANDARD SLIDES    (the folders of two versions; needs `pip install monai`)
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import pyvips
import torch
from monai.inferers.utils import sliding_window_inference
from numpy.typing import NDArray
from safetensors.torch import load_file

from benchmarks.harness import NOMINAL_MPP, report
from benchmarks.whole_slide import mosaic
from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import rasterize
from coverslip.imaging.reader import open_slide
from training.methods.data import SlideImage
from training.methods.dense.network import as_input, build_network
from training.methods.hardware import best_hardware
from training.methods.inference.card import read_card
from training.methods.inference.model import Model
from training.methods.inference.scan import Scan
from training.methods.interface import THRESHOLD
from training.methods.networks import WEIGHTS_FILE
from training.methods.unet.predictor import UNetPredictor
from training.methods.unet.recipes import Recipe

EACH_TEST_TILE_ONCE = (4, 7)
TWENTY_MM2 = (30, 28)
SMALL_CANVAS = (4096, 4608)
LARGE_CANVAS = (24_000, 16_000)
Mask = NDArray[np.bool_]


def recipe_of(version: Path) -> Recipe:
    return Recipe.of(read_card(version).plans["segmenter"].settings)


def tissue_of(slide: Path) -> Window:
    block = json.loads(slide.with_suffix(".json").read_text())
    return Window(block["left"], block["top"], block["width"], block["height"])


def by_monai(version: Path, slide: Path) -> tuple[float, Mask]:
    """It is told where the tissue is, and neither stores a map nor traces findings."""
    network = build_network(recipe_of(version)).eval()
    network.load_state_dict(load_file(version / "segmenter" / WEIGHTS_FILE))
    network.to(memory_format=torch.contiguous_format)
    with torch.inference_mode():
        network(torch.zeros(4, 3, 224, 224, device=best_hardware().device))
        started = time.perf_counter()
        pixels = as_input(open_slide(slide).read(tissue_of(slide))[None]).contiguous()
        logits = sliding_window_inference(pixels, (224, 224), 4, network, overlap=0.25)
        called = torch.as_tensor(logits).softmax(1)[0, 1].cpu().numpy() > THRESHOLD
    return time.perf_counter() - started, called


def by_coverslip(version: Path, slide: Path) -> tuple[float, Mask]:
    """All that a worker does between loading the model and writing to the database."""
    predictor = UNetPredictor(recipe_of(version), version / "segmenter")
    reader = open_slide(slide)
    tissue = tissue_of(slide)
    image = SlideImage(slide, reader.width, reader.height, NOMINAL_MPP)
    predictor.predict(image, Window(0, 0, 64, 64))
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        scan = Scan(Model([predictor], ["tinea"]), image, Path(folder))
        findings = []
        for _, region_findings in scan.regions(scan.cells):
            findings += region_findings
        findings += scan.finish()[1]
        seconds = time.perf_counter() - started
    called = np.zeros((tissue.height, tissue.width), np.bool_)
    for finding in findings:
        if not finding.faint:
            area, inside = rasterize(finding.geometry, tissue)
            called[area] |= inside
    return seconds, called


def figures(slide: Path, seconds: float, called: Mask) -> dict[str, float]:
    truth = pyvips.Image.new_from_file(str(slide.with_suffix(".truth.tif"))).numpy() > 0
    dice = 2 * np.count_nonzero(truth & called) / (np.count_nonzero(truth) + np.count_nonzero(called))
    return {"seconds": round(seconds, 2), "megapixels_a_second": truth.size / 1e6 / seconds, "dice": round(dice, 4)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("paper", "standard", "slides"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    small = mosaic(options.slides, *EACH_TEST_TILE_ONCE, SMALL_CANVAS)
    large = mosaic(options.slides, *TWENTY_MM2, LARGE_CANVAS)
    runs = {
        "monai": figures(small, *by_monai(options.paper, small)),
        "paper": figures(small, *by_coverslip(options.paper, small)),
        "standard": figures(small, *by_coverslip(options.standard, small)),
        "standard_on_20_mm2": figures(large, *by_coverslip(options.standard, large)),
    }
    for run in runs.values():
        run["times_monai"] = round(run["megapixels_a_second"] / runs["monai"]["megapixels_a_second"], 2)
    report(precision=str(best_hardware().dtype), **runs)


if __name__ == "__main__":
    main()
