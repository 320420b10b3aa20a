"""Synthetic slides crowded with cells, and the fields that teach a model to find them."""

import math
from functools import cache
from pathlib import Path

import pyvips

from coverslip.tables.writer import save_table
from coverslip_site.demo.cells import MPP, Field, make_field

FIELD_PX = 512
SPLITS = ("train", "train", "validation")


@cache
def crowded_field(seed: int) -> Field:
    return make_field(seed, lymphocytes=1900, nests=2, spindle_cells=60, width=FIELD_PX, height=FIELD_PX)


def write_training_fields(folder: Path) -> None:
    """The fields, their `manifest.csv`, and `shapes/STEM.geojson`."""
    folder.mkdir()
    rows = []
    for seed, split in enumerate(SPLITS):
        crowded_field(seed).save(folder / f"field-{seed}.png")
        crowded_field(seed).save_shapes(folder / "shapes" / f"field-{seed}.geojson")
        rows.append([f"field-{seed}.png", f"synthetic-{seed}", split, str(MPP)])
    save_table(folder / "manifest.csv", ["file", "case", "split", "mpp"], rows)


def write_mosaic(path: Path, cells: int) -> int:
    """A square slide with at least this many cells, from a field that was not learnt. Returns how many it has."""
    field = crowded_field(len(SPLITS))
    across = math.ceil(math.sqrt(cells / len(field.cells)))
    mosaic = pyvips.Image.new_from_array(field.pixels, interpretation="srgb").replicate(across, across)
    per_mm = 1000 / MPP
    mosaic.tiffsave(
        str(path), tile=True, pyramid=True, compression="jpeg", Q=90, xres=per_mm, yres=per_mm, resunit="cm"
    )
    return across**2 * len(field.cells)
