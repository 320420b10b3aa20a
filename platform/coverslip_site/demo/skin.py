"""Synthetic skin sections that look like H&E, with their layers and some strokes. They support no claim of accuracy."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from annotations.formats import geojson
from annotations.formats.records import REVIEWED, AnnotationItem
from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import rasterize
from coverslip.tables.writer import save_table
from coverslip_site.demo.nail import GLASS, Section

CLASSES = ["keratin", "epidermis", "dermis"]
MPP = 1.0
# What each structure adds to the optical density of red, green and blue.
GROUNDS = {"keratin": (0.06, 0.5, 0.28), "epidermis": (0.3, 0.62, 0.24), "dermis": (0.05, 0.33, 0.17)}
NUCLEUS = (0.65, 0.75, 0.25)
# For the layers that have nuclei: pixels to a nucleus, and its half axes.
NUCLEI = {"epidermis": (190, (4, 3)), "dermis": (2200, (5, 2))}
BRUSH_RADIUS_PX = 7
STROKE_POINTS = 28
POINT_SPACING_PX = 6
# Slides without a split come without strokes, for the visitor to work on.
SPLITS = ["", "", "train", "train", "train", "validation", "validation"]

Plane = NDArray[np.float32]


@dataclass(frozen=True)
class Skin:
    """The `section`'s items are its true layers. `strokes` are a few short ones inside each."""

    section: Section
    strokes: list[AnnotationItem]


def make_skin(seed: int, *, width: int = 1792, height: int = 1024, strokes: int = 3) -> Skin:
    """A biopsy on glass: keratin over an epidermis with rete ridges, over dermis."""
    rng = np.random.default_rng(seed)
    xs = np.arange(0.1 * width, 0.9 * width, POINT_SPACING_PX)
    borders = _borders(xs, height, rng)
    layers = []
    painted = []
    for name, top, bottom in zip(CLASSES, borders[:-1], borders[1:], strict=True):
        outline = shapely.Polygon([*zip(xs, top, strict=True), *zip(xs[::-1], bottom[::-1], strict=True)])
        layers.append(AnnotationItem("outline", name, outline))
        for _ in range(strokes):
            painted.append(AnnotationItem("outline", name, _stroke(xs, top, bottom, rng)))
    pixels = _picture(layers, Window(0, 0, width, height), rng)
    return Skin(Section(pixels, layers, MPP), painted)


def _borders(xs: NDArray[np.float64], height: int, rng: np.random.Generator) -> list[NDArray[np.float64]]:
    """The y of the surface and of each layer's lower border."""

    def wave(length: float) -> NDArray[np.float64]:
        return np.sin(2 * np.pi * xs / (length * rng.uniform(0.8, 1.25)) + rng.uniform(0, 2 * np.pi))

    surface = height * (0.2 + 0.04 * wave(1300)) + 5 * wave(210)
    granular_layer = surface + rng.uniform(40, 60) + 5 * wave(330)
    junction = granular_layer + rng.uniform(95, 125) + 32 * wave(140) + 12 * wave(370)
    deep_margin = height * (0.88 + 0.03 * wave(900))
    return [surface, granular_layer, junction, deep_margin]


def _stroke(
    xs: NDArray[np.float64], top: NDArray[np.float64], bottom: NDArray[np.float64], rng: np.random.Generator
) -> shapely.Polygon:
    start = rng.integers(2, len(xs) - STROKE_POINTS - 2)
    span = slice(start, start + STROKE_POINTS)
    ys = top[span] + rng.uniform(0.35, 0.6) * (bottom[span] - top[span])
    return shapely.LineString(np.column_stack([xs[span], ys])).buffer(BRUSH_RADIUS_PX, quad_segs=4)


def _picture(layers: list[AnnotationItem], window: Window, rng: np.random.Generator) -> NDArray[np.uint8]:
    density = np.zeros((window.height, window.width, 3), np.float32)
    for layer in layers:
        area, inside = rasterize(layer.geometry, window)
        ground = _texture(layer.name, inside.shape, rng)[..., None] * np.array(GROUNDS[layer.name], np.float32)
        nuclei = _nuclei(layer.name, inside.shape, rng)[..., None] * np.array(NUCLEUS, np.float32)
        density[area] += inside[..., None] * (ground + nuclei)
    stain = (rng.uniform(0.85, 1.15) * rng.uniform(0.93, 1.07, 3)).astype(np.float32)
    light = GLASS * np.exp(-cv2.GaussianBlur(density, (0, 0), 0.8) * stain)
    noise = 1.5 * rng.standard_normal(light.shape[:2], np.float32)
    return (light + noise[..., None]).clip(0, 255).astype(np.uint8)


def _texture(name: str, shape: tuple[int, ...], rng: np.random.Generator) -> Plane:
    """A factor for each pixel's density: lamellae in keratin, bundles of collagen in dermis."""
    if name == "keratin":
        return (1 + 0.45 * _noise(shape, 45, 3, rng)).clip(0.15, 2)
    if name == "dermis":
        bundles = np.abs(_noise(shape, 34, 11, rng))
        return (0.35 + 1.1 * bundles + 0.12 * _noise(shape, 260, 200, rng)).clip(0.1, 1.7)
    return 1 + 0.1 * _noise(shape, 9, 9, rng)


def _nuclei(name: str, shape: tuple[int, ...], rng: np.random.Generator) -> Plane:
    plane = np.zeros(shape, np.float32)
    if name in NUCLEI:
        pixels_each, axes = NUCLEI[name]
        for y, x in rng.integers(shape, size=(plane.size // pixels_each, 2)).tolist():
            cv2.ellipse(plane, (x, y), axes, rng.uniform(0, 180), 0, 360, [rng.uniform(0.6, 1.1)], cv2.FILLED)
    return plane


def _noise(shape: tuple[int, ...], grain_x: int, grain_y: int, rng: np.random.Generator) -> Plane:
    height, width = shape
    coarse = rng.standard_normal((height // grain_y + 2, width // grain_x + 2), np.float32)
    return np.asarray(cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC), np.float32)


def write_slides(folder: Path) -> None:
    """Write the slides, their `manifest.csv`, and `shapes/STEM.geojson` for those that have a split.

    Training slides have only strokes. Validation slides have one fully annotated strip through all layers.
    """
    rows = []
    for number, split in enumerate(SPLITS, 1):
        skin = make_skin(number)
        name = f"synthetic-skin-{number:02}"
        skin.section.save(folder / f"{name}.tif")
        if split:
            items = skin.strokes if split == "train" else _annotated_strip(skin.section)
            geojson.write(folder / "shapes" / f"{name}.geojson", items)
        rows.append([f"{name}.tif", name, split])
    save_table(folder / "manifest.csv", ["file", "case", "split"], rows)


def _annotated_strip(section: Section) -> list[AnnotationItem]:
    height, width, _ = section.pixels.shape
    strip = shapely.box(0.35 * width, 0, 0.65 * width, height)
    layers = [AnnotationItem("outline", layer.name, layer.geometry & strip) for layer in section.items]
    return [AnnotationItem("reviewed", REVIEWED, strip), *layers]
