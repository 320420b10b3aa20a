"""Synthetic H&E images of a dark tumour that grows in pink stroma as nodules, as thin cords or as glands."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from coverslip.tables.writer import save_table

CLASSES = ("nodular", "infiltrative", "adenoid")
WIDTH = 288
HEIGHT = 224
MPP = 2.0
CASES_BY_SPLIT = {"train": 18, "validation": 12, "": 6}  # those without a split have no label either
STROMA = np.array([236, 178, 204])
TUMOUR = np.array([150, 108, 178])
NUCLEUS = np.array([74, 44, 124])
LUMEN = np.array([244, 240, 242])
IN_TUMOUR = 1
IN_LUMEN = 2
Layout = NDArray[np.uint8]


def write_slides(folder: Path) -> None:
    """Write the images and their `manifest.csv`. The project's classes must be `CLASSES`."""
    rng = np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)
    splits = []
    for split, count in CASES_BY_SPLIT.items():
        splits += [split] * count
    rows = []
    for number, split in enumerate(splits, 1):
        pattern = CLASSES[number % len(CLASSES)]
        name = f"tumour-{number:02}.png"
        Image.fromarray(make_field(rng, pattern)).save(folder / name, compress_level=1)
        rows.append([name, f"Tumour {number:02}", split, pattern if split else "", str(MPP)])
    save_table(folder / "manifest.csv", ["file", "case", "split", "label", "mpp"], rows)


def make_field(rng: np.random.Generator, pattern: str, width: int = WIDTH, height: int = HEIGHT) -> NDArray[np.uint8]:
    """One RGB image of one of the `CLASSES`."""
    draw, usual_count = PATTERNS[pattern]
    layout = np.zeros((height, width), np.uint8)
    count = usual_count * rng.uniform(0.7, 1.3) * width * height / (WIDTH * HEIGHT)
    for _ in range(round(count)):
        draw(layout, rng.uniform(0, (width, height)), rng)
    return _stain(layout, rng)


def _draw_nodule(layout: Layout, centre: NDArray[np.float64], rng: np.random.Generator) -> None:
    radii = rng.integers(26, 56, 2).tolist()
    cv2.ellipse(layout, centre.astype(int).tolist(), radii, rng.uniform(0, 180), 0, 360, (IN_TUMOUR,), cv2.FILLED)


def _draw_cord(layout: Layout, start: NDArray[np.float64], rng: np.random.Generator) -> None:
    angles = rng.uniform(0, 2 * np.pi) + rng.normal(0, 0.4, rng.integers(4, 10)).cumsum()
    steps = 10 * np.column_stack([np.cos(angles), np.sin(angles)])
    path = np.asarray(start + steps.cumsum(axis=0), np.int32)
    cv2.polylines(layout, [path], False, (IN_TUMOUR,), int(rng.integers(3, 8)))


def _draw_gland(layout: Layout, centre: NDArray[np.float64], rng: np.random.Generator) -> None:
    point = centre.astype(int).tolist()
    radii = rng.integers(8, 20, 2).tolist()
    angle = rng.uniform(0, 180)
    cv2.ellipse(layout, point, radii, angle, 0, 360, (IN_LUMEN,), cv2.FILLED)
    cv2.ellipse(layout, point, radii, angle, 0, 360, (IN_TUMOUR,), 7)


# How one piece of each pattern is drawn, and how many of them an image usually has.
PATTERNS: dict[str, tuple[Callable[[Layout, NDArray[np.float64], np.random.Generator], None], int]] = {
    "nodular": (_draw_nodule, 6),
    "infiltrative": (_draw_cord, 34),
    "adenoid": (_draw_gland, 24),
}


def _stain(layout: Layout, rng: np.random.Generator) -> NDArray[np.uint8]:
    """The picture of a layout, with collagen, nuclei, and a stain that differs a little from image to image."""
    pixels = np.array([STROMA, TUMOUR, LUMEN], np.float32)[layout]
    collagen = cv2.GaussianBlur(rng.standard_normal(layout.shape, np.float32), (0, 0), 5, sigmaY=1)
    pixels += (70 * collagen * (layout == 0))[..., None]
    nucleus_chance = np.array([0.002, 0.05, 0], np.float32)[layout]
    centres = (rng.random(layout.shape, np.float32) < nucleus_chance).astype(np.uint8)
    pixels[cv2.dilate(centres, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (3, 3))) > 0] = NUCLEUS
    stained = cv2.GaussianBlur(pixels, (0, 0), 0.7) * rng.uniform(0.96, 1.02, 3).astype(np.float32)
    noise = 2 * rng.standard_normal((*layout.shape, 1), np.float32)
    return np.asarray((stained + noise).clip(0, 255), np.uint8)
