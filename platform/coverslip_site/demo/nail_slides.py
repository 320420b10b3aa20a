"""The slides of the nail demo: large sections to train on and to annotate, and small fields for the studies."""

from collections.abc import Iterator
from pathlib import Path

import shapely

from annotations.formats import geojson
from annotations.formats.records import REVIEWED, AnnotationItem
from coverslip.tables.writer import save_table
from coverslip_site.demo.nail import Section, make_section
from coverslip_site.demo.studies import make_small_field, study_fields

# Split, and how many hyphae to try to place. Slides without a split come unlabelled, for the visitor to work on.
SECTIONS = [
    ("", 45),
    ("", 0),
    ("train", 70),
    ("train", 40),
    ("train", 90),
    ("train", 0),
    ("train", 0),
    ("validation", 8),
    ("validation", 0),
]
SMALL_FIELDS = [("train", 0), ("train", 0), ("train", 0), ("train", 3), ("train", 5), ("validation", 1)]
REVIEWED_AREA = shapely.box(700, 300, 2400, 1600)


def write_slides(folder: Path) -> None:
    """Write the slides, their `manifest.csv`, and `shapes/STEM.geojson` for those that have a split."""
    rows = []
    for number, (split, hyphae) in enumerate(SECTIONS, 1):
        section = make_section(number, hyphae=hyphae)
        name = f"synthetic-nail-{number:02}"
        section.save(folder / f"{name}.tif")
        label = ""
        if split:
            label = "positive" if hyphae else "negative"
            items = [item for item in section.items if item.geometry.intersects(REVIEWED_AREA)]
            _write_shapes(folder, name, REVIEWED_AREA, items)
        rows.append([f"{name}.tif", f"synthetic-{number:02}", split, label])
    for name, split, section in _small_fields():
        section.save(folder / f"{name}.tif")
        height, width = section.pixels.shape[:2]
        _write_shapes(folder, name, shapely.box(0, 0, width, height), section.items)
        positive = any(item.name == "tinea" for item in section.items)
        rows.append([f"{name}.tif", name, split, "positive" if positive else "negative"])
    save_table(folder / "manifest.csv", ["file", "case", "split", "label"], rows)


def _write_shapes(folder: Path, name: str, reviewed_area: shapely.Polygon, items: list[AnnotationItem]) -> None:
    geojson.write(folder / "shapes" / f"{name}.geojson", [AnnotationItem("reviewed", REVIEWED, reviewed_area), *items])


def _small_fields() -> Iterator[tuple[str, str, Section]]:
    """Name, split and picture of the studies' fields, and of a few like them, so that the model knows their kind."""
    for number, (split, hyphae) in enumerate(SMALL_FIELDS, len(SECTIONS) + 1):
        yield f"synthetic-nail-{number:02}", split, make_small_field(number, hyphae)
    for name, section in study_fields():
        yield name, "test", section
