"""The objects that annotation files mark on images outside any project, whatever their classes are called."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import shapely

from annotations.formats import file_reader
from annotations.formats.documents import located
from annotations.formats.items import BACKGROUND, IGNORE, REVIEWED, Item, Sheet
from annotations.import_export.class_mapping import SKIP, key_of, parse_pairs
from annotations.import_export.slide_matching import (
    annotation_files,
    frame_of_file,
    keys_of_file,
    keys_of_image,
    limits,
    notes_on,
)
from annotations.shapes.geometry import joined
from coverslip.errors import CoverslipError
from coverslip.imaging.reader import SlideReader
from coverslip.imaging.sources import Source
from coverslip.wording import listed

NO_OBJECTS = (BACKGROUND, IGNORE, SKIP)


class MarkedObjects:
    """`mapping` can leave classes or mask values out. Each other value of a mask is an object, or several."""

    def __init__(self, paths: Iterable[Path], mapping: str) -> None:
        self._named = list(paths)
        self._files = annotation_files(self._named)
        self._left_out = {
            key_of(name) for name, meaning in parse_pairs(mapping).items() if key_of(meaning) in NO_OBJECTS
        }
        self._about: dict[str, list[tuple[Path, Sheet | None]]] = defaultdict(list)

    def choose_images(self, sources: list[Source]) -> list[Source]:
        """Call this first. Where images and their objects share a folder, a mask has to say so in its name."""
        masks = {file for file in self._files if len(keys_of_file(file)) > 1}
        images = [source for source in sources if source.path not in masks]
        paths = {source.path for source in images}
        files = [file for file in self._files if file not in paths]
        for file in files:
            with located(file.name):
                sheets = file_reader.read(file, limits()) if file_reader.names_its_images(file, limits()) else None
            for sheet in sheets or ():
                for key in keys_of_image(sheet.image):
                    self._about[key].append((file, sheet))
            if sheets is None:
                only_pair = self._named == [file] and len(images) == 1  # then their names need not agree
                for key in keys_of_image(images[0].path.name) if only_pair else keys_of_file(file):
                    self._about[key].append((file, None))
        return images

    def on(self, image: Path, reader: SlideReader, notes: list[str]) -> list[Item]:
        """In the file's order, in level-0 pixels."""
        found = next((self._about[key] for key in keys_of_image(image.name) if key in self._about), [])
        if not found:
            raise CoverslipError("none of the files with objects is about it")
        if len(found) > 1:
            raise CoverslipError(f"its objects are given more than once, in {listed(file.name for file, _ in found)}")
        [(file, sheet)] = found
        with located(file.name):
            sheet = sheet or file_reader.read(file, limits())[0]
            sheet.items = [each for item in sheet.items if (each := self._as_object(item, sheet))]
            items = file_reader.place(sheet, frame_of_file(image, reader))
        notes += notes_on(file, sheet)
        return items

    def _as_object(self, item: Item, sheet: Sheet) -> Item | None:
        if item.kind == "line" or key_of(item.name) in {REVIEWED, *self._left_out}:
            sheet.report.add("not classified, being a line, a reviewed region or mapped away")
            return None
        if item.kind != "point" and not item.geometry.is_empty and joined(item.geometry).is_empty:
            sheet.report.add("without area, and so classified as a point", item.geometry)
            return replace(item, kind="point", geometry=shapely.centroid(item.geometry.envelope))
        return item
