"""Synthetic focal stacks: yeasts of one, two and three circles among debris, each sharp at its own depth."""

import itertools
import math
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import shapely
import tifffile
from numpy.typing import NDArray
from shapely import affinity
from shapely.geometry.base import BaseGeometry

from annotations.formats import geojson
from annotations.formats.items import REVIEWED, Item
from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import rasterize
from coverslip.tables.writer import save_table

PLANES, RADIUS_PX = 5, 14.5
TYPES = {"budding": (1, 0.56), "two-circle": (1, 0.92), "three-circle": (0.9, 0.95, 0.85)}
DEBRIS = ("crumb", "crumb", "droplet", "fibre", "flake", "dust")
BLUR_IN_FOCUS, BLUR_PER_PLANE = 0.7, 1.2
NOISE, GROUND = 2.5, 185
# Case, split, and the fungi in each of its fields. Those without a split come unlabelled, for the visitor to work on.
CASES = [("", (14, 9)), ("", (0,)), ("train", (20, 16)), ("train", (18, 0)), ("train", (22,)), ("validation", (15, 12))]


@dataclass(frozen=True)
class Stack:
    planes: NDArray[np.uint8]
    fungi: list[Item]

    def save(self, path: Path) -> None:
        tifffile.imwrite(path, self.planes, imagej=True, metadata={"axes": "ZYX"})

    def save_shapes(self, path: Path) -> None:
        height, width = self.planes.shape[1:]
        geojson.write(path, [Item("reviewed", REVIEWED, shapely.box(0, 0, width, height)), *self.fungi])


def make_stack(
    seed: int, *, fungi: int, debris: int, width: int = 800, height: int = 600, radius: float = RADIUS_PX
) -> Stack:
    """Objects may touch, but overlap little. `radius` is a mother cell's."""
    random, zoom = np.random.default_rng(seed), radius / RADIUS_PX
    absorbed, placed, marked = np.zeros((PLANES, height, width), np.float32), list[BaseGeometry](), []
    for kind in [*random.choice(list(TYPES), fungi).tolist(), *random.choice(DEBRIS, debris).tolist()]:
        form = affinity.rotate(_form(kind, random), random.uniform(0, 360), "centroid")
        form = affinity.scale(form, zoom, zoom, origin=(0, 0))
        for _ in range(50):
            outline = affinity.translate(form, *random.uniform(2.5 * radius, np.array([width, height]) - 2.5 * radius))
            if not shapely.intersects(outline.buffer(-0.1 * radius), placed).any():
                placed.append(outline)
                marked += [Item("outline", kind, outline.simplify(0.2))] if kind in TYPES else []
                _draw(absorbed, outline, kind, zoom, random)
                break
    y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    light = (GROUND * random.uniform(0.85, 1.15) * (1 - 0.08 * (x**2 + y**2))).astype(np.float32)
    planes = light * np.exp(-absorbed) + NOISE * random.standard_normal(absorbed.shape, np.float32)
    return Stack(planes.clip(0, 255).astype(np.uint8), marked)


def _chain(radii: NDArray[np.float64], random: np.random.Generator) -> BaseGeometry:
    centres, heading = [0j], 0.0
    for before, radius in itertools.pairwise(radii):
        centres.append(centres[-1] + random.uniform(0.76, 0.86) * (before + radius) * np.exp(1j * heading))
        heading += random.uniform(-0.7, 0.7)
    return shapely.union_all(shapely.buffer(shapely.points(np.real(centres), np.imag(centres)), radii))


def _form(kind: str, random: np.random.Generator) -> BaseGeometry:
    if kind in TYPES:
        sizes = np.array(TYPES[kind]) * random.normal(1, 0.04, len(TYPES[kind]))
        return _chain(RADIUS_PX * random.uniform(0.88, 1.1) * sizes, random)
    if kind == "dust":  # on the camera: it has a yeast's form, but never goes out of focus
        return _chain(RADIUS_PX * random.uniform(0.55, 1.05, 2), random)
    if kind == "droplet":
        return shapely.Point(0, 0).buffer(random.uniform(5, 24))
    if kind == "fibre":
        steps = random.uniform(6, 20) * np.exp(1j * np.cumsum(random.normal(0, 0.3, 7)))
        path = np.cumsum(steps) - steps.sum() / 2
        return shapely.LineString(np.c_[path.real, path.imag]).buffer(random.uniform(2, 5))
    turns, size = (
        np.linspace(0, 2 * np.pi, 48, endpoint=False),
        random.uniform(*(5, 22) if kind == "crumb" else (24, 45)),
    )
    reach = 1 + sum(random.uniform(0, 0.5 / wave) * np.cos(wave * turns + random.uniform(0, 7)) for wave in range(2, 7))
    return shapely.Polygon(size * np.c_[reach * np.cos(turns), reach * np.sin(turns)])


def _draw(
    absorbed: NDArray[np.float32], outline: BaseGeometry, kind: str, zoom: float, random: np.random.Generator
) -> None:
    depth = random.uniform(0, PLANES - 1)
    blurs = [zoom * math.hypot(BLUR_IN_FOCUS, BLUR_PER_PLANE * (plane - depth)) for plane in range(PLANES)]
    blurs = [zoom * random.uniform(0.8, 2.5)] * PLANES if kind == "dust" else blurs
    whole = Window(0, 0, absorbed.shape[2], absorbed.shape[1])
    (rows, columns), _ = rasterize(outline.envelope.buffer(3 * max(blurs)), whole)
    near = whole.part(columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start)
    mask, (area, inside) = np.zeros((near.height, near.width), np.uint8), rasterize(outline, near)
    mask[area] = inside
    wall = np.exp(-((cv2.distanceTransform(mask, cv2.DIST_L2, 5) / (4 * zoom)) ** 2))
    grain = cv2.GaussianBlur(random.standard_normal(mask.shape, np.float32), (0, 0), 1.5 * zoom) * 5 * zoom
    walled = kind in (*TYPES, "droplet") or random.random() < 0.5
    density = (
        (0.08 + 1.5 * wall if walled else 0.7) + grain * (0.06 if kind in TYPES else random.uniform(0, 0.2))
    ) * mask
    density *= random.uniform(0.3, 0.55) if kind in TYPES else random.uniform(0.15, 0.7)
    for plane, blur in zip(absorbed, blurs, strict=True):
        plane[rows, columns] += cv2.GaussianBlur(density, (0, 0), blur)


def fill(folder: Path) -> None:
    """Write the stacks, their `manifest.csv`, and `shapes/STEM.geojson` for those that have a split."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for case, (split, fields) in enumerate(CASES, 1):
        for field, fungi in enumerate(fields, 1):
            stack, name = make_stack(10 * case + field, fungi=fungi, debris=22), f"synthetic-stack-{case}-{field}"
            stack.save(folder / f"{name}.tif")
            rows.append([f"{name}.tif", f"synthetic-{case}", split])
            if split:
                stack.save_shapes(folder / "shapes" / f"{name}.geojson")
    save_table(folder / "manifest.csv", ["file", "case", "split"], rows)
