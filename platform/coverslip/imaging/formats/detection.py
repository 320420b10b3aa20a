"""Tells a file's format by its first bytes, or by its suffix where the bytes would mislead."""

import re
from pathlib import Path
from typing import NamedTuple

import tifffile

from coverslip.imaging.errors import UnreadableSlide

TIFF = "TIFF"
SIGNATURES = {
    "DICOM": rb".{128}DICM",  # before TIFF, as a file can be both
    TIFF: rb"II[*+]\0|MM\0[*+]",
    "PNG": rb"\x89PNG",
    "JPEG": rb"\xff\xd8",
    "WebP": rb"RIFF....WEBP",
    "BMP": rb"BM.{12}[\x0c-\x7c]\0\0\0",
    "JPEG 2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "AVIF": rb"....ftyp(avi[fs]|mif1.{4,20}avif)",
    "HEIC": rb"....ftyp(hei[cxms]|hev[cx]|mif1|msf1)",
    "CZI": rb"ZISRAWFILE",
    "ND2": rb"\xda\xce\xbe\x0a",
    "LIF": rb"\x70\0\0\0....\x2a",
    "GIF": rb"GIF8[79]a",
    "PDF": rb"%PDF-",
    "Photoshop": rb"8BPS",
    "JPEG XL": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "JPEG XR": rb"II\xbc",
}
UNREAD_PICTURES = frozenset({"AVIF", "GIF", "PDF", "Photoshop", "JPEG XL", "JPEG XR"})
OLYMPUS_HEADER = b"\x18\0IS"


class ForeignFormat(NamedTuple):
    """A scanner's or microscope's format that Coverslip does not read, and a program that converts it."""

    name: str
    converter: str


OLYMPUS_VSI = ForeignFormat("Olympus VSI", "QuPath or OlyVIA")
FOREIGN_FORMATS = {
    ".vsi": OLYMPUS_VSI,
    ".oir": ForeignFormat("Olympus OIR", "QuPath or Fiji"),
    ".oib": ForeignFormat("Olympus OIB", "QuPath or Fiji"),
    ".oif": ForeignFormat("Olympus OIF", "QuPath or Fiji"),
    ".isyntax": ForeignFormat("Philips iSyntax", "Philips' software"),
    ".i2syntax": ForeignFormat("Philips iSyntax", "Philips' software"),
    ".kfb": ForeignFormat("KFBIO KFB", "KFBIO's software"),
    ".sdpc": ForeignFormat("Sqray SDPC", "the scanner's software"),
    ".tmap": ForeignFormat("UNIC TMAP", "the scanner's software"),
    ".mds": ForeignFormat("Motic MDS", "Motic's software"),
    ".mdsx": ForeignFormat("Motic MDSX", "Motic's software"),
    ".lsm": ForeignFormat("Zeiss LSM", "ZEN, QuPath or Fiji"),
    ".zvi": ForeignFormat("Zeiss ZVI", "ZEN, QuPath or Fiji"),
    ".lof": ForeignFormat("Leica LOF", "LAS X, QuPath or Fiji"),
    ".xlef": ForeignFormat("Leica XLEF", "LAS X, QuPath or Fiji"),
    ".ims": ForeignFormat("Imaris IMS", "QuPath or Fiji"),
    ".im3": ForeignFormat("Akoya IM3", "inForm, QuPath or Fiji"),
    ".dv": ForeignFormat("DeltaVision", "QuPath or Fiji"),
}
# Most are TIFFs whose first page is a thumbnail.
CAMERA_RAW_SUFFIXES = frozenset({".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".rw2", ".raf"})


def detect_format(path: Path) -> str | None:
    """A key of `SIGNATURES`, or None."""
    with path.open("rb") as file:
        start = file.read(132)
    name = next((name for name, signature in SIGNATURES.items() if re.match(signature, start, re.DOTALL)), None)
    if name == "JPEG 2000" and path.suffix.lower() == ".nd2":  # Nikon's older files
        return "ND2"
    return name


def refuse_foreign_format(path: Path) -> None:
    """Name a format that is not read, and the way to convert it."""
    suffix = path.suffix.lower()
    content = detect_format(path)
    foreign = OLYMPUS_VSI if content == TIFF and _is_renamed_vsi(path) else FOREIGN_FORMATS.get(suffix)
    if foreign:
        raise UnreadableSlide(
            f"its format is {foreign.name}, which Coverslip does not read; "
            f"open it in {foreign.converter}, and export the scan as OME-TIFF or tiled TIFF"
        )
    name = "a camera's raw data" if suffix in CAMERA_RAW_SUFFIXES else content
    if suffix in CAMERA_RAW_SUFFIXES or content in UNREAD_PICTURES:
        raise UnreadableSlide(f"its format is {name}, which Coverslip does not read; save the picture as TIFF or PNG")


def _is_renamed_vsi(path: Path) -> bool:
    """The TIFFs that cellSens exports have the same header, but no placeholders for scans that lie elsewhere."""
    with path.open("rb") as file:
        if not file.read(12).endswith(OLYMPUS_HEADER):
            return False
    try:
        with tifffile.TiffFile(path, _multifile=False) as tiff:
            return any(page.shape == (8, 8) for page in tiff.pages)
    except tifffile.TiffFileError:  # it is reported when the file is opened
        return False
