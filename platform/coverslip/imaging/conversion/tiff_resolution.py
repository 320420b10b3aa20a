"""Reads the pixel size that a TIFF states."""

import re
from xml.etree.ElementTree import Element

from defusedxml import ElementTree
from tifffile import RESUNIT, TiffFile, TiffPageSeries

from coverslip.imaging.reader import plausible_mpp

UM_PER_UNIT = {
    **dict.fromkeys(["µm", "μm", "um", "\\u00b5m", "micron", "microns", "micrometer"], 1.0),
    **{"pm": 1e-6, "Å": 1e-4, "nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6},
}
UM_PER_RESOLUTION_UNIT: dict[int, int] = {RESUNIT.INCH: 25_400, RESUNIT.CENTIMETER: 10_000}
APERIO_MPP = re.compile(r"\|\s*MPP\s*=\s*(\d*\.?\d+)")


def read_pixel_size(tiff: TiffFile, series: TiffPageSeries) -> tuple[float | None, float | None]:
    """The width and height of a pixel in micrometres, as each image of an OME-TIFF has its own. None if implausible."""
    ome_pixels = _ome_pixels(tiff, series)
    sizes = _resolution_tag_sizes(tiff, series)
    if ome_pixels is not None and _ome_size(ome_pixels, "X"):
        sizes = [_ome_size(ome_pixels, "X"), _ome_size(ome_pixels, "Y")]
    elif aperio_mpp := APERIO_MPP.search(series.keyframe.description):
        sizes = [float(aperio_mpp[1])] * 2
    mpp, mpp_y = (size if plausible_mpp(size) else None for size in sizes)
    return mpp, mpp_y


def _ome_pixels(tiff: TiffFile, series: TiffPageSeries) -> Element | None:
    if not tiff.ome_metadata:
        return None
    images = ElementTree.fromstring(tiff.ome_metadata).findall(".//{*}Image")
    if not images:
        return None
    if len(images) != len(tiff.series):  # tifffile leaves out those that have no pixels in this file
        same_name = [image for image in images if image.get("Name", "") == series.name]
        images = same_name or images
    index = tiff.series.index(series) if len(images) == len(tiff.series) else 0
    return images[index].find("{*}Pixels")


def _ome_size(pixels: Element, axis: str) -> float:
    unit = pixels.get(f"PhysicalSize{axis}Unit", "µm")
    return float(pixels.get(f"PhysicalSize{axis}", 0)) * UM_PER_UNIT.get(unit, 0)


def _resolution_tag_sizes(tiff: TiffFile, series: TiffPageSeries) -> list[float]:
    """Zeros for a resolution without a unit, which says nothing of size."""
    page = series.keyframe
    imagej_unit = str((tiff.imagej_metadata or {}).get("unit")).lower()
    unit_um = UM_PER_UNIT.get(imagej_unit) or UM_PER_RESOLUTION_UNIT.get(page.resolutionunit, 0)
    return [unit_um / pixels_per_unit if pixels_per_unit else 0.0 for pixels_per_unit in page.resolution]
