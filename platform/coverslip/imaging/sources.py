"""Finds the slides among files and folders, each with the other files that it needs."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from coverslip.imaging import dicom
from coverslip.imaging.errors import UnreadableSlide
from coverslip.imaging.formats.detection import CAMERA_RAW_SUFFIXES, refuse_foreign_format
from coverslip.imaging.formats.side_files import SCAN_SUFFIXES, refuse_side_file, scan_of_side_file
from coverslip.imaging.multi_file import CompanionFinder, check_complete
from coverslip.storage.files import file_sha256, files_under, storable_text, visible_files

PICTURE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".heic", ".heif", ".hif", ".webp"}
    | {".jp2", ".j2k", ".jpf", ".jpx", ".tif", ".tiff", ".btf", ".tf2", ".tf8"}
)
# Scans of a foreign format count too, so that each is refused by name and not passed over.
SLIDE_SUFFIXES = PICTURE_SUFFIXES | SCAN_SUFFIXES | {".nd2", ".lif", *dicom.SUFFIXES}
# Files that people might expect to be imported with their folder.
UNSUPPORTED_SUFFIXES = CAMERA_RAW_SUFFIXES | {".zip", ".gif", ".avif", ".jxl", ".jxr", ".psd"}


@dataclass(frozen=True)
class Source:
    """One slide: the file to open and the other files that it needs.

    `planes` are the files of a stack that has one for each plane. `pages` is the user's choice for a file of several
    pictures: "planes", or the number of one. With `presume_planes`, pages that a TIFF does not explain are planes.

    A slide that gets its lost files back must have the pixels that its shapes were drawn on. If it was stored with the
    file's own grid, `keep_grid` is set, and `never_convert` if it was read from the file itself.
    """

    path: Path
    companions: tuple[Path, ...] = ()
    planes: tuple[Path, ...] = ()
    title: str = ""
    pages: str = ""
    presume_planes: bool = False
    keep_grid: bool = False
    never_convert: bool = False

    @property
    def name(self) -> str:
        return self.title or self.path.name

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.path, *self.companions)

    def check(self, *, max_bytes: int) -> None:
        """Refuse a slide that is missing, empty, incomplete or too large, or of a foreign format, or a label."""
        if not self.path.is_file():
            raise UnreadableSlide("there is no such file")
        if storable_text(str(self.path)) != str(self.path):
            raise UnreadableSlide("its name is in an old encoding; rename it")
        size = sum(file.stat().st_size for file in self.files)
        if not size:
            raise UnreadableSlide("the file is empty")
        if size > max_bytes:
            raise UnreadableSlide(f"it has {size / 1e9:.1f} GB; the limit is {max_bytes / 1e9:g} GB")
        refuse_side_file(self.path)
        refuse_foreign_format(self.path)
        check_complete(self.path, self.companions)

    def sha256(self) -> str:
        """One hash of all its files. The same planes in another order are another slide."""
        digests = [file_sha256(file) for file in self.files]
        if len(digests) == 1:
            return digests[0]
        if not self.planes:
            digests.sort()
        return hashlib.sha256("".join(digests).encode()).hexdigest()


def find_unsupported_files(paths: Iterable[Path]) -> list[Path]:
    """The pictures of other kinds and the zips in these folders, which `find_sources` does not take."""
    unsupported = []
    for path in paths:
        if path.is_dir():
            unsupported += files_under(path, UNSUPPORTED_SUFFIXES)
    return unsupported


def find_side_files(paths: Iterable[Path]) -> list[Path]:
    """The labels and overviews in these folders, which `find_sources` does not take."""
    side_files: list[Path] = []
    for path in paths:
        if path.is_dir():
            side_files += filter(scan_of_side_file, files_under(path, SLIDE_SUFFIXES))
    return side_files


def find_sources(paths: Iterable[Path]) -> list[Source]:
    """The slides among files and folders. The companions of a multi-file slide do not count as slides themselves."""
    finder = CompanionFinder()
    sources: dict[Path, Source] = {}
    all_companions: set[Path] = set()
    for file in _slide_files(paths):
        if file in sources or file in all_companions:
            continue
        companions = finder.companions(file) if file.is_file() else set()
        sources[file] = Source(file, tuple(sorted(companions)))
        all_companions |= companions
    return [source for source in sources.values() if source.path not in all_companions]


def _slide_files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path.absolute()
            continue
        for file in visible_files(path):
            is_image = file.suffix.lower() in SLIDE_SUFFIXES or dicom.is_instance(file)
            if is_image and not scan_of_side_file(file):
                yield file.absolute()
