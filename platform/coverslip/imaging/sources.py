"""Finds the slides among files and folders, each with the other files that it needs."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from coverslip.imaging.errors import UnreadableSlide
from coverslip.imaging.multi_file import CompanionFinder, check_complete
from coverslip.storage.files import file_sha256, files_under, storable_text

TIFF_SUFFIXES = frozenset({".tif", ".tiff", ".svs", ".ndpi", ".scn", ".bif", ".btf"})
SLIDE_SUFFIXES = TIFF_SUFFIXES | {".png", ".jpg", ".jpeg", ".mrxs", ".vms", ".vmu", ".svslide", ".dcm", ".czi", ".avs"}
# Files that people would expect to be imported with their folder.
UNSUPPORTED_SUFFIXES = frozenset(
    {".zip", ".jp2", ".bmp", ".heic", ".webp"}
    | {".vsi", ".isyntax", ".i2syntax", ".kfb", ".sdpc", ".qptiff", ".lif", ".nd2", ".lsm", ".oir"}
)


@dataclass(frozen=True)
class Source:
    """One slide: the file to open and the other files that it needs.

    `planes` are the files of a stack that has one for each plane. `pages` is the user's choice for a TIFF of several
    pages: "planes", or the number of one page. With `presume_planes`, pages that the file does not explain are planes.
    """

    path: Path
    companions: tuple[Path, ...] = ()
    planes: tuple[Path, ...] = ()
    title: str = ""
    pages: str = ""
    presume_planes: bool = False

    @property
    def name(self) -> str:
        return self.title or self.path.name

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.path, *self.companions)

    def check(self, *, max_bytes: int) -> None:
        """Refuse a slide that is missing, empty, incomplete or too large."""
        if not self.path.is_file():
            raise UnreadableSlide("there is no such file")
        if storable_text(str(self.path)) != str(self.path):
            raise UnreadableSlide("its name is in an old encoding; rename it")
        size = sum(file.stat().st_size for file in self.files)
        if not size:
            raise UnreadableSlide("the file is empty")
        if size > max_bytes:
            raise UnreadableSlide(f"it has {size / 1e9:.1f} GB; the limit is {max_bytes / 1e9:g} GB")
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
    """The images and zips in these folders that `find_sources` does not take."""
    unsupported = []
    for path in paths:
        if path.is_dir():
            unsupported += files_under(path, UNSUPPORTED_SUFFIXES)
    return unsupported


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
        for file in files_under(path, SLIDE_SUFFIXES):
            yield file.absolute()
