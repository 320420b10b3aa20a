"""Networks from timm, by name: whole for fine-tuning, or as a frozen backbone that gives features."""

import itertools
import math
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import timm
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch.nn import functional

from coverslip.errors import CoverslipError
from coverslip.imaging.colour import RGB
from training.methods.networks import normalised, on_device
from training.methods.weights import pretrained_file

TRANSFORMERS = ("vit_", "deit")
TRANSFORMER_DEPTHS = (1 / 2, 5 / 6)  # the blocks whose features are used, as shares of all blocks
CELL_PX = 16
PROBE_PX = (224, 448)
# Attention grows with the square of the area, so larger images go through in overlapping tiles.
TILE_CELLS = 32
HALO_CELLS = 2

Cells = NDArray[np.float32]
"""Features on a grid of cells about 16 px wide: (row, column, feature)."""


def weights_file(member: str) -> Path:
    """The member's pretrained weights. A name without a tag stands for timm's default weights."""
    architecture = member.split(".")[0]
    tagged = timm.list_pretrained(f"{architecture}.*") if timm.is_model(architecture) else []
    if not tagged or member not in (architecture, *tagged):
        others = f" It has: {', '.join(tagged[:8])}." if tagged else ""
        raise CoverslipError(f"timm has no pretrained model '{member}'.{others}")
    tag = timm.get_pretrained_cfg_value(member, "tag")
    return pretrained_file(f"{architecture}.{tag}")


def build_network(member: str, *, pretrained: bool, outputs: int = 0) -> Any:
    options: dict[str, Any] = {"num_classes": outputs}
    if member.startswith(TRANSFORMERS):
        options |= {"dynamic_img_size": True, "dynamic_img_pad": True}
    if pretrained:
        options |= {"pretrained": True, "pretrained_cfg_overlay": {"file": str(weights_file(member))}}
    try:
        network: Any = timm.create_model(member, **options)
    except (RuntimeError, TypeError) as error:
        raise CoverslipError(f"{member} could not be built with its weights: {str(error)[:200]}") from error
    return on_device(network)


def as_input(images: RGB, network: Any) -> torch.Tensor:
    """The images, normalised as in the network's pretraining."""
    return normalised(images, network.pretrained_cfg["mean"], network.pretrained_cfg["std"])


class Backbone:
    """A frozen network, cut off after the last layer whose features are used.

    `deep` includes the coarsest stage, which knows the whole scene but blurs where a single cell is.
    """

    def __init__(self, member: str, *, deep: bool, stored: Path | None = None) -> None:
        self.module: Any = build_network(member, pretrained=stored is None).eval().requires_grad_(False)
        strides = _layer_strides(self.module, member)
        is_transformer = len(set(strides)) == 1
        if is_transformer:
            self.layers = sorted({max(0, round(depth * len(strides)) - 1) for depth in TRANSFORMER_DEPTHS})
            self.cell_px = strides[0]
        else:
            largest_stride = 32 if deep else 16
            self.layers = [layer for layer, stride in enumerate(strides) if 8 <= stride <= largest_stride]
            self.cell_px = CELL_PX
        self.module.prune_intermediate_layers(self.layers)
        if stored:
            self.module.load_state_dict(load_file(stored))

    def cells(self, pixels: RGB) -> Cells:
        rows = max(2, round(pixels.shape[0] / self.cell_px))
        columns = max(2, round(pixels.shape[1] / self.cell_px))
        pixels = np.asarray(cv2.resize(pixels, (columns * self.cell_px, rows * self.cell_px)), np.uint8)
        strips = []
        for row_span in _tile_spans(rows):
            tiles = [self._tile_features(pixels, row_span, column_span) for column_span in _tile_spans(columns)]
            strips.append(torch.cat(tiles, 1))
        return torch.cat(strips).cpu().numpy()

    def _tile_features(self, pixels: RGB, rows: range, columns: range) -> torch.Tensor:
        """The features of these cells, computed with a halo around them."""
        top = max(0, rows.start - HALO_CELLS)
        left = max(0, columns.start - HALO_CELLS)
        bottom = rows.stop + HALO_CELLS
        right = columns.stop + HALO_CELLS
        step = self.cell_px
        features = self._features(pixels[top * step : bottom * step, left * step : right * step])
        return features[rows.start - top : rows.stop - top, columns.start - left : columns.stop - left]

    @torch.no_grad()
    def _features(self, pixels: RGB) -> torch.Tensor:
        """Always in fp32: bf16 moves features by a tenth of their spread, and a single cell can decide a call."""
        grid = (pixels.shape[0] // self.cell_px, pixels.shape[1] // self.cell_px)
        batch = as_input(pixels[None], self.module)
        layers = self.module.forward_intermediates(batch, indices=self.layers, stop_early=True, intermediates_only=True)
        resized = [_resize_to_grid(layer, grid) for layer in layers]
        return torch.cat(resized, 1)[0].permute(1, 2, 0)


def _layer_strides(module: Any, member: str) -> list[int]:
    try:
        probe = as_input(np.zeros((1, *PROBE_PX, 3), np.uint8), module)
        layers = module.forward_intermediates(probe, intermediates_only=True)
    except (AssertionError, AttributeError, RuntimeError, ValueError) as error:
        raise CoverslipError(
            f"{member} cannot be a member: it does not give feature maps for images of any size."
        ) from error
    return [PROBE_PX[1] // layer.shape[-1] for layer in layers]


def _tile_spans(cells: int) -> list[range]:
    """A row or column of cells, cut evenly into tiles."""
    tiles = math.ceil(cells / TILE_CELLS)
    edges = np.linspace(0, cells, tiles + 1).round().astype(int).tolist()
    return [range(start, stop) for start, stop in itertools.pairwise(edges)]


def _resize_to_grid(layer: torch.Tensor, grid: tuple[int, int]) -> torch.Tensor:
    if layer.shape[-1] >= grid[1]:
        return functional.adaptive_avg_pool2d(layer, grid)
    return functional.interpolate(layer, grid, mode="bilinear")
