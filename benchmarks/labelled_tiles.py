"""For each method, a project of real tiles that are labelled positive or negative, with masks of their pathogens.

The sets of malaria and of spores have no negative field, so their fields are cut into tiles. Those labels follow from
the authors' masks and points.
"""

import csv
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from benchmarks.harness import FUNGI, NOMINAL_MPP, PROJECT, SHARED, coverslip
from coverslip.imaging.colour import RGB

DATA = SHARED / "data"
TILES_ACROSS = 4
PARASITE = 255
LEAST_PARASITE_PX = 600
TEST_SPECIMEN = "1701151546"
SPORE_RADIUS_PX = 20


@dataclass(frozen=True)
class Tile:
    name: str
    case: str
    split: str
    label: str
    pixels: RGB
    mask: NDArray[np.uint8]
    points: tuple[tuple[float, float], ...] = ()


@dataclass(frozen=True)
class TileSet:
    template: str
    tiles: Callable[[], Iterator[Tile]]
    classes: str = ""
    mask_meanings: str = ""
    mpp: float | None = None
    pathogen_values: tuple[int, ...] = (128, 255)


def _rows(folder: Path) -> list[dict[str, str]]:
    with (folder / "manifest.csv").open(newline="") as manifest:
        return list(csv.DictReader(manifest))


def _read(path: Path, mode: str = "RGB") -> NDArray[np.uint8]:
    return np.asarray(Image.open(path).convert(mode))


def _cuts(shape: tuple[int, ...], across: int) -> Iterator[tuple[slice, slice]]:
    height = shape[0] // across
    width = shape[1] // across
    for row, column in np.ndindex(across, across):
        yield np.s_[row * height : (row + 1) * height, column * width : (column + 1) * width]


def _tissue() -> Iterator[Tile]:
    for row in _rows(FUNGI):
        pixels = _read(FUNGI / "images" / row["file"])
        mask = _read(FUNGI / "masks" / row["file"], "L")
        yield Tile(Path(row["file"]).stem, row["case"], row["split"], row["label"], pixels, mask)


def _screening() -> Iterator[Tile]:
    folder = DATA / "fungi-screening"
    for row in _rows(folder):
        name = Path(row["file"]).stem
        source, quarter = name.split("_q")
        whole_mask = _read(FUNGI / "masks" / f"{source}.png", "L")
        mask = whole_mask[list(_cuts(whole_mask.shape, 2))[int(quarter)]]
        yield Tile(name, row["case"], row["split"], row["label"], _read(folder / "images" / row["file"]), mask)


def _malaria() -> Iterator[Tile]:
    """One specimen is the test split. Of the other two, every second field validates, as a case of its own."""
    folder = DATA / "malaria-masks"
    for number, row in enumerate(_rows(folder)):
        field = Path(row["file"]).stem
        split = "test" if row["case"] == TEST_SPECIMEN else ("train", "validation")[number % 2]
        case = field if split == "validation" else row["case"]
        pixels = _read(folder / "images" / row["file"])
        mask = _read(folder / "masks" / f"{field}.png", "L")
        for index, cut in enumerate(_cuts(mask.shape, TILES_ACROSS)):
            is_positive = np.count_nonzero(mask[cut] == PARASITE) >= LEAST_PARASITE_PX
            if is_positive or not mask[cut].any():
                label = "positive" if is_positive else "negative"
                yield Tile(f"{field}-{index}", case, split, label, pixels[cut], mask[cut])


def _spores() -> Iterator[Tile]:
    folder = DATA / "spores"
    for row in _rows(folder):
        field = Path(row["file"]).stem
        pixels = _read(folder / "images" / row["file"])
        features = json.loads((folder / "annotations" / f"{field}.geojson").read_text())["features"]
        points = np.array([feature["geometry"]["coordinates"] for feature in features])
        mask = np.zeros(pixels.shape[:2], np.uint8)
        for point in points.astype(int).tolist():
            cv2.circle(mask, point, SPORE_RADIUS_PX, (255,), cv2.FILLED)
        for index, (rows, columns) in enumerate(_cuts(mask.shape, TILES_ACROSS)):
            shifted = points - (columns.start, rows.start)
            size = (columns.stop - columns.start, rows.stop - rows.start)
            inside = shifted[((shifted >= 0) & (shifted < size)).all(axis=1)]
            if len(inside) or not mask[rows, columns].any():
                label = "positive" if len(inside) else "negative"
                yield Tile(
                    name=f"{field}-{index}",
                    case=row["case"],
                    split=row["split"],
                    label=label,
                    pixels=pixels[rows, columns],
                    mask=mask[rows, columns],
                    points=tuple((x, y) for x, y in inside.tolist()),
                )


SETS = {
    "unet": TileSet("nail-histology", _tissue, mask_meanings="0=background,128=tinea,255=tinea", mpp=NOMINAL_MPP),
    "ensemble": TileSet("fungal-screening", _screening),
    "forest": TileSet(
        "malaria-film", _malaria, mask_meanings="0=background,128=ignore,255=parasite", pathogen_values=(PARASITE,)
    ),
    "focal-stack": TileSet("focal-stack", _spores, classes="spore"),
}


def import_tiles(home: Path, tile_set: TileSet, folder: Path) -> None:
    """All but the test split, by way of files in `folder`."""
    images = folder / "images"
    annotations = folder / "annotations"
    images.mkdir()
    annotations.mkdir()
    lines = ["file,case,split,label"]
    for tile in tile_set.tiles():
        if tile.split == "test":
            continue
        Image.fromarray(tile.pixels).save(images / f"{tile.name}.png", compress_level=1)
        lines.append(f"{tile.name}.png,{tile.case},{tile.split},{tile.label}")
        if tile_set.mask_meanings:
            Image.fromarray(tile.mask).save(annotations / f"{tile.name}.png")
        elif tile.points:
            features = [_point_feature(point, tile_set.classes) for point in tile.points]
            (annotations / f"{tile.name}.geojson").write_text(json.dumps(features))
    (folder / "manifest.csv").write_text("\n".join(lines))

    classes = ["--classes", tile_set.classes] if tile_set.classes else []
    scale = ["--mpp", tile_set.mpp] if tile_set.mpp else []
    coverslip(home, "create-project", PROJECT, "--template", tile_set.template, *classes)
    coverslip(home, "import-slides", PROJECT, images, "--manifest", folder / "manifest.csv", *scale)
    if any(annotations.iterdir()):
        meanings = ["--map", tile_set.mask_meanings] if tile_set.mask_meanings else ["--complete"]
        coverslip(home, "import-annotations", PROJECT, annotations, *meanings)


def _point_feature(point: tuple[float, float], name: str) -> dict[str, object]:
    geometry = {"type": "Point", "coordinates": point}
    return {"type": "Feature", "geometry": geometry, "properties": {"classification": {"name": name}}}
