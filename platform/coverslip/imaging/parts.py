"""Slides of several files (MRXS, VMS, DICOM): which files belong to one, and which of them are missing."""

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import openslide

from coverslip.imaging.reader import UnreadableSlide
from coverslip.wording import listed

MRXS_INDEX = "Slidedat.ini"
NAMES_A_FILE = re.compile(r"file_\d+|indexfile|imagefile.*|mapfile|optimisationfile|macroimage")
MAX_INDEX_BYTES = 10**7


@dataclass(frozen=True)
class Instance:
    """What one DICOM file says about its place in a slide."""

    series: str
    pixels: int  # 0 for a label, an overview or a thumbnail
    resampled: bool
    whole: str  # the picture, if it is spread over several files
    number: int
    total: int
    planes: int


class Parts:
    """Remembers the DICOM folders that it has looked through."""

    def __init__(self) -> None:
        self._series: dict[Path, dict[str, set[Path]]] = {}

    def companions(self, path: Path) -> set[Path]:
        match _kind(path):
            case ".mrxs":
                return {file for file in path.with_suffix("").glob("*") if file.is_file()}
            case ".vms" | ".vmu":
                named = _named_in(path)
                return {file for file in path.parent.iterdir() if file.name in named} - {path}
            case ".dcm" if own := instance_in(path):
                if path.parent not in self._series:
                    series = self._series.setdefault(path.parent, {})
                    for file in path.parent.iterdir():
                        if _kind(file) == ".dcm" and file.is_file() and (instance := instance_in(file)):
                            series.setdefault(instance.series, set()).add(file)
                return self._series[path.parent].get(own.series, set()) - {path}
        return set()


def require_whole(path: Path, companions: tuple[Path, ...]) -> None:
    if openslide.OpenSlide.detect_format(path) == "hamamatsu" and not _is_tiff(path):
        _require_named(path)  # OpenSlide knows a VMS by its content, whatever it is called
    match _kind(path):
        case ".mrxs":
            if not (index := path.with_suffix("") / MRXS_INDEX).is_file():
                lacking = f"{path.stem}/{MRXS_INDEX}" if companions else f"the folder {path.stem}, with its data,"
                raise UnreadableSlide(f"{lacking} is missing; it has to lie beside {path.name}")
            _require_named(index)
        case ".vms" | ".vmu":
            _require_named(path)
        case ".dcm":
            _require_levels([instance for file in (path, *companions) if (instance := instance_in(file))])


def _kind(path: Path) -> str:
    """Its suffix. DICOM files often have none, or are named by a number with dots in it."""
    return path.suffix.lower() if path.suffix[1:].isalpha() else ".dcm"


def _is_tiff(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def _require_named(index: Path) -> None:
    names = _named_in(index)
    if outside := [name for name in names if "/" in name or "\\" in name]:  # OpenSlide would open them
        raise UnreadableSlide(f"{index.name} names a file outside its folder: {outside[0]}")
    if missing := [name for name in names if not (index.parent / name).is_file()]:
        raise UnreadableSlide(f"parts of it are missing: {listed(missing, most=10)}")


def _named_in(index: Path) -> list[str]:
    """Every line counts, repeated or not, so that OpenSlide can find no name here that we have not seen."""
    if index.stat().st_size > MAX_INDEX_BYTES:  # OpenSlide refuses it too
        return []
    entries = (line.partition("=") for line in index.read_bytes().decode("utf-8-sig", "replace").split("\n"))
    return sorted({value.strip() for key, _, value in entries if NAMES_A_FILE.fullmatch(key.strip().lower())} - {""})


def _require_levels(instances: list[Instance]) -> None:
    """A series lists none of its files, so only what the others imply can be missed."""
    if not instances:
        return
    finest = max(instances, key=lambda each: (each.pixels, not each.resampled))
    if not finest.pixels:
        raise UnreadableSlide("the files with the scan itself are missing: there are only a label or an overview")
    if finest.resampled:
        raise UnreadableSlide("the file with the full resolution is missing: there are only reduced levels")
    if (planes := sum(each.planes for each in instances if each.pixels == finest.pixels and each.number <= 1)) > 1:
        raise UnreadableSlide(
            f"it has {planes} focal planes or channels, which are not read from DICOM; save it as OME-TIFF"
        )
    for each in instances:
        numbers = {other.number for other in instances if other.whole == each.whole}
        if missing := [str(number) for number in range(1, each.total + 1) if number not in numbers]:
            raise UnreadableSlide(f"of the {each.total} files of one level, number {listed(missing)} is missing")


def instance_in(path: Path) -> Instance | None:
    """None for what is no DICOM slide. Whatever is wrong with it is reported when it is opened."""
    try:
        status = path.stat()
        return _instance(path, status.st_size, status.st_ctime_ns)
    except Exception:
        return None


@lru_cache(20_000)  # a watched folder is looked through again and again
def _instance(path: Path, size: int, changed: int) -> Instance:
    import pydicom  # slow to load, and few slides need it

    with path.open("rb") as file:  # the description of every tile, which comes later, can have many megabytes
        header = pydicom.filereader.read_partial(file, lambda tag, *_: tag >= 0x52000000)
    flavour, derivation = [*header.ImageType, ""][2:4]
    return Instance(
        series=str(header.SeriesInstanceUID),
        pixels=header.TotalPixelMatrixColumns * header.TotalPixelMatrixRows if flavour == "VOLUME" else 0,
        resampled=derivation == "RESAMPLED",
        whole=str(header.get("ConcatenationUID", "")),
        number=header.get("InConcatenationNumber", 0),
        total=header.get("InConcatenationTotalNumber", 0),
        planes=header.get("TotalPixelMatrixFocalPlanes") or 1,
    )
