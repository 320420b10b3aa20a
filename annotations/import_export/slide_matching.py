"""Which slide each annotation file is about."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from django.conf import settings

from annotations.formats import file_reader
from annotations.formats.items import Frame, Sheet
from annotations.formats.limits import Limits
from coverslip.errors import CoverslipError
from coverslip.imaging.reader import SlideReader
from coverslip.projects.models import Project
from coverslip.slides.manifest import name_key
from coverslip.slides.models import Slide
from coverslip.storage.files import files_under, printable, sha256_of
from coverslip.wording import counted, listed

MASK_ENDINGS = (".mask", "_mask", "-mask")


class NoSuchSlide(CoverslipError):
    """The file is about nothing in the project, so it is no part of the import."""


def limits() -> Limits:
    return Limits(
        settings.MAX_ANNOTATION_BYTES,
        settings.MAX_FILE_SHAPES,
        settings.MAX_SHAPE_VERTICES,
        settings.MAX_UNTILED_PIXELS,
    )


def frame_of(slide: Slide) -> Frame:
    x, y = slide.bounds[:2]
    original = slide.folder / "original" / slide.name
    return Frame(slide.name, slide.width, slide.height, (x, y), slide.mpp, slide.planes, original)


def frame_of_file(path: Path, reader: SlideReader) -> Frame:
    return Frame(printable(path.name), reader.width, reader.height, reader.bounds[:2], reader.mpp, path=path)


def annotation_files(paths: Iterable[Path]) -> list[Path]:
    files = list(dict.fromkeys(file for path in paths for file in files_under(path, file_reader.SUFFIXES)))
    if not files:
        raise CoverslipError("There are no annotation files: GeoJSON, COCO, ASAP or ImageScope XML, NDPA or masks.")
    return files


def keys_of_image(name: str) -> list[str]:
    """What an annotation file may call an image, the most exact first."""
    return list(dict.fromkeys([name_key(name), name_key(Path(name).stem)]))


def keys_of_file(path: Path) -> list[str]:
    """Which images it may be named after."""
    key = name_key(path.stem)
    return list(dict.fromkeys([key, *(key.removesuffix(ending) for ending in MASK_ENDINGS)]))


class SlideFinder:
    def __init__(self, project: Project, slide_name: str = "") -> None:
        self._slides: dict[str, list[Slide]] = defaultdict(list)
        for slide in project.slides.all():
            for key in keys_of_image(slide.name):
                self._slides[key].append(slide)
        self.given = self._find([name_key(slide_name)], slide_name) if slide_name else None

    def sheets_in(self, file: Path, meanings: Mapping[str, str], notes: list[str]) -> list[tuple[Slide, Sheet]]:
        if not file.is_file():
            raise CoverslipError("there is no such file")
        if file_reader.names_its_images(file, limits()):
            return self._of_coco(file, notes)
        slide = self.given or self._find(keys_of_file(file), file.stem)
        if name_key(file.name) == name_key(slide.name) and sha256_of(file) == slide.sha256:
            return []  # the slide itself, which lies in one folder with its annotations
        return [(slide, sheet) for sheet in file_reader.read(file, limits(), meanings)]

    def named_by(self, file: Path) -> list[Slide]:
        """What a file that cannot be read may be about."""
        return (
            [self.given] if self.given else [slide for key in keys_of_file(file) for slide in self._slides.get(key, ())]
        )

    def _of_coco(self, file: Path, notes: list[str]) -> list[tuple[Slide, Sheet]]:
        sheets = file_reader.read(file, limits())
        if self.given and len(sheets) == 1:
            return [(self.given, sheets[0])]
        found: dict[Slide, Sheet] = {}
        others = []
        for sheet in sheets:
            try:
                slide = self._find(keys_of_image(sheet.image), sheet.image)
            except NoSuchSlide:
                slide = None
            if slide is None or (self.given and slide != self.given):
                others.append(sheet)
            elif found.setdefault(slide, sheet) is not sheet:
                raise CoverslipError(f"two of its images fit the slide {slide.name}; give them different names")
        names = listed(sheet.image for sheet in others) or "none"
        if not found:
            raise NoSuchSlide(f"no slide {'given' if self.given else 'in the project'} has its images' names ({names})")
        if others:
            shapes = counted(sum(len(sheet.items) for sheet in others), "shape")
            notes.append(f"{file.name}: {shapes} on {counted(len(others), 'other image')} left out ({names}).")
        return list(found.items())

    def _find(self, keys: list[str], name: str) -> Slide:
        for key in keys:
            if len(found := self._slides.get(key, [])) == 1:
                return found[0]
            if found:
                names = listed(each.name for each in found)
                raise CoverslipError(f"'{name}' fits several slides ({names}); name the one with --slide")
        raise NoSuchSlide(f"no slide in the project is named '{name}'")


def notes_on(file: Path, sheet: Sheet) -> list[str]:
    where = f"{file.name}, {sheet.image}" if sheet.image else file.name
    return [printable(f"{where}: {sentence}") for sentence in sheet.report.sentences()]
