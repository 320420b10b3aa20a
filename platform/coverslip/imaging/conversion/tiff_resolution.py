"""Reads the pixel size that a TIFF states."""

from defusedxml import ElementTree
from tifffile import RESUNIT, TiffFile, TiffPageSeries

from coverslip.imaging.reader import plausible_mpp

UM_PER_UNIT = {"µm": 1, "μm": 1, "um": 1, "\\u00b5m": 1, "micron": 1, "microns": 1, "nm": 1e-3, "mm": 1e3, "cm": 1e4}
UM_PER_RESOLUTION_UNIT: dict[int, int] = {RESUNIT.INCH: 25_400, RESUNIT.CENTIMETER: 10_000}


def read_mpp(tiff: TiffFile, series: TiffPageSeries) -> float | None:
    """Micrometres per pixel of one series, as each image of an OME-TIFF has its own. None if it is implausible."""
    mpp = _ome_mpp(tiff, series) or _resolution_tag_mpp(tiff, series)
    return mpp if plausible_mpp(mpp) else None


def _ome_mpp(tiff: TiffFile, series: TiffPageSeries) -> float:
    if not tiff.ome_metadata:
        return 0.0
    images = ElementTree.fromstring(tiff.ome_metadata).findall(".//{*}Image")
    if not images:
        return 0.0
    if len(images) != len(tiff.series):  # tifffile leaves out those that have no pixels in this file
        same_name = [image for image in images if image.get("Name", "") == series.name]
        images = same_name or images
    index = tiff.series.index(series) if len(images) == len(tiff.series) else 0
    pixels = images[index].find("{*}Pixels")
    if pixels is None:
        return 0.0
    unit = pixels.get("PhysicalSizeXUnit", "µm")
    return float(pixels.get("PhysicalSizeX", 0)) * UM_PER_UNIT.get(unit, 0)


def _resolution_tag_mpp(tiff: TiffFile, series: TiffPageSeries) -> float:
    page = series.keyframe
    pixels_per_unit = page.resolution[0]
    if not pixels_per_unit:
        return 0.0
    imagej_unit = str((tiff.imagej_metadata or {}).get("unit")).lower()
    unit_um = UM_PER_UNIT.get(imagej_unit) or UM_PER_RESOLUTION_UNIT.get(page.resolutionunit, 0)
    return unit_um / pixels_per_unit
