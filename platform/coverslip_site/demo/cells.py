"""Synthetic fields in the colours of H&E: lymphocytes, nests of touching tumour cells, and spindle cells in stroma."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image
from shapely import affinity
from shapely.geometry.base import BaseGeometry

from annotations.formats import geojson
from annotations.formats.records import REVIEWED, AnnotationItem
from coverslip.imaging.colour import RGB
from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import rasterize
from coverslip.tables.writer import save_table

MPP = 0.5
# The optical density of each stain in red, green and blue.
HAEMATOXYLIN = np.array([0.65, 0.78, 0.29], np.float32)
EOSIN = np.array([0.09, 0.72, 0.28], np.float32)
NOISE = 3.0
NEST_RADIUS_PX = 62
CELLS_IN_A_NEST = 28


@dataclass(frozen=True)
class CellType:
    """`radii` are the half axes of its nucleus, in pixels."""

    radii: tuple[float, float]
    darkness: float
    grain: float


TYPES = {
    "lymphocyte": CellType((5.8, 5.4), darkness=1.9, grain=0.08),
    "tumour cell": CellType((10.0, 8.0), darkness=0.85, grain=0.3),
    "spindle cell": CellType((13.0, 3.4), darkness=1.25, grain=0.12),
}
CLASSES = list(TYPES)
# Each case's split, and its lymphocytes and nests of tumour. Cases without a split come unlabelled, for the visitor.
CASES = [("", 110, 3), ("", 15, 4), ("train", 60, 2), ("train", 30, 3), ("train", 90, 1), ("validation", 50, 2)]

Plane = NDArray[np.float32]


@dataclass(frozen=True)
class Field:
    pixels: RGB
    cells: list[AnnotationItem]

    def save(self, path: Path) -> None:
        Image.fromarray(self.pixels).save(path, compress_level=1)

    def save_shapes(self, path: Path) -> None:
        height, width, _ = self.pixels.shape
        geojson.write(path, [AnnotationItem("reviewed", REVIEWED, shapely.box(0, 0, width, height)), *self.cells])


def make_field(
    seed: int, *, lymphocytes: int = 50, nests: int = 2, spindle_cells: int = 35, width: int = 640, height: int = 480
) -> Field:
    """A field with up to this many cells and nests of tumour. Every nucleus is outlined."""
    rng = np.random.default_rng(seed)
    size = np.array([width, height])
    nest_centres = rng.uniform(0.15, 0.85, (nests, 2)) * size
    tumour = shapely.union_all(shapely.buffer(shapely.points(nest_centres), NEST_RADIUS_PX + 10))
    infiltrate = rng.uniform(0.2, 0.8, 2) * size
    wanted = [("tumour cell", centre, NEST_RADIUS_PX) for centre in np.repeat(nest_centres, CELLS_IN_A_NEST, axis=0)]
    wanted += [("lymphocyte", infiltrate, width / rng.choice([1, 5])) for _ in range(lymphocytes)]
    wanted += [("spindle cell", size / 2, width)] * spindle_cells

    whole = Window(0, 0, width, height)
    haematoxylin = np.zeros((height, width), np.float32)
    grain = _texture(whole, (1.0, 1.0), rng)
    cells: list[AnnotationItem] = []
    for name, centre, radius in wanted:
        taken = [cell.geometry for cell in cells]
        if name == "spindle cell":
            taken.append(tumour)
        if outline := _find_place(TYPES[name], centre, radius, taken, whole, rng):
            _draw_nucleus(haematoxylin, grain, outline, TYPES[name], rng)
            cells.append(AnnotationItem("outline", name, outline))
    return Field(_photograph(haematoxylin, tumour, rng), cells)


def _find_place(
    cell_type: CellType,
    centre: NDArray[np.float64],
    radius: float,
    taken: list[BaseGeometry],
    whole: Window,
    rng: np.random.Generator,
) -> BaseGeometry | None:
    """A nucleus within `radius` of the centre that may touch others. None if 30 tries find no room."""
    long_radius, short_radius = cell_type.radii * rng.uniform(0.88, 1.12, 2)
    form = affinity.scale(shapely.Point(0, 0).buffer(1, quad_segs=5), long_radius, short_radius)
    form = affinity.rotate(form, rng.uniform(0, 180))
    for _ in range(30):
        shift = radius * np.sqrt(rng.random()) * np.exp(2j * np.pi * rng.random())
        outline = affinity.translate(form, centre[0] + shift.real, centre[1] + shift.imag)
        if whole.box.contains(outline) and not shapely.intersects(outline.buffer(-0.8), taken).any():
            return shapely.set_precision(outline, 0.01)
    return None


def _texture(whole: Window, blur: tuple[float, float], rng: np.random.Generator) -> Plane:
    """Noise of unit spread, blurred by these sigmas along x and y."""
    noise = rng.standard_normal((whole.height, whole.width), np.float32)
    blurred = np.asarray(cv2.GaussianBlur(noise, (0, 0), sigmaX=blur[0], sigmaY=blur[1]), np.float32)
    return blurred / blurred.std()


def _draw_nucleus(
    haematoxylin: Plane, grain: Plane, outline: BaseGeometry, cell_type: CellType, rng: np.random.Generator
) -> None:
    height, width = haematoxylin.shape
    area, inside = rasterize(outline, Window(0, 0, width, height))
    depth = cv2.distanceTransform(np.pad(inside, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    membrane = 0.45 * (depth <= 1.4)
    density = cell_type.darkness * rng.uniform(0.85, 1.15) * (1 + cell_type.grain * grain[area]) + membrane
    haematoxylin[area][inside] = density[inside]


def _photograph(haematoxylin: Plane, tumour: BaseGeometry, rng: np.random.Generator) -> RGB:
    """The nuclei on fibrous stroma, and on bluish cytoplasm in the nests."""
    height, width = haematoxylin.shape
    whole = Window(0, 0, width, height)
    in_nest = np.zeros((height, width), np.float32)
    if tumour.area:
        area, inside = rasterize(tumour, whole)
        in_nest[area] = inside
    in_nest = np.asarray(cv2.GaussianBlur(in_nest, (0, 0), 3), np.float32)
    fibres = 0.12 * _texture(whole, (7.0, 1.2), rng) + 0.08 * _texture(whole, (25.0, 25.0), rng)
    eosin = (0.55 + fibres * (1 - 0.7 * in_nest)).clip(min=0.05) * np.where(haematoxylin > 0, 0.5, 1)
    blue = cv2.GaussianBlur(haematoxylin, (0, 0), 0.7) + 0.06 + 0.16 * in_nest
    density = blue[..., None] * HAEMATOXYLIN * rng.uniform(0.9, 1.1) + eosin[..., None] * EOSIN * rng.uniform(
        0.85, 1.15
    )
    pixels = 245 * np.exp(-density) + NOISE * rng.standard_normal(density.shape, np.float32)
    return np.asarray(pixels.clip(0, 255), np.uint8)


def write_slides(folder: Path) -> None:
    """Write the fields, their `manifest.csv`, and `shapes/STEM.geojson` for those that have a split."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for case, (split, lymphocytes, nests) in enumerate(CASES, 1):
        field = make_field(case, lymphocytes=lymphocytes, nests=nests)
        name = f"synthetic-cells-{case}"
        field.save(folder / f"{name}.png")
        rows.append([f"{name}.png", f"synthetic-{case}", split, str(MPP)])
        if split:
            field.save_shapes(folder / "shapes" / f"{name}.geojson")
    save_table(folder / "manifest.csv", ["file", "case", "split", "mpp"], rows)
