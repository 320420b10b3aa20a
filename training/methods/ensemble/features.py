"""A frozen network's features of an image. They are computed once, and cached beside the slide."""

import hashlib
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.torch import load_file

from training.methods.arrays import Arrays
from training.methods.caching import remembered
from training.methods.data import SlideImage
from training.methods.ensemble.fields import sample_fields
from training.methods.ensemble.network import Backbone, Cells
from training.methods.ensemble.pixels import working_pixels
from training.methods.ensemble.recipes import Recipe
from training.methods.networks import save_tensors

BACKBONE_FILE = "trunk.safetensors"
DISTINCT_CELLS = 64


class FeatureExtractor:
    """One member's features. Its network is built only when an image's features are not cached."""

    def __init__(self, member: str, recipe: Recipe, folder: Path) -> None:
        self.member = member
        self.recipe = recipe
        self.path = folder / BACKBONE_FILE

    @cached_property
    def network(self) -> Backbone:
        stored = self.path if self.path.exists() else None
        return Backbone(self.member, deep=not self.recipe.screens, stored=stored)

    @cached_property
    def weights_hash(self) -> bytes:
        """An imported model may have other weights under the same name, and must not share their features."""
        tensors = load_file(self.path) if self.path.exists() else self.network.module.state_dict()
        digest = hashlib.sha256()
        for name in sorted(tensors):
            digest.update(tensors[name].cpu().float().numpy().tobytes())
        return digest.digest()

    def store(self) -> None:
        """Save the weights, so that a version predicts on any machine without fetching anything."""
        if not self.path.exists():
            save_tensors(self.path, self.network.module.state_dict())

    def cells(self, image: SlideImage) -> Cells:
        def compute() -> Arrays:
            return _quantise(self.network.cells(working_pixels(image, self.recipe)))

        name = self.recipe.cache_name(self.member, image, "cells")
        cached = remembered(image, name, compute, source=self.weights_hash)
        return np.asarray(cached["levels"] * cached["step"] + cached["low"], np.float32)

    def pooled(self, image: SlideImage) -> NDArray[np.float32]:
        """The features that a head learns from, which have one shape whatever the image's size."""
        pool = most_distinct_cells if self.recipe.screens else means_and_deviations

        def compute() -> Arrays:
            return {"digest": pool(self.cells(image))}

        name = self.recipe.cache_name(self.member, image, "digest")
        return remembered(image, name, compute, source=self.weights_hash)["digest"]

    def pooled_fields(self, image: SlideImage) -> NDArray[np.float32]:
        """As `pooled`, with a row for each field of an image that is judged in fields, and else with one row."""
        if not self.recipe.in_fields(image):
            return self.pooled(image)[None]

        def compute() -> Arrays:
            rows = []
            for field in sample_fields(image, self.recipe):
                rows.append(means_and_deviations(self.network.cells(working_pixels(image, self.recipe, field))))
            return {"fields": np.stack(rows)}

        name = self.recipe.cache_name(self.member, image, self.recipe.fields_kind)
        return remembered(image, name, compute, source=self.weights_hash)["fields"]


def _quantise(cells: Cells) -> Arrays:
    """Each feature in 8 bits, over its own range."""
    low = cells.min(axis=(0, 1))
    step = (cells.max(axis=(0, 1)) - low) / 255 + 1e-12
    return {"levels": np.rint((cells - low) / step).astype(np.uint8), "low": low, "step": step}


def means_and_deviations(cells: Cells) -> NDArray[np.float32]:
    return np.concatenate([cells.mean(axis=(0, 1)), cells.std(axis=(0, 1), ddof=1)])


def most_distinct_cells(cells: Cells) -> NDArray[np.float32]:
    """Farthest-point sampling: each next cell is the least like those chosen. A lone yeast is among the first."""
    flat = cells.reshape(-1, cells.shape[-1])
    scaled = (flat - flat.mean(axis=0)) / (flat.std(axis=0) + 1e-3)
    squares = np.einsum("ij,ij->i", scaled, scaled)
    distances = squares.copy()
    chosen = []
    for _ in range(DISTINCT_CELLS):
        farthest = int(distances.argmax())
        chosen.append(farthest)
        np.minimum(distances, squares + squares[farthest] - 2 * scaled @ scaled[farthest], out=distances)
    return flat[chosen]
