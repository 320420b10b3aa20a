"""The objects that annotation files mark on images outside any project, whatever their classes are called."""

from collections.abc import Iterable
from pathlib import Path

from annotations.formats import geojson
from annotations.formats.items import Item
from annotations.importing import coco_images
from coverslip.errors import CoverslipError
from coverslip.files import files_under
from coverslip.imaging.reader import SlideReader
from coverslip.imaging.sources import Source
from coverslip.slides.manifest import name_key


class MarkedObjects:
    def __init__(self, paths: Iterable[Path], mapping: str) -> None:
        self._files = [file for path in paths for file in files_under(path, geojson.SUFFIXES)]
        self._listed = {name_key(name): items for file in self._files for name, items in coco_images(file)}

    def choose_images(self, sources: list[Source]) -> list[Source]:
        return [source for source in sources if source.path not in self._files]

    def on(self, image: str, reader: SlideReader, notes: list[str]) -> list[Item]:
        if (items := self._listed.get(name_key(image))) is not None:
            return items
        for file in self._files:
            if name_key(file.stem) == name_key(Path(image).stem):
                return [item.shifted(*reader.bounds[:2]) for item in geojson.read(file)]
        raise CoverslipError("none of the files with objects is about it")
