"""The files that go with an archive's slides, models and predictions."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PIL import Image, UnidentifiedImageError

from coverslip.errors import CoverslipError, Damaged
from coverslip.imaging.coordinates import Window
from coverslip.imaging.links import STAMPS_FILE, altered_file
from coverslip.imaging.parts import MRXS_INDEX
from coverslip.imaging.reader import SlideReader
from coverslip.records import from_json
from coverslip.slides.importer import THUMBNAIL_FILE
from coverslip.slides.models import Slide
from coverslip.storage.checksums import record_checksums
from coverslip.storage.files import replacing
from coverslip_ops.archive.contents import FOLDERS, PREDICTION, SLIDE
from coverslip_ops.archive.row_reader import Row
from training.import_export.validation import PART_SUFFIXES, admit_part_files
from training.methods.inference.card import Card, write_card
from training.methods.resume_checks import FITTED_FILE

MOST_MAP_PX, MOST_VMS_BYTES = 4096, 2**20
CLIMBS = re.compile(rb"[=/\\]\s*\.\.[/\\]")


def travels(table: str, name: str) -> bool:
    """Of a file inside a row's folder. Caches stay behind, and so does whatever a library might unpickle."""
    top = name.partition("/")[0]
    if table == SLIDE:
        return top not in ("cache", STAMPS_FILE)
    if table == PREDICTION:
        return name.endswith((".png", ".json"))
    return (
        name.endswith(".png")
        if top == "pictures"
        else top not in (name, "evaluations") and name.endswith(PART_SUFFIXES)
    )


def files_of(table: str, row: Any) -> Iterator[tuple[str, Path]]:
    """Each with its name in the archive."""
    for folder, _, names in os.walk(row.folder, followlinks=True):
        for path in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
            if travels(table, inner := path.relative_to(row.folder).as_posix()) and path.is_file():
                yield f"{FOLDERS[table]}/{row.pk}/{inner}", path


def has_pixels(slide: Slide) -> bool:
    return slide.path.exists() and not altered_file(slide.path)


def stand_in_for(slide: Slide) -> None:
    """Lists show a blank thumbnail until its files come."""
    with replacing(slide.folder / THUMBNAIL_FILE) as scratch:
        Image.new("RGB", (4, 3), "lightgrey").save(scratch)
    record_checksums(slide.folder, THUMBNAIL_FILE)


def is_wanted(name: str) -> bool:
    top, _, inner = [*name.split("/", 2), "", ""][:3]
    return any(top == folder and inner and travels(table, inner) for table, folder in FOLDERS.items())


def staged(staging: Path, table: str, old_id: Any) -> Path:
    return staging / FOLDERS[table] / str(int(old_id))


def check_slide(row: Row, folder: Path) -> None:
    if any(_climbs(file) for file in folder.rglob("*") if file.is_file()):
        raise Damaged(f"{row['name']} names files outside its folder")
    try:
        reader = SlideReader(folder / row["pixels_file"])
        reader.read(Window(reader.width - 1, reader.height - 1, 1, 1))
    except CoverslipError as error:
        raise Damaged(f"{row['name']}: {error}") from error
    if (reader.width, reader.height) != (row["width"], row["height"]):
        raise Damaged(f"{row['name']} has another size than its row says")


def _climbs(file: Path) -> bool:
    """MRXS and VMS name their other files, and OpenSlide would follow such a name out of the folder.

    It knows a VMS index by its content, so even a stack's plane could be one.
    """
    if file.name == MRXS_INDEX:
        return bool(CLIMBS.search(file.read_bytes()))
    content = file.read_bytes() if file.stat().st_size < MOST_VMS_BYTES else b""
    return b"Virtual Microscope Specimen]" in content and bool(CLIMBS.search(content))


def prepare_model(row: Row, folder: Path) -> None:
    card = from_json(row["card"], Card)
    admit_part_files(card, folder)
    write_card(folder, card)
    for part in card.plans:
        (folder / part).mkdir(exist_ok=True)
        (folder / part / FITTED_FILE).touch()


def check_maps(staging: Path) -> None:
    for path in (staging / FOLDERS[PREDICTION]).rglob("*.png"):
        try:
            with Image.open(path, formats=["PNG"]) as tile:
                fits = max(tile.size) <= MOST_MAP_PX
        except (UnidentifiedImageError, Image.DecompressionBombError):
            fits = False
        if not fits:
            raise Damaged("a prediction's map has a tile that is none")
