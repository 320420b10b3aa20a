"""Synthetic fluorescence images: glowing yeast and hyphae on a dark ground, among fibres and dust that glow too."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from coverslip.tables.writer import save_table

WIDTH, HEIGHT = 384, 288
CASES = {"train": 16, "validation": 10, "": 6}  # those without a split have no label either
IMAGES_OF_A_CASE = 2
DYE = np.array([0.45, 0.8, 1.0])  # the blue-white of an optical brightener
Glow = NDArray[np.float32]


def fill(folder: Path) -> None:
    """Writes the images, and `manifest.csv` beside them."""
    random, rows = np.random.default_rng(0), []
    folder.mkdir(parents=True, exist_ok=True)
    splits = [split for split, count in CASES.items() for _ in range(count)]
    for number, split in enumerate(splits, 1):
        for view in range(1, IMAGES_OF_A_CASE + 1):
            positive = number % 2 == 1 and (view == 1 or number % 8 != 1)
            name, label = f"sputum-{number:02}-{view}.png", "positive" if positive else "negative"
            Image.fromarray(field(random, positive=positive)).save(folder / name, compress_level=1)
            rows.append([name, f"Sputum {number:02}", split, label if split else ""])
    save_table(folder / "manifest.csv", ["file", "case", "split", "label"], rows)


def field(random: np.random.Generator, *, positive: bool) -> NDArray[np.uint8]:
    glow = clutter(random, WIDTH, HEIGHT)
    if positive and random.random() < 0.4:
        _hypha(glow, _somewhere(glow, random), random)
    elif positive:
        for _ in range(random.integers(1, 4)):
            yeast(glow, _somewhere(glow, random), random)
    return photograph(glow, random)


def _somewhere(glow: Glow, random: np.random.Generator) -> NDArray[np.float64]:
    return random.uniform(24, np.array(glow.shape[::-1]) - 24)


def _direction(angle: float) -> NDArray[np.float64]:
    return np.array([np.cos(angle), np.sin(angle)])


def _path(start: NDArray[np.float64], steps: int, bend: float, random: np.random.Generator) -> NDArray[np.int32]:
    angles = random.uniform(0, 2 * np.pi) + random.normal(0, bend, steps).cumsum()
    return np.asarray(start + 10 * np.array([(0, 0), *map(_direction, angles)]).cumsum(axis=0), np.int32)


def clutter(random: np.random.Generator, width: int, height: int) -> Glow:
    """Mucus, faint cells, dust and now and then a fibre."""
    mucus = cv2.resize(random.uniform(0.08, 0.17, (5, 6)), (width, height), interpolation=cv2.INTER_CUBIC)
    glow = np.asarray(mucus, np.float32)
    for _ in range(random.integers(3, 9)):
        centre, radii = _somewhere(glow, random).astype(int).tolist(), random.integers(9, 22, 2).tolist()
        cv2.ellipse(glow, centre, radii, random.uniform(0, 180), 0, 360, (random.uniform(0.17, 0.24),), -1)
    for _ in range(random.integers(0, 7)):
        corners = _somewhere(glow, random) + random.normal(0, 1.8, (4, 2))
        cv2.fillPoly(glow, [corners.astype(np.int32)], (random.uniform(0.4, 0.9),))
    if random.random() < 0.4:
        cv2.polylines(glow, [_path(_somewhere(glow, random), 14, 0.15, random)], False, (random.uniform(0.4, 0.8),), 2)
    return glow


def yeast(glow: Glow, centre: NDArray[np.float64], random: np.random.Generator) -> None:
    """A mother cell with its bud. The dye binds to the wall."""
    angle, level = random.uniform(0, 2 * np.pi), random.uniform(0.7, 1)
    for middle, radii in ((centre, (8, 6)), (centre + 11 * _direction(angle), (5, 4))):
        for brightness, thickness in ((0.5 * level, -1), (level, 2)):
            cv2.ellipse(glow, middle.astype(int).tolist(), radii, np.degrees(angle), 0, 360, (brightness,), thickness)


def _hypha(glow: Glow, start: NDArray[np.float64], random: np.random.Generator) -> None:
    trunk, level = _path(start, int(random.integers(6, 12)), 0.2, random), random.uniform(0.7, 1)
    paths = [trunk, _path(trunk[3].astype(float), 4, 0.2, random)]
    for brightness, thickness in ((level, 9), (0.5 * level, 4)):
        cv2.polylines(glow, paths, False, (brightness,), thickness)
    for septum in trunk[2::3]:
        cv2.circle(glow, septum.tolist(), 3, (level,), -1)


def photograph(glow: Glow, random: np.random.Generator) -> NDArray[np.uint8]:
    light = cv2.GaussianBlur(glow, (0, 0), 0.9) + 0.15 * cv2.GaussianBlur(glow, (0, 0), 5)
    pixels = 230 * light[..., None] * DYE + random.normal(0, 2, (*glow.shape, 1))
    return np.asarray(pixels.clip(0, 255), np.uint8)
