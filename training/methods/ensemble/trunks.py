"""A frozen network's features on a grid of cells about 16 px wide. Each image's are worked out once, and kept."""

import hashlib
import itertools
import math
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch.nn import functional

from coverslip.errors import CoverslipError
from coverslip.imaging.reader import RGB
from training.methods.arrays import Arrays
from training.methods.caching import remembered
from training.methods.data import SlideImage
from training.methods.ensemble.network import as_input, build_network
from training.methods.ensemble.pixels import working_pixels
from training.methods.ensemble.recipes import Recipe
from training.methods.networks import save_tensors

TRUNK_FILE = "trunk.safetensors"
CELL_PX = 16
PROBE_PX = (224, 448)
TRANSFORMER_DEPTHS = (1 / 2, 5 / 6)
# Attention grows with the square of the area, so larger images go through in overlapping tiles.
TILE_CELLS, HALO_CELLS = 32, 2
ODD_CELLS = 64
Cells = NDArray[np.float32]
"""(row, column, feature)"""


class Network:
    """The layers up to the last one whose features are used."""

    def __init__(self, member: str, *, deep: bool, stored: Path | None = None) -> None:
        self.module: Any = build_network(member, pretrained=stored is None).eval().requires_grad_(False)
        try:
            probe = as_input(np.zeros((1, *PROBE_PX, 3), np.uint8), self.module)
            layers = self.module.forward_intermediates(probe, intermediates_only=True)
        except (AssertionError, AttributeError, RuntimeError, ValueError) as error:
            raise CoverslipError(
                f"{member} cannot be a member: it does not give feature maps for images of any size."
            ) from error
        strides = [PROBE_PX[1] // layer.shape[-1] for layer in layers]
        if len(set(strides)) == 1:
            self.layers = sorted({max(0, round(depth * len(strides)) - 1) for depth in TRANSFORMER_DEPTHS})
            self.cell_px = strides[0]
        else:  # the coarsest stage knows the whole scene, but blurs where a single cell is
            self.layers = [at for at, stride in enumerate(strides) if 8 <= stride <= (32 if deep else 16)]
            self.cell_px = CELL_PX
        self.module.prune_intermediate_layers(self.layers)
        if stored:
            self.module.load_state_dict(load_file(stored))

    def cells(self, pixels: RGB) -> Cells:
        step = self.cell_px
        rows, columns = (max(2, round(side / step)) for side in pixels.shape[:2])
        pixels = np.asarray(cv2.resize(pixels, (columns * step, rows * step)), np.uint8)

        def tile(down: tuple[int, int], across: tuple[int, int]) -> torch.Tensor:
            top, left = (max(0, start - HALO_CELLS) for start, _ in (down, across))
            bottom, right = (end + HALO_CELLS for _, end in (down, across))
            found = self._tile(pixels[top * step : bottom * step, left * step : right * step])
            return found[down[0] - top : down[1] - top, across[0] - left : across[1] - left]

        strips = [torch.cat([tile(down, across) for across in _spans(columns)], 1) for down in _spans(rows)]
        return torch.cat(strips).cpu().numpy()

    @torch.no_grad()
    def _tile(self, pixels: RGB) -> torch.Tensor:
        """Always in fp32: bf16 moves features by a tenth of their spread, and a single cell can decide a call."""
        grid = [side // self.cell_px for side in pixels.shape[:2]]
        layers = self.module.forward_intermediates(
            as_input(pixels[None], self.module), indices=self.layers, stop_early=True, intermediates_only=True
        )
        return torch.cat([_on_grid(layer, grid) for layer in layers], 1)[0].permute(1, 2, 0)


def _spans(cells: int) -> list[tuple[int, int]]:
    edges = np.linspace(0, cells, math.ceil(cells / TILE_CELLS) + 1).round().astype(int).tolist()
    return list(itertools.pairwise(edges))


def _on_grid(layer: torch.Tensor, grid: list[int]) -> torch.Tensor:
    if layer.shape[-1] >= grid[1]:
        return functional.adaptive_avg_pool2d(layer, (grid[0], grid[1]))
    return functional.interpolate(layer, grid, mode="bilinear")


class Trunk:
    """A stored network is built only when an image turns up whose features are not kept."""

    def __init__(self, member: str, recipe: Recipe, folder: Path) -> None:
        self.member, self.recipe, self.path = member, recipe, folder / TRUNK_FILE

    @cached_property
    def network(self) -> Network:
        return Network(self.member, deep=not self.recipe.screens, stored=self.path if self.path.exists() else None)

    @cached_property
    def weights_hash(self) -> bytes:
        """An imported model may have other weights under the same name, and must not share their features."""
        tensors = load_file(self.path) if self.path.exists() else self.network.module.state_dict()
        digest = hashlib.sha256()
        for name in sorted(tensors):
            digest.update(tensors[name].cpu().float().numpy().tobytes())
        return digest.digest()

    def store(self) -> None:
        """So that a version predicts without fetching anything, on any machine."""
        if not self.path.exists():
            save_tensors(self.path, self.network.module.state_dict())

    def cells(self, image: SlideImage) -> Cells:
        def compute() -> Arrays:
            cells = self.network.cells(working_pixels(image, self.recipe))
            low = cells.min(axis=(0, 1))
            step = (cells.max(axis=(0, 1)) - low) / 255 + 1e-12
            return {"levels": np.rint((cells - low) / step).astype(np.uint8), "low": low, "step": step}

        name = self.recipe.cache_name(self.member, image, "cells")
        kept = remembered(image, name, compute, source=self.weights_hash)
        return np.asarray(kept["levels"] * kept["step"] + kept["low"], np.float32)

    def digest(self, image: SlideImage) -> NDArray[np.float32]:
        """All that a head needs of an image to learn from it, whatever its size."""
        name = self.recipe.cache_name(self.member, image, "digest")
        summarise = odd_cells if self.recipe.screens else moments
        kept = remembered(image, name, lambda: {"digest": summarise(self.cells(image))}, source=self.weights_hash)
        return kept["digest"]


def moments(cells: Cells) -> NDArray[np.float32]:
    return np.concatenate([cells.mean(axis=(0, 1)), cells.std(axis=(0, 1), ddof=1)])


def odd_cells(cells: Cells) -> NDArray[np.float32]:
    """Again and again, the cell least like those chosen so far. A lone yeast is among the first."""
    flat = cells.reshape(-1, cells.shape[-1])
    scaled = (flat - flat.mean(axis=0)) / (flat.std(axis=0) + 1e-3)
    squares = np.einsum("ij,ij->i", scaled, scaled)
    distance, chosen = squares.copy(), list[int]()
    for _ in range(ODD_CELLS):
        chosen.append(at := int(distance.argmax()))
        np.minimum(distance, squares + squares[at] - 2 * scaled @ scaled[at], out=distance)
    return flat[chosen]
