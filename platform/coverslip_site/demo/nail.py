"""Synthetic nail sections that look like PAS, with their truth. They support no claim about accuracy."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pyvips
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from annotations.formats.records import AnnotationItem
from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import rasterize, valid_polygons

MPP = 0.2743
GLASS = np.array([243, 242, 240], np.float32)
# What each structure adds to the optical density of red, green and blue.
KERATIN = (0.06, 0.25, 0.1)
WALL = (0.34, 1.25, 0.36)
SERUM = (0.16, 0.85, 0.3)
NUCLEUS = (0.85, 0.85, 0.2)
BACTERIA = (0.6, 1.0, 0.25)
SHADOW = (0.7, 0.7, 0.7)
PIXELS_PER_LOOK_ALIKE = 160_000


@dataclass(frozen=True)
class Section:
    pixels: NDArray[np.uint8]
    items: list[AnnotationItem]
    mpp: float = MPP

    def save(self, path: Path) -> None:
        pyvips.Image.new_from_array(self.pixels, interpretation="srgb").tiffsave(
            str(path),
            tile=True,
            tile_width=256,
            tile_height=256,
            pyramid=True,
            compression="jpeg",
            Q=88,
            xres=1000 / self.mpp,
            yres=1000 / self.mpp,
            resunit="cm",
        )


def make_section(seed: int, *, hyphae: int, width: int = 3072, height: int = 2048) -> Section:
    """A nail plate with up to `hyphae` hyphae, among structures that look like them."""
    painter = _SectionPainter(np.random.default_rng(seed), width, height)
    look_alikes = [painter.serum, painter.parakeratosis, painter.bacteria, painter.serum, painter.air_bubble]
    for index in range(width * height // PIXELS_PER_LOOK_ALIKE):
        look_alikes[index % len(look_alikes)]()
    for _ in range(hyphae):
        painter.hypha()
    return Section(painter.picture(), painter.items)


class _SectionPainter:
    """Paints structures as optical density, and keeps their outlines."""

    def __init__(self, rng: np.random.Generator, width: int, height: int) -> None:
        self.rng = rng
        self.window = Window(0, 0, width, height)
        self.items: list[AnnotationItem] = []
        self.density = np.zeros((height, width, 3), np.float32)

        xs = np.linspace(0.16 * width, 0.84 * width, 40)
        curvature = rng.uniform(0.5, 1.1)
        apex = rng.uniform(0.4, 0.6)
        arch = height * (0.4 + curvature * (xs / width - apex) ** 2)
        spine = shapely.LineString(np.column_stack([xs, arch]))
        self.plate = self._ragged(spine.buffer(min(0.25 * height, 0.13 * width)), 5)
        self._stain(self.plate, KERATIN)
        self.density *= self._keratin_texture(xs, arch)[..., None]

    def picture(self) -> NDArray[np.uint8]:
        stain = (self.rng.uniform(0.85, 1.15) * self.rng.uniform(0.93, 1.07, 3)).astype(np.float32)
        light = GLASS * np.exp(-cv2.GaussianBlur(self.density, (0, 0), 1.1) * stain)
        noise = 1.5 * self.rng.standard_normal(light.shape[:2], np.float32)
        return (light + noise[..., None]).clip(0, 255).astype(np.uint8)

    def hypha(self) -> None:
        rng = self.rng
        headings = rng.normal(0, 0.6) + np.cumsum(rng.normal(0, 0.17, rng.integers(5, 18)))
        steps = np.cumsum(12 * np.column_stack([np.cos(headings), np.sin(headings)]), axis=0)
        line = shapely.LineString(self._random_point() + steps - steps.mean(axis=0))
        radius = rng.uniform(6.5, 9)
        if self._try_to_place("tinea", line.buffer(radius, quad_segs=4)):
            strength = rng.uniform(0.65, 1.05)
            self._stain(line.buffer(radius), WALL, strength)
            septa = shapely.line_interpolate_point(line, np.arange(20, line.length, rng.uniform(30, 50)))
            lumen = line.buffer(radius - 3) - shapely.MultiPoint(list(septa)).buffer(3.5)
            self._stain(lumen, WALL, -0.42 * strength)

    def serum(self) -> None:
        lake = self._ragged(self._ellipse(self._random_point(), self.rng.uniform(28, 70), self.rng.uniform(18, 32)), 2)
        if self._try_to_place("serum", lake):
            self._stain(lake, SERUM, self.rng.uniform(0.7, 1.1))

    def parakeratosis(self) -> None:
        centres = self._random_point() + self.rng.uniform(-1, 1, (14, 2)) * (110, 42)
        nuclei = shapely.union_all([self._ellipse(centre, self.rng.uniform(9, 17), 3.5) for centre in centres])
        if self._try_to_place("parakeratosis", nuclei.convex_hull.buffer(6, quad_segs=2)):
            self._stain(nuclei, NUCLEUS, 0.8)

    def bacteria(self) -> None:
        cocci = shapely.MultiPoint(self._random_point() + self.rng.normal(0, 1, (90, 2)) * (20, 12)).buffer(
            1.8, quad_segs=2
        )
        if self._try_to_place("bacteria", cocci.convex_hull.buffer(4, quad_segs=2)):
            self._stain(cocci, BACTERIA)

    def air_bubble(self) -> None:
        bubble = shapely.Point(self._random_point()).buffer(self.rng.uniform(22, 48), quad_segs=8)
        if self._try_to_place("air bubble", bubble):
            self._stain(bubble - bubble.buffer(-4), SHADOW)
            self._stain(bubble, KERATIN, -0.3)

    def _keratin_texture(self, xs: NDArray[np.float64], arch: NDArray[np.float64]) -> NDArray[np.float32]:
        """A factor for each pixel's density: layers that follow the plate's arch, and broad patches."""
        width = self.window.width
        height = self.window.height
        x, y = np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32))
        y_from_arch = (y - np.interp(x[0], xs, arch).astype(np.float32)) % height
        flat_layers = self._noise(150, 7) + 0.7 * self._noise(45, 3)
        layers = cv2.remap(flat_layers, x, y_from_arch, cv2.INTER_LINEAR)
        patches = self._noise(420, 260)
        return np.asarray(1 + 0.15 * layers + 0.17 * patches, np.float32).clip(0.3, 2)

    def _try_to_place(self, name: str, outline: BaseGeometry) -> bool:
        """Keep the outline if it lies on the plate and apart from all others, so that the truth is unambiguous."""
        if not self.plate.covers(outline):
            return False
        if any(item.geometry.dwithin(outline, 8) for item in self.items):
            return False
        self.items.append(AnnotationItem("outline", name, valid_polygons(outline)[0].simplify(0.4)))
        return True

    def _stain(self, geometry: BaseGeometry, colour: tuple[float, ...], strength: float = 1.0) -> None:
        area, inside = rasterize(geometry, self.window)
        self.density[area] += inside[..., None] * (np.array(colour, np.float32) * np.float32(strength))

    def _random_point(self) -> NDArray[np.float64]:
        """A random point on the plate."""
        left, top, right, bottom = self.plate.bounds
        while True:
            point = self.rng.uniform([left, top], [right, bottom])
            if shapely.contains_xy(self.plate, *point):
                return point

    def _ellipse(self, centre: NDArray[np.float64], long: float, short: float) -> shapely.Polygon:
        angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
        tilt = self.rng.normal(0, 0.25)
        points = (long * np.cos(angles) + 1j * short * np.sin(angles)) * np.exp(1j * tilt)
        return shapely.Polygon(centre + np.column_stack([points.real, points.imag]))

    def _ragged(self, outline: shapely.Polygon, roughness: float) -> shapely.Polygon:
        points = shapely.get_coordinates(outline.segmentize(8 * roughness))[:-1]
        parts = valid_polygons(shapely.Polygon(points + self.rng.normal(0, roughness, points.shape)))
        return max(parts, key=lambda part: part.area).buffer(2 * roughness).buffer(-2 * roughness)

    def _noise(self, grain_x: int, grain_y: int) -> NDArray[np.float32]:
        width = self.window.width
        height = self.window.height
        coarse = self.rng.standard_normal((height // grain_y + 2, width // grain_x + 2), np.float32)
        return np.asarray(cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC), np.float32)
