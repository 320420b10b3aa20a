"""Which of the files that people have are slides, and which other files each of them needs."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from coverslip.imaging.parts import Parts, require_whole
from coverslip.imaging.reader import UnreadableSlide
from coverslip.storage.files import files_under, printable, sha256_of

TIFF_SUFFIXES = frozenset({".tif", ".tiff", ".svs", ".ndpi", ".scn", ".bif", ".btf"})
SLIDE_SUFFIXES = TIFF_SUFFIXES | {".png", ".jpg", ".jpeg", ".mrxs", ".vms", ".vmu", ".svslide", ".dcm", ".czi", ".avs"}
# What people would expect to arrive with their folder.
UNREAD_SUFFIXES = frozenset({
    ".zip", ".vsi", ".isyntax", ".i2syntax", ".kfb", ".sdpc", ".qptiff", ".lif", ".nd2", ".lsm", ".oir", ".jp2", ".bmp",
    ".heic", ".webp",
})  # fmt: skip


@dataclass(frozen=True)
class Source:
    """One slide: the file to open and the other files that it needs.

    `planes` are the files of a stack that has one for each plane. `pages` and `presume_planes` are for `sort_pages`.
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
        if not self.path.is_file():
            raise UnreadableSlide("there is no such file")
        if printable(str(self.path)) != str(self.path):
            raise UnreadableSlide("its name is in an old encoding; rename it")
        size = sum(file.stat().st_size for file in self.files)
        if not size:
            raise UnreadableSlide("the file is empty")
        if size > max_bytes:
            raise UnreadableSlide(f"it has {size / 1e9:.1f} GB; the limit is {max_bytes / 1e9:g} GB")
        require_whole(self.path, self.companions)

    def sha256(self) -> str:
        """The same planes in another order are another slide."""
        digests = [sha256_of(file) for file in self.files]
        digests = digests if self.planes else sorted(digests)
        return digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()


def passed_over(paths: Iterable[Path]) -> list[Path]:
    """The pictures and zips in these folders that `find_sources` does not take."""
    return [file for path in paths if path.is_dir() for file in files_under(path, UNREAD_SUFFIXES)]


def find_sources(paths: Iterable[Path]) -> list[Source]:
    """The slides among files and folders. The parts of a multi-file slide do not count as slides themselves."""
    files = dict.fromkeys(file.absolute() for path in paths for file in files_under(path, SLIDE_SUFFIXES))
    sources, parts, finder = [], set[Path](), Parts()
    for file in files:
        if file not in parts:
            sources.append(Source(file, tuple(sorted(finder.companions(file))) if file.is_file() else ()))
            parts.update(sources[-1].companions)
    return [source for source in sources if source.path not in parts]
