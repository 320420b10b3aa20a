"""Outlines of three further classes for fungi-tissue, which a rule derives from the depth of the stain.

They are model-labelled. They give the U-Net something else to learn, and support no claim of accuracy.
"""

import csv
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from benchmarks.harness import FUNGI

CLASSES = ("glass", "pale tissue", "deep tissue")
MAGENTA_LIMITS = (15, 70)
BLUR_PX = 6
GAP_TO_FUNGI_PX = 9
SQUARE_PX = 200
EVERY_NTH_TILE = 3


def write_masks(folder: Path) -> str:
    """Write masks for one square in every third training tile, and for all validation tiles. Returns their mapping."""
    with (FUNGI / "manifest.csv").open(newline="") as manifest:
        rows = list(csv.DictReader(manifest))
    training = [row["file"] for row in rows if row["split"] == "train"]
    validation = [row["file"] for row in rows if row["split"] == "validation"]
    rng = np.random.default_rng(0)
    for file in training[::EVERY_NTH_TILE]:
        Image.fromarray(_one_square_of(_classes_by_stain(file), rng)).save(folder / file)
    for file in validation:
        Image.fromarray(_classes_by_stain(file)).save(folder / file)
    return ",".join(f"{value}={name}" for value, name in enumerate(CLASSES, 1))


def _classes_by_stain(file: str) -> NDArray[np.uint8]:
    """The number of each pixel's class, and 0 on and around the fungi."""
    pixels = np.asarray(Image.open(FUNGI / "images" / file).convert("RGB"), np.float32)
    red, green, blue = cv2.split(cv2.GaussianBlur(pixels, (0, 0), BLUR_PX))
    numbers = 1 + np.digitize((red + blue) / 2 - green, MAGENTA_LIMITS)
    fungi = np.asarray(Image.open(FUNGI / "masks" / file).convert("L"))
    numbers[cv2.dilate(fungi, np.ones((GAP_TO_FUNGI_PX, GAP_TO_FUNGI_PX), np.uint8)) > 0] = 0
    return numbers.astype(np.uint8)


def _one_square_of(mask: NDArray[np.uint8], rng: np.random.Generator) -> NDArray[np.uint8]:
    top, left = rng.integers(np.subtract(mask.shape, SQUARE_PX))
    square = np.s_[top : top + SQUARE_PX, left : left + SQUARE_PX]
    sparse = np.zeros_like(mask)
    sparse[square] = mask[square]
    return sparse
