"""Counts the focal planes that OpenSlide ignores, in the formats whose planes Coverslip cannot read either."""

from pathlib import Path

import tifffile

from coverslip.imaging.backends.openslide_backend import GENERIC_TIFF, detect_vendor, read_properties

APERIO_YCBCR_JPEG2000 = 33003


def count_unsupported_planes(path: Path) -> int:
    """The number of planes of such a scan; 1 for all other files."""
    vendor = detect_vendor(path)
    if vendor in (None, GENERIC_TIFF, "dicom") or path.suffix.lower() == ".ndpi":
        return 1
    try:
        if vendor in ("hamamatsu", "mirax", "zeiss"):
            return _count_from_properties(read_properties(path))
        with tifffile.TiffFile(path, _multifile=False) as tiff:
            if vendor == "aperio" and tiff.pages.first.compression != APERIO_YCBCR_JPEG2000:
                return 1
            return max(series.sizes.get("depth", 1) for series in tiff.series)
    except Exception:  # it is OpenSlide that has to be able to read it
        return 1


def _count_from_properties(properties: dict[str, str]) -> int:
    count_keys = ["hamamatsu.NoLayers", "zeiss.Information.Image.SizeZ"]
    for key, value in properties.items():
        if value == "Microscope focus level":  # one of MIRAX's layers
            count_keys.append(key.removesuffix("NAME") + "COUNT")
    return max(int(properties.get(key, 1)) for key in count_keys)
