"""The files that go with an archive's slides, models and predictions."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PIL import Image, UnidentifiedImageError

from coverslip.errors import CoverslipError, DamagedFile
from coverslip.imaging.coordinates import Window
from coverslip.imaging.links import STAMPS_FILE, altered_file
from coverslip.imaging.multi_file import MRXS_INDEX
from coverslip.imaging.reader import SlideReader
from coverslip.records import from_json
from coverslip.slides.importer import THUMBNAIL_FILE
from coverslip.slides.models import Slide
from coverslip.storage.checksums import record_checksums
from coverslip.storage.files import atomic_write
from coverslip_ops.archive.contents import FOLDERS, PREDICTION, SLIDE
from coverslip_ops.archive.row_reader import Row
from training.import_export.validation import PART_SUFFIXES, admit_part_files
from training.methods.inference.card import Card, write_card
from training.methods.resume_checks import FITTED_FILE

MAX_MAP_TILE_PX = 4096
MAX_VMS_INDEX_BYTES = 2**20
PARENT_FOLDER_PATH = re.compile(rb"[=/\\]\s*\.\.[/\\]")


def is_archived(table: str, name: str) -> bool:
    """Whether a file in a row's folder goes into archives. Caches do not, nor what a library might unpickle."""
    top = name.partition("/")[0]
    if table == SLIDE:
        return top not in ("cache", STAMPS_FILE)
    if table == PREDICTION:
        return name.endswith((".png", ".json"))
    if top == "pictures":
        return name.endswith(".png")
    in_part_folder = "/" in name and top != "evaluations"
    return in_part_folder and name.endswith(PART_SUFFIXES)


def archived_files(table: str, row: Any) -> Iterator[tuple[str, Path]]:
    """The name in the archive and the path of each file that goes with the row."""
    for folder, _, names in os.walk(row.folder, followlinks=True):
        for name in sorted(names):
            path = Path(folder, name)
            relative_name = path.relative_to(row.folder).as_posix()
            if not name.startswith(".") and is_archived(table, relative_name) and path.is_file():
                yield f"{FOLDERS[table]}/{row.pk}/{relative_name}", path


def has_pixels(slide: Slide) -> bool:
    return slide.path.exists() and not altered_file(slide.path)


def write_blank_thumbnail(slide: Slide) -> None:
    """Lists show it for a slide that came without its files."""
    with atomic_write(slide.folder / THUMBNAIL_FILE) as scratch:
        Image.new("RGB", (4, 3), "lightgrey").save(scratch)
    record_checksums(slide.folder, THUMBNAIL_FILE)


def should_unpack(name: str) -> bool:
    """Whether a member of the zip is a file that an export writes, named FOLDER/ID/FILE."""
    top, _, rest = name.partition("/")
    relative_name = rest.partition("/")[2]
    for table, folder in FOLDERS.items():
        if top == folder and relative_name:
            return is_archived(table, relative_name)
    return False


def staged_folder(staging: Path, table: str, old_id: Any) -> Path:
    """Where a row's files have been unpacked."""
    return staging / FOLDERS[table] / str(int(old_id))


def check_slide(row: Row, folder: Path) -> None:
    for file in folder.rglob("*"):
        if file.is_file() and _names_outside_files(file):
            raise DamagedFile(f"{row['name']} names files outside its folder")
    try:
        reader = SlideReader(folder / row["pixels_file"])
        reader.read(Window(reader.width - 1, reader.height - 1, 1, 1))
    except CoverslipError as error:
        raise DamagedFile(f"{row['name']}: {error}") from error
    if (reader.width, reader.height) != (row["width"], row["height"]):
        raise DamagedFile(f"{row['name']} has another size than its row says")


def _names_outside_files(file: Path) -> bool:
    """MRXS and VMS name their other files, and OpenSlide would follow such a name out of the folder.

    It knows a VMS index by its content, so even a stack's plane could be one.
    """
    if file.name == MRXS_INDEX:
        return bool(PARENT_FOLDER_PATH.search(file.read_bytes()))
    if file.stat().st_size >= MAX_VMS_INDEX_BYTES:
        return False
    content = file.read_bytes()
    return b"Virtual Microscope Specimen]" in content and bool(PARENT_FOLDER_PATH.search(content))


def prepare_model(row: Row, folder: Path) -> None:
    """Check a model version's unpacked files, and add those that archives leave out."""
    card = from_json(row["card"], Card)
    admit_part_files(card, folder)
    write_card(folder, card)
    for part in card.plans:
        (folder / part).mkdir(exist_ok=True)
        (folder / part / FITTED_FILE).touch()


def check_maps(staging: Path) -> None:
    for path in (staging / FOLDERS[PREDICTION]).rglob("*.png"):
        if not _is_map_tile(path):
            raise DamagedFile("a prediction's map has a tile that is none")


def _is_map_tile(path: Path) -> bool:
    try:
        with Image.open(path, formats=["PNG"]) as tile:
            return max(tile.size) <= MAX_MAP_TILE_PX
    except (UnidentifiedImageError, Image.DecompressionBombError):
        return False
