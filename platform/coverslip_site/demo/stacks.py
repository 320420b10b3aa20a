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
from annotations.formats.records import REVIEWED, AnnotationItem
from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import rasterize
from coverslip.tables.writer import save_table

PLANES = 5
RADIUS_PX = 14.5
# The relative radii of the circles that make up each type of yeast.
YEAST_TYPES = {"budding": (1, 0.56), "two-circle": (1, 0.92), "three-circle": (0.9, 0.95, 0.85)}
DEBRIS = ("crumb", "crumb", "droplet", "fibre", "flake", "dust")
BLUR_IN_FOCUS = 0.7
BLUR_PER_PLANE = 1.2
NOISE = 2.5
BACKGROUND = 185
# Each case's split, and the fungi in each of its fields. Cases without a split come unlabelled, for the visitor.
CASES = [("", (14, 9)), ("", (0,)), ("train", (20, 16)), ("train", (18, 0)), ("train", (22,)), ("validation", (15, 12))]


@dataclass(frozen=True)
class Stack:
    planes: NDArray[np.uint8]
    fungi: list[AnnotationItem]

    def save(self, path: Path) -> None:
        tifffile.imwrite(path, self.planes, imagej=True, metadata={"axes": "ZYX"})

    def save_shapes(self, path: Path) -> None:
        height, width = self.planes.shape[1:]
        geojson.write(path, [AnnotationItem("reviewed", REVIEWED, shapely.box(0, 0, width, height)), *self.fungi])


def make_stack(
    seed: int, *, fungi: int, debris: int, width: int = 800, height: int = 600, radius: float = RADIUS_PX
) -> Stack:
    """A stack with up to this many fungi and pieces of debris. `radius` is a mother cell's, in pixels."""
    rng = np.random.default_rng(seed)
    zoom = radius / RADIUS_PX
    kinds = rng.choice(list(YEAST_TYPES), fungi).tolist()
    kinds += rng.choice(DEBRIS, debris).tolist()
    absorbed = np.zeros((PLANES, height, width), np.float32)
    placed: list[BaseGeometry] = []
    fungus_items = []
    for kind in kinds:
        form = _random_form(kind, rng)
        form = affinity.rotate(form, rng.uniform(0, 360), "centroid")
        form = affinity.scale(form, zoom, zoom, origin=(0, 0))
        outline = _find_place(form, placed, (width, height), radius, rng)
        if outline is None:
            continue
        placed.append(outline)
        _draw(absorbed, outline, kind, zoom, rng)
        if kind in YEAST_TYPES:
            fungus_items.append(AnnotationItem("outline", kind, outline.simplify(0.2)))
    return Stack(_photograph(absorbed, rng), fungus_items)


def _find_place(
    form: BaseGeometry, placed: list[BaseGeometry], size: tuple[int, int], radius: float, rng: np.random.Generator
) -> BaseGeometry | None:
    """The form, moved to where it may touch others but overlaps them little. None if 50 tries find no such place."""
    margin = 2.5 * radius
    for _ in range(50):
        x, y = rng.uniform(margin, np.array(size) - margin)
        outline = affinity.translate(form, x, y)
        if not shapely.intersects(outline.buffer(-0.1 * radius), placed).any():
            return outline
    return None


def _photograph(absorbed: NDArray[np.float32], rng: np.random.Generator) -> NDArray[np.uint8]:
    height, width = absorbed.shape[1:]
    y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    vignette = 1 - 0.08 * (x**2 + y**2)
    light = (BACKGROUND * rng.uniform(0.85, 1.15) * vignette).astype(np.float32)
    planes = light * np.exp(-absorbed) + NOISE * rng.standard_normal(absorbed.shape, np.float32)
    return planes.clip(0, 255).astype(np.uint8)


def _chain_of_circles(radii: NDArray[np.float64], rng: np.random.Generator) -> BaseGeometry:
    centres = [0j]
    heading = 0.0
    for before, radius in itertools.pairwise(radii):
        centres.append(centres[-1] + rng.uniform(0.76, 0.86) * (before + radius) * np.exp(1j * heading))
        heading += rng.uniform(-0.7, 0.7)
    return shapely.union_all(shapely.buffer(shapely.points(np.real(centres), np.imag(centres)), radii))


