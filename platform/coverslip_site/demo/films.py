"""Synthetic thin films that look like Giemsa, with their truth. They support no claim about accuracy."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image

from annotations.formats import geojson
from annotations.formats.items import REVIEWED, Item
from coverslip.tables.writer import save_table

# What each structure adds to the optical density of red, green and blue.
CELL, CYTOPLASM, CHROMATIN, PIGMENT = (0.14, 0.42, 0.3), (0.55, 0.35, 0.02), (0.7, 1.25, 0.35), (0.8, 0.9, 1.1)
MIXTURE = (
    ("ring",) * 5 + ("mid trophozoite",) * 3 + ("late schizont",) * 2 + ("gametocyte", "white blood cell", "debris")
)
# For each patient: her split, and how many of her three fields are outlined.
PATIENTS = [("train", 2), ("train", 1), ("train", 1), ("validation", 1), ("", 0), ("", 0)]


@dataclass(frozen=True)
class Film:
    pixels: NDArray[np.uint8]
    items: list[Item]


def make_film(
    seed: int,
    objects: tuple[str, ...] = MIXTURE,
    *,
    patient: int = 0,
    cell_px: float = 56,
    size: tuple[int, int] = (900, 680),
) -> Film:
    """The lamp and the stain are the patient's."""
    rng, stain = np.random.default_rng([seed, patient]), np.random.default_rng(patient)
    painter, step = _Painter(rng, size, cell_px), 1.32 * cell_px
    places = np.stack(np.meshgrid(*(np.arange(0.75 * cell_px, side - 0.6 * cell_px, step) for side in size)), -1)
    places = rng.permutation(places.reshape(-1, 2) + rng.uniform(-0.14, 0.14, (places[..., 0].size, 2)) * cell_px)
    for index, place in enumerate(places[: max(len(objects), len(places) * 3 // 4)]):
        painter.cell(place, objects[index] if index < len(objects) else "")
    density = (
        cv2.GaussianBlur(painter.density, (0, 0), cell_px / 70) * stain.uniform(0.8, 1.25) * stain.uniform(0.9, 1.1, 3)
    )
    pixels = stain.uniform(205, 238, 3) * np.exp(-density) + 1.5 * rng.standard_normal(density.shape, np.float32)
    return Film(pixels.clip(0, 255).astype(np.uint8), painter.items)


class _Painter:
    """Lengths are in red-cell diameters."""

    def __init__(self, rng: np.random.Generator, size: tuple[int, int], cell_px: float) -> None:
        self.rng, self.cell_px, self.items = rng, cell_px, list[Item]()
        self.density = np.zeros((size[1], size[0], 3), np.float32)

    def _near(self, place: NDArray[np.float64], distance: float) -> NDArray[np.float64]:
        angle = self.rng.uniform(0, 2 * np.pi)
        return place + distance * self.cell_px * np.array([np.cos(angle), np.sin(angle)])

    def _blob(self, place: NDArray[np.float64], radius: float, stain: tuple[float, ...], hollow: float = 0.0) -> None:
        reach = int(radius * self.cell_px) + 3
        left, top = (place - reach).astype(int).clip(min=0)
        part = self.density[top : top + 2 * reach + 1, left : left + 2 * reach + 1]
        y, x = np.indices(part.shape[:2])
        distance = np.hypot(x + left + 0.5 - place[0], y + top + 0.5 - place[1]) / (radius * self.cell_px)
        profile = ((1 - distance) * radius * self.cell_px + 0.5).clip(0, 1) * (
            1 - hollow * np.exp(-((distance / 0.6) ** 3))
        )
        part += profile[..., None] * np.array(stain) * self.rng.uniform(0.85, 1.15)

    def _scatter(
        self, place: NDArray[np.float64], reach: float, count: int, radius: float, stain: tuple[float, ...]
    ) -> None:
        for _ in range(count):
            self._blob(self._near(place, reach * np.sqrt(self.rng.random())), radius, stain)

    def cell(self, place: NDArray[np.float64], name: str) -> None:
        grown = self.rng.uniform(0.88, 1.12)
        if name not in ("white blood cell", "debris"):
            self._blob(place, 0.5 * self.rng.uniform(0.94, 1.06), CELL, hollow=self.rng.uniform(0.1, 0.5))
        match name:
            case "ring":
                place, radius = self._near(place, 0.18), 0.19 * grown
                self._blob(place, 0.8 * radius, CYTOPLASM, hollow=1)
                self._blob(self._near(place, 0.6 * radius), 0.05, CHROMATIN)
            case "mid trophozoite":
                place, radius = self._near(place, 0.12), 0.27 * grown
                self._blob(place, 0.9 * radius, CYTOPLASM, hollow=0.3)
                self._blob(self._near(place, 0.12), 0.08, CHROMATIN)
                self._scatter(place, 0.15, 3, 0.025, PIGMENT)
            case "late schizont":
                self._blob(place, radius := 0.4 * grown, CYTOPLASM, hollow=0.2)
                self._scatter(place, 0.32, 14, 0.05, CHROMATIN)
            case "gametocyte":
                self._blob(place, radius := 0.44 * grown, CYTOPLASM)
                self._scatter(place, 0.36, 24, 0.02, PIGMENT)
            case "white blood cell":
                self._blob(place, radius := 0.66, (0.16, 0.2, 0.05))
                self._scatter(place, 0.35, 4, 0.22, CHROMATIN)
            case "debris":
                self._scatter(place, 0.07, 5, 0.06, (0.3, 0.4, 0.2))
                radius = 0.16
            case _:
                return
        self.items.append(Item("outline", name, shapely.Point(place).buffer(radius * self.cell_px, 6)))


def fill(folder: Path) -> None:
    """One outlined field has no stages yet, and most fields nothing at all, for the visitor to work on."""
    rows = []
    for patient, (split, outlined) in enumerate(PATIENTS, 1):
        for field in range(3):
            film, name = make_film(field, patient=patient), f"synthetic-film-{patient}-{field + 1}"
            Image.fromarray(film.pixels).save(folder / f"{name}.jpg", quality=95)
            rows.append([f"{name}.jpg", f"synthetic-{patient}", split])
            if field < outlined:
                items = [
                    replace(each, name="parasite") if field and each.name in MIXTURE[:-2] else each
                    for each in film.items
                ]
                whole = Item("reviewed", REVIEWED, shapely.box(0, 0, *film.pixels.shape[1::-1]))
                geojson.write(folder / "shapes" / f"{name}.geojson", [whole, *items])
    save_table(folder / "manifest.csv", ["file", "case", "split"], rows)
