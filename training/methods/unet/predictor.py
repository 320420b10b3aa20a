"""A trained network on regions of slides."""

import logging
import threading
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file

from coverslip.imaging.coordinates import Window
from coverslip.imaging.reader import RGB
from training.methods.data import SlideImage
from training.methods.hardware import best_hardware
from training.methods.interface import THRESHOLD, Output, Predictor
from training.methods.networks import WEIGHTS_FILE
from training.methods.unet.fusion import streamline
from training.methods.unet.network import build_network, probabilities
from training.methods.unet.recipes import Recipe

logger = logging.getLogger(__name__)
# Reduced precision is compared with full precision until it has passed on this many regions with a finding.
CHECKS, CHECK_PX, CHECK_TOLERANCE = 3, 256, 0.05


class UNetPredictor(Predictor):
    region_px = 1024
    threads = 2

    def __init__(self, recipe: Recipe, folder: Path) -> None:
        self.recipe, self.hardware = recipe, best_hardware()
        self.network = build_network(recipe).eval()
        self.network.load_state_dict(load_file(folder / WEIGHTS_FILE))
        streamline(self.network)
        self._checks_passed = 0
        self._computing = threading.Lock()

    def scale(self, slide: SlideImage) -> float:
        return self.recipe.scale(slide)

    def predict(self, slide: SlideImage, region: Window) -> Output:
        """Seams are avoided by a halo, and by starting on the stride's grid so that pooling sees the same cells."""
        stride, halo = 2 ** len(self.recipe.decoder), self.recipe.halo_px
        left = halo + round(region.x / region.scale) % stride
        top = halo + round(region.y / region.scale) % stride
        width, height = left + region.width + halo, top + region.height + halo
        pixels = slide.reader.read(region.part(-left, -top, width + -width % stride, height + -height % stride))
        with self._computing:
            full = probabilities(self.network, pixels[None], self.hardware)[0]
            if not self._precision_holds(pixels, full):
                logger.warning("%s changes this model's results; using full precision.", self.hardware.dtype)
                self.hardware = self.hardware.full_precision
                full = probabilities(self.network, pixels[None], self.hardware)[0]
        return Output(map=np.ascontiguousarray(full[:, top : top + region.height, left : left + region.width]))

    def _precision_holds(self, pixels: RGB, result: NDArray[np.float32]) -> bool:
        """Tried around the highest probability, as any precision agrees about empty tissue."""
        if self.hardware.dtype == torch.float32:
            return True
        if not np.isfinite(result).all():
            return False
        if self._checks_passed >= CHECKS:
            return True
        peak = np.array(np.unravel_index(result.argmax(), result.shape)[1:])
        top, left = np.minimum(peak - CHECK_PX // 2, np.array(pixels.shape[:2]) - CHECK_PX).clip(min=0)
        sample = pixels[None, top : top + CHECK_PX, left : left + CHECK_PX]
        reduced = probabilities(self.network, sample, self.hardware)
        exact = probabilities(self.network, sample, self.hardware.full_precision)
        self._checks_passed += bool(exact.max() > THRESHOLD)
        return bool(np.abs(reduced - exact).max() <= CHECK_TOLERANCE)
