"""Reads the headers of DICOM files: checks that a series has all its files, and tells who can read it."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from coverslip.imaging.errors import UnreadableSlide
from coverslip.imaging.formats.detection import detect_format
from coverslip.wording import listed

SUFFIXES = frozenset({".dcm", ".dicom"})
# From this tag on comes the description of every tile, which can have many megabytes.
FUNCTIONAL_GROUPS_TAG = 0x52000000
SIDE_FLAVOURS = frozenset({"LABEL", "OVERVIEW", "THUMBNAIL", "LOCALIZER"})
# Slide and general microscopy, photographs, dermoscopy, and what converters call other.
PICTURE_MODALITIES = frozenset({"SM", "GM", "CFM", "XC", "DMS", "OT", ""})
OPENSLIDE_IMAGE_TYPES = frozenset({("ORIGINAL", "NONE"), ("DERIVED", "NONE"), ("DERIVED", "RESAMPLED")})
OPENSLIDE_PHOTOMETRICS = {
    "1.2.840.10008.1.2.1": {"RGB"},  # uncompressed
    "1.2.840.10008.1.2.4.50": {"RGB", "YBR_FULL_422"},  # JPEG
    "1.2.840.10008.1.2.4.90": {"RGB", "YBR_ICT"},  # JPEG 2000
    "1.2.840.10008.1.2.4.91": {"RGB", "YBR_ICT"},
}
RESAMPLED_NOTE = "Its finest level is marked as resampled. If the scanner wrote a finer one, that file is missing."


@dataclass(frozen=True)
class DicomInstance:
    """What one DICOM file says about its place in a slide. A concatenation is one level spread over several files."""

    series_uid: str
    modality: str
    is_slide: bool  # or else a camera's picture
    pixels: int  # 0 for a label, an overview or a thumbnail
    is_resampled: bool
    concatenation_uid: str
    concatenation_number: int
    concatenation_total: int
    suits_openslide: bool


def may_be_dicom(path: Path) -> bool:
    """By its name. DICOM files often have no suffix, or are named by a number with dots in it."""
    return path.suffix.lower() in SUFFIXES or not path.suffix[1:2].isalpha()


def is_instance(path: Path) -> bool:
    """Whether it is a DICOM file with a picture."""
    return may_be_dicom(path) and read_instance(path) is not None


def read_instance(path: Path) -> DicomInstance | None:
    """None if the file is no DICOM picture. Whatever is wrong with it is reported when it is opened."""
    try:
        status = path.stat()
        return _read_instance(path, status.st_size, status.st_ctime_ns)
    except Exception:
        return None


@lru_cache(20_000)  # a watched folder is listed again and again
def _read_instance(path: Path, size: int, changed_ns: int) -> DicomInstance | None:
    if detect_format(path) != "DICOM":
        return None
    import pydicom  # slow to load, and few slides need it

    with path.open("rb") as file:
        header = pydicom.filereader.read_partial(file, lambda tag, *_: tag >= FUNCTIONAL_GROUPS_TAG)
    origin, _, flavour, derivation = [*header.get("ImageType", []), "", "", "", ""][:4]
    is_slide = "TotalPixelMatrixColumns" in header
    pixels = header.TotalPixelMatrixColumns * header.TotalPixelMatrixRows if is_slide else header.Columns * header.Rows
    return DicomInstance(
        series_uid=str(header.get("SeriesInstanceUID", "")),
        modality=str(header.get("Modality", "")),
        is_slide=is_slide,
        pixels=0 if flavour in SIDE_FLAVOURS else pixels,
        is_resampled=derivation == "RESAMPLED",
        concatenation_uid=str(header.get("ConcatenationUID", "")),
        concatenation_number=header.get("InConcatenationNumber", 0),
        concatenation_total=header.get("InConcatenationTotalNumber", 0),
        suits_openslide=is_slide and (origin, derivation) in OPENSLIDE_IMAGE_TYPES and _has_plain_colour(header),
    )


def _has_plain_colour(header: Any) -> bool:
    """Whether it is one plane of 8-bit colour, in an encoding that OpenSlide knows."""
    photometrics = OPENSLIDE_PHOTOMETRICS.get(header.file_meta.TransferSyntaxUID, set())
    layers = (header.get("TotalPixelMatrixFocalPlanes") or 1) * (header.get("NumberOfOpticalPaths") or 1)
    is_interleaved = header.BitsAllocated == 8 and not header.get("PlanarConfiguration")
    return header.PhotometricInterpretation in photometrics and layers == 1 and is_interleaved


def _read_series(files: tuple[Path, ...]) -> dict[Path, DicomInstance]:
    instances = {file: read_instance(file) for file in files}
    return {file: instance for file, instance in instances.items() if instance}


def finest_level(files: tuple[Path, ...]) -> list[Path]:
    """The files of a series that have its full resolution: its planes, its channels, and their parts."""
    instances = _read_series(files)
    most_pixels = max((instance.pixels for instance in instances.values()), default=0)
    return [file for file, instance in instances.items() if instance.pixels == most_pixels] or list(files)


def is_for_openslide(files: tuple[Path, ...]) -> bool:
    instances = _read_series(files)
    if not instances or not all(instance.suits_openslide for instance in instances.values()):
        return False
    layers = sum(instances[file].concatenation_number <= 1 for file in finest_level(files))
    return layers == 1


def resampling_note(files: tuple[Path, ...]) -> str:
    """Some converters call every level resampled, so that is no proof that the full resolution is missing."""
    finest = _read_series(tuple(finest_level(files))).values()
    return RESAMPLED_NOTE if finest and all(instance.is_resampled for instance in finest) else ""


def check_series(files: tuple[Path, ...]) -> None:
    """Refuse a series that is incomplete. It lists none of its files, so only what the others imply can be missed."""
    instances = list(_read_series(files).values())
    if instances and not any(instance.pixels for instance in instances):
        raise UnreadableSlide("the files with the scan itself are missing: there are only a label or an overview")
    for instance in instances:
        if instance.modality not in PICTURE_MODALITIES:
            raise UnreadableSlide(f"it is DICOM of the modality {instance.modality}, and no slide or photograph")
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
