"""Synthetic thin films that look like Giemsa, with their truth. They support no claim about accuracy."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image

from annotations.formats import geojson
from annotations.formats.records import REVIEWED, AnnotationItem
from coverslip.tables.writer import save_table

# What each structure adds to the optical density of red, green and blue.
RED_CELL = (0.14, 0.42, 0.3)
CYTOPLASM = (0.55, 0.35, 0.02)
CHROMATIN = (0.7, 1.25, 0.35)
PIGMENT = (0.8, 0.9, 1.1)
WHITE_CELL = (0.16, 0.2, 0.05)
DEBRIS = (0.3, 0.4, 0.2)
PARASITES = ("ring",) * 5 + ("mid trophozoite",) * 3 + ("late schizont",) * 2 + ("gametocyte",)
MIXTURE = (*PARASITES, "white blood cell", "debris")
# For each patient: her split, and how many of her three fields are outlined.
PATIENTS = [("train", 2), ("train", 1), ("train", 1), ("validation", 1), ("", 0), ("", 0)]


@dataclass(frozen=True)
class Film:
    pixels: NDArray[np.uint8]
    items: list[AnnotationItem]


def make_film(
    seed: int,
    objects: tuple[str, ...] = MIXTURE,
    *,
    patient: int = 0,
    cell_px: float = 56,
    size: tuple[int, int] = (900, 680),
) -> Film:
    """A field with the named objects among healthy red cells. All fields of a patient share their lamp and stain."""
    rng = np.random.default_rng([seed, patient])
    painter = _FilmPainter(rng, size, cell_px)
    places = _cell_places(rng, size, cell_px)
    cell_count = max(len(objects), len(places) * 3 // 4)
    for index, place in enumerate(places[:cell_count]):
        painter.cell(place, objects[index] if index < len(objects) else "")

    patient_rng = np.random.default_rng(patient)
    stain_strength = patient_rng.uniform(0.8, 1.25)
    stain_tint = patient_rng.uniform(0.9, 1.1, 3)
    lamp = patient_rng.uniform(205, 238, 3)
    density = cv2.GaussianBlur(painter.density, (0, 0), cell_px / 70) * stain_strength * stain_tint
    noise = 1.5 * rng.standard_normal(density.shape, np.float32)
    pixels = lamp * np.exp(-density) + noise
    return Film(pixels.clip(0, 255).astype(np.uint8), painter.items)


def _cell_places(rng: np.random.Generator, size: tuple[int, int], cell_px: float) -> NDArray[np.float64]:
    """The points of a jittered grid, in random order."""
    width, height = size
    xs = np.arange(0.75 * cell_px, width - 0.6 * cell_px, 1.32 * cell_px)
    ys = np.arange(0.75 * cell_px, height - 0.6 * cell_px, 1.32 * cell_px)
    grid = np.stack(np.meshgrid(xs, ys), -1).reshape(-1, 2)
    jitter = rng.uniform(-0.14, 0.14, grid.shape) * cell_px
    return rng.permutation(grid + jitter)


class _FilmPainter:
    """Paints cells as optical density, and keeps their outlines. Lengths are in red-cell diameters."""

    def __init__(self, rng: np.random.Generator, size: tuple[int, int], cell_px: float) -> None:
        self.rng = rng
        self.cell_px = cell_px
        self.items: list[AnnotationItem] = []
        width, height = size
        self.density = np.zeros((height, width, 3), np.float32)

    def _near(self, place: NDArray[np.float64], distance: float) -> NDArray[np.float64]:
        angle = self.rng.uniform(0, 2 * np.pi)
        return place + distance * self.cell_px * np.array([np.cos(angle), np.sin(angle)])

    def _blob(self, place: NDArray[np.float64], radius: float, stain: tuple[float, ...], hollow: float = 0.0) -> None:
        reach = int(radius * self.cell_px) + 3
        left, top = (place - reach).astype(int).clip(min=0)
        part = self.density[top : top + 2 * reach + 1, left : left + 2 * reach + 1]
        y, x = np.indices(part.shape[:2])
        distance = np.hypot(x + left + 0.5 - place[0], y + top + 0.5 - place[1]) / (radius * self.cell_px)
        coverage = ((1 - distance) * radius * self.cell_px + 0.5).clip(0, 1)
        pallor = hollow * np.exp(-((distance / 0.6) ** 3))
        profile = coverage * (1 - pallor)
        part += profile[..., None] * np.array(stain) * self.rng.uniform(0.85, 1.15)

    def _scatter(
        self, place: NDArray[np.float64], reach: float, count: int, radius: float, stain: tuple[float, ...]
    ) -> None:
        for _ in range(count):
            self._blob(self._near(place, reach * np.sqrt(self.rng.random())), radius, stain)

    def cell(self, place: NDArray[np.float64], name: str) -> None:
        """Paint the named object or, for an empty name, a healthy red cell, which gets no outline."""
        growth = self.rng.uniform(0.88, 1.12)
        if name not in ("white blood cell", "debris"):
            self._blob(place, 0.5 * self.rng.uniform(0.94, 1.06), RED_CELL, hollow=self.rng.uniform(0.1, 0.5))
        match name:
            case "ring":
                place = self._near(place, 0.18)
                radius = 0.19 * growth
                self._blob(place, 0.8 * radius, CYTOPLASM, hollow=1)
                self._blob(self._near(place, 0.6 * radius), 0.05, CHROMATIN)
            case "mid trophozoite":
                place = self._near(place, 0.12)
                radius = 0.27 * growth
                self._blob(place, 0.9 * radius, CYTOPLASM, hollow=0.3)
                self._blob(self._near(place, 0.12), 0.08, CHROMATIN)
                self._scatter(place, 0.15, 3, 0.025, PIGMENT)
            case "late schizont":
                radius = 0.4 * growth
                self._blob(place, radius, CYTOPLASM, hollow=0.2)
                self._scatter(place, 0.32, 14, 0.05, CHROMATIN)
            case "gametocyte":
                radius = 0.44 * growth
                self._blob(place, radius, CYTOPLASM)
                self._scatter(place, 0.36, 24, 0.02, PIGMENT)
            case "white blood cell":
                radius = 0.66
                self._blob(place, radius, WHITE_CELL)
                self._scatter(place, 0.35, 4, 0.22, CHROMATIN)
            case "debris":
                radius = 0.16
                self._scatter(place, 0.07, 5, 0.06, DEBRIS)
            case _:
                return
        self.items.append(AnnotationItem("outline", name, shapely.Point(place).buffer(radius * self.cell_px, 6)))


def write_slides(folder: Path) -> None:
    """Write the fields, their `manifest.csv`, and `shapes/STEM.geojson` for the outlined ones.

    One outlined field has no stages yet, and most fields have no outlines, for the visitor to work on.
    """
    rows = []
    for patient, (split, outlined_fields) in enumerate(PATIENTS, 1):
        for field in range(3):
            film = make_film(field, patient=patient)
            name = f"synthetic-film-{patient}-{field + 1}"
            Image.fromarray(film.pixels).save(folder / f"{name}.jpg", quality=95)
            rows.append([f"{name}.jpg", f"synthetic-{patient}", split])
            if field < outlined_fields:
                _write_shapes(folder / "shapes" / f"{name}.geojson", film, with_stages=field == 0)
    save_table(folder / "manifest.csv", ["file", "case", "split"], rows)


def _write_shapes(path: Path, film: Film, *, with_stages: bool) -> None:
    height, width = film.pixels.shape[:2]
    items = [AnnotationItem("reviewed", REVIEWED, shapely.box(0, 0, width, height))]
    for item in film.items:
        if item.name in PARASITES and not with_stages:
            items.append(replace(item, name="parasite"))
        else:
            items.append(item)
    geojson.write(path, items)
