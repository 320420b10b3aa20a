"""A trained network on regions of slides, without seams and at a checked precision."""

import logging
import threading
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file

from coverslip.imaging.colour import RGB
from coverslip.imaging.coordinates import Window
from training.methods.data import SlideImage
from training.methods.dense.fusion import fuse_layers
from training.methods.dense.network import Activation, build_network, run_network
from training.methods.dense.recipe import NetworkRecipe
from training.methods.hardware import best_hardware
from training.methods.interface import THRESHOLD, Output, Predictor
from training.methods.networks import WEIGHTS_FILE

logger = logging.getLogger(__name__)
# Reduced precision is compared with full precision until it has passed on this many regions with a finding.
CHECKS = 3
CHECK_PX = 256
CHECK_TOLERANCE = 0.05


class NetworkPredictor(Predictor):
    region_px = 1024
    threads = 2
    deciding_planes = slice(None)
    """The planes on which reduced precision is checked."""

    def __init__(
        self, recipe: NetworkRecipe, folder: Path, activation: Activation, network: torch.nn.Module | None = None
    ) -> None:
        """`network` is for a method that has more than the recipe's plain U-Net."""
        self.recipe = recipe
        self.activation = activation
        self.hardware = best_hardware()
        self.network = (network or build_network(recipe)).eval()
        self.network.load_state_dict(load_file(folder / WEIGHTS_FILE))
        self.prepare_network()
        self._checks_passed = 0
        self._network_lock = threading.Lock()

    def prepare_network(self) -> None:
        """Turn the network that was trained into the one that predicts."""
        fuse_layers(self.network)

    def scale(self, slide: SlideImage) -> float:
        return self.recipe.scale(slide)

    def predict(self, slide: SlideImage, region: Window) -> Output:
        return Output(map=self.planes(slide, region))

    def read(self, slide: SlideImage, window: Window) -> RGB:
        """What the network is shown of a window, which may reach past the slide's edge."""
        return slide.reader.read(window)

    def planes(self, slide: SlideImage, region: Window) -> NDArray[np.float32]:
        """Seams are avoided by a halo, and by starting on the stride's grid so that pooling sees the same cells."""
        halo = self.recipe.halo_px
        left = halo + round(region.x / region.scale) % self.recipe.stride
        top = halo + round(region.y / region.scale) % self.recipe.stride
        width = self.recipe.round_up_to_stride(left + region.width + halo)
        height = self.recipe.round_up_to_stride(top + region.height + halo)
        pixels = self.read(slide, region.part(-left, -top, width, height))
        with self._network_lock:
            with_halo = self._checked_probabilities(pixels)
        return np.ascontiguousarray(with_halo[:, top : top + region.height, left : left + region.width])

    def _checked_probabilities(self, pixels: RGB) -> NDArray[np.float32]:
        """Switches to full precision for good once reduced precision has changed a result."""
        probabilities = run_network(self.network, pixels, self.hardware, self.activation)
        if self._precision_holds(pixels, probabilities):
            return probabilities
        logger.warning("Reduced precision changes this model's results, so it predicts in full precision")
        self.hardware = self.hardware.full_precision
        return run_network(self.network, pixels, self.hardware, self.activation)

    def _precision_holds(self, pixels: RGB, probabilities: NDArray[np.float32]) -> bool:
        """Compares around the highest probability, as any precision agrees about empty tissue."""
        if self.hardware.dtype == torch.float32:
            return True
        if not np.isfinite(probabilities).all():
            return False
        if self._checks_passed >= CHECKS:
            return True
        deciding = probabilities[self.deciding_planes]
        peak = np.array(np.unravel_index(deciding.argmax(), deciding.shape)[1:])
        last_corner = np.array(pixels.shape[:2]) - CHECK_PX
        top, left = np.minimum(peak - CHECK_PX // 2, last_corner).clip(min=0)
        sample = pixels[top : top + CHECK_PX, left : left + CHECK_PX]
        reduced = run_network(self.network, sample, self.hardware, self.activation)[self.deciding_planes]
        exact = run_network(self.network, sample, self.hardware.full_precision, self.activation)[self.deciding_planes]
        if exact.max() > THRESHOLD:
            self._checks_passed += 1
        return bool(np.abs(reduced - exact).max() <= CHECK_TOLERANCE)
