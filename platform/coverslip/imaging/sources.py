"""From the files people have to something that `SlideReader` opens."""

import configparser
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import openslide
import pydicom
import pyvips
import tifffile

from coverslip.files import files_under, printable, replacing, sha256_of
from coverslip.imaging.reader import SlideReader, UnreadableSlide

TIFF_SUFFIXES = frozenset({".tif", ".tiff", ".svs", ".ndpi", ".scn", ".bif", ".btf"})
SLIDE_SUFFIXES = TIFF_SUFFIXES | {".png", ".jpg", ".jpeg", ".mrxs", ".vms", ".vmu", ".svslide", ".dcm", ".czi", ".avs"}
# A tiled TIFF whose smallest level is larger than this is too slow to view without a pyramid.
COARSEST_LEVEL_PX = 8192
# Only these loaders see users' files; libvips would otherwise pick any it has, SVG included.
LOADERS = {b"\x89P": "pngload", b"\xff\xd8": "jpegload", b"II": "tiffload", b"MM": "tiffload"}

pyvips.cache_set_max(0)  # the cache goes by file name, and would serve a replaced file's old pixels


@dataclass(frozen=True)
class Source:
    """One slide: the file to open and the other files that it needs."""

    path: Path
    companions: tuple[Path, ...] = ()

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

    def sha256(self) -> str:
        digests = sorted(sha256_of(file) for file in self.files)
        return digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()


def find_sources(paths: Iterable[Path]) -> list[Source]:
    """The slides among files and folders. The parts of a multi-file slide do not count as slides themselves."""
    files = dict.fromkeys(file.absolute() for path in paths for file in files_under(path, SLIDE_SUFFIXES))
    series: dict[Path, dict[Path, str | None]] = {}
    sources, parts = [], set[Path]()
    for file in files:
        if file not in parts:
            sources.append(Source(file, tuple(sorted(_companions(file, series))) if file.is_file() else ()))
            parts.update(sources[-1].companions)
    return [source for source in sources if source.path not in parts]


def _companions(path: Path, series: dict[Path, dict[Path, str | None]]) -> set[Path]:
    siblings = path.parent.iterdir
    match path.suffix.lower():
        case ".mrxs":
            return {file for file in path.with_suffix("").glob("*") if file.is_file()}
        case ".vms" | ".vmu":
            index = configparser.ConfigParser(interpolation=None, strict=False)
            try:
                index.read(path, encoding="latin-1")
            except configparser.Error:
                return set()
            named = {value for section in index.values() for value in section.values()}
            return {file for file in siblings() if file.name in named} - {path}
        case ".dcm":
            if path.parent not in series:
                series[path.parent] = {file: _series_of(file) for file in siblings() if file.suffix.lower() == ".dcm"}
            uids = series[path.parent]
            return {file for file, uid in uids.items() if uid and uid == uids[path]} - {path}
    return set()


def _series_of(path: Path) -> str | None:
    try:
        return pydicom.dcmread(path, specific_tags=["SeriesInstanceUID"]).get("SeriesInstanceUID")
    except Exception:  # whatever is wrong with it is reported when it is opened as a slide
        return None


def prepare(path: Path, pyramid: Path, *, max_pixels: int) -> SlideReader:
    """Open a scan as it is; write a camera image to `pyramid` first, upright and as lossless 8-bit sRGB."""
    if openslide.OpenSlide.detect_format(path):
        reader = SlideReader(path)
        if reader.vendor != "generic-tiff" or (reader.coarsest_size <= COARSEST_LEVEL_PX and _is_plain_rgb(path)):
            return reader
        max_pixels = reader.width * reader.height  # tiled, so converting it takes little memory
    elif path.suffix.lower() not in {".png", ".jpg", ".jpeg", ".tif", ".tiff"}:
        raise UnreadableSlide("it is damaged, incomplete, or not a slide format that OpenSlide reads")
    try:
        image = _as_srgb(load_image(path, max_pixels=max_pixels).autorot())
        with replacing(pyramid) as scratch:
            image.tiffsave(
                str(scratch), tile=True, tile_width=256, tile_height=256, pyramid=True, bigtiff=True,
                compression="deflate", predictor="horizontal", level=1, resunit="cm", keep="none",
            )  # fmt: skip
    except pyvips.Error as error:
        raise damaged(error) from error
    return SlideReader(pyramid)


def load_image(path: Path, *, max_pixels: int) -> pyvips.Image:
    """A PNG, JPEG or TIFF whose pixels are not decoded yet."""
    with path.open("rb") as file:
        loader = LOADERS.get(file.read(2))
    if loader is None:
        raise UnreadableSlide("its content is not a PNG, JPEG or TIFF image")
    image = getattr(pyvips.Image, loader)(str(path), fail_on="error")
    if image.width * image.height > max_pixels:
        raise UnreadableSlide(
            f"it has {image.width * image.height / 1e6:,.0f} megapixels; "
            f"the limit for an untiled image is {max_pixels / 1e6:,.0f}"
        )
    return image


def damaged(error: pyvips.Error) -> UnreadableSlide:
    detail = (error.detail or error.message).strip().splitlines()[0]
    return UnreadableSlide(f"the image is damaged or incomplete ({detail})")


def _as_srgb(image: pyvips.Image) -> pyvips.Image:
    if image.format not in ("uchar", "ushort"):
        raise UnreadableSlide(f"its pixels are of type {image.format}; save it with 8 or 16 bits a channel")
    if image.format == "ushort" and not image.hasalpha():
        # Cameras store 10, 12 or 14 bits in 16; taken as 16-bit, their pictures would be nearly black.
        bits = max(8, int(image.max()).bit_length() + 1 & ~1)
        image = (image << (16 - bits)).cast("ushort").copy(interpretation=image.interpretation)
    if image.get_typeof("icc-profile-data"):
        image = image.icc_transform("srgb", embedded=True, depth=8)
    image = image.colourspace("srgb")
    return (image.flatten(background=255) if image.hasalpha() else image)[:3].cast("uchar")


def _is_plain_rgb(path: Path) -> bool:
    with tifffile.TiffFile(path) as tiff:
        return tiff.pages.first.bitspersample == 8 and tiff.pages.first.samplesperpixel >= 3


def count_planes(path: Path) -> int:
    """How many full-size pictures (focal planes, time points) a TIFF-based file holds. Only the first is read."""
    if path.suffix.lower() not in TIFF_SUFFIXES:
        return 1
    try:
        with tifffile.TiffFile(path) as tiff:
            return sum(page.shape == tiff.pages.first.shape for page in tiff.pages)
    except tifffile.TiffFileError:
        return 1