def _random_form(kind: str, rng: np.random.Generator) -> BaseGeometry:
    if kind in YEAST_TYPES:
        sizes = np.array(YEAST_TYPES[kind]) * rng.normal(1, 0.04, len(YEAST_TYPES[kind]))
        return _chain_of_circles(RADIUS_PX * rng.uniform(0.88, 1.1) * sizes, rng)
    if kind == "dust":  # on the camera: it has a yeast's form, but never goes out of focus
        return _chain_of_circles(RADIUS_PX * rng.uniform(0.55, 1.05, 2), rng)
    if kind == "droplet":
        return shapely.Point(0, 0).buffer(rng.uniform(5, 24))
    if kind == "fibre":
        steps = rng.uniform(6, 20) * np.exp(1j * np.cumsum(rng.normal(0, 0.3, 7)))
        path = np.cumsum(steps) - steps.sum() / 2
        return shapely.LineString(np.c_[path.real, path.imag]).buffer(rng.uniform(2, 5))
    if kind == "crumb":
        return _irregular_blob(rng.uniform(5, 22), rng)
    return _irregular_blob(rng.uniform(24, 45), rng)


def _irregular_blob(radius: float, rng: np.random.Generator) -> BaseGeometry:
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    ripples = np.zeros_like(angles)
    for frequency in range(2, 7):
        amplitude = rng.uniform(0, 0.5 / frequency)
        phase = rng.uniform(0, 7)
        ripples += amplitude * np.cos(frequency * angles + phase)
    reach = 1 + ripples
    return shapely.Polygon(radius * np.c_[reach * np.cos(angles), reach * np.sin(angles)])


def _draw(
    absorbed: NDArray[np.float32], outline: BaseGeometry, kind: str, zoom: float, rng: np.random.Generator
) -> None:
    """Add one object to every plane, blurred by its distance from that plane."""
    blurs = _blur_by_plane(kind, zoom, rng)
    height, width = absorbed.shape[1:]
    whole = Window(0, 0, width, height)
    (rows, columns), _ = rasterize(outline.envelope.buffer(3 * max(blurs)), whole)
    nearby = whole.part(columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start)
    mask = np.zeros((nearby.height, nearby.width), np.uint8)
    area, inside = rasterize(outline, nearby)
    mask[area] = inside
    density = _sharp_density(mask, kind, zoom, rng)
    for plane, blur in zip(absorbed, blurs, strict=True):
        plane[rows, columns] += cv2.GaussianBlur(density, (0, 0), blur)


def _blur_by_plane(kind: str, zoom: float, rng: np.random.Generator) -> list[float]:
    depth = rng.uniform(0, PLANES - 1)
    if kind == "dust":
        return [zoom * rng.uniform(0.8, 2.5)] * PLANES
    return [zoom * math.hypot(BLUR_IN_FOCUS, BLUR_PER_PLANE * (plane - depth)) for plane in range(PLANES)]


def _sharp_density(mask: NDArray[np.uint8], kind: str, zoom: float, rng: np.random.Generator) -> NDArray[np.float32]:
    """An object's optical density in focus. Yeasts, droplets and half of the other debris have a dark wall."""
    is_yeast = kind in YEAST_TYPES
    wall = np.exp(-((cv2.distanceTransform(mask, cv2.DIST_L2, 5) / (4 * zoom)) ** 2))
    grain = cv2.GaussianBlur(rng.standard_normal(mask.shape, np.float32), (0, 0), 1.5 * zoom) * 5 * zoom
    has_wall = is_yeast or kind == "droplet" or rng.random() < 0.5
    body = 0.08 + 1.5 * wall if has_wall else 0.7
    graininess = 0.06 if is_yeast else rng.uniform(0, 0.2)
    contrast = rng.uniform(0.3, 0.55) if is_yeast else rng.uniform(0.15, 0.7)
    return np.asarray((body + grain * graininess) * mask * contrast, np.float32)


def write_slides(folder: Path) -> None:
    """Write the stacks, their `manifest.csv`, and `shapes/STEM.geojson` for those that have a split."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for case, (split, fields) in enumerate(CASES, 1):
        for field, fungi in enumerate(fields, 1):
            stack = make_stack(10 * case + field, fungi=fungi, debris=22)
            name = f"synthetic-stack-{case}-{field}"
            stack.save(folder / f"{name}.tif")
            rows.append([f"{name}.tif", f"synthetic-{case}", split])
            if split:
                stack.save_shapes(folder / "shapes" / f"{name}.geojson")
    save_table(folder / "manifest.csv", ["file", "case", "split"], rows)
