"""Focal planes that OpenSlide passes over in silence, in the formats whose planes Coverslip cannot read either."""

from pathlib import Path

import openslide
import tifffile

APERIO_YCBCR_JPEG2000 = 33003


def unread_planes(path: Path) -> int:
    """How many planes such a scan has; 1 for all other files."""
    vendor = openslide.OpenSlide.detect_format(path)
    if vendor in (None, "generic-tiff", "dicom") or path.suffix.lower() == ".ndpi":
        return 1
    try:
        if vendor in ("hamamatsu", "mirax", "zeiss"):
            return _stated(path)
        with tifffile.TiffFile(path, _multifile=False) as tiff:
            if vendor == "aperio" and tiff.pages.first.compression != APERIO_YCBCR_JPEG2000:
                return 1
            return max(series.sizes.get("depth", 1) for series in tiff.series)
    except Exception:  # it is OpenSlide that has to be able to read it
        return 1


def _stated(path: Path) -> int:
    with openslide.OpenSlide(path) as slide:
        stated = dict(slide.properties)
    levels = [key.removesuffix("NAME") + "COUNT" for key, value in stated.items() if value == "Microscope focus level"]
    return max(int(stated.get(key, 1)) for key in ("hamamatsu.NoLayers", "zeiss.Information.Image.SizeZ", *levels))
