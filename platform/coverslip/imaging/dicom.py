"""Reads the headers of DICOM slides, and checks that a series has all its files."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from coverslip.imaging.errors import UnreadableSlide
from coverslip.wording import listed

# From this tag on comes the description of every tile, which can have many megabytes.
FUNCTIONAL_GROUPS_TAG = 0x52000000


@dataclass(frozen=True)
class DicomInstance:
    """What one DICOM file says about its place in a slide. A concatenation is one level spread over several files."""

    series_uid: str
    pixels: int  # 0 for a label, an overview or a thumbnail
    is_resampled: bool
    concatenation_uid: str
    concatenation_number: int
    concatenation_total: int
    planes: int


def read_instance(path: Path) -> DicomInstance | None:
    """None if the file is no DICOM slide. Whatever is wrong with it is reported when it is opened."""
    try:
        status = path.stat()
        return _read_instance(path, status.st_size, status.st_ctime_ns)
    except Exception:
        return None


@lru_cache(20_000)  # a watched folder is listed again and again
def _read_instance(path: Path, size: int, changed_ns: int) -> DicomInstance:
    import pydicom  # slow to load, and few slides need it

    with path.open("rb") as file:
        header = pydicom.filereader.read_partial(file, lambda tag, *_: tag >= FUNCTIONAL_GROUPS_TAG)
    flavour, derivation = [*header.ImageType, ""][2:4]
    return DicomInstance(
        series_uid=str(header.SeriesInstanceUID),
        pixels=header.TotalPixelMatrixColumns * header.TotalPixelMatrixRows if flavour == "VOLUME" else 0,
        is_resampled=derivation == "RESAMPLED",
        concatenation_uid=str(header.get("ConcatenationUID", "")),
        concatenation_number=header.get("InConcatenationNumber", 0),
        concatenation_total=header.get("InConcatenationTotalNumber", 0),
        planes=header.get("TotalPixelMatrixFocalPlanes") or 1,
    )


def check_series(files: tuple[Path, ...]) -> None:
    """Refuse a series that is incomplete. It lists none of its files, so only what the others imply can be missed."""
    instances = list(filter(None, map(read_instance, files)))
    if not instances:
        return
    finest = max(instances, key=lambda instance: (instance.pixels, not instance.is_resampled))
    if not finest.pixels:
        raise UnreadableSlide("the files with the scan itself are missing: there are only a label or an overview")
    if finest.is_resampled:
        raise UnreadableSlide("the file with the full resolution is missing: there are only reduced levels")
    planes = 0
    for instance in instances:
        if instance.pixels == finest.pixels and instance.concatenation_number <= 1:
            planes += instance.planes
    if planes > 1:
        raise UnreadableSlide(
            f"it has {planes} focal planes or channels, which are not read from DICOM; save it as OME-TIFF"
        )
    for instance in instances:
        _check_concatenation(instance, instances)


def _check_concatenation(instance: DicomInstance, series: list[DicomInstance]) -> None:
    total = instance.concatenation_total
    missing = set(range(1, total + 1))
    for other in series:
        if other.concatenation_uid == instance.concatenation_uid:
            missing.discard(other.concatenation_number)
    if missing:
        numbers = listed(map(str, sorted(missing)))
        raise UnreadableSlide(f"of the {total} files of one level, number {numbers} is missing")
