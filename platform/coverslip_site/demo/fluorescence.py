"""Synthetic fluorescence images: glowing yeast and hyphae on a dark ground, among fibres and dust that glow too."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from coverslip.tables.writer import save_table

WIDTH = 384
HEIGHT = 288
CASES_BY_SPLIT = {"train": 16, "validation": 10, "": 6}  # those without a split have no label either
IMAGES_PER_CASE = 2
DYE = np.array([0.45, 0.8, 1.0])  # the blue-white of an optical brightener
Glow = NDArray[np.float32]


def write_slides(folder: Path) -> None:
    """Write the images and their `manifest.csv`."""
    rng = np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)
    splits = []
    for split, count in CASES_BY_SPLIT.items():
        splits += [split] * count
    rows = []
    for number, split in enumerate(splits, 1):
        for view in range(1, IMAGES_PER_CASE + 1):
            positive = _shows_fungi(number, view)
            name = f"sputum-{number:02}-{view}.png"
            label = "positive" if positive else "negative"
            Image.fromarray(make_field(rng, positive=positive)).save(folder / name, compress_level=1)
            rows.append([name, f"Sputum {number:02}", split, label if split else ""])
    save_table(folder / "manifest.csv", ["file", "case", "split", "label"], rows)


def _shows_fungi(case_number: int, view: int) -> bool:
    """Every other case is positive, and a quarter of those only in their first image."""
    if case_number % 2 == 0:
        return False
    return view == 1 or case_number % 8 != 1


def make_field(rng: np.random.Generator, *, positive: bool) -> NDArray[np.uint8]:
    """One RGB image. A positive one has a hypha or a few yeasts."""
    glow = make_background(rng, WIDTH, HEIGHT)
    if positive and rng.random() < 0.4:
        _draw_hypha(glow, _random_point(glow, rng), rng)
    elif positive:
        for _ in range(rng.integers(1, 4)):
            draw_yeast(glow, _random_point(glow, rng), rng)
    return photograph(glow, rng)


def _random_point(glow: Glow, rng: np.random.Generator) -> NDArray[np.float64]:
    return rng.uniform(24, np.array(glow.shape[::-1]) - 24)


def _direction(angle: float) -> NDArray[np.float64]:
    return np.array([np.cos(angle), np.sin(angle)])


def _random_walk(start: NDArray[np.float64], steps: int, bend: float, rng: np.random.Generator) -> NDArray[np.int32]:
    angles = rng.uniform(0, 2 * np.pi) + rng.normal(0, bend, steps).cumsum()
    unit_steps = np.array([(0, 0), *map(_direction, angles)])
    return np.asarray(start + 10 * unit_steps.cumsum(axis=0), np.int32)


def make_background(rng: np.random.Generator, width: int, height: int) -> Glow:
    """A background of mucus, faint cells, dust and now and then a fibre."""
    mucus = cv2.resize(rng.uniform(0.08, 0.17, (5, 6)), (width, height), interpolation=cv2.INTER_CUBIC)
    glow = np.asarray(mucus, np.float32)
    for _ in range(rng.integers(3, 9)):
        centre = _random_point(glow, rng).astype(int).tolist()
        radii = rng.integers(9, 22, 2).tolist()
        cv2.ellipse(glow, centre, radii, rng.uniform(0, 180), 0, 360, (rng.uniform(0.17, 0.24),), -1)
    for _ in range(rng.integers(0, 7)):
        corners = _random_point(glow, rng) + rng.normal(0, 1.8, (4, 2))
        cv2.fillPoly(glow, [corners.astype(np.int32)], (rng.uniform(0.4, 0.9),))
    if rng.random() < 0.4:
        fibre = _random_walk(_random_point(glow, rng), 14, 0.15, rng)
        cv2.polylines(glow, [fibre], False, (rng.uniform(0.4, 0.8),), 2)
    return glow


def draw_yeast(glow: Glow, centre: NDArray[np.float64], rng: np.random.Generator) -> None:
    """Draw a mother cell with its bud. The dye binds to the wall, which is brighter than the inside."""
    angle = rng.uniform(0, 2 * np.pi)
    brightness = rng.uniform(0.7, 1)
    bud_centre = centre + 11 * _direction(angle)
    for middle, radii in ((centre, (8, 6)), (bud_centre, (5, 4))):
        point = middle.astype(int).tolist()
        cv2.ellipse(glow, point, radii, np.degrees(angle), 0, 360, (0.5 * brightness,), cv2.FILLED)
        cv2.ellipse(glow, point, radii, np.degrees(angle), 0, 360, (brightness,), 2)


def _draw_hypha(glow: Glow, start: NDArray[np.float64], rng: np.random.Generator) -> None:
    trunk = _random_walk(start, int(rng.integers(6, 12)), 0.2, rng)
    brightness = rng.uniform(0.7, 1)
    branch = _random_walk(trunk[3].astype(float), 4, 0.2, rng)
    cv2.polylines(glow, [trunk, branch], False, (brightness,), 9)
    cv2.polylines(glow, [trunk, branch], False, (0.5 * brightness,), 4)
    for septum in trunk[2::3]:
        cv2.circle(glow, septum.tolist(), 3, (brightness,), cv2.FILLED)


def photograph(glow: Glow, rng: np.random.Generator) -> NDArray[np.uint8]:
    """The RGB image that a camera takes of the glow, with blur, halo and noise."""
    light = cv2.GaussianBlur(glow, (0, 0), 0.9) + 0.15 * cv2.GaussianBlur(glow, (0, 0), 5)
    pixels = 230 * light[..., None] * DYE + rng.normal(0, 2, (*glow.shape, 1))
    return np.asarray(pixels.clip(0, 255), np.uint8)
